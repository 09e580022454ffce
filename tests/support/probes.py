"""Probing a CLI costs seconds, so the tests that are not about detection share one real probe."""

import shutil

from tests.support.clis import AGENTS
from tests.support.model import ModelServer
from tests.support.sandbox import Sandbox


def probe_all(root):
    """A sandbox whose database holds a real probe of each CLI."""
    with ModelServer() as model, Sandbox(root) as probed:
        for agent in AGENTS:
            probed.install(agent, model)
        probed.aahub("agents").ok()
    return probed


def copy_probes(probed, sandbox):
    database = sandbox.aahub_home / "aahub.db"
    database.parent.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(probed.aahub_home / database.name, database)
    roots = (str(probed.root), str(sandbox.root))
    sandbox.sql("UPDATE agent_probes SET fingerprint = replace(fingerprint, ?, ?)", *roots)
    sandbox.sql("DELETE FROM agents_shown")
