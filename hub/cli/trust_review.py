"""Showing the agent settings that a project brings, and asking whether to trust them."""

from pathlib import Path

from hub.cli.output import confirm, has_terminal, note
from hub.cli.rule_views import rule_line
from hub.policy.project_files import HashedFile, files_needing_trust, read_content
from hub.policy.restrictions import removed
from hub.policy.rule_files import SHARED_NAME
from hub.policy.rule_keeping import agree_to, shared_changes
from hub.policy.trust import grant, state_of, untrusted_files
from hub.task_marker import calling_tasks
from schemas.ids import BUILT_IN
from schemas.text import decode, visible, visible_line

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


def review_trust(cwd: Path, *, yes: bool, ask: bool) -> bool:
    """Returns whether all that the project brings is trusted now."""
    pending = [file for file in files_needing_trust(cwd) if state_of(file) != "trusted"]
    lifted = removed(cwd)
    shared = shared_changes(cwd)
    if not (pending or lifted or shared):
        return True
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
    if yes or (ask and confirm("\nTrust these files?")):
        if shared:
            agree_to(shared, cwd)
        grant(cwd, pending, lifted)
        return True
    return False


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
