"""aahub's plugin in each CLI: what it should hold, and the receipt of what was put there."""

import hashlib
import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from adapters.hooks.plugins import Plugin, Site
from adapters.registry import CLIS, Adapter
from adapters.settings.files import read_json
from hub.config.files import write_atomically
from hub.config.folders import DATA_VARIABLE
from hub.config.hook_files import hook_file
from hub.config.paths import data_dir, expanded, private_dir
from hub.config.settings import load_settings
from schemas.codec import Record, to_json


@dataclass(slots=True, kw_only=True)
class Receipt(Record):
    """One plugin in one home of a CLI. It is saved before any file is written, so that none gets lost."""

    agent: str
    cli: str
    home: str
    variables: dict[str, str]  # those that lead the CLI to that home
    digests: dict[str, list[str]] = field(default_factory=dict)  # for each file, all that aahub wrote there
    folders: list[str] = field(default_factory=list)  # those that aahub made

    @property
    def folder(self) -> Path:
        return Path(hook_file("plugins", f"{self.cli}-{digest(os.fsencode(self.home))[:8]}"))

    @property
    def path(self) -> Path:
        return self.folder.with_suffix(".json")

    def env(self, outer: Mapping[str, str]) -> dict[str, str]:
        """`outer`, with the CLI's home as it was at the setup."""
        merged = {**outer, **self.variables}
        return {name: value for name, value in merged.items() if value or name not in self.variables}

    def plugin(self) -> Plugin:
        installer = next(cli.installer for cli in CLIS if cli.id == self.cli and cli.installer)
        site = Site(
            env=self.env(os.environ),
            aahub=str(launcher()),
            hook=[str(launcher()), "hook", *dict.fromkeys((self.cli, self.agent))],
            accounts={
                str(expanded(table.home)): name
                for name, table in load_settings().agents.items()
                if table.like == self.cli and table.home
            },
            folder=self.folder,
            skill=Path(__file__).with_name("skill.md").read_text(encoding="utf-8"),
        )
        return installer.plugin(site)

    def save(self) -> None:
        private_dir("hooks", "plugins")
        write_atomically(self.path, to_json(self, indent=True))


def receipts() -> list[Receipt]:
    found = []
    for path in sorted(Path(hook_file("plugins")).glob("*.json")):
        with suppress(TypeError):  # damaged: a new setup knows its own files by their content
            found.append(Receipt(**read_json(path)))
    return found


def receipt_for(adapter: Adapter, env: Mapping[str, str]) -> Receipt:
    """The saved one for the home that `env` leads to, or a new one."""
    installer = adapter.installer
    assert installer and adapter.variables
    variables = {name: env.get(name, "") for name in ("HOME", installer.HOME_VARIABLE)}
    variables = {name: value and os.path.abspath(value) for name, value in variables.items()}  # noqa: PTH100
    agent = adapter.id if adapter.variables.home in variables else adapter.cli  # else its accounts share one
    home = os.path.realpath(installer.home(variables))
    new = Receipt(agent=agent, cli=adapter.cli, home=home, variables=variables)
    return next((saved for saved in receipts() if saved.path == new.path), new)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def launcher() -> Path:
    """The plugins name only this program, so they stay the same wherever aahub is installed."""
    return Path(hook_file("aahub"))


def launcher_text() -> str:
    """A CLI may keep variables from its hooks, and an upgrade may move Python or aahub. `-m` is slower."""
    variable = "AAHUB_HOME" if os.environ.get("AAHUB_HOME") else DATA_VARIABLE
    python = shlex.quote(sys.executable)
    return f"""#!/bin/sh
# The plugins of `aahub setup` start aahub through this file.
[ -n "${variable}" ] || export {variable}={shlex.quote(str(data_dir()))}
[ -x {python} ] && exec {python} -I -c '
try: import aahub
except ImportError: import os, sys; os.execvp("aahub", ["aahub", *sys.argv[1:]])
aahub.main()' "$@"
exec aahub "$@"
"""
