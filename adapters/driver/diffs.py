"""The diff that a person sees when an edit waits for a decision."""

import difflib
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from adapters.shapes import as_text, dicts
from schemas.text import decode, well_formed
from schemas.tools import EDIT_TOOLS, ToolCall

FILE_LIMIT = 1_000_000

_LONGEST_COMPARED = 4_000


@dataclass(frozen=True, kw_only=True)
class EditArguments:
    """What a CLI calls the arguments of its tools that write and edit. `several` holds a list of changes."""

    path: str = "path"
    content: str = "content"
    old: str = "old_string"
    new: str = "new_string"
    everywhere: str = ""
    several: str = ""
    patch: str = ""

    def diff(self, call: ToolCall, cwd: Path) -> str | None:
        if call.name not in EDIT_TOOLS:
            return None
        args, path = call.args, as_text(call.args.get(self.path))
        if call.name == "write_file":
            return write_diff(cwd, path, as_text(args.get(self.content)))
        edits = [it for it in dicts(args.get(self.several) if self.several else [args]) if self.old in it]
        changes = [
            (as_text(it[self.old]), as_text(it.get(self.new)), bool(it.get(self.everywhere))) for it in edits
        ]
        return replacements_diff(cwd, path, changes) if changes else as_text(args.get(self.patch)) or None


def unified_diff(name: str, before: str, after: str) -> str:
    """difflib is quadratic, so it gets only the part that differs, and only if that is short."""
    old, new = _lines(well_formed(before)), _lines(well_formed(after))
    start = max(0, _common(old, new) - 3)
    end = max(0, _common(old[start:][::-1], new[start:][::-1]) - 3)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if min(len(old), len(new)) > _LONGEST_COMPARED:
        lines = [f"@@ -1,{len(old)} +1,{len(new)} @@", *(f"-{x}" for x in old), *(f"+{x}" for x in new)]
    else:
        lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    if not lines:  # only line endings differ, and the call's arguments show those
        return ""

    def moved(header: str) -> str:
        return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), header)

    return "\n".join([f"--- {name}", f"+++ {name}", *(moved(x) if x[0] == "@" else x for x in lines), ""])


def write_diff(cwd: Path, path: str, content: str) -> str:
    return unified_diff(path, _current(cwd / path), content)


def replacements_diff(cwd: Path, path: str, changes: list[tuple[str, str, bool]]) -> str:
    """Each change is the old text, the new text, and whether it is replaced everywhere."""
    before = after = _current(cwd / path)
    for old, new, everywhere in changes:
        if old not in after:  # the CLI matches more loosely: show the pieces without their context
            return "".join(unified_diff(path, f"{old}\n", f"{new}\n") for old, new, _ in changes)
        after = after.replace(old, new, -1 if everywhere and old else 1)
    return unified_diff(path, before, after)


def _current(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        if (size := path.stat().st_size) > FILE_LIMIT:
            return f"[{size:,} bytes, too many to show]\n"
        return decode(path.read_bytes()).replace("\r\n", "\n")
    except (OSError, ValueError):
        return ""


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _common(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
