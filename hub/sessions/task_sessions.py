"""A task as a session: its transcript comes from its prompts and events."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from hub.config.secrets import without_secrets
from hub.sessions.task_refs import READ_WORK, find_tasks
from hub.store import tasks as store
from schemas import events
from schemas.task import PromptPart, Task, finding_lines, own_request
from schemas.text import one_line
from schemas.tools import ToolCall, ToolResult
from schemas.transcript import Entry, EntryKind, Transcript, number_turns


def find_task_transcript(reference: str) -> Transcript | None:
    """For a task's id, a unique start of one, or `last`."""
    found = find_tasks(reference, READ_WORK)
    return task_transcript(found[0]) if len(found) == 1 else None


def task_transcript(task: Task) -> Transcript:
    """With the tasks before it in the same session."""
    if store.kind_of(task.id) == "chat" and task.session_id:
        from hub.sessions.threads import transcript_of
        from hub.store.threads import find_thread, load_steps

        return transcript_of(find_thread(task.session_id), load_steps(task.session_id))
    chain = [task]
    while (earlier := _continued_by(chain[0])) is not None:
        chain.insert(0, earlier)
    return _transcript(task, (entry for link in chain for entry in _entries(link, after=0)))


def own_transcript(task: Task, *, after: int = 0) -> Transcript:
    """This task alone, from the event `after` on."""
    return _transcript(task, _entries(task, after))


def _continued_by(task: Task) -> Task | None:
    """The task before it in the same session. Any other starts from a brief, which holds what came before."""
    spec = store.spec_of(task.id)
    earlier = store.get(task.previous) if task.previous and (spec.reply or spec.not_before) else None
    while earlier and earlier.next not in (None, task.id) and (successor := store.get(earlier.next or "")):
        earlier = successor
    return earlier


def _transcript(task: Task, entries: Iterable[Entry]) -> Transcript:
    return Transcript(
        agent=task.agent,
        id=task.id,
        title=title_of(task),
        cwd=task.cwd,
        entries=number_turns(list(entries)),
        model=task.model,
        updated_at=task.ended_at or task.created_at,
        is_subagent=task.parent is not None,
        finished=task.status == "succeeded",
    )


def schedule_of(task: Task) -> str | None:
    """The title of the schedule that started it. Only those runs have a name and no parent."""
    return task.name if task.name and not task.parent and store.kind_of(task.id) == "run" else None


def project_of(task: Task) -> str:
    """The user's folder, also for a review or a child that only ran inside another task's worktree."""
    folder = Path(task.project_folder)
    for top in (folder, *folder.parents):
        if (worktree := store.worktree(top.name)) and worktree.path == str(top):
            return str(worktree.repository / folder.relative_to(top))
    return task.project_folder


def title_of(task: Task) -> str:
    parts = (spec := store.spec_of(task.id)).prompt
    request = next((part.text for part in own_request(parts)), None)
    if spec.kind == "review":
        request = f"Review: {request}" if request else "Review"
    if request is None and parts and parts[0].text.startswith("Handoff: "):
        request = parts[0].text.removesuffix(" (via aahub)")
    if request is None and not task.name and any(part.author == "reviewer" for part in parts):
        return "(a reviewer's findings)"
    if request is None and not task.name and spec.reply and (earlier := store.get(task.previous or "")):
        return title_of(earlier)
    return one_line(without_secrets(request[:2_000])) if request else f"({task.name or 'from a brief'})"


def _entries(task: Task, after: int) -> Iterator[Entry]:
    prompts = [(seq, parts) for seq, parts in store.prompts(task.id) if seq >= after]
    if not prompts and not after:  # it never reached its agent
        prompts = [(0, store.spec_of(task.id).prompt)]
    questions: dict[str, str] = {}
    for event in store.events(task.id, after=after, tokens=False):
        while prompts and prompts[0][0] < event.seq:
            yield from _prompt_entries(prompts.pop(0)[1])
        if isinstance(event, events.Interrupt) and event.question:
            questions[event.id] = event.question.text
        if entry := _entry(event, questions):
            entry.at = event.at
            yield entry
    for _, parts in prompts:
        yield from _prompt_entries(parts)
    yield from _ending(task)


def _prompt_entries(parts: list[PromptPart]) -> list[Entry]:
    return [Entry(author=part.author, text=part.text) for part in parts]


def _entry(event: events.Event, questions: dict[str, str]) -> Entry | None:
    match event:
        case events.Message():
            return Entry(author="model", text=event.text)
        case events.ToolCalled():
            return Entry(author="model", kind="tool_call", tool_call=replace(event.tool_call, diff=None))
        case events.ToolFinished():
            return Entry(author="tool", kind="tool_result", tool_result=event.tool_result)
        case events.Decided(by="user", feedback=str(feedback)):
            return Entry(author="human", kind="feedback", text=feedback)
        case events.Decided(by="user", answer=str(answer)):
            return Entry(author="human", kind="answer", text=answer, in_reply_to=questions.get(event.id))
        case events.Todos():
            return Entry(author="model", kind="todos", todos=event.todos)
        case events.Compaction(summary=str(summary)):
            return Entry(author="model", kind="summary", text=summary)
    return None


def _ending(task: Task) -> Iterator[Entry]:
    if task.check:
        call = ToolCall(
            id=f"check-{task.id}", name="execute", native_name="check", command=task.check.command
        )
        result = ToolResult(
            call_id=call.id,
            outcome="ok" if task.check.exit_code == 0 else "failed",
            exit_code=task.check.exit_code,
            excerpt=task.check.output,
        )
        yield Entry(author="harness", kind="tool_call", tool_call=call)
        yield Entry(author="tool", kind="tool_result", tool_result=result)
    if (review := task.review) and (review.passed or review.findings):
        yield Entry(author="reviewer", text=finding_lines(review.findings))
    if task.error and task.error.class_ == "review_failed":  # its other lines are the reviewer's
        problem = task.error.message.partition("\n")[0]
        yield Entry(author="harness", kind="error", text=problem, error_class="review_failed")
    elif task.error and task.error.class_ != "check_failed":
        stopped = task.error.class_ in ("cancelled", "timeout")
        kind: EntryKind = "interrupt" if stopped else "error"
        yield Entry(author="harness", kind=kind, text=task.error.message, error_class=task.error.class_)
