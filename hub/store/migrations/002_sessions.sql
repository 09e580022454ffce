-- A cache of the agents' own files: any row can be deleted. A row with no id marks a file with no conversation.
CREATE TABLE session_cache (
    agent TEXT NOT NULL,
    place BLOB NOT NULL,
    stamp TEXT NOT NULL,
    id TEXT,
    title TEXT,
    cwd TEXT,
    updated_at TEXT,
    is_subagent INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (agent, place)
) WITHOUT ROWID;
