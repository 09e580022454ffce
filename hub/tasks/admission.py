"""Check a spec and fill in its defaults, so that a mistake is an error before there is a task."""

from dataclasses import replace
from pathlib import Path

from adapters.host.spelling import on_disk
from hub.agents.catalog import find_adapter
from hub.agents.choose import choose_agent
from hub.agents.models import agent_and_model, on_agent, require_abilities
from hub.config.accounts import current_variables
from hub.config.paths import expanded
from hub.config.settings import load_settings
from hub.policy.binding_rules import without_removed
from hub.policy.project import project_defaults
from hub.policy.restrictions import restrictions
from hub.sessions.task_accounts import variables_to_resume
from hub.store import tasks as store
from hub.tasks.ceiling import Ceiling
from hub.tasks.images import kept_images
from hub.tasks.prompts import PROMPT_LIMIT
from hub.tasks.record import new_task
from hub.tasks.structured import check_schema
from schemas.errors import HubError
from schemas.policy import with_restrictions
from schemas.task import PromptPart, Task, TaskSpec
from schemas.text import well_formed
from schemas.tools import ToolCall

WAIT = "wait"
"""In a fallback list: wait for the quota's reset, then resume."""


def admit(spec: TaskSpec, ceiling: Ceiling, task_id: str | None = None) -> tuple[Task, TaskSpec]:
    if (
        spec.previous
        and (previous := store.get(spec.previous))
        and previous.worktree
        and not previous.is_accepted
    ):
        from hub.tasks.worktrees.lifecycle import make_ready

        make_ready(previous)  # the checks below need its folder and its repository
    check_input(spec)
    spec, warnings = _with_defaults(spec)
    wanted = spec.access
    spec = limit(spec, ceiling)
    spec.variables = current_variables() | spec.variables
    if spec.agent and spec.resume:
        spec.variables |= variables_to_resume(find_adapter(spec.agent).id, spec.resume, spec.variables)
    spec.agent = choose_agent(spec.agent, cwd=Path(spec.cwd), kept=spec.variables).agent
    require_abilities(spec, spec.agent)
    spec.images = kept_images(spec.images)
    spec.fallback = fallback_ids(spec)
    if spec.reviewer and not spec.reply:  # now, and not once the work is done
        spec.reviewer = _by_id(*agent_and_model(spec.reviewer))
        reviewer = choose_agent(agent_and_model(spec.reviewer)[0], cwd=Path(spec.cwd), kept=spec.variables)
        warnings += [f"Reviewer {warning}" for warning in reviewer.warnings]
    spec.rules = with_restrictions(spec.rules, restrictions(Path(spec.cwd), spec.agent, kept=spec.variables))
    if spec.resume and (earlier := store.newest_in_session(spec.agent, spec.resume)):
        given = [rule for rule in store.spec_of(earlier.id).rules if not rule.source]  # files are read anew
        spec.rules = with_restrictions(spec.rules, given)
    if spec.resume and not spec.record:  # the brief that the session began with still points to it
        from hub.sessions.record_files import record_of_session

        spec.record = record_of_session(spec.agent, spec.resume)
    task = new_task(spec, task_id)
    task.warnings = warnings
    if wanted != spec.access:
        task.warnings.append(
            f"Access is `{spec.access}`, not `{wanted}`: no more than the task or server that started it has."
        )
    return task, spec


def fallback_ids(spec: TaskSpec) -> list[str]:
    """Raises HubError on a name that is neither an agent's nor `wait`. Each keeps its `:MODEL`."""
    return [WAIT if name.lower() == WAIT else _by_id(*agent_and_model(name)) for name in spec.fallback]


def _by_id(agent: str, model: str | None) -> str:
    return find_adapter(agent).id + (f":{model}" if model else "")


def limit(spec: TaskSpec, ceiling: Ceiling) -> TaskSpec:
    """The spec as a child of whatever the ceiling belongs to."""
    settings = load_settings()
    if len(ceiling.ancestors) >= settings.tasks.max_depth:
        raise HubError(
            f"Tasks are already nested {len(ceiling.ancestors)} deep here, which is the limit.",
            recovery="Do the work in this task, or have the user raise tasks.max_depth.",
            error_class="denied",
        )
    spec = ceiling.limit(spec)
    spec.keep_session = settings.keep_session_refs
    spec.parent = ceiling.ancestors[-1] if ceiling.ancestors else None
    if spec.check:
        from hub.policy.subjects import exact_rule

        allowed = exact_rule(ToolCall(id="", name="execute", command=spec.check))
        spec.rules = spec.rules if allowed in spec.rules else [*spec.rules, allowed]
    return spec


def check_input(spec: TaskSpec) -> None:
    size = sum(len(part.text) for part in spec.prompt)
    if spec.kind != "chat" and not any(part.text.strip() for part in spec.prompt):
        raise HubError("The prompt is empty.", recovery='Say what to do, such as "fix the failing test".')
    if size > PROMPT_LIMIT:
        raise HubError(
            f"The prompt has {size:,} characters; the limit is {PROMPT_LIMIT:,}.",
            recovery="Save the data in a file in the project, and name that file in the prompt.",
        )
    if not (cwd := expanded(spec.cwd)).is_dir():
        raise HubError(f"{spec.cwd} is not a folder.", recovery="Give --cwd the project's folder.")
    if spec.schema is not None:
        check_schema(spec.schema)
    elif spec.retries and not (spec.check or spec.reviewer or project_defaults(cwd).check):
        raise HubError("--retries has nothing to retry on.", recovery="Add --check, --reviewer or --schema.")
    if spec.reviewer and spec.access == "read" and not spec.reply:
        raise HubError("A task that only reads leaves nothing to review.", recovery="Add --access edit.")
    if spec.reviewer or (spec.worktree and spec.previous is None):
        from hub.tasks.trees import require_repository

        require_repository(cwd, "A worktree" if spec.worktree else "A review")
    if spec.reviewer:
        _by_id(*agent_and_model(spec.reviewer))


def _on_projects_agent(spec: TaskSpec, agent: str, model: str | None) -> TaskSpec:
    spec = on_agent(spec, spec.agent or agent)
    if model and not spec.model and find_adapter(spec.agent or agent).id == find_adapter(agent).id:
        spec.model = model
    return spec


def _with_defaults(spec: TaskSpec) -> tuple[TaskSpec, list[str]]:
    cwd = on_disk(expanded(spec.cwd))
    prompt = [PromptPart(part.author, well_formed(part.text)) for part in spec.prompt]
    spec = replace(spec, cwd=str(cwd), prompt=prompt, rules=without_removed(spec.rules, cwd))
    defaults = project_defaults(cwd)
    if not spec.reply:  # that has them from its first task
        if defaults.agent:
            spec = _on_projects_agent(spec, *agent_and_model(defaults.agent))
        spec.access = spec.access or defaults.access
        spec.rules = [*spec.rules, *defaults.rules]
        if spec.access != "read" and spec.kind != "chat":
            spec.check = spec.check or defaults.check
    spec.access = spec.access or "ask"
    spec.effort = (spec.effort or "").strip().lower() or None
    return on_agent(spec, spec.agent), defaults.warnings
