"""What the user allows beyond one task: the CLIs' own allow rules, and approvals that were kept.

A CLI's rule holds once the user has agreed to it, for as long as its file has it. No task stores a copy.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from adapters.registry import CLIS, Adapter
from hub.config.accounts import cli_of, environment
from hub.policy import globs
from hub.policy.places import MAX_FILES, locate, real_path
from hub.policy.policy_file import MAX_PATTERN_LENGTH, MAX_RULES
from hub.policy.project_files import checkout_folders, matching_files, project_of, read_content
from hub.policy.restrictions import all_restrictions_of
from hub.policy.rules import Judgement, command_line_of
from hub.policy.subjects import exact_rules
from hub.store.db import connect, transaction
from hub.task_marker import refuse_inside_a_task
from schemas.codec import from_json, to_json
from schemas.errors import HubError
from schemas.ids import KeptVariables
from schemas.policy import AllowRule, Rule, binding, escape_glob
from schemas.text import decode, printable, well_formed
from schemas.tools import EDIT_TOOLS, READ_TOOLS, WEB_TOOLS, ToolCall

_Row = tuple[str, str, str]


@dataclass(slots=True)
class Allowance:
    """`source` is a file of `cli`, or empty for a kept approval. With no `project` it holds in all."""

    project: str
    source: str
    rule: Rule
    cli: str = ""
    folder: Path | None = None  # where its paths start, if not at the workspace

    @property
    def row(self) -> _Row:
        return self.project, self.source, to_json(self.rule)

    @property
    def anchored(self) -> Rule:
        if self.folder and self.rule.tool in READ_TOOLS | EDIT_TOOLS and self.rule.match.startswith("./"):
            return replace(self.rule, match=escape_glob(self.folder.as_posix()) + self.rule.match[1:])
        return self.rule


@dataclass(slots=True)
class Found:
    """`left_out` are the entries that no rule of aahub's keeps to, each with its file."""

    agreed: list[Allowance]
    new: list[Allowance]
    left_out: list[tuple[str, str]]

    def report(self) -> list[AllowRule]:
        return [
            AllowRule(rule=it.rule, source=it.source or None, everywhere=not it.project, agreed=is_agreed)
            for listed, is_agreed in ((self.agreed, True), (self.new, False))
            for it in listed
        ]


def find_allowances(cwd: Path, kept: KeptVariables | None = None) -> Found:
    project, rows = _project(cwd), _stored(cwd)
    approvals = [
        Allowance(project, "", from_json(Rule, rule)) for _, source, rule in sorted(rows) if not source
    ]
    found, seen = Found(approvals, [], []), set[_Row]()
    for cli, path, folder in _files(cwd, kept):
        source = well_formed(str(path.relative_to(project_of(folder)[1]) if folder else path))
        for rule in _allowed_in(cli, path):
            if isinstance(rule, str):
                found.left_out.append((source, rule))
            elif (each := Allowance(project if folder else "", source, rule, cli.id, folder)).row not in seen:
                seen.add(each.row)
                (found.agreed if each.row in rows else found.new).append(each)
    return found


def agree(allowances: Iterable[Allowance]) -> None:
    refuse_inside_a_task("grant trust", error_class="untrusted")
    with transaction() as db:
        db.executemany("INSERT OR IGNORE INTO allowances VALUES (?, ?, ?)", [it.row for it in allowances])


def forget(cwd: Path, pattern: str | None = None, *, everywhere: bool = False) -> int:
    """This project's, and with `everywhere` those that hold in all. Returns how many there were."""
    rows = [
        row
        for row in _stored(cwd)
        if (row[0] or everywhere) and pattern in (None, as_pattern(from_json(Rule, row[2])))
    ]
    with transaction() as db:
        db.executemany("DELETE FROM allowances WHERE (project, source, rule) = (?, ?, ?)", rows)
    return len(rows)


def as_pattern(rule: Rule) -> str:
    """As `aahub trust` shows it, and takes it to forget one."""
    return rule.match if rule.tool == "execute" else rule.tool + f":{rule.match}" * (rule.match != "*")


def keep_approval(call: ToolCall, cwd: Path, agent: str) -> None:
    """The same command, file or address from now on. Of a tool that has none of those, every call."""
    if call.name in READ_TOOLS | EDIT_TOOLS:
        call = replace(call, paths=[str(locate(path, real_path(cwd)).real) for path in call.paths])
    is_shared = call.name in {"execute"} | READ_TOOLS | EDIT_TOOLS | WEB_TOOLS
    rules = [replace(rule, agent=None if is_shared else cli_of(agent)) for rule in exact_rules(call)]
    agree(Allowance(_project(cwd), "", rule) for rule in rules if not (is_shared and rule.match == "*"))


def is_allowed(
    call: ToolCall, cwd: Path, agent: str, kept: KeptVariables, judge_with: Callable[[list[Rule]], Judgement]
) -> bool:
    """Whether one CLI's agreed rules allow the call, together with all that this CLI's settings restrict."""
    if not _stored(cwd):
        return False
    agreed = find_allowances(cwd, kept).agreed
    for cli in dict.fromkeys(it.cli for it in agreed):
        rules = binding([it.anchored for it in agreed if it.cli in ("", cli)], cli_of(agent))
        try:
            limits = all_restrictions_of(cli, cwd, kept) if cli else []
        except HubError:  # what cannot be read may hold the exceptions
            continue
        if judge_with([*rules, *limits]).verdict == "allow":
            spelled_out = [rule for rule in rules if globs.literal(rule.match)]
            if not _reaches_too_far(call, cwd) or judge_with([*spelled_out, *limits]).verdict == "allow":
                return True
    return False


def _reaches_too_far(call: ToolCall, cwd: Path) -> bool:
    """With `rm *` allowed, a CLI still asks about a file outside the project, or one that runs code."""
    if call.name != "execute":
        return False
    from hub.policy.reach import Reach

    line = command_line_of(call, real_path(cwd))
    reach, home = Reach(line), real_path(Path.home())
    read, written = (filter(None, islice(each(), MAX_FILES)) for each in (reach.read, reach.written))
    return (
        line.looks_outside
        or any(not place.inside for place in read)
        or any(not place.inside or place.runs_code or place.real.parent == home for place in written)
    )


def _project(cwd: Path) -> str:
    return well_formed(str(project_of(real_path(cwd.absolute()))[0]))


def _stored(cwd: Path) -> set[_Row]:
    query = "SELECT project, source, rule FROM allowances WHERE project IN ('', ?)"
    return {(project, source, rule) for project, source, rule in connect().execute(query, (_project(cwd),))}


def _files(cwd: Path, kept: KeptVariables | None) -> Iterator[tuple[Adapter, Path, Path | None]]:
    """The user's own, then the project's, each of those with the folder that it is for."""
    for cli in CLIS:
        if reader := cli.restrictions:
            yield from ((cli, path, None) for path in reader.user_files(environment(cli.id, kept)))
            for folder in checkout_folders(cwd):
                yield from (
                    (cli, path, folder) for name in reader.FILES for path in matching_files(folder, name)
                )


def _allowed_in(cli: Adapter, path: Path) -> list[Rule | str]:
    if not (cli.allowed and (text := decode(read_content(path)))):
        return []
    try:
        found = list(islice(cli.allowed.allowed_in(path, text), MAX_RULES))
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return ["(the file cannot be read)"]
    return [it if isinstance(it, str) or _can_be_shown(it.match) else it.match for it in found]


def _can_be_shown(pattern: str) -> bool:
    return len(pattern) <= MAX_PATTERN_LENGTH and printable(pattern) == pattern
