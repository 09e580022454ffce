"""The policy files that make Gemini CLI ask aahub about every call.

They take the place of the user's own, whose rules are therefore copied, with `allow` made to ask.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path

from adapters.gemini.native import home_folder
from adapters.host.system import user_home
from adapters.settings.files import read_text
from adapters.shapes import Json, as_int, dicts, texts
from schemas.policy import Access

# Above every setting that lets a call through, and below `tools.exclude`.
_BASE_PRIORITY = 360
_TOP_PRIORITY = 999

# Leaving plan mode switches approvals off. Over ACP a subagent cannot ask, nor a question be answered.
_NEVER = ["enter_plan_mode", "exit_plan_mode", "ask_user"]
_SUBAGENTS = ["invoke_agent", "delegate_to_agent"]
_WRITERS = ["write_file", "replace", "save_memory"]
_READERS = ["read_file", "read_many_files", "list_directory", "glob", "grep_search", "search_file_content"]


def asking_policy(access: Access, own_rules: list[Json]) -> list[str]:
    denied = [*_NEVER, *_SUBAGENTS, *(_WRITERS if access == "read" else [])]
    return _files([_asking({"toolName": "*"})], [_asking(rule) for rule in own_rules], denied)


def fixed_policy(access: Access, own_rules: list[Json]) -> list[str]:
    """For a run that cannot ask, at `read` or `full`."""
    if access == "full":
        return _files([], own_rules, _NEVER)
    base: list[Json] = [{"toolName": "*", "decision": "deny"}, {"toolName": _READERS, "decision": "allow"}]
    refusals = [rule for rule in own_rules if rule.get("decision") == "deny"]
    return _files(base, refusals, [*_NEVER, *_SUBAGENTS, *_WRITERS, "run_shell_command"])


def user_policies(env: Mapping[str, str], settings: Json) -> list[Path]:
    """The files and folders that hold the user's own rules."""
    home = str(user_home(env))
    named = [Path(re.sub(r"^~", lambda _: home, path)) for path in texts(settings.get("policyPaths"))]
    return named or [home_folder(env) / "policies"]


def policy_files(places: Iterable[Path]) -> list[Path]:
    return [
        path for place in places for path in (sorted(place.glob("*.toml")) if place.is_dir() else [place])
    ]


def saved_rules(places: Iterable[Path]) -> list[Json]:
    """The rules in these files and folders, weakest first."""
    return weakest_first([rule for path in policy_files(places) for rule in _rules_in(path)])


def weakest_first(rules: list[Json]) -> list[Json]:
    """Of two with one priority, the earlier wins."""
    return sorted(rules, key=lambda rule: -(as_int(rule.get("priority")) or 0))[::-1]


def _rules_in(path: Path) -> list[Json]:
    try:
        return dicts(tomllib.loads(read_text(path)).get("rule"))
    except ValueError:
        return []  # Gemini CLI skips such a file too


def _asking(rule: Json) -> Json:
    if rule.get("decision") == "deny":
        return rule
    has_pattern = any(rule.get(key) for key in ("argsPattern", "commandPrefix", "commandRegex"))
    # Only a rule with a pattern also holds for `ls`, `cat` and the other commands that Gemini CLI deems safe.
    return rule | {"decision": "ask_user"} | ({} if has_pattern else {"argsPattern": "."})


def _files(base: list[Json], copied: list[Json], denied: list[str]) -> list[str]:
    """Each copied rule has a file to itself: Gemini CLI drops a whole file for one malformed rule."""
    import tomlkit

    ranked = [
        rule | {"priority": min(_BASE_PRIORITY + rank, _TOP_PRIORITY - 1)}
        for rank, rule in enumerate([*base, *copied])
    ]
    ours = [*ranked[: len(base)], {"toolName": denied, "decision": "deny", "priority": _TOP_PRIORITY}]
    return [tomlkit.dumps({"rule": rules}) for rules in (ours, *([rule] for rule in ranked[len(base) :]))]
