"""Probing a CLI costs seconds, so the tests that are not about detection share one real probe."""

import shutil

from filelock import FileLock

from tests.support.clis import AGENTS
from tests.support.model import ModelServer
from tests.support.sandbox import Sandbox


def probe_once(root):
    """Make `root` a sandbox whose database holds a probe of each CLI, unless another worker has."""
    with FileLock(root.with_suffix(".lock")):
        if not (done := root / "done").exists():
            shutil.rmtree(root, ignore_errors=True)
            with ModelServer() as model, Sandbox(root) as probed:
                for agent in AGENTS:
                    probed.install(agent, model)
                probed.aahub("agents").ok()
            done.touch()
    return root.resolve()


def copy_probes(root, sandbox):
    sandbox.aahub_home.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(root / "aahub/aahub.db", sandbox.aahub_home)
    moved = "UPDATE agent_probes SET fingerprint = replace(fingerprint, ?, ?)"
    sandbox.sql(moved, str(root), str(sandbox.root))
    sandbox.sql("DELETE FROM agents_shown")
