"""The lines of `codex exec --json`, respelled as the app-server's notifications."""

from typing import Any

from adapters.shapes import Json, as_dict, as_text

Notification = tuple[str, Json]


def as_notification(line: Json) -> Notification | None:
    match line:
        case {"type": "turn.started"}:
            return "turn/started", {"turn": {"id": "exec"}}
        case {"type": "turn.completed"}:
            return "turn/completed", {"turn": {"status": "completed"}}
        case {"type": "turn.failed"}:
            return "turn/completed", {"turn": {"status": "failed", "error": line.get("error")}}
        case {"type": "error", "message": str(text)}:
            return "error", {"error": {"message": text}, "willRetry": text.startswith("Reconnecting")}
        case {"type": "item.completed", "item": {"type": "error", "message": text}}:
            return "warning", {"message": text}
        case {"type": "item.completed", "item": {"type": "reasoning", "text": text}}:
            return "item/reasoning/textDelta", {"delta": text}
        case {"type": "item.started" | "item.updated", "item": {"type": "todo_list", "items": plan}}:
            return "turn/plan/updated", {"plan": plan}
        case {"type": "item.started" | "item.completed" as kind, "item": dict(item)}:
            name = _camel(as_text(item.get("type")).replace("collab_tool", "collab_agent_tool"))
            return str(kind).replace(".", "/"), {"item": camel_keys(item) | {"type": name}}
    return None


def camel_keys(value: Any) -> Json:
    return {_camel(key): inner for key, inner in as_dict(value).items()}


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
