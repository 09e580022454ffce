"""The allow rules in Claude Code's settings."""

import re
from dataclasses import replace
from pathlib import Path

from adapters.settings.allowed import Allowed, on_command, on_mcp_tool
from adapters.settings.restrictions import json_settings, setting
from adapters.shapes import texts
from schemas.policy import Rule, escape_glob

# It asks about these whatever pattern allows them.
_RUN_OTHERS = ("watch", "setsid", "ionice", "flock")
_FIND_ACTIONS = [f"find *-{action}*" for action in ("exec", "ok", "delete", "fprint", "fls")]


def allowed_in(path: Path, text: str) -> list[Allowed]:
    return [_rule(entry.strip()) for entry in texts(setting(json_settings(text), "permissions", "allow"))]


def _rule(entry: str) -> Allowed:
    if server := re.fullmatch(r"(mcp__[\w-]+?)(?:__(\*|[\w-]+))?", entry):
        return on_mcp_tool(f"{server[1]}__{server[2] or '*'}", "claude-code")
    if entry in ("WebSearch", "WebFetch"):
        return Rule(tool="web_search" if entry == "WebSearch" else "webfetch", decision="allow")
    if domain := re.fullmatch(r"WebFetch\(domain:((?:\*\.)?[\w.-]+)\)", entry):
        return Rule(tool="webfetch", match=domain[1], decision="allow")
    if command := re.fullmatch(r"Bash\((.*)\)", entry, re.DOTALL):
        return _on_command(re.sub(r"\\([()])", r"\1", command[1]), entry)
    if file := re.fullmatch(r"(Read|Edit)\(([^*?\[\]{}!\\]+?)(?:/\*\*)?\)", entry):
        return _on_file(file[1], file[2], entry)
    return entry


def _on_command(given: str, entry: str) -> Allowed:
    if given.endswith(":*"):
        glob = f"{escape_glob(given[:-2])} *"
    else:
        glob = "*".join(escape_glob(piece.replace("\\*", "*")) for piece in re.split(r"(?<!\\)\*", given))
    rule, program = on_command(glob, entry), re.split(r"[ *]", glob.strip())[0]
    if isinstance(rule, str) or "*" not in glob.replace("[*]", ""):
        return rule
    return entry if program in _RUN_OTHERS else replace(rule, unless=_FIND_ACTIONS * (program == "find"))


def _on_file(tool: str, path: str, entry: str) -> Allowed:
    """`/x` starts at a folder that depends on the file. Outside the project, it guards files by name."""
    is_outside = path.startswith(("//", "~/"))
    parts = path.removeprefix("./").split("/")
    is_guarded = tool == "Edit" and (is_outside or any(part.startswith(".") for part in parts))
    if is_guarded or ".." in parts or (path.startswith(("/", "~")) and not is_outside):
        return entry
    match = path.removeprefix("/") if is_outside else f"./{path.removeprefix('./')}"
    return Rule(tool="read_file" if tool == "Read" else "edit_file", match=match, decision="allow")
