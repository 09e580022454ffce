DELETE FROM session_cache;
ALTER TABLE session_cache ADD COLUMN parent_id TEXT;

-- The sessions that a task began, and in which the user has since typed in the CLI's own UI.
CREATE TABLE adopted_sessions (session_id TEXT PRIMARY KEY) WITHOUT ROWID;
