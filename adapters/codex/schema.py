"""Codex sends an output schema to the provider as `strict`, and the provider refuses all but a subset."""

from typing import Any

_KEYWORDS = frozenset(
    {
        "type",
        "title",
        "description",
        "enum",
        "properties",
        "required",
        "additionalProperties",
        "items",
        "anyOf",
    }
)


def strict_schema(schema: dict[str, Any] | None) -> dict[str, Any] | None:
    """The schema if it is surely in that subset. Otherwise the prompt's copy of it has to do."""
    if not schema or schema.get("type") != "object":
        return None
    schema = {key: value for key, value in schema.items() if key != "$schema"}
    return schema if _is_strict(schema, levels=5) else None


def _is_strict(schema: Any, levels: int) -> bool:
    if not (levels and isinstance(schema, dict) and _KEYWORDS.issuperset(schema)):
        return False
    kinds = schema.get("type", "")
    inner = list(schema.get("anyOf", []))
    if "array" in kinds:
        inner.append(schema.get("items"))
    if "object" in kinds:
        properties = schema.get("properties", {})
        if schema.get("additionalProperties") is not False or {*schema.get("required", [])} != {*properties}:
            return False
        inner += properties.values()
    return bool(kinds or inner) and all(_is_strict(part, levels - 1) for part in inner)
