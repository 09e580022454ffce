"""Choose an agent, and settle what only the user can: a first choice, billing and trust."""

from collections.abc import Collection
from pathlib import Path

from adapters.protocol import Launch
from hub.agents.choose import choose_agent
from hub.policy.project import project_defaults
from hub.work.person import Person
from schemas.ids import BUILT_IN, KeptVariables
from schemas.task import TaskSpec


def choose(
    named: str | None,
    cwd: Path,
    person: Person,
    *,
    avoid: Collection[str] = (),
    for_task: bool = True,
    kept: KeptVariables | None = None,
) -> Launch:
    """Without `for_task` its own UI is wanted, which needs neither trust nor the project's defaults."""
    in_project = for_task and cwd.is_dir()
    if in_project:
        person.offer_trust(cwd, BUILT_IN)  # the project's defaults can name the agent
        default = (project_defaults(cwd).agent or "").partition(":")[0] or None
        named = named or (None if default in avoid else default)
    launch = choose_agent(
        named,
        avoid=avoid,
        ask_billing=person.ask_billing,
        confirm_first=person.confirm_first,
        cwd=cwd,
        for_task=for_task,
        kept=kept,
    )
    if in_project:
        person.offer_trust(cwd, launch.agent)
    return launch


def choose_for(spec: TaskSpec, person: Person) -> None:
    """Set the spec's agent and settle its reviewer now, since a running task cannot ask."""
    spec.agent = choose(spec.agent, Path(spec.cwd), person).agent
    if spec.reviewer and not spec.reply:
        choose(spec.reviewer.partition(":")[0].strip(), Path(spec.cwd), person)
