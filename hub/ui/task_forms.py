"""The forms that start tasks: a new one, a reply, a takeover, a review and a comparison."""

import shlex
from pathlib import Path

from hub.agents.status import list_agents
from hub.config.paths import expanded, from_home
from hub.store import tasks as store
from hub.tasks.findings import attributed
from hub.tasks.follow_up import reply_spec
from hub.ui import launching
from hub.ui.conversation import first_of
from hub.ui.dialogs import Choose, Field, Form, Values
from hub.ui.services import Services
from hub.ui.text import dotted, plain
from hub.ui.threads import read_in_thread, write_in_thread
from hub.wording.agents import quota_word
from hub.work.comparing import prepare_comparison
from hub.work.quota import others_with_room
from hub.work.review import prepare_review
from hub.work.takeover import go_on_in
from schemas.errors import HubError
from schemas.task import Task, TaskSpec, prompt_text

_EFFORT = Field("effort", "Effort", hint="optional: such as low, medium or high")
_IMAGES = Field("images", "Images", hint="optional: files, typed or dropped here")
_CHECK = Field("check", "Check", hint="optional: a command that decides the status")
_MODEL = Field("model", "Model", hint="optional: else the agent's default")
_RETRIES = {"0": "none: a failed check or review ends it", "1": "1", "2": "2", "3": "3", "5": "5"}


def image_paths(typed: str) -> list[str]:
    """One path as it is, or several as a terminal pastes dropped files: quoted, or with escaped spaces."""
    whole = typed.strip()
    try:
        is_one = not whole or expanded(whole).is_file()
    except OSError:  # several long paths are too long for one name
        is_one = False
    try:
        return [whole][: bool(whole)] if is_one else shlex.split(whole)
    except ValueError:
        raise HubError("A quote among the images is not closed.", recovery="Check their paths.") from None


def _spec(values: Values, folder: str) -> TaskSpec:
    given = {name: value.strip() for name, value in values.items() if value.strip()}
    return TaskSpec(
        prompt=launching.typed(values["prompt"]),
        cwd=folder,
        agent=given.get("agent"),
        model=given.get("model"),
        effort=given.get("effort"),
        images=image_paths(values["images"]),
        access=launching.access_of(values["access"]),
        worktree="worktree" in given,
        check=given.get("check"),
        reviewer=given.get("reviewer"),
        retries=int(given.get("retries", 0)),
    )


async def new_task(hub: Services) -> None:
    async def start(values: Values) -> None:
        await launching.start_task(hub, _spec(values, str(hub.cwd)))

    agents = await read_in_thread(launching.agent_choices)
    fields = [
        Field("prompt", "Prompt", hint="what to do", long=True),
        Field("agent", "Agent", choices=agents),
        _MODEL,
        _EFFORT,
        _IMAGES,
        launching.ACCESS_FIELD,
        Field("worktree", "Work", choices=launching.WORKTREE_CHOICES),
        _CHECK,
        Field("reviewer", "Reviewer", choices=agents | {"": "none"}),
        Field("retries", "Retries", "0", choices=_RETRIES),
    ]
    intro = plain(f"It runs in the background, in {from_home(str(hub.cwd))}.", "dim")
    await hub.ask(Form("A new task", fields, start, button="Run", intro=intro))


async def reply(hub: Services, task: Task) -> None:
    async def send(values: Values) -> None:
        spec, _ = await read_in_thread(lambda: reply_spec(task.id, attributed(values["prompt"].strip())))
        spec.images = image_paths(values["images"])
        await launching.start_task(hub, spec)

    intro = plain("It is sent when this task has ended.", "dim") if task.is_live else None
    fields = [Field("prompt", "Message", long=True), _IMAGES]
    await hub.ask(Form(f"Reply to {task.id}", fields, send, button="Send", intro=intro))


async def go_on(hub: Services, task: Task) -> None:
    agents = await read_in_thread(others_with_room, task.agent, for_task=True)
    if not agents:
        raise HubError("No other agent has room.", recovery="Press 1 to see why.")
    choices = {agent.id: dotted(agent.label, quota_word(agent.limits)) for agent in agents}
    intro = plain(f"It gets a brief of the work so far, and the same access: {task.access}.", "dim")
    if agent := await hub.ask(Choose(f"Who goes on with {task.id}?", choices, intro=intro)):
        await launching.start_task(hub, await write_in_thread(go_on_in, agent, task))


async def review(hub: Services, task: Task) -> None:
    async def start(values: Values) -> None:
        subject = await read_in_thread(
            prepare_review,
            task.id,
            Path(task.project_folder),
            launching.AtDashboard(hub),
            agent=values["agent"] or None,
            model=values["model"].strip() or None,
            focus=values["focus"],
        )
        await launching.start_task(hub, subject.spec)
        for note in subject.notes:
            hub.say(note, "warning")

    agents = await read_in_thread(launching.agent_choices) | {"": f"another than {task.agent}"}
    fields = [
        Field("focus", "Focus", hint="optional: what to look at above all"),
        Field("agent", "Reviewer", choices=agents),
        _MODEL,
    ]
    intro = plain("It reads the uncommitted work, and changes nothing.", "dim")
    await hub.ask(Form(f"Review the work of {task.id}", fields, start, button="Review", intro=intro))


async def compare(hub: Services, like: Task | None) -> None:
    """The form starts with the request and the project of the task that it is `like`."""
    folder = like.project_folder if like else str(hub.cwd)

    async def start(values: Values) -> None:
        names = values["agents"].replace(",", " ").split()
        person = launching.AtDashboard(hub)
        specs = await read_in_thread(prepare_comparison, _spec(values, folder), names, person)
        for task_id, spec in specs.items():
            await launching.start_task(hub, spec, task_id)

    asked = await read_in_thread(lambda: store.spec_of(first_of(like).id).prompt if like else [])
    usable = [agent.id for agent in await read_in_thread(list_agents, shown=True) if agent.is_usable]
    request = prompt_text([part for part in asked if part.author == "human"])
    fields = [
        Field("prompt", "Prompt", request, hint="what to do", long=True),
        Field("agents", "Agents", " ".join(usable[:2]), hint="two or more, each AGENT or AGENT:MODEL"),
        _EFFORT,
        _IMAGES,
        launching.ACCESS_FIELD,
        _CHECK,
    ]
    intro = plain(f"Each works in its own worktree of {from_home(folder)}.", "dim")
    await hub.ask(Form("Compare agents", fields, start, button="Run", intro=intro))
