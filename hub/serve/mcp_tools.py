"""The MCP tools: their schemas, which cost the caller context on every request, and their answers."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, get_args

from hub.serve.mcp_history import MOST_HITS, MOST_TURNS, History
from hub.serve.mcp_tasks import Delegations
from schemas.codec import to_json
from schemas.errors import usage_error
from schemas.policy import ACCESS_LEVELS, Question
from schemas.task import Task
from schemas.text import head_and_tail, one_line
from schemas.tools import ToolCall
from schemas.transcript import Author

LONGEST_WAIT = 45
"""Clients commonly give up on a call after 60 seconds."""

_RESULT_LIMIT = 20_000
_MOST_LISTED = 50
_POLL_SECONDS = 0.1
_TEXT = {"type": "string"}
_POSITIVE: dict[str, Any] = {"minimum": 1}


@dataclass(kw_only=True)
class Tool:
    """One that `waits` is also given an event that ends the wait."""

    description: str
    call: Callable[..., str]
    required: dict[str, Any] = field(default_factory=dict)
    optional: dict[str, Any] = field(default_factory=dict)
    read_only: bool = False
    waits: bool = False

    @property
    def schema(self) -> dict[str, Any]:
        required = {"required": list(self.required)} if self.required else {}
        properties = self.required | self.optional
        return {"type": "object", "properties": properties, **required, "additionalProperties": False}

    def listing(self, name: str) -> dict[str, Any]:
        hints = {"annotations": {"readOnlyHint": True}} if self.read_only else {}
        return {"name": name, "description": self.description, "inputSchema": self.schema, **hints}

    def run(self, given: Any, stop: threading.Event) -> str:
        from jsonschema import Draft202012Validator

        if isinstance(given, dict):  # models fill in what they mean to leave out with null or ""
            given = {name: value for name, value in given.items() if value is not None and str(value).strip()}
        if error := next(Draft202012Validator(self.schema).iter_errors(given), None):
            raise usage_error(
                one_line(": ".join([*map(str, error.path), error.message]), 300),
                f"Its arguments are: {', '.join(self.schema['properties']) or 'none'}.",
            )
        return self.call(stop, **given) if self.waits else self.call(**given)


def _described(description: str, kind: str = "string") -> dict[str, str]:
    return {"type": kind, "description": description}


def make_tools(delegations: Delegations, history: History) -> dict[str, Tool]:
    told = set[tuple[str, str]]()

    def get_brief(**arguments: Any) -> str:
        brief = delegations.brief(**arguments)
        return "\n".join([brief.markdown, *(f"Warning: {warning}" for warning in brief.warnings)])

    def reporting(action: Callable[..., Task]) -> Callable[..., str]:
        return lambda **arguments: _report(action(**arguments))

    def wait_for_task(stop: threading.Event, task: str, seconds: float = LONGEST_WAIT) -> str:
        """A request ends the wait only the first time, or the caller would spin until the user answers."""
        deadline = time.monotonic() + min(LONGEST_WAIT, seconds)
        while True:
            found = delegations.look(task)
            untold = {(found.id, approval.id) for approval in found.pending} - told
            if untold or not found.is_live or time.monotonic() >= deadline or stop.wait(_POLL_SECONDS):
                told.update(untold)
                return _report(found)
            task = found.id

    session = "`current` (yours), an agent's id (its newest here), or a session or task id"
    return {
        "list_agents": Tool(
            description="List the coding agents on this machine, and which can take a task.",
            call=lambda: _agents(delegations),
            read_only=True,
        ),
        "get_brief": Tool(
            description="Get a short, redacted brief of any agent's session: goal, rules, work so far.",
            call=get_brief,
            optional={"session": _described(session), "goal": _described("Replaces the session's goal")},
            read_only=True,
        ),
        "delegate": Tool(
            description="Start a task on another agent. Returns its id at once; then use wait_for_task.",
            call=reporting(delegations.delegate),
            required={"agent": _TEXT, "prompt": _described("The agent sees none of your conversation")},
            optional={
                "brief": _described("Send a brief of this session too, as in get_brief"),
                "record": _described("false: without its full record", "boolean"),
                "access": _described("Default: the most that the user allows")
                | {"enum": list(ACCESS_LEVELS)},
                "cwd": _TEXT,
                "worktree": _described("Work in a separate git worktree", "boolean"),
                "check": _described("A command that must pass afterwards"),
            },
        ),
        "wait_for_task": Tool(
            description="Wait until a task ends or needs the user's approval. Returns its status and result.",
            call=wait_for_task,
            waits=True,
            required={"task": _TEXT},
            optional={"seconds": _described(f"At most {LONGEST_WAIT}, the default", "number")},
            read_only=True,
        ),
        "reply_to_task": Tool(
            description="Continue a task's conversation. Returns a new task id at once.",
            call=reporting(delegations.reply),
            required={"task": _TEXT, "prompt": _TEXT},
        ),
        "cancel_task": Tool(
            description="Stop a delegated task.", call=reporting(delegations.cancel), required={"task": _TEXT}
        ),
        "search_sessions": Tool(
            description="Find past sessions of any agent by a few words that were said or run in them.",
            call=history.search,
            required={"query": _TEXT},
            optional={
                "agent": _TEXT,
                "author": {"enum": list(get_args(Author))},
                "limit": _described(f"At most {MOST_HITS}", "integer") | _POSITIVE,
            },
            read_only=True,
        ),
        "read_turns": Tool(
            description="Read turns of a session that search_sessions found, with each text's author.",
            call=history.read_turns,
            required={"session": _described("Its id")},
            optional={
                "turn": _described("Default: the last", "integer"),
                "count": _described(f"Turns from there on, at most {MOST_TURNS}", "integer") | _POSITIVE,
                "output": _described("Add tool output", "boolean"),
                "page": {"type": "integer"} | _POSITIVE,
            },
            read_only=True,
        ),
    }


def _agents(delegations: Delegations) -> str:
    from hub.agents.status import list_agents

    agents = [
        _without_blanks(
            id=agent.id,
            state=agent.state,
            ready=agent.is_usable and agent.capabilities.start_task and not agent.is_spent,
            reason=agent.reason,
        )
        for agent in list_agents()
    ]
    return to_json({"agents": agents, "max_access": delegations.ceiling().access})


def _report(task: Task) -> str:
    """The part of a Task that a caller acts on. It goes to another vendor's model, so it is redacted."""
    from hub.config.secrets import without_secrets

    def summary(call: ToolCall) -> str:
        return one_line(without_secrets(call.summary), 300)

    def asked(question: Question) -> str:
        return one_line(without_secrets(f"Question: {question.with_options}"), 600)

    result = task.result and head_and_tail(without_secrets(task.result), _RESULT_LIMIT)
    report = _without_blanks(
        id=task.id,
        agent=task.agent,
        status=task.status,
        access=task.access,
        result=result,
        error=task.error,
        pending=[asked(it.question) if it.question else summary(it.tool_call) for it in task.pending],
        denied=[summary(call) for call in task.denied[:_MOST_LISTED]],
        changed_files=task.changed_files[:_MOST_LISTED],
        more_changed_files=len(task.changed_files[_MOST_LISTED:]) or None,
        worktree=task.worktree and task.worktree.path,
        warnings=task.warnings,
        next_step=_next_step(task),
    )
    return to_json(report)


def _next_step(task: Task) -> str | None:
    if task.pending and task.pending[0].question:
        return (
            f"Only the user can answer this. Tell them to run `aahub tasks answer {task.id} TEXT` in their "
            "own terminal, soon: unanswered, the agent decides for itself. Then call wait_for_task again."
        )
    if task.pending:
        return (
            f"Only the user can approve this. Tell them to run `aahub tasks approve {task.id}` or "
            f"`aahub tasks deny {task.id}` in their own terminal, soon: an unanswered request is denied. "
            "Then call wait_for_task again."
        )
    if task.is_live:
        return "It has not ended. Call wait_for_task."
    if task.open_worktree and task.changed_files:
        return f"The changes are in its worktree. The user takes them with `aahub tasks accept {task.id}`."
    return None


def _without_blanks(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None and value != []}
