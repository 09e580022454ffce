-- The allow rules that the user has agreed to. `project` is empty for one that holds in all of them.
CREATE TABLE allowances (
    project TEXT NOT NULL,
    source TEXT NOT NULL,  -- the CLI's settings file that has it, or empty for an approval that was kept
    rule TEXT NOT NULL,    -- JSON
    PRIMARY KEY (project, source, rule)
) WITHOUT ROWID;
