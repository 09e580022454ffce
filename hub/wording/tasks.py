"""Tasks and their events."""

import os
from dataclasses import replace

from hub.config.paths import from_home
from hub.config.secrets import without_secrets
from hub.wording.times import duration, relative_time
from schemas import events
from schemas.codec import to_json
from schemas.task import Task, Usage
from schemas.text import one_line

STATUS_STYLES = {"succeeded": "green", "failed": "red", "waiting": "bold yellow", "running": "cyan"}

_TODO_MARKS = {"pending": " ", "in_progress": "~", "completed": "x"}


def short_count(count: int) -> str:
    if count >= 999_950:
        return f"{count / 1_000_000:.1f}M"
    return f"{count / 1000:.1f}k" if count >= 10_000 else str(count)


def tokens_of(usage: Usage) -> str:
    return short_count(usage.input_tokens + usage.output_tokens)


def _token_counts(usage: Usage) -> str:
    cached = f" ({short_count(usage.cache_read_tokens)} cached)" if usage.cache_read_tokens else ""
    sent, received = short_count(usage.input_tokens), short_count(usage.output_tokens)
    return f"{tokens_of(usage)}: {sent} in{cached}, {received} out"


def status_of(task: Task) -> str:
    return f"{task.status} ({task.error.class_})" if task.error and task.status == "failed" else task.status


class EventLines:
    """Once a task has said where it works, as in a worktree, its files are named from there."""

    def __init__(self) -> None:
        self._folders: dict[str, str] = {}

    def line(self, event: events.Event) -> tuple[str, str] | None:
        """Text and a style, or None for an event that needs no line."""
        if isinstance(event, events.WorkspaceChanged) and not event.changed_files:
            self._folders[event.task] = event.cwd + os.sep
        line = _describe(event, self._folders.get(event.task, ""))
        return line and (without_secrets(line[0]), line[1])


def _describe(event: events.Event, folder: str) -> tuple[str, str] | None:  # one case for each event
    match event:
        case events.Started():
            return f"Task {event.task} on {event.agent}" + (f" ({event.model})" if event.model else ""), "dim"
        case events.Message():
            return event.text, ""
        case events.ToolCalled(tool_call=call):
            summary = replace(call, paths=[path.removeprefix(folder) for path in call.paths]).summary
            return ("$ " if call.command else "→ ") + one_line(without_secrets(summary[:5_000]), 160), "cyan"
        case events.ToolFinished(tool_result=result) if result.outcome in ("failed", "interrupted"):
            code = "" if result.exit_code is None else f", exit {result.exit_code}"
            last = one_line((result.excerpt.strip().splitlines() or [""])[-1], 120)
            return f"  {result.outcome}{code}" + (f": {last}" if last else ""), "red"
        case events.Interrupt():
            if event.question:
                return f"Waiting for an answer ({event.id}): {event.question.text}", "yellow"
            return f"Waiting for approval ({event.id}): {event.tool_call.summary}", "yellow"
        case events.Decided():
            return _describe_decision(event)
        case events.Todos():
            return "\n".join(
                f"[{_TODO_MARKS[todo.status]}] {one_line(todo.text, 120)}" for todo in event.todos
            ), "dim"
        case events.WorkspaceChanged() if not event.changed_files:
            return f"Working in {from_home(event.cwd)}", "dim"
        case events.Compaction():
            return "The conversation was compacted.", "dim"
        case events.Notice():
            prefix = "warning: " if event.level == "warning" else ""
            return prefix + event.text, "dim" if event.level == "info" else "yellow"
        case events.Done():
            return "Done.", "green"
        case events.Failed():
            return f"{event.error.class_}: {event.error.message}", "red"
    return None


def _describe_decision(event: events.Decided) -> tuple[str, str]:
    if event.answer:
        return f"  answered: {event.answer}", "dim"
    if event.decision == "reject":
        who = {"user": "the user", "agent": "the calling agent", "policy": "policy"}.get(event.by, "default")
        return f"  denied by {who}" + (f": {event.feedback}" if event.feedback else ""), "yellow"
    return "  approved" + (f" as {to_json(event.edited_args)}" if event.edited_args else ""), "dim"


def worktree_state(task: Task) -> str | None:
    if (worktree := task.worktree) is None:
        return None
    if worktree.state == "accepted" and worktree.commit:
        return f"accepted as {worktree.commit[:10]} on {worktree.branch or 'HEAD'}"
    return "empty" if worktree.empty and worktree.state == "open" else worktree.state


def review_state(task: Task) -> str | None:
    """With the findings that its error does not list."""
    if (review := task.review) is None:
        return None
    has_failed = task.error and task.error.class_ == "review_failed"
    undecided = "no verdict" if review.rounds else "not started"
    verdict = "passed" if review.passed else "failed" if has_failed else undecided
    minor = [str(each) for each in review.findings if each.severity == "low"]
    rounds = f" after {review.rounds} rounds" if review.rounds > 1 else ""
    return "\n".join([f"{review.agent}: {verdict}{rounds}", *minor])


def task_facts(task: Task) -> dict[str, str]:
    from hub.sessions.task_sessions import schedule_of, title_of

    check = task.check and f"`{task.check.command}` exited {task.check.exit_code}"
    cost = task.usage.cost_usd
    facts = {
        "Task": task.id,
        "Status": status_of(task),
        "Started": f"{relative_time(task.created_at)}, ran {duration(task.seconds_run)}",
        "Agent": f"{task.agent}{f' ({task.model})' if task.model else ''}, access {task.access}",
        "Prompt": title_of(task),
        "Schedule": schedule_of(task),
        "Folder": from_home(task.cwd),
        "Worktree": worktree_state(task),
        "Session": task.session_id,
        "Parent": task.parent,
        "Continues": task.previous,
        "Went on as": task.next,
        "Tokens": _token_counts(task.usage),
        "Cost": None if cost is None else f"${cost:.4f} at API prices; a subscription may cover it",
        "Changed": "\n".join(task.changed_files),
        "Denied": "\n".join(one_line(call.summary, 160) for call in task.denied),
        "Check": check,
        "Review": review_state(task),
        "Warnings": "\n".join(task.warnings),
        "Error": task.error and f"{task.error.message}\n{task.error.recovery}",
        "Result": task.result,
    }
    return {name: without_secrets(value) for name, value in facts.items() if value}
