-- JSON: the variables that told the task's CLI where its sessions are. Null where the task kept none.
ALTER TABLE tasks ADD COLUMN places TEXT;
CREATE INDEX tasks_by_places ON tasks (agent, places, session_id);
CREATE INDEX prompt_authors_by_session_id ON prompt_authors (session_id);
