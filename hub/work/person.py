"""What a use case needs of whoever started it."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable

    from hub.agents.choose import AskBilling, ConfirmFirst
    from hub.sessions.handover import Handover
    from schemas.agents import AgentStatus


class Person:
    """As it stands, nobody is there: nothing is shown or asked. A front end overrides what it can do."""

    ask_billing: "AskBilling | None" = None
    confirm_first: "ConfirmFirst | None" = None

    def tell(self, text: str) -> None:
        pass

    def agrees(self, question: str, *, default: bool = False) -> bool:
        """`default` is what Enter answers. Where nobody is asked, nobody agrees."""
        return False

    def goes_on_in(self, label: str) -> bool:
        """Whether to go on in that agent. It is asked despite --yes, as they have just left a screen."""
        return False

    def offer_trust(self, cwd: Path, agent: str) -> None:
        """Show what the project brings for this agent and is not trusted yet, and ask."""

    def review(self, handover: "Handover", question: str) -> "Handover":
        """What to send, perhaps edited. Raises HubError if they stop."""
        return handover

    def review_handoff(
        self, handover: "Handover", question: str, others: "Callable[[], list[AgentStatus]]"
    ) -> tuple["Handover", str | None]:
        """As `review`, and the id of one of the `others` if they want it to go there instead."""
        return self.review(handover, question), None

    def ask_to_paste(self, label: str, message: str) -> None:
        """The agent's own UI cannot be given this message as it opens."""
        raise NotImplementedError
