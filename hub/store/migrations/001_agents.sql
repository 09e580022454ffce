-- What a CLI's --version and --help gave. It holds while the fingerprint of its files is the same.
CREATE TABLE agent_probes (
    agent TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    probe TEXT NOT NULL
);

CREATE TABLE agents_shown (
    agent TEXT PRIMARY KEY
);

-- The newest reading of a quota from our own tasks. `kind` is 'quota', or 'worked' for a bare success.
CREATE TABLE agent_limits (
    agent TEXT NOT NULL,
    kind TEXT NOT NULL,
    used_percent REAL,
    resets_at REAL,
    read_at REAL NOT NULL,
    spent INTEGER NOT NULL,
    PRIMARY KEY (agent, kind)
);
