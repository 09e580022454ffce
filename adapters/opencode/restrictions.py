"""The deny and ask rules in OpenCode's config."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from adapters.opencode.native import config_files
from adapters.opencode.project import CONFIGS
from adapters.opencode.tools import NAMES
from adapters.settings.restrictions import json_settings, last_match_wins, setting
from adapters.shapes import Json, as_dict, as_text, dicts
from schemas.policy import VERDICTS, Rule, Verdict

FILES = CONFIGS
ASKS_ONLY_IF_TOLD = True
user_files = config_files

_OUTSIDE = "external_directory"
_SHARED = ("bash", "read", "edit", "webfetch", "websearch", "task")
_OWN = ("list", "glob", "grep", "lsp", "skill", "todowrite")
_NO_MCP = {*NAMES, _OUTSIDE, "doom_loop", "browser"}
_RENAMED = {"shell": "bash", "subagent": "task"}

Entry = tuple[str, str, Verdict]
"""A permission's name or a glob on names, a pattern, and what to do."""


def config_of(text: str) -> Json:
    # OpenCode fills these in before it parses, so they need no quotes.
    return json_settings(re.sub(r"(:\s*)\{(?:env|file):[^}\"]*\}", r"\1null", text))


def permissions_in(config: Json) -> list[Entry]:
    name = as_text(setting(config, "default_agent")) or "build"
    agents = (as_dict(setting(config, key, name)) for key in ("agent", "agents"))
    return [entry for table in (config, *agents) for entry in _entries(table)]


def rules_in(path: Path, text: str) -> list[Rule]:
    config = config_of(text)
    # A policy is checked after the permissions, which cannot make an exception to it.
    return [
        *_rules(permissions_in(config)),
        *_rules([*_policies(as_dict(setting(config, "experimental"))), *_policies(config)]),
    ]


def _rules(entries: list[Entry]) -> list[Rule]:
    rules = [rule for name in (*_SHARED, *_OWN) for rule in _on_tool(name, entries)]
    return [*rules, *_on_outside(entries), *_on_mcp(entries)]


def _entries(config: Json) -> Iterator[Entry]:
    for name, is_on in as_dict(setting(config, "tools")).items():  # the older form
        name = "edit" if NAMES.get(name) in ("write_file", "edit_file") else name
        if not is_on or name != "edit":
            yield name, "*", "allow" if is_on else "deny"
    for name, patterns in _table(setting(config, "permission")).items():
        for pattern, action in _table(patterns).items():
            yield from _entry(name, pattern, action)
    for rule in dicts(setting(config, "permissions")):  # version 2's form
        yield from _entry(as_text(rule.get("action")), as_text(rule.get("resource")), rule.get("effect"))


def _policies(config: Json) -> Iterator[Entry]:
    for policy in dicts(setting(config, "policies")):
        if policy.get("action") == "tool.use":
            name, _, pattern = as_text(policy.get("resource")).partition(":")
            yield from _entry(name, pattern, policy.get("effect"))


def _entry(name: str, pattern: str, action: Any) -> Iterator[Entry]:
    if name and (verdict := VERDICTS.get(as_text(action).strip().lower())):
        yield _RENAMED.get(name.lower(), name.lower()), re.sub(r"^\$HOME\b", "~", pattern or "*"), verdict


def _table(value: Any) -> Json:
    return value if isinstance(value, dict) else {"*": value}


def _on_tool(name: str, entries: list[Entry]) -> Iterator[Rule]:
    ordered = [
        Rule(tool=NAMES[name], match=pattern if pattern.strip("*") else "*", decision=verdict)
        for key, pattern, verdict in entries
        if fnmatchcase(name, key)
    ]
    for rule in last_match_wins(ordered):
        is_shared = name in _SHARED and (name != "task" or not (rule.unless or rule.match != "*"))
        yield rule if is_shared else replace(rule, agent="opencode")


def _on_outside(entries: list[Entry]) -> Iterator[Rule]:
    ordered = [
        Rule(tool="read_file", match=pattern if pattern.strip("*") else "/*", decision=verdict)
        for key, pattern, verdict in entries
        if key == _OUTSIDE
    ]
    for rule in last_match_wins(ordered):
        agent = "opencode" if rule.match == "/*" else None
        for tool in ("read_file", "edit_file"):
            yield replace(rule, tool=tool, unless=[*rule.unless, "./"], agent=agent)


def _on_mcp(entries: list[Entry]) -> Iterator[Rule]:
    """OpenCode calls a server's tool `SERVER_TOOL`. A denial that has exceptions can only ask."""
    named = [(key, verdict) for key, pattern, verdict in entries if key not in _NO_MCP and pattern == "*"]
    for index, (key, verdict) in enumerate(named):
        later = (other for other, action in named[index + 1 :] if action == "allow")
        if verdict != "allow":
            has_exception = any(fnmatchcase(other, key) or fnmatchcase(key, other) for other in later)
            decision = "ask" if has_exception else verdict
            yield Rule(tool=f"mcp__{key}", decision=decision)
