"""Bare `aahub`: the agents, the tasks that need the user, and what to try next."""

from hub.agents.status import list_agents
from hub.cli.agent_views import state_table
from hub.cli.output import console, plain, table, warn
from hub.failures import despite_storage
from hub.tasks.control import live_tasks
from schemas.agents import AgentStatus
from schemas.task import Task
from schemas.text import one_line, visible


def show_overview() -> None:
    agents, live = despite_storage(lambda: (list_agents(shown=True), live_tasks()), warn)
    console().print(state_table(agents))
    if waiting := [task for task in live if task.pending]:
        console().print("", plain("Waiting for you", "bold yellow"), sep="\n")
        for task in waiting:
            console().print(plain(f"{task.id}  {task.agent} asks: {_request(task)}"))
            console().print(plain(f"  aahub tasks show|approve|deny {task.id}", "cyan"))
    steps = table("Try next", "")
    for command, purpose in _next_steps(agents, running=len(live) - len(waiting)):
        steps.add_row(plain(command, "cyan"), plain(purpose))
    console().print("", steps)


def _request(task: Task) -> str:
    call = task.pending[0].tool_call
    return one_line(visible(call.command or f"{call.name} {' '.join(call.paths)}"))


def _next_steps(agents: list[AgentStatus], *, running: int) -> list[tuple[str, str]]:
    usable = [agent for agent in agents if agent.is_usable]
    default = next((agent for agent in usable if agent.is_default), None)
    steps = [("aahub tasks", f"follow the {running} running")] if running else []
    if not usable:
        steps.append(("aahub agents", "see why no agent works yet, and how to fix it"))
    elif any(agent.state in ("blocked", "degraded") for agent in agents):
        steps.append(("aahub agents", "see why some are blocked or degraded"))
    if any(agent.binary_path for agent in agents):
        steps.append(("aahub brief", "turn your newest session here into a brief"))
    else:
        steps.append(("aahub brief example", "see a brief of a made-up session"))
    if len(usable) > 1:
        steps.append(("aahub handoff", "carry that session on in another agent"))
    if default:
        steps.append(('aahub run "PROMPT"', f"give {default.label} a task"))
    return [*steps, ("aahub --help", "list every command")]
