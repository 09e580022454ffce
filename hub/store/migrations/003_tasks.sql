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

-- Who wrote each part of a prompt, to label it in the CLI's own stored session. It has no text, and outlives its task.
CREATE TABLE prompt_authors (
    task TEXT NOT NULL,
    agent TEXT NOT NULL,
    session_id TEXT,
    cwd TEXT NOT NULL,
    is_refusal INTEGER NOT NULL,  -- the reason given for refusing a call, not a prompt
    ending TEXT NOT NULL,  -- a digest of the prompt's end
    parts TEXT NOT NULL    -- JSON: [author, length without white space] for each part
);
CREATE INDEX prompt_authors_by_task ON prompt_authors (task);
CREATE INDEX prompt_authors_by_session ON prompt_authors (agent, session_id);
