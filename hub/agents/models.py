"""The model and the effort that a task asks of its agent, and whether that agent can take the task."""

from dataclasses import replace

from hub.agents.catalog import find_adapter
from hub.config.settings import load_settings
from schemas.errors import HubError, usage_error
from schemas.task import TaskSpec
from schemas.text import one_line


def agent_and_model(name: str) -> tuple[str, str | None]:
    """The two parts of `AGENT` or `AGENT:MODEL`. A model's own name may hold a colon too."""
    agent, colon, model = (part.strip() for part in name.partition(":"))
    if colon and not (agent and model):
        raise usage_error(
            f"`{one_line(name)}` lacks its {'model' if agent else 'agent'}.",
            "Write AGENT or AGENT:MODEL, such as claude:opus.",
        )
    return agent, model or None


def on_agent(spec: TaskSpec, name: str | None) -> TaskSpec:
    """The spec for `AGENT` or `AGENT:MODEL`. With None, an agent is still to be chosen."""
    agent, model = agent_and_model(name) if name else (None, None)
    if model and spec.model not in (None, model):
        raise usage_error(
            f"Two models are named: `{one_line(model)}` and `{one_line(spec.model or '')}`.",
            "Give AGENT:MODEL or --model, not both.",
        )
    return replace(spec, agent=agent, model=model or spec.model)


def model_and_effort(spec: TaskSpec, agent: str) -> tuple[str | None, str | None]:
    """The task's own, else the agent's defaults. A role brings its own model."""
    defaults = load_settings().agent(agent)
    return spec.model or (None if spec.role else defaults.model), spec.effort or defaults.effort


def shares_usual_quota(spec: TaskSpec, agent: str) -> bool:
    """Whether the task draws on the quota that one with no model of its own would."""
    return not find_adapter(agent).quota_per_model or spec.model in (None, load_settings().agent(agent).model)


def require_abilities(spec: TaskSpec, agent: str) -> None:
    """What depends on the model, the agent's runner checks before it sends the prompt."""
    adapter = find_adapter(agent)
    if spec.images and not adapter.takes_images:
        raise HubError(
            f"{adapter.label} cannot be given an image.",
            recovery="Use another agent, or leave the image out.",
            error_class="unsupported",
        )
    effort = model_and_effort(spec, agent)[1]
    if effort and not adapter.takes_effort(effort):
        way_out = "leave --effort out" if spec.effort else f"run `aahub config unset agents.{agent}.effort`"
        levels = ", ".join(adapter.efforts or ())
        raise HubError(
            f"{adapter.label} has no effort `{one_line(effort)}`."
            if levels
            else f"{adapter.label} cannot be told how much effort to spend.",
            recovery=f"Give one of {levels}, or {way_out}."
            if levels
            else f"Use another agent, or {way_out}.",
            error_class="unsupported",
        )
