"""Checks what a command printed against the committed JSON Schemas."""

import json
from functools import cache
from itertools import pairwise
from pathlib import Path

SCHEMAS = Path(__file__).parents[2] / "schemas" / "json"

# The longest match of a command's first words wins.
COMMAND_SCHEMAS = {
    "agents": "AgentList",
    **{f"agents {verb}": "AgentStatus" for verb in ("show", "enable", "disable", "default")},
    **{f"agents {verb}": "AgentStatus" for verb in ("set-path", "billing")},
    "chat threads": "ThreadList",
    **{f"chat {verb}": "ThreadInfo" for verb in ("fork", "delete")},
    "doctor": "Diagnostics",
    "config show": "ConfigReport",
    "sessions": "SessionList",
    "sessions show": "Transcript",
    "sessions keep": "KeptReport",
    "sessions forget": "ForgottenSession",
    "search": "SearchHits",
    "why": "FileHistory",
    "brief": "Brief",
    "run": "Task",
    "review": "Review",
    "tasks log": "EventList",
    "tasks diff": "TaskDiff",
    "chat": "Task",
    "compare": "TaskList",
    "tasks": "TaskList",
    **{f"tasks {verb}": "Task" for verb in ("show", "wait", "approve", "deny", "cancel", "reply")},
    **{f"tasks {verb}": "Task" for verb in ("accept", "discard", "undo")},
    "schedule": "Schedule",
    "setup": "SetupReport",
    "rules": "RuleList",
    "rules suggest": "SuggestionList",
    **{f"rules {verb}": "KeptRule" for verb in ("add", "remove")},
    "trust": "TrustReport",
    "schedule list": "ScheduleList",
    "schedule tick": "ScheduleList",
    "schedule install": "Service",
}


@cache
def _validator(name):
    from jsonschema import Draft202012Validator

    return Draft202012Validator(json.loads((SCHEMAS / f"{name}.json").read_text(encoding="utf-8")))


def validate(value, name):
    _validator(name).validate(value)


def check_output(args, stdout, schema=None):
    if "--mode=json" in args or ("--mode", "json") in pairwise(args):
        for line in filter(None, stdout.split("\n")):
            value = json.loads(line)
            validate(value, "ErrorReport" if set(value) == {"error"} else schema or "Event")
    elif "--json" in args:
        value = json.loads(stdout)
        validate(value, "ErrorReport" if set(value) == {"error"} else schema or _schema_for(args))


def _schema_for(args):
    words = [arg for arg in args if not arg.startswith("-")]
    name = COMMAND_SCHEMAS.get(" ".join(words[:2])) or COMMAND_SCHEMAS.get(" ".join(words[:1]))
    assert name, f"No schema is known for `aahub {' '.join(args)}`: pass schema=NAME."
    return name
