"""Set up one prompt for several agents."""

from collections.abc import Sequence
from pathlib import Path

from hub.agents.models import agent_and_model
from hub.config.settings import load_settings
from hub.tasks.compare import contest
from hub.work.choosing import choose
from hub.work.person import Person
from schemas.task import TaskSpec


def prepare_comparison(
    spec: TaskSpec, agents: Sequence[str], person: Person, parallel: int | None = None
) -> dict[str, TaskSpec]:
    """A spec for each AGENT[:MODEL], by the task id to start it with."""
    for agent in agents:
        choose(agent_and_model(agent)[0], Path(spec.cwd), person)
    return contest(spec, agents, load_settings().tasks.max_parallel if parallel is None else parallel)
