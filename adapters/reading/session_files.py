"""Session files as people really have them: growing, torn, compressed, or saved again in another encoding."""

import codecs
import io
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from adapters.reading.builder import TranscriptBuilder
from adapters.reading.detail import end_wanted, wants_detail
from adapters.shapes import Json
from schemas.codec import MOST_VALUES, TooManyValuesError, parse_json
from schemas.errors import HubError
from schemas.text import decode, encoding_of

MIB = 1 << 20
LINE_LIMIT = 64 * MIB
DOCUMENT_LIMIT = 256 * MIB
SKIM_ABOVE = 24 * MIB
SKIM_AFTER_LINES = 100_000
DETAILED_END = 4 * MIB
RECORDED_END = 32 * MIB
DETAILED_MESSAGES = 1_000
MOST_DAMAGED_LINES = 100_000
MOST_BLANK_LINES = 2_000_000  # beyond one for each line of text
# A real session unpacks to some tens of times its size. One that is small may be as repetitive as it likes.
MOST_UNPACKING = 200
ALWAYS_UNPACKED = 256 * MIB
ALWAYS_UNPACKED_LINES = 2_000_000

T = TypeVar("T")
LineFilter = Callable[[bytes], bool]


@contextmanager
def open_lines(path: Path | str) -> Iterator[Iterator[bytes]]:
    """A file's lines in UTF-8. One longer than LINE_LIMIT comes in pieces."""
    with io.BufferedReader(io.FileIO(path), 1 << 16) as file:
        stream = io.BufferedReader(_Unpacked(file)) if str(path).endswith(".zst") else file
        head = stream.peek(4)[:4]
        encoding = encoding_of(head)
        if encoding.startswith("utf-16"):
            text = io.TextIOWrapper(stream, encoding, errors="replace")
            lines: Iterator[bytes] = map(str.encode, iter(partial(text.readline, LINE_LIMIT), ""))
        else:
            stream.read(len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0)
            lines = iter(partial(stream.readline, LINE_LIMIT), b"")
        yield _unless_mostly_blank(lines, path)


def _unless_mostly_blank(lines: Iterator[bytes], path: Path | str) -> Iterator[bytes]:
    surplus = 0
    for line in lines:
        surplus += 1 if line.isspace() else -1
        if surplus > MOST_BLANK_LINES:
            raise HubError(
                f"{path} has over {MOST_BLANK_LINES:,} blank lines, which no real session does.",
                recovery="If it is one, take them out with `grep .` and give the result.",
            )
        yield line


class _Unpacked(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        import zstandard

        self._reader = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        self._damage = zstandard.ZstdError
        self._in_proportion = MOST_UNPACKING * os.fstat(file.fileno()).st_size
        self._size = self._lines = 0
        self._name = file.name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._reader.read(len(buffer))
        except self._damage as error:
            raise OSError(f"its compressed data is damaged ({error})") from None
        self._size, self._lines = self._size + len(data), self._lines + data.count(b"\n")
        is_large = self._size > ALWAYS_UNPACKED or self._lines > ALWAYS_UNPACKED_LINES
        if is_large and self._size > self._in_proportion:
            raise HubError(
                f"{self._name} unpacks to over {MOST_UNPACKING} times its size, which no real session does.",
                recovery="If it is one, unpack it with `zstd -d` and give the result.",
            )
        buffer[: len(data)] = data
        return len(data)


def read_records(
    path: Path,
    builder: TranscriptBuilder,
    *,
    whole: bool = False,
    skippable: LineFilter | None = None,
) -> Iterator[Json]:
    """Each line's object, with a warning for damaged lines.

    In a very large file the builder skims until near the end, and meanwhile `skippable` lines are not parsed.
    """
    if end_wanted() and path.suffix != ".zst":
        yield from _last_records(path, end_wanted())
        return
    size = size_to_skim(path, whole=whole)
    before_end = size - DETAILED_END
    stop_at, skim_from = RECORDED_END - DETAILED_END if wants_detail() else 0, SKIM_AFTER_LINES
    builder.skimming = size > SKIM_ABOVE and before_end > stop_at
    damaged, first_damaged, is_torn = 0, 0, False
    with open_lines(path) as lines:
        for number, line in enumerate(lines, 1):
            if before_end > 0:
                before_end -= len(line)
                if before_end <= stop_at:
                    builder.stop_skimming()
                    stop_at, skim_from = 0, number + SKIM_AFTER_LINES
                elif number == skim_from:  # tiny records fill the memory long before SKIM_ABOVE
                    builder.skimming = True
                elif builder.skimming and skippable and skippable(line):
                    continue
            if (record := parse_record(line)) is not None:
                yield record
            elif len(line) >= LINE_LIMIT:
                builder.warn(f"Skipped a line of more than {LINE_LIMIT // MIB} MiB.")
            elif not line.strip():
                continue
            elif line.endswith(b"\n"):
                damaged, first_damaged = damaged + 1, first_damaged or number
                if damaged > MOST_DAMAGED_LINES:
                    raise ValueError(f"over {MOST_DAMAGED_LINES:,} of its lines are damaged")
            else:
                is_torn = True
                break  # what the agent writes next is the rest of this line
    builder.stop_skimming()
    if damaged:
        more = f", and {damaged - 1} more" if damaged > 1 else ""
        builder.warn(f"Skipped damaged line {first_damaged}{more}.")
    if is_torn:
        builder.warn("Skipped the last line, which is incomplete. The agent may still be writing it.")


def _last_records(path: Path, size: int) -> Iterator[Json]:
    with path.open("rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        lines = file.read(size).split(b"\n")
    return filter(None, map(parse_record, lines[bool(start) :]))


def skimmed(messages: Collection[T], builder: TranscriptBuilder, size: int) -> Iterator[T]:
    """A document's messages, of which the builder skims all but the last if it is very large.

    `size` is from `size_to_skim`.
    """
    if not size or (size <= SKIM_ABOVE and len(messages) <= SKIM_AFTER_LINES):
        yield from messages
        return
    builder.skimming = True
    detailed = min(DETAILED_MESSAGES, 1 + len(messages) * DETAILED_END // size)
    for number, message in enumerate(messages):
        if number >= len(messages) - detailed:
            builder.stop_skimming()
        yield message


def parse_record(line: bytes) -> Json | None:
    if b"{" not in line:  # failing to parse is slow
        return None
    try:
        record = parse_json(line)
    except ValueError:
        mended = line.lstrip(b"\0").removeprefix(codecs.BOM_UTF8)  # left by a crash, or by joining files
        return parse_record(mended) if mended != line and mended.startswith(b"{") else None
    return record if isinstance(record, dict) else None


def first_records(path: Path | str, skippable: LineFilter | None = None) -> Iterator[Json]:
    """Records for a caller that stops early and wants no warnings."""
    with open_lines(path) as lines:
        for line in lines:
            if not (skippable and skippable(line)) and (record := parse_record(line)) is not None:
                yield record


def load_document(path: Path) -> Any:
    """A file that is one JSON value. Raises ValueError if it is not."""
    if path.stat().st_size > DOCUMENT_LIMIT:
        raise _too_large(path, f"is over {DOCUMENT_LIMIT // MIB} MiB")
    data = path.read_bytes()
    is_utf8 = encoding_of(data[:4]) == "utf-8-sig"
    data = data.removeprefix(codecs.BOM_UTF8) if is_utf8 else decode(data).encode()
    try:
        return parse_json(data)
    except TooManyValuesError:
        raise _too_large(path, f"has over {MOST_VALUES:,} keys and values") from None


def _too_large(path: Path, how: str) -> HubError:
    return HubError(
        f"{path} {how}, the limit for a session in one JSON document.",
        recovery="Give it as JSONL, one message a line, which can have any size.",
    )


def load_optional(path: Path) -> Any:
    """A JSON file that may well be missing or half written."""
    try:
        return load_document(path) if path.is_file() else None
    except (OSError, ValueError, HubError):
        return None


def size_to_skim(path: Path, *, whole: bool) -> int:
    """The size of its text; 0 if all of it is wanted."""
    if whole:
        return 0
    if path.suffix == ".zst":
        with open_lines(path) as lines:
            return sum(map(len, lines))
    with path.open("rb") as file:
        return path.stat().st_size // (2 if encoding_of(file.read(4)).startswith("utf-16") else 1)
