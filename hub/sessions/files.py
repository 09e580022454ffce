"""A session that is given as a file. Its format is told from its content."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from adapters import plain
from adapters.registry import CLIS, Adapter
from adapters.session_files import load_document, open_lines, parse_record
from adapters.shapes import Json, dicts
from adapters.stored import FileReader
from schemas.errors import HubError
from schemas.transcript import Transcript

_LINES_TO_TELL = 200


def read_session_file(path: Path, *, whole: bool = False) -> Transcript:
    try:
        transcript = _read_pipe(path, whole) if path.is_fifo() else _read(path, whole)
    except OSError as error:
        raise HubError(
            f"Cannot read {path}: {error.strerror or error}.", recovery="Check the path and its permissions."
        ) from None
    except ValueError as error:
        raise _no_session(path, str(error)) from None
    if not transcript.entries:
        raise _no_session(path, "it holds no messages")
    transcript.id = transcript.id or path.stem
    return transcript


def _read_pipe(path: Path, whole: bool) -> Transcript:
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory(prefix="aahub-") as folder, path.open("rb") as pipe:
        copy = Path(folder) / "piped"
        with copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return _read(copy, whole)


def _read(path: Path, whole: bool) -> Transcript:
    """Raises ValueError with the reason why the file is no session."""
    if not path.is_file():
        raise ValueError("it is a folder" if path.is_dir() else "it is not a regular file")
    with open_lines(path) as lines:
        opening = (line.strip() for line in lines if line.strip())
        first = next(opening, b"")
        if not first:
            raise ValueError("it is empty")
        has_objects = False
        if not _starts_a_document(first):
            for record in filter(None, map(parse_record, islice(chain([first], opening), _LINES_TO_TELL))):
                has_objects = True
                if reader := _reader_of(record):
                    return reader.read_file(path, whole=whole)
    if not has_objects and first.startswith((b"{", b"[")):
        return _read_document(path, whole)
    if has_objects:
        raise ValueError("its JSON is in no format that aahub knows")
    if first.startswith(b"SQLite format"):
        raise ValueError("it is a database, whose sessions are named by their id")
    raise ValueError("it is binary data" if b"\0" in first else "it is not JSON")


def _starts_a_document(line: bytes) -> bool:
    return line == b"{" or line.startswith(b"[") or (line.startswith(b"{") and line.endswith((b"[", b",")))


def _read_document(path: Path, whole: bool) -> Transcript:
    try:
        document = load_document(path)
    except ValueError as error:
        raise ValueError(f"its JSON is damaged or incomplete ({error})") from None
    reader = _reader_of(document if isinstance(document, dict) else {"messages": dicts(document)})
    if reader is None:
        raise ValueError("its JSON is in no format that aahub knows" if document else "it holds no messages")
    return plain.read_file(path, is_document=True) if reader is plain else reader.read_file(path, whole=whole)


def _reader_of(record: Json) -> FileReader | None:
    return next((reader for reader in _readers() if reader.recognises(record)), None)


def _readers() -> Iterator[FileReader]:
    yield from _file_readers(CLIS)
    yield plain
    from hub.config.agent_names import plugin_adapters

    yield from _file_readers(plugin_adapters())


def _file_readers(adapters: Iterable[Adapter]) -> Iterator[FileReader]:
    for adapter in adapters:
        reader: object = adapter.sessions
        if isinstance(reader, FileReader):
            yield reader


def _no_session(path: Path, cause: str) -> HubError:
    return HubError(
        f"{path} is not a session: {cause}.",
        recovery='Give an agent\'s own file, or a list of {"role", "content"} messages as JSON or JSONL.',
    )
