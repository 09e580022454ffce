"""The published JSON Schemas. `python -m schemas.catalog` rewrites the copies in `schemas/json/`."""

import json
from importlib import import_module
from pathlib import Path

from schemas.codec import adapter_for

PUBLISHED = {
    "AgentStatus": "agents",
    "AgentList": "agents",
    "Diagnostics": "agents",
    "ConfigReport": "agents",
    "Transcript": "transcript",
    "SessionList": "transcript",
    "SearchHits": "search",
    "FileHistory": "search",
    "ForgottenSession": "transcript",
    "KeptReport": "transcript",
    "Brief": "brief",
    "Task": "task",
    "TaskList": "task",
    "TaskDiff": "task",
    "Review": "task",
    "Event": "events",
    "EventList": "events",
    "Schedule": "schedule",
    "ScheduleList": "schedule",
    "Service": "schedule",
    "ThreadInfo": "thread",
    "ThreadList": "thread",
    "RpcCommand": "rpc",
    "RpcOutput": "rpc",
    "PolicyFile": "policy",
    "TrustReport": "policy",
    "KeptRule": "rules",
    "RuleList": "rules",
    "SuggestionList": "suggestions",
    "SetupReport": "setup",
    "ErrorReport": "errors",
}
"""A type's name, and the module that defines it."""

_WRITTEN_BY_USERS = {"PolicyFile", "RpcCommand"}


def json_schema(name: str) -> str:
    kind = getattr(import_module(f"schemas.{PUBLISHED[name]}"), name)
    schema = adapter_for(kind).json_schema(
        mode="validation" if name in _WRITTEN_BY_USERS else "serialization"
    )
    if name == "PolicyFile":
        for set_by_aahub in ("source", "agent", "reason"):
            del schema["$defs"]["Rule"]["properties"][set_by_aahub]
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": name, **schema}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    for published in PUBLISHED:
        target = Path(__file__).parent / "json" / f"{published}.json"
        target.write_text(json_schema(published), encoding="utf-8", newline="\n")
