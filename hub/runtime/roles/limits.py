"""A role's limits as policy rules, which hold on every agent."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from hub.policy.rules import judge
from hub.runtime.roles.role import Role
from schemas.policy import Rule
from schemas.tools import ToolCall

NO_SUBAGENTS = Rule(tool="subagent", decision="deny")

# Some CLIs have no tool for reading but their shell. None of these has an option that writes or runs.
_READING_COMMANDS = [f"{program} *" for program in ("cat", "head", "tail", "nl", "wc", "ls", "grep")]


def scope_rules(role: Role) -> list[Rule]:
    """Where it may write and what it may run. Its subagents are held to these too."""
    scopes = (("write_file", role.writes), ("execute", role.commands))
    return [Rule(tool=tool, decision="deny", unless=only) for tool, only in scopes if only is not None]


def missing_tool_rules(role: Role) -> list[Rule]:
    """Rules that deny the tools which the role lacks, for a CLI, whose tools cannot be hidden."""
    lacking = [
        tool for tool in ("ls", "read_file", "glob", "grep", "webfetch", "web_search") if not role.has(tool)
    ]
    if not (role.has("write_file") or role.has("edit_file")):
        lacking.append("write_file")
    rules = [Rule(tool=tool, decision="deny") for tool in lacking]
    if not role.has("execute"):
        reading = _READING_COMMANDS if role.has("read_file") else []
        rules.append(Rule(tool="execute", decision="deny", unless=reading))
    if not has_mcp_tools(role):
        rules.append(Rule(tool="mcp__*", decision="deny"))
    return rules


def has_mcp_tools(role: Role) -> bool:
    return role.tools is None or any(name.startswith(("mcp__", "*")) for name in role.tools)


def breach(role: Role, call: ToolCall, workspace: Path, *, enforced: list[Rule]) -> str | None:
    """Why the role may not make this call. What `enforced` refuses is left to the task, which records it."""
    scope = scope_rules(role)
    checks = [(call, [rule for rule in scope if rule not in enforced])]
    checks += [(ToolCall(id=call.id, name="write_file", paths=[path]), scope) for path in _images(call)]
    for each, rules in checks:
        found = judge(each, access="full", rules=rules, workspace=workspace) if rules else None
        # These rules only deny, so a command asks only where it cannot be checked against them.
        if found and (found.verdict == "deny" or (found.verdict == "ask" and each.name == "execute")):
            return f"The role {role.name} may not do this: {found.reason}."
    if call.name.startswith("mcp__") and not role.has(call.name):
        return f"The role {role.name} has no tool {call.name}."
    return None


def _images(call: ToolCall) -> Iterator[str]:
    """The files that `gen` would write, which the policy does not know of."""
    with suppress(ValueError):
        words = shlex.split(call.command or "")
        if words[:1] == ["gen"]:
            for word, following in pairwise([*words, ""]):
                if word in ("--out", "-o"):
                    yield following
                elif word.startswith(("--out=", "-o")):
                    yield word.removeprefix("--out=").removeprefix("-o")
