"""OpenCode stores a slash command as its expanded template, unmarked. The templates tell it from typing."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from adapters.host.system import user_home
from adapters.opencode.native import config_folder
from adapters.settings.files import read_json
from adapters.shapes import as_dict, as_text
from schemas.text import decode

_PLACEHOLDER = re.compile(r"(\$ARGUMENTS|\$\d+|!`[^`]+`)")
_BUILT_IN = {
    "Create or update `AGENTS.md`": "init",
    "Please analyze this codebase and create an AGENTS.md file": "init",
    "You are a code reviewer. Your job is to review code changes": "review",
}
_BUILT_IN_ARGUMENTS = re.compile(
    r"^(?:User-provided focus or constraints \(honor these\):\n|Input: )(.*?)\n\n(?:---|## )",
    re.MULTILINE | re.DOTALL,
)
_SKILL_END = re.compile(
    r"\n\nBase directory for this skill: (?:.*[/\\])?([^/\\\n]+)/?\n"
    r"Relative paths in this skill .* are relative to this base directory\.(?=\n|\Z)"
)
_SKILL_FOLDERS = (".claude", ".agents")
_SHORTEST_WORDING = 12
_SHORTEST_BUILT_IN = 300
_MOST_FILES = 500
_FILE_LIMIT = 200_000


def load_templates(cwd: str | None) -> dict[str, str]:
    """The user's and the project's commands, by name. A skill is a command too."""
    folders = [config_folder(os.environ), *map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG_DIR")]))]
    settings = [folder / "opencode.json" for folder in folders]
    projects = [Path(cwd), *Path(cwd).parents] if cwd and Path(cwd).is_absolute() else []
    for project in projects:
        folders.append(project / ".opencode")
        settings += [project / "opencode.json", project / ".opencode" / "opencode.json"]
    shared = [top / name for top in (user_home(os.environ), *projects) for name in _SKILL_FOLDERS]
    templates = {
        file.parent.name: body
        for folder in dict.fromkeys([*shared, *folders])
        for file, body in _bodies(folder, "skill*/*/SKILL.md")
    }
    for file in (file.with_suffix(suffix) for file in settings for suffix in (".json", ".jsonc")):
        config_file = read_json(file)
        for name, command in (
            as_dict(config_file.get("command")) | as_dict(config_file.get("commands"))
        ).items():
            templates[name] = as_text(as_dict(command).get("template")).strip()
    for folder in (folder / name for folder in folders for name in ("command", "commands")):
        for file, body in _bodies(folder, "**/*.md"):
            templates[file.relative_to(folder).as_posix()[:-3]] = body
    return templates


def _bodies(folder: Path, pattern: str) -> Iterator[tuple[Path, str]]:
    with suppress(OSError, ValueError):
        for file in islice(folder.glob(pattern), _MOST_FILES):
            if file.is_file() and file.stat().st_size < _FILE_LIMIT:
                yield file, _body(decode(file.read_bytes()))


def command_in(text: str, templates: dict[str, str]) -> tuple[str, str] | None:
    """The name and the typed arguments of the command that expands to this text."""
    if skill := _SKILL_END.search(text):
        placed = _arguments(text[: skill.start()], templates.get(skill[1], ""))
        return skill[1], text[skill.end() :].strip() or placed or ""
    for name, template in templates.items():
        if (arguments := _arguments(text, template)) is not None:
            return name, arguments
    for start, name in _BUILT_IN.items():
        if text.startswith(start) and len(text) > _SHORTEST_BUILT_IN:
            typed = _BUILT_IN_ARGUMENTS.search(text)
            return name, typed[1] if typed else ""
    return None


def _body(markdown: str) -> str:
    markdown = markdown.replace("\r\n", "\n")
    return (markdown.partition("\n---")[2] if markdown.startswith("---") else markdown).strip()


def _arguments(text: str, template: str) -> str | None:
    pieces = _PLACEHOLDER.split(template)
    wording, placeholders = [piece.strip() for piece in pieces[::2]], pieces[1::2]
    if sum(map(len, wording)) < _SHORTEST_WORDING or not text.startswith(wording[0]):
        return None
    typed: dict[str, str] = {}
    position = len(wording[0])
    for index, (placeholder, following) in enumerate(zip(placeholders, wording[1:], strict=True), 1):
        end = len(text) if index == len(placeholders) and not following else text.find(following, position)
        if end < 0:
            return None
        if placeholder.startswith("$") and not typed.get(placeholder):
            typed[placeholder] = text[position:end].strip()
        position = end + len(following)
    rest = text[position:]  # arguments that the template has no place for follow it
    if rest and not rest.startswith("\n"):
        return None
    return typed.get("$ARGUMENTS") or " ".join([*(typed[key] for key in sorted(typed)), rest.strip()])
