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

-- Remarks on an intent's work, for its agent. `quote` holds the lines from `line` on of the blob `version`, which may have been
-- collected. `outside_id` keeps one from a forge from coming in twice, and `shown_to` lists sessions as JSON.
CREATE TABLE comments (
    id INTEGER PRIMARY KEY,
    intent TEXT NOT NULL,
    origin TEXT NOT NULL,
    author TEXT NOT NULL,
    path TEXT,
    line INTEGER,
    version BLOB,
    quote TEXT NOT NULL,
    text TEXT NOT NULL,
    answer TEXT,
    outside_id TEXT,
    shown_to TEXT NOT NULL DEFAULT '[]',
    UNIQUE (intent, outside_id)
);
CREATE INDEX open_comments ON comments (intent) WHERE answer IS NULL;

-- Where each intent was last pushed. `trunk` is the branch that its work is meant for, and `pushed` the newest commit of the
-- remote's branch that bailiwick has pushed or taken in.
CREATE TABLE pull_requests (
    intent TEXT PRIMARY KEY,
    branch TEXT NOT NULL,
    trunk TEXT NOT NULL,
    pushed TEXT NOT NULL,
    url TEXT,
    state TEXT
) WITHOUT ROWID;
