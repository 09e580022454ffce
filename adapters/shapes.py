"""Values out of foreign JSON, where anything can be missing or of another type."""

from datetime import UTC, datetime
from typing import Any

from schemas.codec import parse_json

Json = dict[str, Any]


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_int(value: Any) -> int | None:
    return value if type(value) is int else None


def dicts(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts(value: Any) -> list[str]:
    """The strings of a list, or the one string, without empty ones."""
    return [
        item for item in (value if isinstance(value, list) else [value]) if item and isinstance(item, str)
    ]


def as_object(value: Any) -> Json:
    """An object, also where it is stored as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = parse_json(value)
        except ValueError:
            return {}
    return as_dict(value)


def text_parts(content: Any) -> list[str]:
    """The text of a message's content (a string, a part or a list of parts), without reasoning."""
    found = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict):
            is_reasoning = part.get("thought") or part.get("type") in ("reasoning", "thinking")
            part = None if is_reasoning else part.get("text")
        if part and isinstance(part, str):
            found.append(part)
    return found


def text_of(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(text_parts(content))


def as_time(value: Any, *, in_seconds: bool = False) -> datetime | None:
    """ISO 8601 text, or the milliseconds or seconds since 1970."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value if in_seconds else value / 1000, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    return None


def file_name(path: str) -> str:
    """The last part of a path from any system."""
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]
