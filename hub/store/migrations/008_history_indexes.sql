-- So that no look-up reads the whole history.
CREATE INDEX IF NOT EXISTS tasks_by_name ON tasks (name) WHERE name IS NOT NULL;
CREATE INDEX IF NOT EXISTS tasks_by_parent ON tasks (parent) WHERE parent IS NOT NULL;
CREATE INDEX threads_by_time ON threads (updated_at, id);
