-- The port that each intent's commands get, in all checkouts.
CREATE TABLE ports (
    port        INTEGER PRIMARY KEY,
    workspace   INTEGER NOT NULL,
    intent      TEXT NOT NULL,
    UNIQUE (workspace, intent)
);
