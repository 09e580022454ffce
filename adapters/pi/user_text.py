"""Tells what the user typed from the skills, templates and files that pi stores as the user's message."""

import re
from pathlib import Path
from typing import Any

from adapters.reading.builder import TranscriptBuilder
from adapters.reading.listing import children
from adapters.settings.files import read_text
from adapters.shapes import dicts, text_of

Template = tuple[str, list[str]]
"""Its name, and its text between the places for arguments."""

_SKILL = re.compile(r'<skill name="([^"\n]+)" location="[^"\n]*">\n')
_FILE = re.compile(r'(?<![ \t`])<file name="((?:/|\w:)[^"\n]{1,1000})">')
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---", re.DOTALL)
_PLACEHOLDER = re.compile(r"\$(?:\d+|@|ARGUMENTS|\{(?:\d+|@|ARGUMENTS):[^}\n]{0,200}\})")
_SHORTEST_TEMPLATE = 20  # the user may well type a shorter text


def templates_in(folders: list[Path]) -> list[Template]:
    files = (
        Path(it.path) for folder in folders for it in children(str(folder / "prompts").replace("\0", ""))
    )
    texts = ((file.stem, read_text(file).replace("\r\n", "\n")) for file in files if file.suffix == ".md")
    found = ((name, _PLACEHOLDER.split(_FRONT_MATTER.sub("", text).strip())) for name, text in texts)
    return [(name, pieces) for name, pieces in found if len("".join(pieces)) >= _SHORTEST_TEMPLATE]


def add_prompt(builder: TranscriptBuilder, content: Any, templates: list[Template]) -> None:
    text = text_of(content)
    attachments = ["image" for part in dicts(content) if part.get("type") == "image"]
    if skill := _SKILL.match(text):
        body, _, arguments = text.rpartition("\n</skill>")
        builder.command("human", f"skill:{skill[1]}", arguments if body else "")
        return builder.injected(body or text)
    for name, pieces in templates:
        if (given := _arguments(text.strip(), pieces)) is not None:
            builder.command("human", name, given)
            return builder.injected(text)
    if (first := _FILE.search(text)) and (end := text.rfind("</file>\n", first.end())) >= 0:
        attachments += _FILE.findall(text, first.start(), end)
        text = f"{text[: first.start()]}\n{text[end:].removeprefix('</file>')}"
    return builder.prompt("human", text, attachments)


def _arguments(text: str, pieces: list[str]) -> str | None:
    """What was put into this template to make the text, or None if it is not from there."""
    if len(pieces) == 1:
        return "" if text == pieces[0] else None
    first, *middle, last = pieces
    if not (text.startswith(first.rstrip()) and text.endswith(last.lstrip())):
        return None
    rest, given = text.removeprefix(first.rstrip()).removesuffix(last.lstrip()), []
    for piece in filter(None, map(str.strip, middle)):
        before, found, rest = rest.partition(piece)
        if not found:
            return None
        given.append(before.strip())
    return " ".join(dict.fromkeys([*given, rest.strip()]))
