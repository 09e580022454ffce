-- The deny and ask rules of trusted files. Each holds until the user agrees that it is gone from its file.
CREATE TABLE trusted_restrictions (
    project TEXT NOT NULL,
    folder TEXT NOT NULL,
    source TEXT NOT NULL,
    agent TEXT NOT NULL,
    rule TEXT NOT NULL,
    PRIMARY KEY (project, source, rule)
);
