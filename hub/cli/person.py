"""The user at the terminal, as the use cases ask them. With no terminal, they are only told."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from hub.cli.output import confirm, has_terminal, note
from hub.work.person import Person

if TYPE_CHECKING:
    from collections.abc import Callable

    from hub.sessions.handover import Handover
    from schemas.agents import AgentStatus

_SECONDS_TO_READ = 8


class AtTerminal(Person):
    def __init__(self, *, yes: bool = False) -> None:
        self._yes = yes
        if has_terminal():
            from hub.cli.agent_views import ask_billing, confirm_first

            self.ask_billing, self.confirm_first = ask_billing, confirm_first

    def tell(self, text: str) -> None:
        note(text)

    def agrees(self, question: str, *, default: bool = False) -> bool:
        return has_terminal() and not self._yes and confirm(question, default=default)

    def goes_on_in(self, label: str) -> bool:
        return has_terminal() and confirm(f"Go on in {label}?", default=True)

    def offer_trust(self, cwd: Path, agent: str) -> None:
        if has_terminal():
            from hub.cli.trust_review import offer_trust

            offer_trust(cwd, agent=agent)

    def review(self, handover: "Handover", question: str) -> "Handover":
        from hub.cli.brief_review import review_brief

        return review_brief(handover, yes=self._yes, question=question)

    def review_handoff(
        self, handover: "Handover", question: str, others: "Callable[[], list[AgentStatus]]"
    ) -> tuple["Handover", str | None]:
        from hub.cli.brief_review import review_with_target

        return review_with_target(handover, yes=self._yes, question=question, others=others)

    def ask_to_paste(self, label: str, message: str) -> None:
        from adapters.host.system import has_input
        from hub.clipboard import copy_text

        note(f"{label} cannot safely take this message as it opens. {copy_text(message, name='brief')}")
        note("Paste it as your first message.")
        if not has_terminal():
            return
        if self._yes:  # the UI clears the screen, and nobody may be there to press a key
            note(f"{label} opens in {_SECONDS_TO_READ} seconds, or on Enter.")
            if has_input(0, _SECONDS_TO_READ):
                sys.stdin.readline()
        else:
            typer.prompt(f"Press Enter to open {label}", default="", show_default=False, err=True)
