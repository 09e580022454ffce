-- The repository that a folder belonged to. `place` lies in it; `birthmark` tells it after a move.
CREATE TABLE checkouts (
    folder TEXT PRIMARY KEY,
    place TEXT NOT NULL,
    birthmark TEXT
);
INSERT OR IGNORE INTO checkouts (folder, place)
SELECT json_extract(task, '$.worktree.path'), json_extract(task, '$.worktree.repository') FROM tasks
WHERE json_valid(task) AND json_extract(task, '$.worktree.path') IS NOT NULL;
