"""Rules as people write them: policy files, a project's `rules`, and `--allow`."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hub.config.files import read_user_file
from hub.config.paths import expanded
from hub.policy import globs
from schemas.codec import without_comments
from schemas.errors import HubError
from schemas.policy import VERDICTS, Rule, Verdict
from schemas.text import printable
from schemas.tools import BOOKKEEPING_TOOLS, EDIT_TOOLS, READ_TOOLS, SUBAGENT_TOOLS, WEB_TOOLS

MAX_FILE_BYTES = 1_000_000
MAX_RULES = 2_000
MAX_PATTERN_LENGTH = 2_000

COORDINATION_TOOLS = frozenset({"list", "abort", "todos_open", "config_read"})
TODO_EDIT_TOOLS = frozenset({"todo_done", "todo_block"})
KNOWN_TOOLS = frozenset({"execute", "config_write"}).union(
    READ_TOOLS, EDIT_TOOLS, WEB_TOOLS, SUBAGENT_TOOLS, BOOKKEEPING_TOOLS, COORDINATION_TOOLS, TODO_EDIT_TOOLS
)

NAMES_ELSEWHERE = {
    **dict.fromkeys(("bash", "shell", "run_shell_command", "exec_command", "command", "run"), "execute"),
    **dict.fromkeys(("edit", "multiedit", "replace", "apply_patch", "patch"), "edit_file"),
    "read": "read_file",
    "write": "write_file",
    "fetch": "webfetch",
    "task": "subagent",
}
_FIELDS = ("tool", "match", "decision", "unless")
_EXAMPLE = '{"rules": [{"tool": "execute", "match": "pytest *", "decision": "allow"}]}'


def load_policy_file(path: Path) -> list[Rule]:
    """Comments, trailing commas and any letter case are fine. A mistake is never passed over."""
    where = f"The policy file {path}"
    text = read_user_file(expanded(path), what="policy file", limit=MAX_FILE_BYTES)
    try:
        data = json.loads(without_comments(text), object_pairs_hook=lambda pairs: _lowered(pairs, where))
    except (ValueError, RecursionError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise HubError(
            f"{where} is not valid JSON: {reason}.", recovery=f"Write it like {_EXAMPLE}"
        ) from None
    if isinstance(data, dict):
        if "rules" not in data:
            raise HubError(f'{where} has no "rules".', recovery=f"Write it like {_EXAMPLE}")
        _refuse_unknown_keys(data, ("rules", "$schema", "description", "comment"), where)
        data = data["rules"]
    return parse_rules(data, where)


def parse_rules(data: Any, where: str) -> list[Rule]:
    if not isinstance(data, list):
        raise HubError(f"{where} does not hold a list of rules.", recovery=f"Write it like {_EXAMPLE}")
    if len(data) > MAX_RULES:
        raise HubError(f"{where} has over {MAX_RULES:,} rules.", recovery="Use fewer, wider patterns.")
    return [_parse_rule(entry, f"{where}, rule {number},") for number, entry in enumerate(data, 1)]


def allow_rule(pattern: str) -> Rule:
    return _pattern_rule(pattern, "allow")


def deny_rule(pattern: str) -> Rule:
    """A mistyped tool would be taken for a command, and silently protect nothing."""
    named = re.match(r"\s*(\w+)[:(](?!//)", pattern)
    if named and not named[1].startswith("mcp__") and not (named[1] in KNOWN_TOOLS and named[0][-1] == ":"):
        meant = _tool_name(named[1], f"The deny pattern {pattern!r}")
        raise HubError(
            f"The deny pattern {pattern!r} would match nothing.", recovery=f"Write '{meant}:PATTERN'."
        )
    tool, _, rest = pattern.strip().partition(" ")
    if tool in KNOWN_TOOLS and ("_" in tool or tool in WEB_TOOLS):  # `ls` and `grep` are commands too
        raise HubError(
            f"The deny pattern {pattern!r} would match nothing.", recovery=f"Write '{tool}:{rest or '*'}'."
        )
    return _pattern_rule(pattern, "deny")


def _pattern_rule(pattern: str, decision: Verdict) -> Rule:
    """`pnpm *` names a command, and `write_file:docs/*` a call to another tool."""
    tool, colon, rest = pattern.strip().partition(":")
    if not colon or not (tool in KNOWN_TOOLS or tool.startswith("mcp__")):
        tool, rest = ("execute", pattern) if not tool.startswith("mcp__") else (tool, "*")
    where = "An allow pattern" if decision == "allow" else "A deny pattern"
    return Rule(tool=tool, match=_pattern(rest, where), decision=decision)


def _parse_rule(entry: Any, where: str) -> Rule:
    if not isinstance(entry, dict):
        raise HubError(f"{where} is not an object.", recovery=f"Write it like {_EXAMPLE}")
    fields = _lowered(entry.items(), where)
    _refuse_unknown_keys(fields, (*_FIELDS, "description", "comment"), where)
    decision = VERDICTS.get(str(fields.get("decision")).strip().lower())
    if decision is None:
        found = f"the decision {fields['decision']!r}" if "decision" in fields else 'no "decision"'
        raise HubError(f"{where} has {found}.", recovery='Set "decision" to "allow", "ask" or "deny".')
    unless = fields.get("unless") or []
    return Rule(
        tool=_tool_name(fields.get("tool"), where),
        match=_pattern(fields.get("match", "*"), f'{where} "match"'),
        decision=decision,
        unless=[
            _pattern(each, f'{where} "unless"') for each in (unless if isinstance(unless, list) else [unless])
        ],
    )


def _pattern(value: Any, where: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise HubError(f"{where} is empty or is not text.", recovery="Give one pattern, such as 'pytest *'.")
    if len(value) > MAX_PATTERN_LENGTH:
        raise HubError(f"{where} is over {MAX_PATTERN_LENGTH:,} characters.", recovery="Shorten it with `*`.")
    # Pasted from a web page, these would make a rule that looks right and matches nothing.
    pattern = re.sub("[\u00a0\u202f]", " ", re.sub("[\u200b\ufeff]", "", value)).strip()
    if not pattern or printable(pattern) != pattern:
        raise HubError(f"{where} has hidden characters: {value!a}.", recovery="Type the pattern again.")
    return pattern


def _tool_name(value: Any, where: str) -> str:
    """A rule for a tool that does not exist would silently protect nothing."""
    choices = f"Use one of {', '.join(sorted(KNOWN_TOOLS))}, mcp__SERVER__TOOL, native:NAME, or *."
    if not isinstance(value, str) or not value.strip():
        raise HubError(f'{where} has no "tool".', recovery=choices)
    name = _pattern(value, f'{where} "tool"')
    if name.startswith(("mcp_", "native:")):
        return name.removeprefix("native:")
    lowered = name.lower()
    if any(globs.matches(lowered, tool) for tool in (*KNOWN_TOOLS, "mcp__server__tool")):
        return lowered
    meant = NAMES_ELSEWHERE.get(lowered) or closest(lowered, KNOWN_TOOLS)
    raise HubError(
        f"{where} names the tool {name!r}, which aahub does not know.",
        recovery=f'Did you mean "{meant}"? Tools go by the same names on every agent.' if meant else choices,
    )


def closest(name: str, names: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name, names, 1)), None)


def _lowered(pairs: Iterable[tuple[str, Any]], where: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if (name := key.strip().lower()) in fields:
            raise HubError(f"{where} has {key!r} twice in one object.", recovery="Keep one of them.")
        fields[name] = value
    return fields


def _refuse_unknown_keys(fields: dict[str, Any], known: tuple[str, ...], where: str) -> None:
    for key in fields:
        if key not in known:
            meant = closest(key, known)
            recovery = f'Did you mean "{meant}"?' if meant else f"Use only {', '.join(known)}."
            raise HubError(f"{where} has the unknown key {key!r}.", recovery=recovery)
