"""What the user is asked before an agent starts, since a detached task cannot ask."""

from pathlib import Path

from hub.agents.catalog import listed_adapters
from hub.clipboard import copy_text
from hub.tasks.detach import start_detached
from hub.tasks.prompts import caller
from hub.ui.dialogs import Choose, Confirm, Field
from hub.ui.services import Services
from hub.ui.text import plain
from hub.ui.threads import read_in_thread, write_in_thread
from hub.work.choosing import choose_for
from hub.work.person import Person
from hub.work.resume import prepare_resume
from schemas.agents import BillingQuestion
from schemas.errors import HubError
from schemas.policy import ACCESS_LEVELS, Access
from schemas.task import PromptPart, Task, TaskSpec
from schemas.text import printable

ACCESS_CHOICES = {
    "read": "read: every change is refused",
    "ask": "ask: edits and commands wait for you",
    "edit": "edit: edits in the project need no approval",
    "full": "full: nothing needs approval",
}
ACCESS_FIELD = Field("access", "Access", choices={"": "the project's default, else ask", **ACCESS_CHOICES})
WORKTREE_CHOICES = {"": "in the project's own files", "yes": "in a git worktree of its own"}


def access_of(value: str) -> Access | None:
    return next((level for level in ACCESS_LEVELS if level == value), None)


def typed(text: str) -> list[PromptPart]:
    return [PromptPart(caller(), text.strip())] if text.strip() else []


def agent_choices() -> dict[str, str]:
    return {"": "the default", **{adapter.id: adapter.label for adapter in listed_adapters()}}


class AtDashboard(Person):
    """It waits for the answers, so a use case that is given it runs off the thread that draws."""

    def __init__(self, hub: Services) -> None:
        self._hub = hub
        self.told: list[str] = []
        self.ask_billing = self._ask_billing
        self.confirm_first = lambda agents, proposed: True  # the Agents screen shows them all

    def tell(self, text: str) -> None:
        self.told.append(text)

    def agrees(self, question: str, *, default: bool = False) -> bool:
        return bool(self._hub.ask_from_thread(Confirm("Go on?", plain(question))))

    def offer_trust(self, cwd: Path, agent: str) -> None:
        self._hub.offer_trust(cwd, agent)

    def ask_to_paste(self, label: str, message: str) -> None:
        print(printable(f"{label} cannot safely take this message as it opens."))
        print(printable(copy_text(message, name="brief")))
        input("Paste it as your first message. Press Enter to go on.")

    def _ask_billing(self, question: BillingQuestion) -> str:
        choices = {
            "subscription": plain(f"Subscription: {question.subscription}"),
            "api_key": plain(f"API key, billed by the token: {question.api_key}"),
        }
        dialog = Choose(f"How should {question.label} always be paid for?", choices)
        if (choice := self._hub.ask_from_thread(dialog)) is None:
            raise HubError("Nothing was started.", recovery="", error_class="cancelled")
        return choice


async def resume(hub: Services, ref: str) -> None:
    """Gives the terminal to the CLI that has this session or task, until the user leaves it."""
    person = AtDashboard(hub)
    reopen = await read_in_thread(prepare_resume, ref, hub.cwd, person)

    def on_terminal() -> None:
        print(printable("\n".join(person.told)))
        if (code := reopen.run()) not in (0, 130):  # the dashboard would cover its last words
            input(f"\nIt exited {code}. Press Enter to go back to the dashboard.")

    hub.on_bare_terminal(on_terminal)


async def start_task(hub: Services, spec: TaskSpec, task_id: str | None = None) -> Task:
    """Detached, so that it outlives the dashboard."""
    await read_in_thread(choose_for, spec, AtDashboard(hub))
    task = await write_in_thread(start_detached, spec, task_id=task_id)
    hub.task_to_show = task.id
    for warning in task.warnings:
        hub.say(warning, "warning")
    return task
