"""Keeps the files that rules close out of a search of their folder."""

import re
from fnmatch import fnmatchcase
from typing import Any

from adapters.shapes import as_text
from schemas.policy import Rule


def without_closed_files(args: dict[str, Any], rules: list[Rule]) -> dict[str, Any]:
    """Grep's arguments with more exclusions, which may leave out more than the rules do.

    A search of a single file is not affected: the policy has judged that file.
    """
    closed = [
        rule.match
        for rule in rules
        if rule.decision != "allow" and any(fnmatchcase(tool, rule.tool) for tool in ("read_file", "grep"))
    ]
    if excluded := [f"!{name}" for name in map(_last_name_glob, closed) if name]:
        return args | {"glob": " ".join([as_text(args.get("glob")), *excluded]).strip()}
    return args


def _last_name_glob(pattern: str) -> str:
    """The pattern's last name, in any letter case. ripgrep would match a whole path from another base."""
    names = [name for name in pattern.replace("\\", "/").split("/") if name.strip("*.~")]
    name = names[-1] if names else ""
    name = re.sub(r"\[.*\]|[\[\]]", "*", re.sub(r"[\s,{}]", "?", name))
    return re.sub("[a-zA-Z]", lambda letter: f"[{letter[0].lower()}{letter[0].upper()}]", name)
