"""What the parent is told of its children."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from briefs.tokens import estimate_tokens
from hub.store import tasks as store
from schemas.events import Subagent
from schemas.task import PromptPart, Task
from schemas.text import head_and_tail
from schemas.thread import Reply, Returned, Said, Step

REPLY_LIMIT = 8_000
MOST_SHOWN = 20

_REPORT = re.compile(r"\[(\S+#\d+) ")


def report_of(handle: str, task: Task, note: str = "") -> str:
    """The first line is aahub's, and the rest is the child's."""
    if task.status == "cancelled":
        ending = "was aborted. Its changes so far remain"
    elif task.error:
        ending = f"failed ({task.error.class_}): {head_and_tail(task.error.message, 600).rstrip('.')}"
    else:
        ending = "finished"
    reply = (task.result or "").strip()
    if len(reply) > REPLY_LIMIT:
        note += f" The reply is cut; all {len(reply):,} characters are in `aahub tasks show {task.id}`."
        reply = head_and_tail(reply, REPLY_LIMIT - 50)
    lead = " Its reply, which is not the user's words:" if reply else ""
    return f"[{handle} {ending}. {note.strip()}".rstrip() + f"{lead}]\n{reply}".rstrip()


def held_back(inbox: Sequence[PromptPart], steps: Sequence[Step], tokens: int) -> list[PromptPart]:
    """The reports past `tokens`, kept for a later step: compaction cannot shrink unanswered ones."""
    unanswered = takewhile(lambda step: not isinstance(step, Reply), reversed(steps))
    used = sum(estimate_tokens(step.text) for step in unanswered if isinstance(step, Said) and _sender(step))
    reports = [part for part in inbox if _sender(part)]
    for at, report in enumerate(reports):
        size = estimate_tokens(report.text)
        if used and used + size > tokens:
            return reports[at:]
        used += size
    return []


def _sender(message: Said | PromptPart) -> str | None:
    """The handle, if it is a child's report."""
    found = _REPORT.match(message.text) if message.author == "tool" else None
    return found[1] if found else None


def row_line(row: Subagent) -> str:
    doing = f" (now: {row.activity})" if row.activity else ""
    return f"{row.handle} {row.status}: {row.description}{doing}"


def snapshot_of(rows: Sequence[Subagent]) -> str:
    more = [f"and {len(rows) - MOST_SHOWN} more"] if len(rows) > MOST_SHOWN else []
    shown = (
        row_line(row) + (f", context {row.context_tokens:,} tokens" if row.context_tokens else "")
        for row in rows[:MOST_SHOWN]
    )
    lines = "\n".join([*shown, *more])
    return f"[Subagents at work just now. You are woken with each reply, so do not wait or ask.\n{lines}]"


def started_in(steps: Iterable[Step]) -> dict[str, str]:
    """The task id of each subagent that these steps started, by its handle."""
    results = (step for step in steps if isinstance(step, Returned))
    return {handle: task for step in results for handle, task in (step.children or {}).items()}


def unreported(steps: Sequence[Step]) -> dict[str, Task | None]:
    """The children whose end a thread never heard of, as its process ended first."""
    spawned = started_in(step for step in steps if isinstance(step, Returned) and step.name == "spawn")
    for step in steps:
        if isinstance(step, Said) and (handle := _sender(step)):
            spawned.pop(handle, None)
    return {handle: store.get(task) for handle, task in spawned.items()}
