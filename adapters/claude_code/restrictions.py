"""The deny and ask rules in Claude Code's settings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from adapters.claude_code.native import config_folder
from adapters.claude_code.project import LOCAL_SETTINGS, SETTINGS
from adapters.claude_code.tools import NAMES
from adapters.settings.restrictions import json_settings, path_globs, setting, under_hub_names
from adapters.shapes import Json, texts
from schemas.policy import Rule, Verdict
from schemas.tools import EDIT_TOOLS, READ_TOOLS

FILES = (SETTINGS, LOCAL_SETTINGS)
ASKS_ONLY_IF_TOLD = False

_KINDS = {
    "execute": {"Bash"},
    "read_file": {"Read"},
    "edit_file": {"Edit", "Write"},
    "webfetch": {"WebFetch"},
    "web_search": {"WebSearch"},
    "subagent": {"Agent"},
}
_SPELLINGS = {name.lower(): name for name in NAMES} | {"task": "Agent"}
_ENTRY = re.compile(r"([\w*][^()\s]*)\s*(?:\((.*?)\)?)?", re.DOTALL)
_VERDICTS: tuple[Verdict, ...] = ("deny", "ask")


def user_files(env: Mapping[str, str]) -> list[Path]:
    return [config_folder(env) / "settings.json"]


def rules_in(path: Path, text: str) -> list[Rule]:
    settings = json_settings(text)
    rules = [rule for verdict in _VERDICTS for rule in _rules(settings, verdict)]
    found = list(under_hub_names(rules, "claude-code", NAMES, _KINDS))
    servers = texts(setting(settings, "disabledMcpjsonServers"))
    found += [Rule(tool=f"mcp__{name}__*", decision="deny", agent="claude-code") for name in servers]
    # The names of its subagents mean nothing to another CLI.
    return [
        replace(rule, agent="claude-code") if rule.tool == "subagent" and rule.match != "*" else rule
        for rule in found
    ]


def _rules(settings: Json, verdict: Verdict) -> list[Rule]:
    rules: list[Rule] = []
    for entry in texts(setting(settings, "permissions", verdict)):
        if not (parts := _ENTRY.fullmatch(entry.strip())):
            continue  # a comment, for which JSON has no other place
        tool, given = _SPELLINGS.get(parts[1].lower(), parts[1]), (parts[2] or "").strip() or "*"
        if tool.startswith("mcp__"):
            whole_server = tool.count("__") == 1 and not tool.endswith("*")
            rules.append(Rule(tool=f"{tool}__*" if whole_server else tool, decision=verdict))
        elif NAMES.get(tool) in READ_TOOLS | EDIT_TOOLS and given != "*":
            # Claude Code passes over these, so in its files they stand for all but the project.
            is_outside = given.startswith(("../", *(() if tool in ("Read", "Edit") else ("~", "//"))))
            tool = "Read" if NAMES[tool] in READ_TOOLS else "Edit"
            if given.startswith("!"):  # an exception to the rules before it
                for rule in (rule for rule in rules if rule.tool == tool):
                    rule.unless += [_anywhere(each) for each in _paths(given[1:])]
            else:
                rules += [
                    Rule(tool=tool, match=each, decision=verdict, unless=["./"] * is_outside)
                    for each in _paths(given)
                ]
        else:
            rules += [Rule(tool=tool, match=each, decision=verdict) for each in _patterns(tool, given)]
    return rules


def _paths(given: str) -> list[str]:
    """`//x` is from the root and `/x` from the project. `./x` is the same as `x`."""
    if given.startswith("../"):
        return path_globs(f"./{given}")
    if given.startswith("/"):
        return path_globs(given[1:] if given.startswith("//") else f".{given}")
    return path_globs(given.removeprefix("./"))


def _anywhere(pattern: str) -> str:
    return pattern if pattern.startswith(("/", "~", "./", "*")) else f"**/{pattern}"


def _patterns(tool: str, given: str) -> Iterator[str]:
    if tool == "WebFetch":
        yield given.removeprefix("domain:").strip().rstrip(".")
    else:
        yield re.sub(r"\\([()])", r"\1", re.sub(r"\s*:\*$", " *", given))
        if given.endswith(":*") and NAMES.get(tool) == "execute":
            yield given  # as in `npm run deploy:*`, where people mean the colon
