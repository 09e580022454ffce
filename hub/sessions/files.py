"""A session that is given as a file. Its format is told from its content."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from adapters import plain
from adapters.reading.session_files import LINE_LIMIT, load_document, open_lines, parse_record
from adapters.registry import CLIS
from adapters.shapes import Json, dicts
from adapters.stored import FileReader
from schemas.errors import HubError
from schemas.transcript import Transcript

_LINES_TO_TELL = 500
_UNKNOWN_FORMAT = "its JSON is in no format that aahub knows"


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
        first = next((line.strip() for line in lines if line.strip()), b"")
    if first in (b"{", b"["):
        return _read_document(path, whole)
    cause = "it is binary data" if b"\0" in first else "it is not JSON" if first else "it is empty"
    if b"\0" in first and len(first) > LINE_LIMIT // 2:  # a disk image, say: reading on would take minutes
        raise ValueError(cause)
    refusal = None
    is_document = first.startswith(b"[") or (first.startswith(b"{") and parse_record(first) is None)
    if is_document:  # or JSONL with a damaged first line
        try:
            return _read_document(path, whole)
        except ValueError as error:
            cause = str(error)
        except HubError as error:
            refusal = HubError.of(error.failure)
    with open_lines(path) as lines:
        # Nothing holds a record, which may be the whole session, while its reader parses it again.
        for reader in map(_reader_of, filter(None, map(parse_record, islice(lines, _LINES_TO_TELL)))):
            if reader:
                return reader.read_file(path, whole=whole)
            cause = _UNKNOWN_FORMAT
    raise refusal or ValueError(cause)


def _read_document(path: Path, whole: bool) -> Transcript:
    try:
        document = load_document(path)
    except ValueError as error:
        raise ValueError(f"its JSON is damaged or incomplete ({error})") from None
    reader = _reader_of(document if isinstance(document, dict) else {"messages": dicts(document)})
    if reader is None:
        raise ValueError(_UNKNOWN_FORMAT if document else "it holds no messages")
    del document  # its reader parses it again
    if reader is plain:
        return plain.read_file(path, whole=whole, is_document=True)
    return reader.read_file(path, whole=whole)


def _reader_of(record: Json) -> FileReader | None:
    return next((reader for reader in _readers() if reader.recognises(record)), None)


def _readers() -> Iterator[FileReader]:
    yield from filter(None, (adapter.file_reader for adapter in CLIS))
    yield plain
    from hub.config.agent_names import plugin_adapters

    yield from filter(None, (adapter.file_reader for adapter in plugin_adapters()))


def _no_session(path: Path, cause: str) -> HubError:
    return HubError(
        f"{path} is not a session: {cause}.",
        recovery='Give an agent\'s own file, or a list of {"role", "content"} messages as JSON or JSONL.',
    )
