"""Text files that are changed without a change to their encoding or line endings."""

import codecs
import difflib
import re
from dataclasses import dataclass
from itertools import takewhile

from hub.runtime.tools.base import ToolError
from schemas.text import encoding_of, well_formed

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_ANY_NEWLINE = r"(?:\r\n|(?<!\r)\n)"
_LONGEST_COMPARED = 4_000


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

    def replace(self, old: str, new: str, *, everywhere: bool) -> tuple[str, int]:
        """The new text, and the number of places. A newline in `old` matches either kind."""
        pattern = re.compile(_ANY_NEWLINE.join(map(re.escape, re.split(r"\r?\n", old))))
        first = pattern.search(self.text)
        if first is None:
            raise ToolError("old_string is not in the file. Read the file and copy the text exactly.")
        if not everywhere and pattern.search(self.text, first.start() + 1):
            raise ToolError(
                f"old_string is ambiguous: it matches {max(2, len(pattern.findall(self.text)))} places. "
                "Add the lines around it, or set replace_all."
            )
        usual = self.with_own_newlines(new)
        return pattern.subn(
            lambda found: _with_newlines_of(found[0], new) if "\n" in old else usual, self.text
        )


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
    """As a log that was cut within a character is."""
    valid = data.decode("utf-8", "ignore")
    return len(valid) - len(valid.encode("ascii", "ignore")) >= len(data) - len(valid.encode())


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

    def moved(header: str) -> str:
        return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + start), header)

    return "\n".join([f"--- {name}", f"+++ {name}", *(moved(x) if x[0] == "@" else x for x in lines), ""])


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _common(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
