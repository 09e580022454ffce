"""An agent's answer to a question, from a task that can only read."""

from contextlib import suppress

import anyio

from hub.agents.models import agent_and_model
from hub.schedules.checks.probe import Observation, Probe, check_failed, excerpt, fingerprint
from hub.schedules.last_task import last_of
from hub.schedules.prompts import quoted
from hub.store.tasks import new_task_id
from hub.store.watch_checks import forget_old_checks
from hub.tasks import control, detach
from schemas.errors import HubError
from schemas.schedule import WatchState
from schemas.task import PromptPart, Task, TaskSpec
from schemas.tools import WEB_TOOLS

ANSWER = {
    "type": "object",
    "properties": {"changed": {"type": "boolean"}, "summary": {"type": "string"}},
    "required": ["changed", "summary"],
    "additionalProperties": False,
}
_INSTRUCTIONS = (
    "This is a recurring check. Find the answer to the question above, and change nothing. "
    "In `summary`, state the facts as they are now, in a few sentences for the next check to go by. "
    "Set `changed` to true only if they differ, in a way that matters to the question, from "
)


async def observe(probe: Probe) -> Observation:
    task = await _run(_spec(probe))
    match task.status, task.structured:
        case "succeeded", {"changed": bool(changed), "summary": str(text)}:
            summary = excerpt(text, 1_500)
        case _:
            reason = task.error.message if task.error else "It did not answer with {changed, summary}."
            raise check_failed(
                f"The check's task {task.id} failed: {reason}", f"See `aahub tasks log {task.id}`."
            )
    previous = probe.previous
    if previous and not changed:
        return Observation(state=previous, memo={"latest": summary})
    # The agent's verdict decides, so a change gets a new fingerprint even under the same words.
    state = WatchState(
        fingerprint=fingerprint(previous.fingerprint if previous else "", summary), summary=summary
    )
    return Observation(state=state, change=f"Was: {previous and previous.summary}\nNow: {summary}")


def _spec(probe: Probe) -> TaskSpec:
    by_user = any(part.author == "human" for part in probe.spec.prompt)
    prompt = [PromptPart("human" if by_user else "delegator", probe.config.target)]
    if probe.previous is None:
        prompt.append(
            PromptPart("harness", f"{_INSTRUCTIONS}the last summary. There is none yet: set it to false.")
        )
    else:
        # Against the latest summary alone, a slow drift would never count as a change.
        earlier = f"Summary to compare against: {probe.previous.summary}"
        if (latest := probe.memo.get("latest")) and latest != probe.previous.summary:
            earlier += f"\nLatest summary, which was judged to be no change: {latest}"
        prompt.append(PromptPart("harness", f"{_INSTRUCTIONS}the summary below."))
        prompt.append(PromptPart("tool", quoted("What earlier checks found.", earlier)))
    spec = probe.spec
    other_agent, model = agent_and_model(probe.config.agent) if probe.config.agent else (None, None)
    return TaskSpec(
        prompt=prompt,
        cwd=spec.cwd,
        agent=other_agent or spec.agent,
        model=model or (None if other_agent not in (None, spec.agent) else spec.model),
        access="read",
        rules=[rule for rule in spec.rules if rule.decision != "allow" or rule.tool in WEB_TOOLS],
        approval_timeout=spec.approval_timeout,
        timeout=probe.timeout,
        schema=ANSWER,
        fallback=[] if other_agent else spec.fallback,
        kind="check",
        variables=spec.variables,
    )


async def _run(spec: TaskSpec) -> Task:
    task_id = new_task_id()
    try:
        await anyio.to_thread.run_sync(lambda: detach.start_detached(spec, task_id=task_id))
        while (task := last_of(task_id)) and task.is_live:
            await anyio.sleep(0.25)
    except anyio.get_cancelled_exc_class():
        with anyio.CancelScope(shield=True), suppress(HubError):
            if task := last_of(task_id):
                await anyio.to_thread.run_sync(control.cancel, task.id)
        raise
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(forget_old_checks)
    if task is None:
        raise check_failed("The check's task was removed while it ran.")
    return task
