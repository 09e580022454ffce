"""Split a stream of JSON lines in bounded memory, however long a line is."""

import re

LINE_LIMIT = 8 * 1024 * 1024
STRING_KEEP = 64 * 1024

_STRING = re.compile(rb'"((?:[^"\\]++|\\.)*+)("|\\?\Z)', re.DOTALL)
_WHOLE_ESCAPES = re.compile(rb"(?:[^\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+")


class LineSplitter:
    """In a line past LINE_LIMIT, long strings are cut; a line that is still too long is dropped."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._shortened = False
        self._dropping = False

    def feed(self, chunk: bytes) -> list[bytes]:
        *ends, rest = chunk.split(b"\n")
        lines = [self.finish(end) for end in ends]
        if not self._dropping:
            self._line += rest
        if len(self._line) > LINE_LIMIT:
            self._line = bytearray(_shorten(self._line))
            self._shortened = True
            if len(self._line) > LINE_LIMIT // 2:
                self._line.clear()
                self._dropping = True
        return [line for line in lines if line]

    def finish(self, end: bytes = b"") -> bytes:
        line = b"" if self._dropping else bytes(self._line) + end
        if self._shortened:
            line = _shorten(line)
        self._line.clear()
        self._shortened = self._dropping = False
        return line.removesuffix(b"\r")


def _shorten(line: bytes | bytearray) -> bytes:
    return _STRING.sub(_cut_string, line)


def _cut_string(found: re.Match[bytes]) -> bytes:
    start, end = found.span(1)
    if end - start <= STRING_KEEP:
        return found[0]
    head = _WHOLE_ESCAPES.match(found.string, start, start + STRING_KEEP)
    return b'"' + (head[0] if head else b"") + b" [cut]" + found[2]
