"""What Tab offers: commands, their fixed words, and paths from the workspace."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from hub.cli.chat.slash import COMMANDS
from schemas.policy import ACCESS_LEVELS
from schemas.text import visible_line

_WORDS: dict[str, Iterable[str]] = {
    "": COMMANDS,
    "/access": ACCESS_LEVELS,
    "/threads": ("new", "open", "fork", "delete"),
}


class ChatCompleter(Completer):
    def __init__(self, workspace: Callable[[], Path]) -> None:
        self._paths = PathCompleter(get_paths=lambda: [str(workspace())], expanduser=True)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        word = re.split(r"[\s`'\"(]", typed)[-1]
        known = _WORDS.get(typed.removesuffix(word).rstrip().lower(), [])
        if words := [each for each in known if each.startswith(word.lower())]:
            yield from (Completion(each, -len(word)) for each in words)
            return
        word = word.removeprefix("@")
        for path in self._paths.get_completions(Document(word), complete_event):
            name = path.display_text
            is_hidden = name.startswith(".") and not word.rpartition("/")[2]
            if name == visible_line(name) and not is_hidden:
                yield Completion(path.text + "/" * name.endswith("/"), display=name)
