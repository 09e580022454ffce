-- `task` and `spec` are JSON. The columns before them repeat fields of `task`, for look-ups.
CREATE TABLE tasks (
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    status TEXT NOT NULL,
    name TEXT,
    session_id TEXT,
    parent TEXT,
    previous TEXT,
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    processes TEXT NOT NULL DEFAULT '{}',  -- JSON: pid -> start time, of what the task started
    worker_started REAL,                   -- set when the task has its worker process to itself
    task TEXT NOT NULL,
    spec TEXT NOT NULL
);
CREATE INDEX tasks_by_status ON tasks (status);
CREATE INDEX tasks_by_session ON tasks (agent, session_id);
CREATE INDEX tasks_by_previous ON tasks (previous);

CREATE TABLE task_events (
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    seq INTEGER NOT NULL,
    type TEXT NOT NULL,
    event TEXT NOT NULL,
    PRIMARY KEY (task, seq)
);

-- Each message that was sent to the agent, as {author, text} parts, after the event `after_seq`.
CREATE TABLE task_prompts (
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    after_seq INTEGER NOT NULL,
    parts TEXT NOT NULL
);
CREATE INDEX task_prompts_by_task ON task_prompts (task);

CREATE TABLE task_answers (
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    approval TEXT NOT NULL,
    decision TEXT NOT NULL,
    PRIMARY KEY (task, approval)
);

-- Sessions that an agent prompted through a task that has since been pruned: no text in them is the user's for sure.
CREATE TABLE delegated_sessions (
    agent TEXT NOT NULL,
    session_id TEXT NOT NULL,
    PRIMARY KEY (agent, session_id)
);
