"""TODO.md: its items, and flipping one box while every other byte stays."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hub.config.files import write_atomically
from hub.config.locks import changing
from hub.policy.places import real_path
from hub.runtime.tools.text_files import TextFile, parse_text
from schemas.errors import HubError
from schemas.text import one_line

SIZE_LIMIT = 1024 * 1024
LOCK_SECONDS = 5

State = Literal["open", "done", "blocked"]

_ID = r"[TtRr][0-9]{1,6}(?:\.[0-9]{1,3})*+[a-z]?(?!\w)"
_LINE = re.compile(r"[^\r\n]+")
_ITEM = re.compile(
    rf"(?P<indent>\s*+)(?:[-*+•\u2013]|\d+[.)])\s*+\[(?P<box>[^\]]{{0,3}})\](?!\()\s*+"
    rf"(?:[*_`]*+(?P<id>{_ID})[*_`]*+[.:)]?[*_`]*+)?(?P<title>.*)"
)
_ACCEPT = re.compile(r"\s++(?:[-*+]\s++)?[*_]*+accept(?:ance)?[*_]*+\s*+:[*_]*+(.*)", re.IGNORECASE)
_FENCE = re.compile(r"\s*+(`{3,}+(?=[^`]*+$)|~{3,}+)(.*)")
_REASON = " (blocked: "
_TRACKED = re.compile(rf"[\s*`]*+({_ID})[*`]*+\s*+:")
_MARKER = re.compile(
    rf"(?<!\w)(?<![Nn][Oo][Tt] )(?:DONE[*`]*+:[\s*`]*+(?P<done>{_ID})[\s*`_.!]*+$"
    rf"|BLOCKED[*`]*+:[\s*`]*+(?P<blocked>{_ID})[\s*`:,—\u2013-]*+(?P<why>.*))"
)


@dataclass(kw_only=True)
class Item:
    """`id` is empty for a box without one. `box` and `reason` are places in the file's text."""

    id: str
    title: str
    state: State
    accept: str = ""
    box: slice
    reason: slice

    def __str__(self) -> str:
        line = f"{self.id}. {self.title}" if self.id else self.title
        return line + (f"\n  accept: {self.accept}" if self.accept else "")


@dataclass(frozen=True)
class Marker:
    id: str
    state: State
    why: str = ""


def tracked_id(prompt: str) -> str | None:
    found = _TRACKED.match(prompt)
    return found[1].upper() if found else None


def closing_marker(reply: str) -> Marker | None:
    """`DONE: T5` or `BLOCKED: T5 — why`, if the reply ends with one."""
    lines = [line for line in reply[-2_000:].splitlines() if line.strip("` \t")]
    if not (found := _MARKER.search(lines[-1] if lines else "")):
        return None
    if found["done"]:
        return Marker(found["done"].upper(), "done")
    return Marker(found["blocked"].upper(), "blocked", found["why"].strip("* \t"))


def parse_items(text: str) -> list[Item]:
    items: list[Item] = []
    last: Item | None = None
    for line in _prose_lines(text):
        if found := _ITEM.match(text, *line.span()):
            items.append(last := _item(found))
        elif last and (accept := _ACCEPT.match(line[0])):
            last.accept = f"{last.accept} {accept[1].strip()}".strip()
        elif not line[0][0].isspace():
            last = None
    return items


def _item(found: re.Match[str]) -> Item:
    title, box = found["title"].rstrip(), found["box"].strip().lower()
    state: State = "blocked" if box == "!" else "done" if box and box[0] in "x✓✔✅" else "open"
    end = found.start("title") + len(title)
    has_reason = state == "blocked" and _REASON in title and title.endswith(")")
    return Item(
        id=(found["id"] or "").upper(),
        title=title.strip(),
        state=state,
        box=slice(*found.span("box")),
        reason=slice(found.start("title") + title.rindex(_REASON) if has_reason else end, end),
    )


def _prose_lines(text: str) -> Iterator[re.Match[str]]:
    """Not those in a block of code or in a comment."""
    fence, in_comment = "", False
    for line in _LINE.finditer(text):
        mark = _FENCE.match(line[0])
        if fence:
            fence = "" if mark and mark[1].startswith(fence) and not mark[2].strip() else fence
        elif in_comment or line[0].lstrip().startswith("<!--"):
            in_comment = "-->" not in line[0]
        elif mark:
            fence = mark[1]
        else:
            yield line


def flipped(text: str, marker: Marker) -> str:
    """A blocked item gets `[!]` and its reason, which goes again once it is done."""
    named = [item for item in parse_items(text) if item.id == marker.id]
    unfinished = [item for item in named if item.state != "done"] or named[:1]
    if len(unfinished) != 1:
        problem = f"{len(unfinished)} open items" if named else "no item"
        raise HubError(f"TODO.md has {problem} {one_line(marker.id)}.", recovery="Give each item its own id.")
    (item,) = unfinished
    if item.state == marker.state == "done":
        return text
    why = one_line(marker.why, 300).replace(_REASON.strip(), "(")
    box, reason = ("x", "") if marker.state == "done" else ("!", f"{_REASON}{why})" if why else "")
    return (
        text[: item.box.start]
        + box
        + text[item.box.stop : item.reason.start]
        + reason
        + text[item.reason.stop :]
    )


def todo_path(cwd: Path) -> Path:
    paths = [cwd / name for name in ("TODO.md", "todo.md", "Todo.md", "ToDo.md", "TODO.MD")]
    return next(filter(Path.exists, paths), paths[0])


def read_todos(cwd: Path) -> list[Item]:
    return parse_items(_read(cwd).text)


def flip(cwd: Path, marker: Marker) -> None:
    with changing("todo", "a TODO.md", patience=LOCK_SECONDS):
        file = _read(cwd)
        why = marker.why.encode(file.encoding, "replace").decode(file.encoding)
        text = flipped(file.text, Marker(marker.id, marker.state, why))
        if text == file.text:
            return
        try:
            with todo_path(cwd).open("r+b"):  # a read-only file could be replaced all the same
                pass
            write_atomically(todo_path(cwd), file.encode(text))
        except OSError as error:
            raise _unusable(f"cannot be written: {error.strerror}") from None


def _read(cwd: Path) -> TextFile:
    path = todo_path(cwd)
    if not path.is_file():
        return TextFile()
    if not real_path(path).is_relative_to(real_path(cwd)):
        raise _unusable("links to a file outside the workspace")
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise _unusable(f"is over {SIZE_LIMIT:,} bytes")
        file = parse_text(path.read_bytes())
    except OSError as error:
        raise _unusable(f"cannot be read: {error.strerror}") from None
    if file is None:
        raise _unusable("is not text")
    return file


def _unusable(problem: str) -> HubError:
    return HubError(f"TODO.md {problem}.", recovery="Mend or replace the file.")
