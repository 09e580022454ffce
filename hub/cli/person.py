"""The user at the terminal, as the use cases ask them. With no terminal, they are only told."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from hub.cli.output import confirm, has_terminal, note
from hub.work.person import Person

if TYPE_CHECKING:
    from hub.sessions.handover import Handover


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

    def offer_trust(self, cwd: Path, agent: str) -> None:
        if has_terminal():
            from hub.cli.trust_review import offer_trust

            offer_trust(cwd, agent=agent)

    def review(self, handover: "Handover", question: str) -> "Handover":
        from hub.cli.brief_review import review_brief

        return review_brief(handover, yes=self._yes, question=question)

    def ask_to_paste(self, label: str, message: str) -> None:
        from hub.clipboard import copy_text

        note(f"{label} cannot safely take this message as it opens. {copy_text(message, name='brief')}")
        note("Paste it as your first message.")
        if has_terminal() and not self._yes:  # the UI clears the screen
            typer.prompt(f"Press Enter to open {label}", default="", show_default=False, err=True)
