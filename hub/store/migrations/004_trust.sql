-- One row for each content of a file that the user has agreed to. `path` is from `project`, with slashes.
CREATE TABLE trusted_files (
    project TEXT NOT NULL,
    path TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (project, path, digest)
) WITHOUT ROWID;
