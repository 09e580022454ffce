"""The diff that an edit would make, for the person who decides on it."""

from pathlib import Path
from typing import Any

from adapters.driver.diffs import unified_diff
from schemas.text import decode

FILE_LIMIT = 1_000_000


def edit_diff(tool: str, args: dict[str, Any], cwd: Path) -> str | None:
    match tool, args:
        case "Write", {"file_path": str(path), "content": str(content)}:
            return unified_diff(path, _current(cwd / path), content)
        case "Edit", {"file_path": str(path)}:
            return _replacements(path, _current(cwd / path), [args])
        case "MultiEdit", {"file_path": str(path), "edits": list(edits)}:
            return _replacements(path, _current(cwd / path), edits)
        case "NotebookEdit", {"notebook_path": str(path), "new_source": str(source)}:
            return unified_diff(path, "", source)
    return None


def _current(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        if (size := path.stat().st_size) > FILE_LIMIT:
            return f"[{size:,} bytes, too many to show]\n"
        return decode(path.read_bytes()).replace("\r\n", "\n")
    except (OSError, ValueError):
        return ""


def _replacements(path: str, before: str, edits: list[Any]) -> str:
    changes = [
        (str(edit.get("old_string", "")), str(edit.get("new_string", "")), bool(edit.get("replace_all")))
        for edit in edits
        if isinstance(edit, dict)
    ]
    after = before
    for old, new, everywhere in changes:
        if old not in after:  # Claude Code matches more loosely: show the pieces without their context
            return "".join(unified_diff(path, f"{old}\n", f"{new}\n") for old, new, _ in changes)
        after = after.replace(old, new, -1 if everywhere and old else 1)
    return unified_diff(path, before, after)
