"""Text files that are changed without a change to their encoding or line endings."""

import codecs
import re
from dataclasses import dataclass

from hub.runtime.tools.base import ToolError
from hub.runtime.tools.near_matches import is_made_elsewhere, near_match, nearest_lines
from schemas.text import encoding_of

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_ANY_NEWLINE = r"(?:\r\n|(?<!\r)\n)"


@dataclass(frozen=True)
class TextFile:
    """In UTF-8, a byte that is no character is a lone surrogate in `text`, and is written back as it was."""

    text: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        if self.bom and not self.text.startswith("\ufeff"):
            text = text.removeprefix("\ufeff")
        try:
            return self.bom + text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is in {self.encoding}, which has no {text[error.start]!r}. Nothing was changed."
            ) from None

    def with_own_newlines(self, text: str) -> str:
        return _with_newlines_of(self.text, text) if "\n" in self.text else text

    def replace(self, old: str, new: str, *, everywhere: bool, may_quote: bool) -> tuple[str, int]:
        """The new text, and the number of exact matches. A newline in `old` matches either kind."""
        pattern = re.compile(_ANY_NEWLINE.join(map(re.escape, re.split(r"\r?\n", old))))
        first = pattern.search(self.text)
        if first is None:
            return self._replace_near(old, new, may_quote=may_quote), 0
        if not everywhere and pattern.search(self.text, first.start() + 1):
            raise ToolError(
                f"old_string is ambiguous: it matches {max(2, len(pattern.findall(self.text)))} places. "
                "Add the lines around it, or set replace_all."
            )
        if not everywhere and _starts_within_indentation(self.text, first.start(), old, new):
            return self._replace_near(old, new, may_quote=may_quote), 0
        usual = self.with_own_newlines(new)
        return pattern.subn(
            lambda found: _with_newlines_of(found[0], new) if "\n" in old else usual, self.text
        )

    def _replace_near(self, old: str, new: str, *, may_quote: bool) -> str:
        lines = self.text.split("\n")
        match = near_match(lines, old, new)
        is_made = match is not None and is_made_elsewhere(lines, match, new)
        if match and not is_made:
            ending = "\r" * lines[match.end - 1].endswith("\r")
            changed = [self.with_own_newlines("\n".join(match.new)) + ending] if match.new else []
            return "\n".join([*lines[: match.start], *changed, *lines[match.end :]])
        problem = "old_string is not in the file" + ", and new_string is there already" * is_made
        if may_quote and (near := nearest_lines(lines, old)):
            shown = "\n".join(lines[at].removesuffix("\r") for at in near)
            raise ToolError(
                f"{problem}. Copy it exactly. The nearest lines are {near.start + 1}-{near.stop}:\n{shown}"
            )
        raise ToolError(f"{problem}. Read the file and copy the text exactly.")


def _starts_within_indentation(text: str, at: int, old: str, new: str) -> bool:
    """Whether the model took the line to be less indented, and so would add lines to another block."""
    before = text[text.rfind("\n", 0, at) + 1 : at]
    further = [line for line in new.split("\n")[1:] if line.strip()]
    if not (before.isspace() and old[0] in " \t" and further) or "\n" in old.rstrip():
        return False
    return not further[0].startswith(before + old[: len(old) - len(old.lstrip())])


def _with_newlines_of(sample: str, text: str) -> str:
    text = text.replace("\r\n", "\n")
    return text.replace("\n", "\r\n") if sample.count("\r\n") * 2 > sample.count("\n") else text


def parse_text(data: bytes) -> TextFile | None:
    """None for a binary file. An unknown 8-bit encoding is read so that it is written back unchanged."""
    bom = next((bom for bom in _BOMS if data.startswith(bom)), b"")
    likeliest = _BOMS.get(bom) or encoding_of(data[:4]).removesuffix("-sig")
    for encoding in (likeliest, "cp1252", "latin-1"):
        try:
            text = data[len(bom) :].decode(encoding)
        except UnicodeDecodeError:
            if encoding != "utf-8" or not _is_mostly_utf8(data):
                continue
            text = data[len(bom) :].decode(encoding, "surrogateescape")
        return None if "\0" in text else TextFile(text, encoding, bom)
    return None


def _is_mostly_utf8(data: bytes) -> bool:
    """True of UTF-8 with a few bad bytes, such as a log that was cut within a character."""
    valid = data.decode("utf-8", "ignore")
    return len(valid) - len(valid.encode("ascii", "ignore")) >= len(data) - len(valid.encode())
