-- `source` is the session_id of the brief's front matter, and `source_session` the id that its agent resumes.
-- `earlier` is a JSON list of the sessions that the work came through before, the latest first.
CREATE TABLE handoffs (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    source_session TEXT,
    earlier TEXT NOT NULL,
    target_agent TEXT NOT NULL,
    target_session TEXT,
    cwd TEXT NOT NULL,
    created_at TEXT NOT NULL
);
CREATE INDEX handoffs_by_source ON handoffs (source);
