"""What the adapters share to say a CLI's own deny and ask rules as aahub's rules."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from adapters.shapes import Json
from schemas.codec import without_comments
from schemas.policy import Rule

_MOST_CHOICES = 64


def json_settings(text: str) -> Json:
    """With comments and trailing commas. Raises ValueError."""
    text = without_comments(text)
    settings = json.loads(text, object_pairs_hook=_joined, strict=False) if text.strip() else {}
    if not isinstance(settings, dict):
        raise ValueError("it holds no JSON object")
    return settings


def _joined(pairs: list[tuple[str, Any]]) -> Json:
    """A key that was pasted in twice loses neither of its lists."""
    joined: Json = {}
    for key, value in pairs:
        joined[key] = merged(joined.get(key), value)
    return joined


def merged(base: Any, over: Any) -> Any:
    """Settings laid over others: tables are merged, and lists joined."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    if isinstance(base, list) and isinstance(over, list):
        return base + over
    return over


def setting(settings: Any, *keys: str) -> Any:
    """The value under these keys, in any letter case, or None."""
    for key in keys:
        table = settings if isinstance(settings, dict) else {}
        settings = table.get(key, next((table[name] for name in table if name.lower() == key.lower()), None))
    return settings


def expand_choices(text: str, group: re.Pattern[str], separator: str) -> list[str]:
    """The text with each alternative of each `group` in turn. With too many, a group becomes `*`."""
    found = [text]
    while parts := group.search(found[0]):
        options = parts[1].split(separator)
        options = options if len(found) * len(options) <= _MOST_CHOICES else ["*"]
        found = [group.sub(option.replace("\\", "\\\\"), each, 1) for each in found for option in options]
    return found


def path_globs(pattern: str) -> list[str]:
    """A pattern as in `.gitignore`, in aahub's globs. These may match more, and never less."""
    pattern = re.sub(r"\\([ #!()])", r"\1", re.sub(r"(?<!\\)\[[^\]/]+\]", "?", pattern))
    pattern = re.sub(r"\\([\[\]])", r"\1", pattern)
    pattern = pattern.removesuffix("/**/*").removesuffix("/**").rstrip("/") or "/"
    if not pattern.strip("*"):
        return ["*"]
    if not pattern.startswith(("/", "~", "./", "*")) and "/" in pattern:
        pattern = f"./{pattern}"
    return expand_choices(pattern, re.compile(r"\{([^{}]*,[^{}]*)\}"), ",")


def last_match_wins(rules: Iterable[Rule]) -> Iterator[Rule]:
    """Ordered rules for one tool as unordered ones: a later, milder rule is an exception."""
    rules = list(rules)
    for index, rule in enumerate(rules):
        milder = ("allow", "ask") if rule.decision == "deny" else ("allow",)
        unless = [later.match for later in rules[index + 1 :] if later.decision in milder]
        if rule.decision != "allow" and "*" not in unless and rule.match not in unless:
            yield replace(rule, unless=unless)


def under_hub_names(
    rules: Iterable[Rule], agent: str, names: Mapping[str, str], kinds: Mapping[str, set[str]]
) -> Iterator[Rule]:
    """Rules on a CLI's tools under aahub's names, which `names` has. `kinds` are the tools that do one job.

    To switch off one of several such tools is to choose between them, which means nothing to another agent.
    """
    rules = list(rules)
    denied = {rule.tool for rule in rules if rule.match == "*" and rule.decision == "deny"}
    for rule in rules:
        name = names.get(rule.tool, rule.tool)
        kind = kinds.get("edit_file" if name == "write_file" else name)
        if name.startswith("mcp_") or (
            kind and (rule.match != "*" or (rule.tool in kind and kind <= denied))
        ):
            yield replace(rule, tool=name)
        else:
            yield replace(rule, tool=rule.tool if "*" in rule.tool else f"native:{rule.tool}", agent=agent)


def source_hint(rules: Iterable[Rule]) -> str:
    """For a refusal to start: where the first of these rules is from, and the way out."""
    source = next((rule.source for rule in rules if rule.source), None)
    sharing = "`aahub config set tasks.share_restrictions false` keeps each CLI's rules to that CLI."
    return f" The rule is from {source}. {sharing}" if source else ""
