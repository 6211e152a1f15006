-- The last run of each of an intent's checks in each view. `tree` stands for the content that it ran on, and `change` is the
-- intent's newest change at the time.
CREATE TABLE check_runs (
    intent TEXT NOT NULL,
    command TEXT NOT NULL,
    view TEXT NOT NULL,
    tree TEXT,
    change INTEGER NOT NULL,
    passed INTEGER NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (intent, command, view)
) WITHOUT ROWID;

-- The branch that an intent was last committed to, apart from the one that is checked out.
CREATE TABLE intent_branches (intent TEXT PRIMARY KEY, branch TEXT NOT NULL) WITHOUT ROWID;

-- Its model has been told of views.
ALTER TABLE sessions ADD COLUMN knows_views INTEGER NOT NULL DEFAULT 0;
