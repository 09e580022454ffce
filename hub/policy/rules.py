"""The one policy: whether a tool call runs, asks or is refused, on every agent."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from adapters.shapes import texts
from hub.policy import globs
from hub.policy.account_homes import account_homes, under_usual_names
from hub.policy.checkouts import checkouts_of
from hub.policy.openings import Openings
from hub.policy.places import ANY_NAME, MAX_FILES, Place, anchored, locate, names_config, real_path
from hub.policy.policy_file import COORDINATION_TOOLS, TODO_EDIT_TOOLS
from hub.policy.rule_files import OWN_NAME, own_file
from hub.policy.subjects import Address, address_of, command_of, paths_of
from schemas.policy import Access, Rule, Verdict
from schemas.tools import (
    BOOKKEEPING_TOOLS,
    EDIT_TOOLS,
    FILTER_ARGUMENTS,
    FOLDER_ARGUMENTS,
    READ_TOOLS,
    SUBAGENT_TOOLS,
    WEB_TOOLS,
    ToolCall,
)

if TYPE_CHECKING:
    from adapters.protocol import WorkingFolder
    from hub.policy.command_line import CommandLine
    from hub.policy.expansion import Touched

_SHOWS_CONTENT = {"read_file", "grep", "outline"}
_ALWAYS_ALLOWED = BOOKKEEPING_TOOLS | SUBAGENT_TOOLS | COORDINATION_TOOLS


@dataclass(frozen=True, slots=True)
class Judgement:
    """`by_rule`: a `deny` or `ask` rule is the cause, so no higher access level would change it."""

    verdict: Verdict
    reason: str
    by_rule: bool = False


class _Subject(Protocol):
    """What a rule's globs are matched against."""

    def is_caught_by(self, pattern: str) -> bool: ...
    def is_covered_by(self, patterns: list[str]) -> bool: ...


def judge(
    call: ToolCall,
    *,
    access: Access,
    rules: list[Rule],
    workspace: Path,
    screened: bool = False,
    record: str | None = None,
    working: Sequence["WorkingFolder"] = (),
) -> Judgement:
    """In order: `deny` rules, what `read` refuses, `ask` rules, `allow` rules, then the level.

    `screened` says that the agent's search leaves out the files that rules close. `record` is the one
    file in aahub's folders that may be read. `working` are the folders that the CLI has declared.
    """
    workspace = real_path(Path(workspace))
    checkouts_of.cache_clear()
    account_homes.cache_clear()
    openings = Openings(record, working)
    native = f"native:{call.native_name}"  # a CLI's own rule on one of its tools
    rules = [replace(rule, tool=call.name) if rule.tool == native else rule for rule in rules]
    if call.name == "execute":
        return _judge_command(call, access, rules, workspace, openings)
    if call.name in READ_TOOLS | EDIT_TOOLS | TODO_EDIT_TOOLS:
        places = [locate(path, workspace) for path in paths_of(call)]
        if not places:
            return _judge_other(call, access, rules)
        if call.name in EDIT_TOOLS and any(map(_holds_rules, places)):
            return _RULES_ARE_THE_USERS
        named = (_judge_file(call.name, place, access, rules, openings) for place in places)
        return _strictest(*named, *_judge_search(call, places, rules, screened))
    if any(locate(path, workspace).is_aahubs for path in call.paths):
        return Judgement("deny", "aahub's own folders are closed to tools")
    if call.name == "webfetch" and (urls := texts(call.args.get("urls"))):
        each_url = (replace(call, args={"url": url}) for url in (address_of(call), *urls))
        return _strictest(*(_judge_other(each, access, rules) for each in each_url))
    return _judge_other(call, access, rules)


def may_read(path: Path | str, *, rules: list[Rule], workspace: Path) -> bool:
    """Whether a search of a folder may show this file's content."""
    place = locate(str(path), real_path(workspace))
    return not place.is_aahubs and _restriction(_rules_for("read_file", rules), place) is None


def anchored_restrictions(rules: list[Rule], workspace: Path) -> list[Rule]:
    """The restrictions on paths as full paths, so that they hold for a task in another folder."""
    workspace = real_path(workspace)
    found = []
    for rule in rules:
        # With `unless`, a rule for commands too would take the commands that it exempts for files.
        if rule.decision == "allow" or (rule.unless and globs.matches(rule.tool, "execute")):
            continue
        match = "*" if rule.match == "*" else anchored(rule.match, workspace, at_any_depth=True)
        unless = [anchored(each, workspace, at_any_depth=False) for each in rule.unless]
        if (match, unless) != (rule.match, rule.unless):
            tools = (tool for tool in sorted(READ_TOOLS | EDIT_TOOLS) if globs.matches(rule.tool, tool))
            found += [replace(rule, tool=tool, match=match, unless=unless) for tool in tools]
    return found


def command_line_of(call: ToolCall, workspace: Path, openings: Openings | None = None) -> "CommandLine":
    from hub.policy.command_line import CommandLine  # a hook that judges an edit does without it

    folder = next((str(call.args[key]) for key in FOLDER_ARGUMENTS if call.args.get(key)), ".")
    return CommandLine(command_of(call), workspace, locate(folder, workspace).real, openings)


def _judge_command(
    call: ToolCall, access: Access, rules: list[Rule], workspace: Path, openings: Openings
) -> Judgement:
    from hub.policy.reach import Reach

    line = command_line_of(call, workspace, openings)
    own = _rules_for("execute", rules)
    found = [_restriction(own, line)]
    doubts = []
    reach = Reach(line)
    if re.search("(?i)aahub|rules", line.text) and any(map(_holds_rules, islice(reach.written(), MAX_FILES))):
        return _RULES_ARE_THE_USERS
    for tool, verb, places in (("read_file", "read", reach.read), ("write_file", "change", reach.written)):
        # A role without the file tools may still have a shell, so only rules that name paths reach it.
        on_paths = [
            rule
            for rule in _rules_for(tool, rules)
            if rule.decision != "allow" and (rule.match != "*" or (rule.unless and rule not in own))
        ]
        if on_paths:
            certain, doubt = _restrictions_on_files(on_paths, places(), verb)
            found.append(certain)
            doubts.append(doubt)
    if line.everything.opaque and any(rule.decision != "allow" for rule in own):
        doubts.append(Judgement("ask", "what it runs cannot be checked against the rules", by_rule=True))
    if not any(rule.decision == "allow" and globs.literal(rule.match) == line.text for rule in own):
        found += doubts
    harmless = bool(line.text) and line.cannot_write
    if access == "read" and not harmless:
        found.append(
            Judgement("deny", "the access level is read, and this command is not known to only read")
        )
    if restrictions := [judgement for judgement in found if judgement]:
        return _strictest(*restrictions)
    if access == "full":
        return Judgement("allow", "the access level is full")
    if harmless and line.stays_inside and (access == "read" or line.reads_files):
        return Judgement("allow", "it only reads")
    allowed = [rule.match for rule in own if rule.decision == "allow" and not _exempts(rule, line)]
    if line.is_covered_by(allowed, or_harmless=True):
        return Judgement("allow", "a rule allows it")
    outside = harmless and line.reads_files
    return Judgement("ask", "it reads outside the workspace" if outside else "commands need approval")


def _restrictions_on_files(
    rules: list[Rule], places: "Touched", verb: str
) -> tuple[Judgement | None, Judgement | None]:
    """What the rules say of the files that a call surely touches, and a question if it may touch more."""
    certain = doubt = None
    unknown = Judgement(
        "ask", f"the files that it may {verb} cannot be checked against the rules", by_rule=True
    )
    for number, place in enumerate(places):
        if number >= MAX_FILES:
            return certain, unknown
        if place is None:
            doubt = unknown
        elif not (place.doubtful and doubt) and (found := _restriction(rules, place)):
            if place.doubtful:
                doubt = replace(
                    found, verdict="ask", reason=f"{found.reason}, and this may {verb} {place.shown}"
                )
                continue
            certain = replace(found, reason=f"{found.reason}, and this would {verb} {place.shown}")
            if found.verdict == "deny":
                break
    return certain, doubt


def _judge_search(call: ToolCall, places: list[Place], rules: list[Rule], screened: bool) -> list[Judgement]:
    """What a tool's search of a folder, or its reading of files by a glob, would show."""
    closing = [
        rule for rule in _rules_for(call.name, rules) if rule.decision != "allow" and rule.match != "*"
    ]
    patterns = [each for key in FILTER_ARGUMENTS for each in texts(call.args.get(key))]
    if not closing or not (call.name == "grep" or (call.name == "read_file" and patterns)):
        return []
    from hub.policy.expansion import Site
    from hub.policy.searches import searched

    workspace = places[0].workspace
    if call.name == "read_file":
        patterns = [name for each in patterns for name in (each, f"{each.rstrip('/')}/**")]
        places = [locate(".", workspace)]
    folders = [str(place.written) for place in places if os.path.isdir(place.real)]  # noqa: PTH112
    words = [
        "--hidden",
        *["--no-ignore"] * bool(call.args.get("no_ignore")),
        *(f"--glob={each}" for each in patterns),
    ]
    files: Touched
    if screened:  # by their names, which cannot tell that the folder itself is closed
        files = (locate(f"{folder}/{ANY_NAME}", workspace) for folder in folders)
    else:
        files = (
            file
            for folder in folders
            for file in searched("rg", [*words, "", folder], Site(workspace, (workspace,)))
        )
    found = filter(None, _restrictions_on_files(closing, files, "read"))
    return [
        replace(each, reason=f"{each.reason.replace(ANY_NAME, '*')}: narrow the search") for each in found
    ]


def _judge_file(tool: str, place: Place, access: Access, rules: list[Rule], openings: Openings) -> Judgement:
    if tool in READ_TOOLS and place.is_of(openings.record):
        return _restriction(_rules_for(tool, rules), place) or Judgement("allow", "it reads its record")
    if place.is_aahubs:
        return Judgement("deny", f"{place.shown} is in aahub's own folders, which are closed to tools")
    changes = tool not in READ_TOOLS
    own = _rules_for(tool, rules)
    restriction = _restriction(own, place)
    if changes and access == "read":
        return _strictest(*filter(None, [restriction]), _READ_REFUSES)
    if restriction:
        return restriction
    if access == "full":
        return Judgement("allow", "the access level is full")
    runs_code = changes and place.runs_code
    for rule in own:
        # A wide rule such as `*` does not reach files that run code; one that names them does.
        reaches = not runs_code or _names_what_runs(rule.match, place.workspace)
        if (
            rule.decision == "allow"
            and reaches
            and place.is_covered_by([rule.match])
            and not _exempts(rule, place)
        ):
            return Judgement("allow", "a rule allows it")
    if changes and openings.takes_notes(place):
        if access == "edit":
            return Judgement("allow", "it keeps the agent's notes")
        return Judgement("ask", "edits need approval")
    # A glob's pattern stands in a path as it is, and would list a shared folder.
    if not changes and openings.may_read(place, place.written.name if tool in _SHOWS_CONTENT else ""):
        return Judgement("allow", "it reads in the agent's working folder")
    if not place.inside:
        return Judgement("ask", f"{place.shown} is outside the workspace")
    if runs_code:
        return Judgement("ask", f"git or an agent would run what is written to {place.shown}")
    if changes and access != "edit":
        return Judgement("ask", "edits need approval")
    return Judgement("allow", "it edits inside the workspace" if changes else "it only reads")


def _names_what_runs(pattern: str, workspace: Path) -> bool:
    return any(map(names_config, (pattern, *under_usual_names(locate(pattern, workspace).real))))


def _judge_other(call: ToolCall, access: Access, rules: list[Rule]) -> Judgement:
    subject = Address(address_of(call))
    own = _rules_for(call.name, rules)
    restriction = _restriction(own, subject)
    if access == "read" and call.name not in _ALWAYS_ALLOWED | WEB_TOOLS:
        return _strictest(*filter(None, [restriction]), _READ_REFUSES)
    if restriction:
        return restriction
    if call.name == "config_write":
        return Judgement("ask", "a change to aahub's settings always needs approval")
    if call.name in EDIT_TOOLS and any(rule.decision != "allow" for rule in own):
        return Judgement("ask", "it names no file to check against the rules", by_rule=True)
    if access == "full":
        return Judgement("allow", "the access level is full")
    if call.name in _ALWAYS_ALLOWED:
        return Judgement("allow", "it changes nothing by itself")
    allowed = [rule.match for rule in own if rule.decision == "allow" and not _exempts(rule, subject)]
    if subject.is_covered_by(allowed):
        return Judgement("allow", "a rule allows it")
    return Judgement("ask", f"{call.name} needs approval")


_READ_REFUSES = Judgement("deny", "the access level is read, which refuses whatever may change something")
_RULES_ARE_THE_USERS = Judgement("deny", "only the user can change the kept rules", by_rule=True)


def _holds_rules(place: Place | None) -> bool:
    return place is not None and place.real.name == OWN_NAME and place.real == real_path(Path(own_file()))


def _strictest(*judgements: Judgement) -> Judgement:
    return min(judgements, key=lambda judgement: ("deny", "ask", "allow").index(judgement.verdict))


def _rules_for(tool: str, rules: list[Rule]) -> list[Rule]:
    """Agents differ in which tool makes a change, so the two edit tools share their rules, as do the two
    that start a subagent.
    """
    names = next((kind for kind in (EDIT_TOOLS, SUBAGENT_TOOLS) if tool in kind), {tool})
    if tool in TODO_EDIT_TOOLS:
        names = EDIT_TOOLS | {tool}
    return [
        rule
        for rule in rules
        if any(globs.matches(rule.tool, name) for name in names)
        or (
            rule.decision != "allow"
            and tool.startswith("mcp_")
            and globs.matches(*map(_loosely, (rule.tool, tool)))
        )
        or (rule.tool == "read_file" and tool in _SHOWS_CONTENT and (rule.match != "*" or rule.unless))
    ]


def _loosely(name: str) -> str:
    """CLIs differ in how they spell an MCP server's name, and some do not tell where it ends."""
    return re.sub(r"[-_. ]+", "_", name).casefold()


def _restriction(rules: list[Rule], subject: _Subject) -> Judgement | None:
    """What the `deny` and `ask` rules say, if any applies."""
    for rule in sorted(
        (rule for rule in rules if rule.decision != "allow"), key=lambda rule: rule.decision != "deny"
    ):
        if (rule.match == "*" or subject.is_caught_by(rule.match)) and not subject.is_covered_by(rule.unless):
            if rule.reason:
                return Judgement(rule.decision, f'the user has the rule "{rule.reason}"', by_rule=True)
            verb = "denies" if rule.decision == "deny" else "asks about"
            scope = "" if rule.match == "*" else f" `{rule.match}`"
            exception = (
                f" for all but {', '.join(f'`{each}`' for each in rule.unless)}" if rule.unless else ""
            )
            source = f" in {rule.source}" if rule.source else ""
            return Judgement(
                rule.decision, f"a rule{source} {verb} {rule.tool}{scope}{exception}", by_rule=True
            )
    return None


def _exempts(allowing: Rule, subject: _Subject) -> bool:
    return any(subject.is_caught_by(pattern) for pattern in allowing.unless)
