-- So that the inbox does not read the whole history. A damaged row is in neither index.
CREATE INDEX tasks_by_end ON tasks (CASE WHEN json_valid(task) THEN julianday(json_extract(task, '$.ended_at')) END);
CREATE INDEX tasks_by_worktree ON tasks (CASE WHEN json_valid(task) THEN json_extract(task, '$.worktree.state') END);
