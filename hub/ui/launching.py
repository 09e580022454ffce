"""What the user is asked before an agent starts, since a detached task cannot ask."""

from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from adapters.protocol import Launch
from hub.agents.catalog import all_adapters
from hub.agents.choose import BillingQuestion, choose_agent
from hub.agents.manage import set_billing
from hub.agents.status import list_agents
from hub.policy.project import project_defaults
from hub.policy.trust import untrusted_files
from hub.tasks.detach import start_detached
from hub.tasks.prompts import caller
from hub.ui.dialogs import Choose, Field
from hub.ui.text import plain
from hub.ui.threads import change, look
from schemas.errors import HubError
from schemas.policy import ACCESS_LEVELS, Access
from schemas.task import PromptPart, Task, TaskSpec

if TYPE_CHECKING:
    from hub.ui.app import Dashboard

ACCESS_CHOICES = {
    "read": "read: every change is refused",
    "ask": "ask: edits and commands wait for you",
    "edit": "edit: edits in the project need no approval",
    "full": "full: nothing needs approval",
}
ACCESS_FIELD = Field("access", "Access", choices={"": "the project's default, else ask", **ACCESS_CHOICES})
WORKTREE_CHOICES = {"": "in the project's own files", "yes": "in a git worktree of its own"}


class _BillingIsOpen(Exception):
    def __init__(self, question: BillingQuestion) -> None:
        self.question = question


def access_of(value: str) -> Access | None:
    return next((level for level in ACCESS_LEVELS if level == value), None)


def typed(text: str) -> list[PromptPart]:
    return [PromptPart(caller(), text.strip())] if text.strip() else []


def agent_choices() -> dict[str, str]:
    return {"": "the default", **{adapter.id: adapter.label for adapter in all_adapters()}}


async def offer_trust(hub: "Dashboard", cwd: Path, agent: str) -> None:
    """Once for a folder and an agent."""
    untrusted = await look(untrusted_files, cwd, agent=agent)
    if untrusted and (cwd, agent) not in hub.trust_offered:
        hub.trust_offered.add((cwd, agent))
        hub.on_bare_terminal(lambda: hub.offer_trust(cwd, agent))


async def choose_with_user(
    hub: "Dashboard", named: str | None, cwd: Path, *, for_task: bool = True
) -> Launch:
    def interrupt(question: BillingQuestion) -> NoReturn:
        raise _BillingIsOpen(question)

    await offer_trust(hub, cwd, "hub")  # its defaults can name the agent
    named = named or (await look(project_defaults, cwd)).agent
    if named is None:
        await look(list_agents, shown=True)
    while True:
        try:
            launch = await look(choose_agent, named, ask_billing=interrupt, cwd=cwd, for_task=for_task)
        except _BillingIsOpen as open_question:
            await _settle_billing(hub, open_question.question)
        else:
            await offer_trust(hub, cwd, launch.agent)
            return launch


async def _settle_billing(hub: "Dashboard", question: BillingQuestion) -> None:
    choices = {
        "subscription": plain(f"Subscription: {question.subscription}"),
        "api_key": plain(f"API key, billed by the token: {question.api_key}"),
    }
    choice = await hub.ask(Choose(f"How should {question.label} always be paid for?", choices))
    if choice is None:
        raise HubError("Nothing was started.", recovery="", error_class="cancelled")
    agent = next(adapter.id for adapter in await look(all_adapters) if adapter.label == question.label)
    await change(set_billing, agent, choice)


async def start_task(hub: "Dashboard", spec: TaskSpec) -> Task:
    """Detached, so that it outlives the dashboard."""
    spec.agent = (await choose_with_user(hub, spec.agent, Path(spec.cwd))).agent
    task = await change(start_detached, spec)
    hub.task_to_show = task.id
    for warning in task.warnings:
        hub.say(warning, "warning")
    return task
