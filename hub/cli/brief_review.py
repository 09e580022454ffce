"""Showing a brief, and letting the user send it, edit it or stop."""

from typing import TYPE_CHECKING

from hub.cli.output import console, has_terminal, note, plain, warn
from schemas.errors import HubError, usage_error

if TYPE_CHECKING:
    from collections.abc import Callable

    from hub.sessions.handover import Handover
    from schemas.agents import AgentStatus
    from schemas.brief import Brief


def show_brief(brief: "Brief", *, stderr: bool = False) -> None:
    """Drawn from the items: a Markdown renderer would hide link targets and tags that the agent will read."""
    from rich.padding import Padding

    from briefs.render import SECTIONS, TITLE, label_of
    from hub.wording.briefs import PROVENANCE_STYLES, lead_and_quotation, size_line

    out = console(stderr=stderr)
    out.print(plain(TITLE, "bold underline") + plain(f"  {brief.metadata.session_id}", "dim"))
    out.print(plain(brief.opening))
    for section in SECTIONS:
        items = [item for item in brief.items if item.section == section]
        if items:
            out.print(plain(f"\n{section}", "bold"))
        for item in items:
            lead, quoted = lead_and_quotation(item)
            out.print(
                Padding(
                    plain(f"[{label_of(item)}] ", PROVENANCE_STYLES[item.provenance])
                    + plain(lead, "default"),
                    (0, 0, 0, 2),
                    expand=False,
                )
            )
            for line in plain(quoted).wrap(out, max(out.width - 6, 20)) if quoted else ():
                out.print(plain("    │ ", PROVENANCE_STYLES[item.provenance]).append(line.plain, "default"))
    out.print(plain(f"\n{size_line(brief)}", "dim"))
    show_warnings(brief)


def show_warnings(brief: "Brief") -> None:
    for warning in brief.warnings:
        warn(warning)


def needs_review(*, yes: bool) -> bool:
    """Raises HubError if a review is due and nobody is there to give it."""
    from hub.config.settings import load_settings

    if yes or not load_settings().review_before_start:
        return False
    if not has_terminal():
        raise usage_error(
            "A brief is shown for review before it is sent, and there is no terminal to show it on.",
            "Read it with `aahub brief`, then add --yes. `review_before_start = false` skips this for good.",
        )
    return True


def review_brief(handover: "Handover", *, yes: bool, question: str = "Send it?") -> "Handover":
    """What to send, perhaps edited. Raises HubError if the user stops."""
    return review_with_target(handover, yes=yes, question=question)[0]


def review_with_target(
    handover: "Handover", *, yes: bool, question: str, others: "Callable[[], list[AgentStatus]]" = list
) -> tuple["Handover", str | None]:
    """As `review_brief`, and the id of one of the `others` if the user wants that agent instead."""
    import typer

    from hub.sessions.brief_editing import edit_in_editor, edited_brief
    from hub.wording.briefs import record_line

    if not needs_review(yes=yes):
        show_warnings(handover.brief)
        return handover, None
    show_brief(handover.brief, stderr=True)
    draft, agents = handover.draft.markdown, others()
    while True:
        switch = "another [a]gent, " if agents else ""
        if handover.record:
            note(record_line(handover))
            switch += f"{'add' if handover.is_withheld else 'withhold'} the [r]ecord, "
        answer = (
            typer.prompt(f"{question} [s]end, [e]dit, {switch}[q]uit", default="s", err=True).strip().lower()
        )
        if answer in ("s", "send", "y", "yes"):
            return handover, None
        if answer in ("a", "agent") and agents:
            return handover, _pick_agent(agents)
        if answer in ("q", "quit", "n", "no", "stop"):
            raise HubError(
                "Stopped: nothing was sent.",
                recovery="`aahub brief -o FILE --record FILE` saves a brief and its record.",
                error_class="cancelled",
            )
        if answer in ("r", "record"):
            handover = handover.toggled()
        if answer not in ("e", "edit"):
            continue
        try:
            draft = edit_in_editor(draft)
            handover = handover.revised(edited_brief(draft, handover.draft))
        except HubError as error:
            note(
                f"{error.failure.message}\nEdit again to mend it. Sending now would send the brief without "
                "this edit."
            )
        else:
            draft = handover.draft.markdown
            show_brief(handover.brief, stderr=True)


def _pick_agent(agents: "list[AgentStatus]") -> str:
    import typer

    from hub.wording.agents import quota_line

    for number, agent in enumerate(agents, 1):
        note(f"  {number}  {agent.label}" + (f" ({quota_line(agent.limits)})" if agent.limits else ""))
    while not 1 <= (number := typer.prompt("Which agent?", default=1, type=int, err=True)) <= len(agents):
        note(f"Give a number from 1 to {len(agents)}.")
    return agents[number - 1].id
