"""The file of a running session, which often has what the CLI's own output leaves out."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from adapters.host.lines import LineSplitter
from adapters.reading.session_files import parse_record
from adapters.shapes import Json


class SessionTail:
    """Unless `from_start`, what the file holds already is passed over. `path` may be set later."""

    def __init__(self, path: Path | None, *, from_start: bool) -> None:
        self.path = path
        self.offset = 0
        self._splitter = LineSplitter()
        if path and not from_start:
            with suppress(OSError):
                self.offset = path.stat().st_size

    def new_records(self) -> Iterator[Json]:
        """A line that is still being written waits for the next call."""
        if self.path:
            with suppress(OSError), self.path.open("rb") as file:
                file.seek(self.offset)
                while chunk := file.read(1 << 20):
                    self.offset += len(chunk)
                    yield from filter(None, map(parse_record, self._splitter.feed(chunk)))
