"""What the file tools changed in each turn, and taking it back without a loss of anyone's later edits."""

import os
import tempfile
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hub.config.files import write_atomically
from hub.git import run_git
from hub.policy.places import real_path
from hub.policy.policy_file import TODO_EDIT_TOOLS
from hub.policy.rules import judge
from schemas.errors import HubError
from schemas.text import one_line
from schemas.tools import SUBAGENT_TOOLS, ToolCall

MOST_TURNS = 10
MOST_NAMED = 8


@dataclass(frozen=True)
class Edit:
    """`before` is None for a new file. `folders` were made for it, the deepest first."""

    path: Path
    name: str
    before: bytes | None
    after: bytes
    folders: list[Path]


@dataclass
class TurnEdits:
    """`calls` are the turn's other calls that ran."""

    request: str = ""
    edits: list[Edit] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)


class EditHistory:
    def __init__(self) -> None:
        self.last_turn = TurnEdits()
        self.turns = deque[TurnEdits](maxlen=MOST_TURNS)
        """Those with edits that are yet to be undone, the oldest first."""
        self.latest_diff = ""
        """Of the edit that the present call has made."""

    def begin_turn(self, request: str) -> None:
        self.last_turn = TurnEdits(one_line(request, 60))

    def add(self, edit: Edit, diff: str) -> None:
        if not self.last_turn.edits:
            self.turns.append(self.last_turn)
        self.last_turn.edits.append(edit)
        self.latest_diff = diff

    def undo(self) -> list[str]:
        """Take back the latest of `turns`. Returns a line for each file."""
        turn = self.turns.pop()
        by_file: dict[Path, list[Edit]] = {}
        for edit in turn.edits:
            by_file.setdefault(edit.path, []).append(edit)
        lines = []
        for edits in reversed(by_file.values()):  # a folder is empty only once its later files have gone
            try:
                lines.append(f"{_take_back(edits)}: {edits[0].name}")
            except (_InTheWayError, HubError, OSError) as error:
                why = error.strerror if isinstance(error, OSError) else error
                lines.append(f"Not undone: {edits[0].name} ({why})")
        return lines[::-1]


def beyond_undo(turn: TurnEdits, workspace: Path) -> list[str]:
    """Lines that name the turn's other calls which may have changed something, if it has any."""
    names = dict.fromkeys(
        one_line(call.summary, 70)
        for call in turn.calls
        if call.name in SUBAGENT_TOOLS | TODO_EDIT_TOOLS
        or judge(call, access="read", rules=[], workspace=workspace).verdict == "deny"
    )
    lines = [f"  {name}" for name in names]
    if len(lines) > MOST_NAMED:
        lines[MOST_NAMED:] = [f"  and {len(lines) - MOST_NAMED} more"]
    return ["Cannot be undone, if they changed anything:", *lines] if lines else []


def sole_copies(turn: TurnEdits, workspace: Path) -> list[str]:
    """The new files that an undo would remove, if a command may have deleted their originals."""
    made = [edit.name for edit in turn.edits if edit.before is None and edit.path.exists()]
    return made if beyond_undo(turn, workspace) else []


class _InTheWayError(Exception):
    pass


def _take_back(edits: list[Edit]) -> str:
    """All of one file's edits, or none. Returns what was done."""
    first, path = edits[0], edits[0].path
    if first.before is None and not os.path.lexists(path):
        return "Gone already"
    if real_path(path) != path or not path.is_file():
        raise _InTheWayError("it was moved or deleted since")
    present = path.read_bytes()
    content: bytes | None = present
    for edit in reversed(edits):
        content = _without(edit, content)
    if path.read_bytes() != present:
        raise _InTheWayError("it is being changed")
    if content is not None:
        write_atomically(path, content)
        return "Restored" if content == first.before else "Undone, with the later changes kept"
    path.unlink()
    with suppress(OSError):
        for folder in first.folders:
            folder.rmdir()
    return "Removed"


def _without(edit: Edit, content: bytes | None) -> bytes | None:
    if content in (edit.after, edit.before):
        return edit.before
    if content is None or edit.before is None:
        raise _InTheWayError("it was new, and has been changed since")
    with tempfile.TemporaryDirectory() as folder:
        versions = {"now": content, "after": edit.after, "before": edit.before}
        for name, data in versions.items():
            Path(folder, name).write_bytes(data)
        merged = run_git(folder, "merge-file", "--stdout", "--quiet", *versions)
    if merged.returncode:
        raise _InTheWayError("later changes are in the way")
    return merged.stdout
