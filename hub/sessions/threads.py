"""The built-in agent's threads, read like any other agent's sessions."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from adapters.host.spelling import on_disk
from adapters.reading import detail
from adapters.stored import StoredSession
from adapters.tool_calls import excerpt
from hub.store.threads import find_thread, list_threads, load_steps, newest_threads
from schemas.ids import BUILT_IN
from schemas.thread import Compacted, Part, Reply, Returned, Said, Step, Stopped, ThreadInfo
from schemas.tools import EXCERPT_LIMIT, ToolCall, ToolResult
from schemas.transcript import Entry, SessionSummary, Transcript, number_turns


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    return newest_first("")


def newest_first(prefix: str) -> Iterator[StoredSession]:
    for info in newest_threads(prefix):
        summary = SessionSummary(
            agent=BUILT_IN,
            id=info.id,
            title=info.title,
            cwd=info.cwd,
            updated_at=info.updated_at,
            is_subagent=info.is_subagent,
        )
        yield StoredSession(id=info.id, place=info.id, modified=info.updated_at.timestamp(), summary=summary)


def summarise(session: StoredSession) -> SessionSummary | None:
    return session.summary


def read(session: StoredSession, *, whole: bool = False) -> Transcript:
    return transcript_of(find_thread(session.place), load_steps(session.place))


def threads_in(folder: Path) -> list[ThreadInfo]:
    """Those that ran in this folder or below it, the newest first."""
    folder = on_disk(folder)
    return [info for info in list_threads() if Path(info.cwd).is_relative_to(folder) and not info.is_subagent]


def resolve_thread(ref: str, cwd: Path) -> ThreadInfo:
    """By its id or a prefix, by the id of a task that ran in it, or `hub` for the newest here."""
    if ref.lower() == BUILT_IN and (here := threads_in(cwd)):
        return here[0]
    if ref and not list_threads(ref.lower().removeprefix(f"{BUILT_IN}:")):
        from hub.store.tasks import matching

        match matching(ref):
            case [task] if task.agent == BUILT_IN and task.session_id:
                ref = task.session_id
    return find_thread(ref)


def transcript_of(info: ThreadInfo, steps: Sequence[Step]) -> Transcript:
    """Always the original messages, whatever was compacted."""
    results = {step.call_id: step for step in steps if isinstance(step, Returned)}
    entries = []
    for step in steps:
        for entry in _entries(step, results):
            entry.at = step.at
            entries.append(entry)
    number_turns(entries)
    return Transcript(
        agent=BUILT_IN,
        id=info.id,
        title=info.title,
        cwd=info.cwd,
        entries=entries,
        model=next((step.model for step in reversed(steps) if isinstance(step, Reply)), None),
        updated_at=info.updated_at,
        is_subagent=info.is_subagent,
        finished=not is_mid_turn(steps),
    )


def is_mid_turn(steps: Sequence[Step]) -> bool:
    spoken = (step for step in reversed(steps) if not (isinstance(step, Said) and step.is_aside))
    last = next((step for step in spoken if not isinstance(step, Compacted)), None)
    return last is not None and not (isinstance(last, Reply) and not last.calls)


def call_of(part: Part, result: Returned | None = None) -> ToolCall:
    """As it ran, if it has a result that says so; otherwise as the model wrote it."""
    args = part.arguments() or {}
    call = ToolCall(id=part.call_id, name=part.name, native_name=part.name, args=args)
    if result and (result.command or result.paths):
        call.command, call.paths = result.command, result.paths
    elif part.name == "execute" and isinstance(args.get("command"), str):
        call.command = args["command"]
    elif isinstance(args.get("path"), str):
        call.paths = [args["path"]]
    return call


def result_of(step: Returned) -> ToolResult:
    return ToolResult(
        call_id=step.call_id,
        outcome=step.outcome,
        exit_code=step.exit_code,
        excerpt=excerpt(step.text, detail.limit(EXCERPT_LIMIT)),
        truncated=step.truncated,
    )


def _entries(step: Step, results: Mapping[str, Returned]) -> Iterator[Entry]:
    match step:
        case Said():
            yield Entry(author=step.author, text=step.text)
        case Reply():
            if step.text:
                yield Entry(author="model", text=step.text)
            for part in step.calls:
                yield Entry(
                    author="model", kind="tool_call", tool_call=call_of(part, results.get(part.call_id))
                )
        case Returned():
            yield Entry(author="tool", kind="tool_result", tool_result=result_of(step))
            if step.feedback and step.question:
                yield Entry(author="human", kind="answer", text=step.feedback, in_reply_to=step.question)
            elif step.feedback:
                yield Entry(author="human", kind="feedback", text=step.feedback)
            if step.todos is not None:
                yield Entry(author="model", kind="todos", todos=step.todos)
        case Compacted(summary=summary) if summary:
            yield Entry(author="model", kind="summary", text=summary)
        case Stopped(error=None):
            yield Entry(author="harness", kind="interrupt")
        case Stopped(error=error) if error:
            yield Entry(author="harness", kind="error", text=error.message, error_class=error.class_)
