-- The refusals that have a lesson, and have not been made good. `lesson` is that lesson's tool, subject and code.
CREATE TABLE open_refusals (
    subject TEXT NOT NULL,
    tool TEXT NOT NULL,
    session TEXT NOT NULL,
    intent TEXT,
    lesson TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (subject, lesson, session)
) WITHOUT ROWID;
