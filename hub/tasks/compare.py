"""One prompt on several agents, each in a worktree of its own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from adapters.child import task_group
from hub.agents.choose import choose_agent
from hub.agents.models import agent_and_model, on_agent, require_abilities
from hub.store.tasks import new_task_id
from hub.tasks.admission import admit, check_input
from hub.tasks.ceiling import current_ceiling
from hub.tasks.record import TaskRecord
from hub.tasks.runner import Host, run_recorded
from schemas.errors import usage_error
from schemas.task import Task, TaskSpec


def with_models(agents: list[str], models: list[str]) -> list[str]:
    """As AGENT:MODEL. The models go to the agents that name none: one to all, or one to each."""
    bare = [index for index, agent in enumerate(agents) if not agent_and_model(agent)[1]]
    if models and agents and (not bare or len(models) not in (1, len(bare))):
        raise usage_error(
            f"There are {len(models)} --model for {len(bare)} agent(s) without one.",
            "Name each model with its agent: -a claude:opus -a codex:gpt-5.5",
        )
    chosen = dict(zip(bare, cycle(models)))
    return [f"{agent}:{chosen[index]}" if chosen.get(index) else agent for index, agent in enumerate(agents)]


def contest(spec: TaskSpec, agents: Sequence[str], at_once: int) -> dict[str, TaskSpec]:
    """A spec for each AGENT[:MODEL], by task id. Past the cap, each queues behind another; 0 lifts it."""
    if len(agents) < 2:
        raise usage_error(
            "A comparison needs two agents or more.",
            "Name each: aahub compare PROMPT --agent codex --agent claude-code",
        )
    spec = replace(spec, worktree=True, rivals=[new_task_id() for _ in agents])
    check_input(spec)
    specs = [on_agent(spec, agent) for agent in agents]
    for each in specs:  # all start, or none
        each.agent = choose_agent(each.agent, cwd=Path(spec.cwd)).agent
        require_abilities(each, each.agent)
    task_ids = spec.rivals
    return {
        task_id: replace(each, after=task_ids[index - at_once] if 0 < at_once <= index else None)
        for index, (task_id, each) in enumerate(zip(task_ids, specs, strict=True))
    }


async def run_contest(specs: dict[str, TaskSpec], hosts: dict[str, Host]) -> list[Task]:
    admitted = [admit(spec, current_ceiling(), task_id) for task_id, spec in specs.items()]
    records = [TaskRecord(task, spec, owns_process=False) for task, spec in admitted]
    ended = {}

    async def run(record: TaskRecord) -> None:
        ended[record.task.id] = await run_recorded(record, hosts[record.task.id])

    async with task_group() as group:
        for record in records:
            group.start_soon(run, record)
    return [ended[task_id] for task_id in specs]
