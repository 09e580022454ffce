"""The commands that Gemini CLI's settings and policies allow."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from adapters.settings.allowed import Allowed, on_command, on_mcp_tool
from adapters.settings.restrictions import json_settings, setting
from adapters.shapes import Json, as_text, dicts, texts
from schemas.policy import escape_glob

_SHELLS = ("run_shell_command", "ShellTool")
_UNDERSTOOD = {"toolName", "mcpName", "commandPrefix", "decision", "priority", "modes", "allowRedirection"}


def allowed_in(path: Path, text: str) -> Iterator[Allowed]:
    if path.suffix == ".toml":
        for entry in dicts(tomllib.loads(text).get("rule")):
            if entry.get("decision") == "allow":
                yield from _of_policy(entry)
    elif path.suffix == ".json":
        for listed in texts(setting(json_settings(text), "tools", "allowed")):
            found = re.fullmatch(r"(\w+)\((.+)\)", listed.strip())
            yield _starting(found[2], listed) if found and found[1] in _SHELLS else listed


def _of_policy(entry: Json) -> list[Allowed]:
    tools, starts = texts(entry.get("toolName")), texts(entry.get("commandPrefix"))
    written = " ".join(
        [*tools, *starts, as_text(entry.get("commandRegex") or entry.get("argsPattern"))]
    ).strip()
    if entry.keys() - _UNDERSTOOD or "default" not in (texts(entry.get("modes")) or ["default"]):
        return [written]
    if server := as_text(entry.get("mcpName")):
        return (
            [written] if starts else [on_mcp_tool(f"mcp__{server}__{it}", "gemini") for it in tools or ["*"]]
        )
    if starts and (not tools or _SHELLS[0] in tools):
        return [_starting(start, written) for start in starts]
    return [written]


def _starting(start: str, entry: str) -> Allowed:
    return on_command(f"{escape_glob(start.strip())} *", entry)
