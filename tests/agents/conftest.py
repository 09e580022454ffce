"""A stand-in program gives the old versions and the faults that no real CLI has on call."""

import json
import os
from pathlib import Path

import pytest

from hub.agents.catalog import find_adapter
from hub.agents.status import agent_status
from hub.config.paths import config_file

HELP = """Commands:
  exec  x
  app-server  x
  resume  x
  serve  x
  run  x
Options:
  --input-format --output-format --settings --permission-mode --setting-sources --strict-mcp-config --tools
  --resume --json-schema --include-partial-messages --json --ignore-rules --output-schema --acp --policy
"""


class Computer:
    """The scratch home folder and PATH of this test."""

    def __init__(self, root):
        self.root = root
        self.home = Path(os.environ["HOME"])
        self.bin = root / "bin"
        os.environ["PATH"] = f"{self.bin}{os.pathsep}{os.environ['PATH']}"

    def write(self, path, content):
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return path

    def script(self, path, text):
        path = self.write(path, text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def stand_in(self, agent, *, folder=None, version=None, without=None):
        program = find_adapter(agent).detect.PROGRAM
        listed = (HELP.replace(without, "") if without else HELP) + program.help_says
        flag = program.version_flag or "--version"
        text = f'[ "$1" = {flag} ] && echo "{version or program.tested_version}" || echo "{listed}"'
        return self.script(Path(folder or self.bin) / program.name, f"echo >> '{self.root}/starts'\n{text}")

    def ready(self, *agents):
        """Installed and logged in."""
        for agent in agents:
            self.stand_in(agent)
            if agent == "codex":
                self.write(".codex/auth.json", {"auth_mode": "chatgpt", "tokens": {"access_token": "x"}})
            else:
                os.environ[{"claude-code": "CLAUDE_CODE_OAUTH_TOKEN", "gemini": "GEMINI_API_KEY"}[agent]] = (
                    "x"
                )

    def configure(self, text):
        self.write(config_file(), text)

    @property
    def starts(self):
        log = self.root / "starts"
        return log.stat().st_size if log.exists() else 0

    status = staticmethod(agent_status)


@pytest.fixture
def computer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Computer(tmp_path)
