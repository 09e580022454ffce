-- Times are seconds since the epoch. spec, timing, watch_config, last_state, watch_memo and owed are JSON.
CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    created_at REAL NOT NULL,
    -- Counts the user's edits, so that a check that was under way during one is thrown away.
    revision INTEGER NOT NULL DEFAULT 0,
    spec TEXT NOT NULL,
    timing TEXT NOT NULL,
    zone TEXT NOT NULL,
    missed TEXT NOT NULL DEFAULT 'once',
    max_per_day INTEGER,
    enabled INTEGER NOT NULL DEFAULT 1,
    next_run_at REAL,
    last_run_at REAL,
    last_task_id TEXT,
    last_error TEXT,
    watch_config TEXT,
    last_state TEXT,
    last_checked_at REAL,
    consecutive_unchanged INTEGER NOT NULL DEFAULT 0,
    -- Not null while a firing is owed: the changes that its task will be told of.
    owed TEXT,
    -- The id given to that firing's task, until the task is known to have started.
    starting_task_id TEXT,
    retry_at REAL,
    -- What a check keeps for the next one: validators, or a digest for each file.
    watch_memo TEXT
);
CREATE INDEX schedules_due ON schedules (next_run_at) WHERE enabled;
CREATE INDEX schedules_owed ON schedules (id) WHERE enabled AND owed IS NOT NULL;

CREATE TABLE schedule_history (
    seq INTEGER PRIMARY KEY,
    schedule_id TEXT NOT NULL REFERENCES schedules (id) ON DELETE CASCADE,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL,
    task_id TEXT
);
CREATE INDEX schedule_history_by_schedule ON schedule_history (schedule_id, seq);
