"""A project's instruction files that an agent would not load by itself."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.host.folders import folders_to_top
from adapters.registry import CLIS, Adapter
from adapters.settings.files import read_text
from schemas.tools import ToolCall

if TYPE_CHECKING:
    from schemas.policy import Access, Rule

POINTER = "Read the project's instructions in "


def unloaded_files(folder: Path, target: Adapter | None) -> tuple[str, ...]:
    """From here up to the repository's root."""
    loaded = target.instruction_files if target else ()
    names = dict.fromkeys(name for cli in CLIS for name in cli.instruction_files if name not in loaded)
    found = []
    for depth, place in enumerate(folders_to_top(folder)):
        own = {name: read_text(place / name) for name in loaded if os.path.isfile(place / name)}  # noqa: PTH113
        found += [
            "../" * depth + name
            for name in names
            if os.path.isfile(place / name) and not _adds_nothing(name, read_text(place / name), own)  # noqa: PTH113
        ]
    return tuple(found)


def _adds_nothing(name: str, text: str, own: dict[str, str]) -> bool:
    """It is a copy of a loaded file, one of those imports it, or it only imports one of those."""
    return any(
        text == other or f"@{name}" in other.split() or text.strip() == f"@{loaded}"
        for loaded, other in own.items()
    )


def pointer_for(target: Adapter, cwd: Path, access: "Access", rules: "list[Rule]") -> str:
    """Only to files that it may read unasked: a task must not wait, or fail, for aahub's own advice."""
    if not (names := unloaded_files(cwd, target)):
        return ""
    from hub.policy.rules import judge

    calls = (ToolCall(id="", name="read_file", paths=[name]) for name in names)
    readable = [
        it.paths[0] for it in calls if judge(it, access=access, rules=rules, workspace=cwd).verdict == "allow"
    ]
    return (
        f"{POINTER}{', '.join(readable)}, which {target.label} does not load by itself." if readable else ""
    )
