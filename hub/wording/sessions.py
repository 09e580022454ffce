"""A session's entries."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from schemas.text import one_line
from schemas.tools import ToolCall
from schemas.transcript import Entry, SessionSummary

if TYPE_CHECKING:
    from schemas.search import ChangingSession, SearchHit


def session_mark(session: "SessionSummary | SearchHit | ChangingSession") -> str:
    """What goes before the title of a session that is not simply the user's own."""
    is_task = session.is_task and not session.is_subagent
    marks = {"subagent": session.is_subagent, "task": is_task, "kept": session.is_kept}
    return "".join(f"({mark}) " for mark, applies in marks.items() if applies)


def is_talk(entry: Entry) -> bool:
    """All but tool output and injected text."""
    return entry.kind in ("error", "interrupt") or entry.author not in ("tool", "harness")


def entry_label(entry: Entry) -> str:
    if entry.tool_call:
        return f"{entry.author}: {entry.tool_call.name}"
    if result := entry.tool_result:
        return f"tool: {result.outcome}" + (f", exit {result.exit_code}" if result.exit_code else "")
    if entry.kind == "message":
        return entry.author
    return f"{entry.author}: {entry.kind}" + (f" ({entry.error_class})" if entry.error_class else "")


def entry_body(entry: Entry, cwd: str | None = None) -> Iterator[str]:
    """Files in `cwd` are named from there."""
    if entry.kind == "answer" and entry.in_reply_to:
        yield f"(asked: {one_line(entry.in_reply_to, 300)})"
    if entry.text:
        yield entry.text
    elif entry.tool_call:
        yield _subject(entry.tool_call, cwd)
    elif entry.tool_result:
        yield entry.tool_result.excerpt
    for todo in entry.todos or []:
        yield f"[{'x' if todo.status == 'completed' else ' '}] {todo.text}"
    if entry.attachments:
        yield f"(attached: {', '.join(entry.attachments)})"


def _subject(call: ToolCall, cwd: str | None) -> str:
    paths = [path.removeprefix(cwd + os.sep) for path in call.paths] if cwd else call.paths
    arguments = " ".join(f"{key}={value}" for key, value in call.args.items())
    return (
        call.command or (", ".join(paths) if "pattern" not in call.args else "") or one_line(arguments, 200)
    )
