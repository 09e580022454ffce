"""All that `import aahub` gives. Every name and parameter here is a promise."""

import math
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from adapters.host.spelling import on_disk
from briefs.options import DEFAULT_BUDGET, BriefOptions
from hub.config.paths import expanded
from hub.serve.api_run import TaskRun, explained, running
from schemas.agents import AgentStatus
from schemas.brief import Brief
from schemas.errors import HubError, usage_error
from schemas.events import Event
from schemas.policy import ACCESS_LEVELS, Access, Approval, Decision, Question
from schemas.task import PromptPart, Task, TaskSpec
from schemas.transcript import SessionSummary, Transcript

__all__ = [
    "AgentStatus",
    "Approval",
    "Brief",
    "Decision",
    "Event",
    "HubError",
    "Question",
    "SessionSummary",
    "Task",
    "TaskRun",
    "Transcript",
    "build_brief",
    "cancel_task",
    "list_agents",
    "list_sessions",
    "read_session",
    "run_task",
]

StrPath = str | os.PathLike[str]


def list_agents(*, refresh: bool = False) -> list[AgentStatus]:
    """Every agent and its state, as `aahub agents` shows them. `refresh` probes the programs again."""
    from hub.agents import status

    with explained():
        return status.list_agents(refresh)


def list_sessions(
    *,
    cwd: StrPath = ".",
    everywhere: bool = False,
    agent: str | None = None,
    search: str | None = None,
    limit: int | None = None,
) -> list[SessionSummary]:
    """The stored sessions of the project in `cwd`, or of every project, newest first."""
    from hub.sessions import listing

    _require_positive(int, limit=limit)
    with explained():
        return listing.list_sessions(
            _folder(cwd), everywhere=everywhere, agent=agent, search=search, limit=limit
        )


def read_session(ref: StrPath | SessionSummary | None = None, *, cwd: StrPath = ".") -> Transcript:
    """A listed session, or whatever `aahub sessions show` takes. Its entries are not redacted."""
    from hub.sessions import reading

    if isinstance(ref, SessionSummary):
        ref = ref.ref
    with explained():
        return reading.read_session(None if ref is None else os.fspath(ref), _folder(cwd))


def build_brief(
    source: Transcript | Iterable[Mapping[str, Any]],
    *,
    cwd: StrPath | None = None,
    target: str | None = None,
    goal: str | None = None,
    from_turn: int | None = None,
    budget: int = DEFAULT_BUDGET,
    keep_paths: bool = False,
    record: bool = False,
) -> Brief:
    """A redacted brief of a transcript, or of `{"role", "content"}` messages. It calls no model.

    `target` is the agent that will read it, and `budget` is in tokens. `cwd` is the project's folder,
    for a source that names none: the brief then tells its git state. With `record`, all of `source` is also
    written to a private file, which the brief names and which a task that is given the brief may read.
    """
    from hub.sessions.briefing import brief_of
    from hub.tasks.prompts import caller

    _require_positive(int, from_turn=from_turn, budget=budget)
    options = BriefOptions(
        target=target,
        goal=goal,
        goal_is_users=caller() == "human",
        from_turn=from_turn,
        budget=budget,
        keep_paths=keep_paths,
    )
    with explained():
        transcript = source if isinstance(source, Transcript) else _transcript_of(source)
        folder = _folder(cwd or ".")
        if cwd is not None and not transcript.cwd:
            transcript = replace(transcript, cwd=str(folder))
        if record:
            from hub.sessions.recording import make_record

            (whole := make_record(transcript, folder, options, rereads=False)).store()
            options = replace(options, record=str(whole.path))
        return brief_of(transcript, folder, options, is_stored=isinstance(source, Transcript))


def run_task(
    prompt: str,
    *,
    agent: str | None = None,
    cwd: StrPath = ".",
    brief: Brief | None = None,
    model: str | None = None,
    access: Access | None = None,
    allow: Iterable[str] = (),
    permission_policy: StrPath | None = None,
    decide: Callable[[Approval], bool | Decision | Awaitable[bool | Decision]] | None = None,
    approval_timeout: float | None = None,
    timeout: float | None = None,
    worktree: bool = False,
    check: str | None = None,
    reviewer: str | None = None,
    retries: int = 0,
    schema: Mapping[str, Any] | None = None,
    fallback: Iterable[str] = (),
    no_record: bool = False,
    images: Iterable[StrPath] = (),
    effort: str | None = None,
    answer: Callable[[Question], str | Awaitable[str | None] | None] | None = None,
) -> AbstractAsyncContextManager[TaskRun]:
    """Run a task for as long as the `async with` block lasts: leaving the block cancels it.

    `decide` answers each call that needs approval; without it they are denied. `answer` gives the user's
    own words for each question of the agent; without it, or on None, the agent decides for itself. The other
    parameters are the flags of `aahub run`. Entering raises HubError if no task could be made. A task that
    fails raises nothing: see its `error`.
    """
    _require_positive(float, approval_timeout=approval_timeout, timeout=timeout)
    _require_positive(int, retries=retries or None)
    if not isinstance(prompt, str):
        raise usage_error(f"The prompt is a {type(prompt).__name__}.", "Give text, and a Brief as `brief`.")
    if not isinstance(brief, Brief | None):
        raise usage_error(f"`brief` is a {type(brief).__name__}.", "Give a Brief from build_brief().")
    if access not in (None, *ACCESS_LEVELS):
        raise usage_error(f"There is no access level {access!r}.", f"Use one of {', '.join(ACCESS_LEVELS)}.")
    folder = _folder(cwd)

    def make_spec() -> TaskSpec:
        from hub.agents.models import on_agent
        from hub.policy.policy_file import allow_rule, load_policy_file
        from hub.tasks.prompts import caller

        author = caller()
        rules = load_policy_file(Path(permission_policy)) if permission_policy else []
        spec = TaskSpec(
            prompt=[PromptPart(author, prompt)] if prompt.strip() else [],
            cwd=str(folder),
            model=model,
            effort=effort,
            images=[os.fspath(it) for it in ([images] if isinstance(images, str | os.PathLike) else images)],
            access=access,
            rules=[*rules, *map(allow_rule, _each(allow))],
            approval_timeout=approval_timeout,
            timeout=timeout,
            worktree=worktree,
            check=check,
            reviewer=reviewer,
            retries=retries,
            schema=None if schema is None else dict(schema),
            fallback=_each(fallback),
            no_record=no_record,
        )
        spec = on_agent(spec, agent)
        if brief is None:
            return spec
        from hub.work.takeover import take_over_from_brief

        return take_over_from_brief(spec, brief)

    return running(make_spec, decide, answer)


def cancel_task(task_id: str) -> Task:
    """Stop a task of any process, and return it once it has stopped. One that has ended is left as it is."""
    from hub.tasks import control

    with explained():
        return control.cancel(task_id)


def _transcript_of(messages: Iterable[Mapping[str, Any]]) -> Transcript:
    """Through a file, so that messages are read exactly as `aahub brief FILE` reads them."""
    import tempfile

    from adapters import plain
    from schemas.codec import to_json

    how = 'Give a Transcript from read_session(), or a list of {"role", "content"} dicts.'
    listed = list(messages) if isinstance(messages, Iterable) else []
    if not all(isinstance(message, Mapping) for message in listed):
        raise usage_error("The source is neither a transcript nor a list of messages.", how)
    with tempfile.TemporaryDirectory(prefix="aahub-") as folder:
        path = Path(folder, "messages.json")
        try:
            path.write_text(to_json([dict(message) for message in listed]), encoding="utf-8")
            transcript = plain.read_file(path, is_document=True)
        except (TypeError, ValueError, RecursionError) as error:
            raise usage_error(f"The messages are not plain JSON data: {error}.", how) from None
    if not transcript.entries:
        raise usage_error("The source holds no messages.", how)
    return transcript


def _folder(cwd: StrPath) -> Path:
    with explained():
        folder = on_disk(expanded(cwd))
        if not folder.is_dir():
            raise HubError(f"{cwd} is not a folder.", recovery="Give `cwd` the project's folder.")
    return folder


def _each(values: Iterable[str]) -> list[str]:
    """One string is one value: taken letter by letter, `pytest *` would hold the pattern `*`."""
    return [values] if isinstance(values, str) else list(values)


def _require_positive(kind: type[float], **numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not (isinstance(number, (int, kind)) and 0 < number < math.inf):
            raise usage_error(
                f"`{name}` is {number!r}.", f"Give a {'whole ' * (kind is int)}number above zero."
            )
