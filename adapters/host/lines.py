"""Split a stream of JSON lines in bounded memory, however long a line is."""

import re

LINE_LIMIT = 8 * 1024 * 1024
STRING_KEEP = 64 * 1024

_HEADER_LIMIT = 1024
_HEADER = re.compile(rb"(?i)content-length: *(\d{1,12})\r\n(?:[^\r\n]{1,200}\r\n){0,3}\r\n")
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


class FrameSplitter(LineSplitter):
    """For messages that each follow a `Content-Length` header, with nothing to end them."""

    def __init__(self) -> None:
        super().__init__()
        self._header = b""
        self._left = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        messages: list[bytes] = []
        while chunk:
            if self._left:
                body, chunk = chunk[: self._left], chunk[self._left :]
                self._left -= len(body)
                messages += super().feed(body.replace(b"\n", b" ") + (b"" if self._left else b"\n"))
            elif found := _HEADER.search(chunk := self._header + chunk):
                self._header, self._left, chunk = b"", int(found[1]), chunk[found.end() :]
            else:
                self._header, chunk = chunk[-_HEADER_LIMIT:], b""
        return messages


def _shorten(line: bytes | bytearray) -> bytes:
    return _STRING.sub(_cut_string, line)


def _cut_string(found: re.Match[bytes]) -> bytes:
    start, end = found.span(1)
    if end - start <= STRING_KEEP:
        return found[0]
    head = _WHOLE_ESCAPES.match(found.string, start, start + STRING_KEEP)
    return b'"' + (head[0] if head else b"") + b" [cut]" + found[2]
