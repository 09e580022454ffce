"""OpenCode 2's stored messages in version 1's shape, so that one parser reads both."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from adapters.opencode.messages import USER_SHELL, Message
from adapters.opencode.tools import FEEDBACK, REFUSED
from adapters.shapes import Json, as_dict, as_text, dicts, texts

_QUIET = ("agent-switched", "model-switched", "location-switched")
_SUBAGENT_NOTE = "You are a subagent spawned by another session.\n"
_LOST_ATTACHMENT = re.compile(r"\[Attachment unavailable after migration: ([^\n]*) \([^\s()]*\)\]\s*")
_BY_RULE = ("Permission denied", "Blocked by", REFUSED)


def in_first_shape(message: Json, session: Json) -> Iterator[Message]:
    """An `aside` stands in the model's place, and does not tell whether the turn was finished."""
    kind, info = message.get("type"), {"id": message.get("id"), "time": message.get("time")}
    user, aside = info | {"role": "user"}, info | {"role": "assistant", "aside": True}
    if kind == "user":
        yield user, _user_parts(message)
    elif kind == "synthetic" and _is_goal(message) and (goal := as_text(message.get("description"))):
        command = f"goal {goal.removeprefix('Goal: ')}"
        yield user, [{"type": "subtask", "command": command, "prompt": message.get("text")}]
    elif kind in ("synthetic", "system", "skill"):
        yield user, [_text(message, "text", synthetic=True)]
    elif kind == "assistant":
        about = {"modelID": as_dict(message.get("model")).get("id"), "finish": message.get("finish")}
        yield user | {"agent": message.get("agent")}, []
        yield info | about | {"role": "assistant", "error": _error(message)}, _model_parts(message, session)
    elif kind == "shell":
        yield user, [{"type": "text", "text": USER_SHELL}]
        yield aside, [_users_command(message)]
    elif kind == "compaction":
        is_whole = message.get("status") == "completed"
        yield aside | {"summary": True}, [_text(message, "summary")] if is_whole else []
    elif kind == "idle":
        is_stopped = message.get("outcome") == "interrupted"
        yield aside | {"error": _error({"error": {"type": "aborted"}} if is_stopped else message)}, []
    else:
        yield (user if kind in _QUIET else info | {"role": kind}), []


def _text(message: Json, key: str, **marks: bool) -> Json:
    return {"type": "text", "text": as_text(message.get(key)), **marks}


def _is_goal(message: Json) -> bool:
    return as_dict(message.get("metadata")).get("source") == "goal"


def _user_parts(message: Json) -> list[Json]:
    text = as_text(message.get("text")).removeprefix(_SUBAGENT_NOTE)
    names = [file.get("name") for file in dicts(message.get("files"))] + _LOST_ATTACHMENT.findall(text)
    is_automatic = _is_goal(message) or "schedule" in as_dict(message.get("metadata"))
    part = {"type": "text", "text": _LOST_ATTACHMENT.sub("", text), "synthetic": is_automatic}
    return [part, *({"type": "file", "filename": name} for name in names)]


def _model_parts(message: Json, session: Json) -> list[Json]:
    parts = [_tool(part) if part.get("type") == "tool" else part for part in dicts(message.get("content"))]
    files = texts(as_dict(message.get("snapshot")).get("files"))
    top = as_text(session.get("directory")).replace("\\", "/").removesuffix(as_text(session.get("subpath")))
    changed = [str(PurePosixPath(top, file)) for file in files]  # they are named from the repository's top
    return [*parts, {"type": "patch", "id": f"{message.get('id')}-files", "files": changed}]


def _tool(part: Json) -> Json:
    """A plugin's reason for a refusal is stored just as the user's is, so neither has an author."""
    state = as_dict(part.get("state"))
    error = as_dict(state.get("error"))
    reason = as_text(error.get("message"))
    if error.get("type") == "permission.rejected" and not reason.startswith(_BY_RULE):
        state = state | {"error": f"{REFUSED} {FEEDBACK} {reason}"}
    return {
        "type": "tool",
        "callID": part.get("id"),
        "tool": part.get("name"),
        "state": state,
        "unsigned": True,
    }


def _users_command(message: Json) -> Json:
    state = {
        "status": "running" if message.get("status") == "running" else "completed",
        "input": {"command": message.get("command")},
        "output": as_dict(message.get("output")).get("output"),
        "metadata": {"exit": message.get("exit")},
    }
    return {"type": "tool", "callID": message.get("id"), "tool": "shell", "state": state}


def _error(message: Json) -> Json:
    if not (error := as_dict(message.get("error"))):
        return {}
    name = "MessageAbortedError" if error.get("type") == "aborted" else error.get("type")
    return {"name": name, "data": {"message": error.get("message"), "statusCode": error.get("status", "")}}
