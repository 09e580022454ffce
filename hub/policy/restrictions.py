"""The deny and ask rules that a project, or the user's own settings for a CLI, already hold.

They need no trust. To take one out of a trusted file is a grant, so that waits for `aahub trust`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hub.config.accounts import cli_of, environment
from hub.config.agent_names import installed_adapters
from hub.config.settings import load_settings
from hub.policy.binding_rules import denials_in
from hub.policy.policy_file import MAX_PATTERN_LENGTH, MAX_RULES, parse_rules
from hub.policy.project_files import CONFIG_NAME, checkout_folders, matching_files, project_of, read_content
from hub.store.db import connect, database_path
from schemas.codec import from_json, to_json
from schemas.errors import HubError
from schemas.ids import BUILT_IN, KeptVariables
from schemas.policy import Rule, binding, escape_glob, with_restrictions
from schemas.text import decode, well_formed
from schemas.tools import EDIT_TOOLS, READ_TOOLS

if TYPE_CHECKING:
    from adapters.protocol import RestrictionReader

_PATH_TOOLS = READ_TOOLS | EDIT_TOOLS | {"native:read_file"}
_MAY_RESTRICT = (
    r"(?i)\b(deny|ask|ask_user|forbidden|prompt|permission|core|confirm\w+|(denied|exclude|disabled)\w*)\b"
)


@dataclass(slots=True)
class Restriction:
    """A rule in the `agent`'s file `source`, whose paths start at `folder`. Both are from the top."""

    project: str
    folder: str
    source: str
    agent: str
    rule: Rule

    @property
    def row(self) -> tuple[str, ...]:
        return self.project, self.folder, self.source, self.agent, to_json(self.rule)


def restrictions(cwd: Path, *agents: str, kept: KeptVariables | None = None) -> list[Rule]:
    """Those of the kept rules, of the project at `cwd`, and of the user's own settings for these agents.

    Raises HubError on a file that may hold some and cannot be read.
    """
    rules = denials_in(cwd, strict=True)
    for folder in checkout_folders(cwd):
        for each in _in_files(folder):
            rules.append(_binding(each.rule, each.agent, each.source, folder))
        for each in _trusted_in(folder):
            rules.append(_binding(each.rule, each.agent, f"{each.source} as last trusted", folder))
    for agent in agents:
        rules += _of_the_user(cli_of(agent), environment(agent, kept), project_of(cwd)[1])
    return with_restrictions([], rules)


def all_restrictions_of(cli: str, cwd: Path, kept: KeptVariables | None) -> list[Rule]:
    """All that holds back this CLI's own allow rules, also what binds no other agent."""
    own = [rule for _, _, rule in _in_user_files(cli, environment(cli, kept))]
    return binding([*restrictions(cwd), *(_binding(rule, cli, "", project_of(cwd)[1]) for rule in own)], cli)


def present(cwd: Path) -> list[Restriction]:
    """What the project's files restrict now."""
    return [each for folder in checkout_folders(cwd) for each in _in_files(folder)]


def removed(cwd: Path) -> list[Restriction]:
    """What trusted files restricted, and no longer do."""
    trusted = {each.row: each for folder in checkout_folders(cwd) for each in _trusted_in(folder)}
    rows = {each.row for each in present(cwd)}
    return [each for row, each in trusted.items() if row not in rows]


def _in_files(folder: Path) -> Iterator[Restriction]:
    files = [(agent, reader, name) for agent, reader in _readers() for name in reader.FILES]
    for agent, reader, pattern in [(BUILT_IN, None, CONFIG_NAME), *files]:
        for path in matching_files(folder, pattern):
            project, inner = _place(folder)
            source = well_formed((inner / path.relative_to(folder)).as_posix())
            for rule in _rules_in(reader, path):
                yield Restriction(project, inner.as_posix(), source, agent, rule)


def _trusted_in(folder: Path) -> Iterator[Restriction]:
    if database_path().exists():
        project, inner = _place(folder)
        query = "SELECT source, agent, rule FROM trusted_restrictions WHERE project = ? AND folder = ?"
        for source, agent, rule in connect().execute(query, (project, inner.as_posix())).fetchall():
            yield Restriction(project, inner.as_posix(), source, agent, from_json(Rule, rule))


def _place(folder: Path) -> tuple[str, Path]:
    project, top = project_of(folder)
    return well_formed(str(project)), Path(well_formed(str(folder.relative_to(top))))


def _of_the_user(agent: str, env: dict[str, str], top: Path) -> Iterator[Rule]:
    """A tool that these settings switch off is kept off by the CLI itself."""
    for reader, path, rule in _in_user_files(agent, env):
        is_switch = rule.decision == "deny" and rule.match == "*" and not rule.unless
        if not (is_switch or (reader.ASKS_ONLY_IF_TOLD and _always_asks(rule))):
            yield _binding(rule, agent, well_formed(str(path)), top)


def _in_user_files(cli: str, env: dict[str, str]) -> Iterator[tuple["RestrictionReader", Path, Rule]]:
    for agent, reader in _readers():
        for path in reader.user_files(env) if agent == cli else ():
            yield from ((reader, path, rule) for rule in _rules_in(reader, path))


def _readers() -> list[tuple[str, "RestrictionReader"]]:
    return [(each.id, reader) for each in installed_adapters() if (reader := each.restrictions)]


def _rules_in(reader: "RestrictionReader | None", path: Path) -> list[Rule]:
    """With no reader, the file is aahub's own."""
    text = decode(read_content(path))
    try:
        rules = reader.rules_in(path, text) if reader else _own_rules(path, text)
    except (HubError, ValueError, SyntaxError, RecursionError, MemoryError) as error:
        if not re.search(_MAY_RESTRICT, text):
            return []
        if isinstance(error, HubError):
            raise
        problem = "it is nested too deeply" if isinstance(error, RecursionError | MemoryError) else error
        raise _unreadable(path, f"cannot be read ({problem})") from None
    patterns = (pattern for rule in rules for pattern in (rule.tool, rule.match, *rule.unless))
    if len(rules) > MAX_RULES or any(len(pattern) > MAX_PATTERN_LENGTH for pattern in patterns):
        raise _unreadable(
            path, f"has over {MAX_RULES:,} rules, or one over {MAX_PATTERN_LENGTH:,} characters"
        )
    return rules


def _own_rules(path: Path, text: str) -> list[Rule]:
    import tomllib

    data = {key.lower(): value for key, value in tomllib.loads(text).items()}
    for key, value in data.items():
        if key != "rules" and isinstance(value, list) and any(isinstance(each, dict) for each in value):
            raise ValueError(f"it has the unknown key {key!r}; did you mean 'rules'?")
    return with_restrictions([], parse_rules(data.get("rules", []), str(path)))


def _always_asks(rule: Rule) -> bool:
    is_one_server = rule.tool.startswith("mcp_") and rule.tool.strip("mcp_*")
    return rule.decision == "ask" and rule.match in ("*", "/*") and not is_one_server


def _binding(rule: Rule, agent: str, source: str, folder: Path) -> Rule:
    """The rule of an agent's file as it binds a task, which may start in another folder."""
    if agent == BUILT_IN:
        return replace(rule, source=source)
    # To ask before every use of a tool is one CLI's access level, which says nothing about the others.
    is_shared = load_settings().tasks.share_restrictions and not _always_asks(rule)
    rule = replace(rule, source=source, agent=rule.agent if is_shared else agent)
    if rule.tool in _PATH_TOOLS:
        start = escape_glob(well_formed(folder.as_posix()))
        if rule.match.startswith(("./", "../")):
            rule.match = f"{start}/{rule.match.removeprefix('./')}"
        rule.unless = [
            each if each.startswith(("~", "*")) or Path(each).anchor else f"{start}/{each.removeprefix('./')}"
            for each in rule.unless
        ]
    return rule


def _unreadable(path: Path, problem: str) -> HubError:
    return HubError(
        f"{path} {problem}, so its deny and ask rules would not hold.",
        recovery="Correct the file, or move it away.",
        error_class="config",
    )
