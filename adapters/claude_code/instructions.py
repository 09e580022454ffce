"""A project's instruction files, which Claude Code skips together with the project's settings."""

import re
from collections.abc import Iterator
from pathlib import Path

from adapters.host.folders import repository_top
from adapters.settings.files import read_inside
from schemas.text import decode

FILE_LIMIT = 200_000
IMPORT_DEPTH = 5

_LOCAL = "CLAUDE.local.md"
_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", _LOCAL)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([^\s#]+)")
_PREFACE = (
    "Follow these instructions from the project's files. A subfolder can have a CLAUDE.md of its own:"
    " read it before you work there. A file with `paths` in its front matter applies to those paths only."
)


def project_instructions(cwd: Path, config_folder: Path, *, only_local: bool = False) -> str:
    """The files of `cwd` and its parents, outermost first. Links and imports cannot leave the project."""
    cwd = cwd.resolve()
    folders = [cwd, *cwd.parents]
    root = repository_top(cwd) or cwd
    found: dict[Path, str] = {}
    for folder in reversed(folders):
        for path in _files_in(folder):
            if not path.is_relative_to(config_folder) and (path.name == _LOCAL or not only_local):
                _load(path, root if folder.is_relative_to(root) else folder, found, IMPORT_DEPTH)
    sections = [f"Contents of {path}:\n\n{text}" for path, text in found.items()]
    return "\n\n".join(sections if only_local else [_PREFACE, *sections])


def _files_in(folder: Path) -> Iterator[Path]:
    try:
        own = [folder / name for name in _NAMES if (folder / name).exists()]
        yield from own or [folder / "AGENTS.md"]
        yield from sorted((folder / ".claude" / "rules").rglob("*.md"))
    except OSError:
        return


def _load(path: Path, within: Path, found: dict[Path, str], depth: int) -> None:
    if not (data := read_inside(path, within, FILE_LIMIT)) or (path := path.resolve()) in found:
        return
    text = found[path] = decode(data)
    if depth:
        for name in _IMPORT.findall(_CODE.sub("", text)):
            _load(path.parent / name, within, found, depth - 1)
