"""The diff that an edit would make, for the person who decides on it."""

from pathlib import Path
from typing import Any

from adapters.driver.diffs import replacements_diff, unified_diff, write_diff
from adapters.shapes import dicts


def edit_diff(tool: str, args: dict[str, Any], cwd: Path) -> str | None:
    match tool, args:
        case "Write", {"file_path": str(path), "content": str(content)}:
            return write_diff(cwd, path, content)
        case "Edit", {"file_path": str(path)}:
            return replacements_diff(cwd, path, [_change(args)])
        case "MultiEdit", {"file_path": str(path), "edits": list(edits)}:
            return replacements_diff(cwd, path, [_change(edit) for edit in dicts(edits)])
        case "NotebookEdit", {"notebook_path": str(path), "new_source": str(source)}:
            return unified_diff(path, "", source)
    return None


def _change(edit: dict[str, Any]) -> tuple[str, str, bool]:
    return str(edit.get("old_string", "")), str(edit.get("new_string", "")), bool(edit.get("replace_all"))
