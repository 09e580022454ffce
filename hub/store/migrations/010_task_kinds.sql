-- A task's kind was told by its name, which a schedule's title could also be.
ALTER TABLE tasks ADD COLUMN kind TEXT NOT NULL DEFAULT 'run';
UPDATE tasks SET kind = CASE
    WHEN name = 'chat' AND agent = 'hub' THEN 'chat'
    WHEN name = 'review' AND json_extract(spec, '$.schema.required') = '["findings"]' THEN 'review'
    WHEN name = 'watch check' AND json_extract(spec, '$.schema.required') = '["changed","summary"]' THEN 'check'
    ELSE 'run'
END WHERE name IN ('chat', 'review', 'watch check') AND parent IS NULL AND json_valid(spec);
UPDATE tasks SET spec = json_set(spec, '$.kind', kind) WHERE kind != 'run';
DROP INDEX tasks_by_name;
CREATE INDEX tasks_by_kind ON tasks (kind);
