"""Showing the agent settings that a project brings, and asking whether to trust them."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from hub.cli.output import confirm, has_terminal, note
from hub.cli.rule_views import rule_line
from hub.policy.project_files import HashedFile, files_needing_trust, read_content
from hub.policy.restrictions import removed
from hub.policy.rule_files import SHARED_NAME
from hub.policy.rule_keeping import agree_to, shared_changes
from hub.policy.trust import grant, state_of, untrusted_files
from hub.task_marker import calling_tasks
from schemas.ids import BUILT_IN
from schemas.text import decode, one_line, some_of, visible, visible_line

if TYPE_CHECKING:
    from hub.policy.allowances import Allowance

SHOWN_CHARACTERS = 20_000
SHOWN_OF_MARKDOWN = 1_000
"""Of a skill or a command, it is the front matter that can run something."""
_offered: set[Path] = set()


def offer_trust(cwd: Path, *, agent: str | None = None) -> None:
    """On a terminal, show what is not trusted yet and ask. A process asks once.

    With `agent`, it asks only if that agent or aahub itself has an untrusted file.
    """
    if not has_terminal() or calling_tasks() or cwd in _offered:
        return
    if agent is None or untrusted_files(cwd, agent=agent) or untrusted_files(cwd, agent=BUILT_IN):
        _offered.add(cwd)
        review_trust(cwd, yes=False, ask=True)


def review_trust(cwd: Path, *, yes: bool, ask: bool, with_allow_rules: bool = False) -> bool:
    """Returns whether all that the project brings is trusted now."""
    pending = [file for file in files_needing_trust(cwd) if state_of(file) != "trusted"]
    lifted = removed(cwd)
    shared = shared_changes(cwd)
    has_files = bool(pending or lifted or shared)
    if pending:
        note(
            "This project brings agent settings. They can run programs as you, and send your keys elsewhere."
        )
    for file in pending:
        note(f"\n{visible_line(file.name)} ({file.agent}, {state_of(file)})\n{_preview(file)}")
    if lifted:
        note("\nThese rules are gone from files that you trusted. They hold until you agree:")
    for each in lifted:
        note(visible_line(f"  {each.rule.decision} {each.rule.tool} {each.rule.match} ({each.source})"))
    for heading, rules in (
        ("Every agent will be told these rules as yours:", shared.new),
        (f"These rules are gone from {SHARED_NAME}. They hold until you agree:", shared.gone),
    ):
        if rules:
            note("\n".join(["", heading, *(f"  - {rule_line(rule, 4)}" for rule in rules)]))
    offered = _offer_allow_rules(cwd) if with_allow_rules else []
    if not (has_files or offered):
        return True
    question = "Trust these files, and allow these?" if offered else "Trust these files?"
    if yes or (ask and confirm(f"\n{question if has_files else 'Allow these?'}")):
        if offered:
            from hub.policy.allowances import agree

            agree(offered)
        if shared:
            agree_to(shared, cwd)
        grant(cwd, pending, lifted)
        return True
    if offered and not ask:
        note("None of them holds until you run `aahub trust --yes --allow-rules`.")
    return not has_files


def _offer_allow_rules(cwd: Path) -> list["Allowance"]:
    """Shows those that the user has not agreed to. An agent's shell is offered none."""
    from hub.policy.allowances import as_pattern, find_allowances
    from hub.tasks.prompts import caller

    found = find_allowances(cwd)
    if found.new:
        note("\nYour CLIs' settings allow these. Tasks on every agent would run them unasked:")
    for (source, project), group in groupby(found.new, lambda it: (it.source, it.project)):
        note(visible_line(f"{source}, for {'this project' if project else 'every project'}"))
        for each in group:
            note(
                visible_line(
                    f"  {as_pattern(each.rule)}" + f" ({each.rule.agent} only)" * bool(each.rule.agent)
                )
            )
    if found.left_out:
        entries = some_of([one_line(entry, 60) for _, entry in found.left_out], 10)
        note(visible_line(f"Left out, since no rule of aahub's would be as narrow: {entries}"))
    if found.new and caller() != "human":
        note("Only the user can agree to them, from their own terminal.")
        return []
    return found.new


def _preview(file: HashedFile) -> str:
    """Not redacted as a whole, since a command could hide behind a mask. Only a `.env` loses its secrets."""
    text = decode(read_content(file.path)).replace("\r\n", "\n")
    if "\0" in text:
        return "  (binary)"
    if file.path.name.startswith(".env"):
        from briefs.redact import redact

        text = redact(text)
    text = "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
    limit = SHOWN_OF_MARKDOWN if file.path.suffix == ".md" else SHOWN_CHARACTERS
    shown = [f"(a link to {visible_line(str(file.path.readlink()))})"] if file.path.is_symlink() else []
    shown += [f"| {visible(line)}" for line in text[:limit].split("\n") if line]
    if len(text) > limit:
        shown.append(f"({len(text) - limit:,} more characters: read them in the file)")
    return "\n".join(f"  {line}" for line in shown or ["(empty)"])
