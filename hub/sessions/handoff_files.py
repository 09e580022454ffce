"""Briefs kept in private files, for a first message that can only point to one."""

from dataclasses import replace
from pathlib import Path

from briefs.carry import find_pointer, pointer_to
from schemas.transcript import Transcript

_FILE_NAME = "brief.md"
_LARGEST = 16 * 2**20


def digest(data: bytes) -> str:
    from hashlib import sha256

    return sha256(data).hexdigest()[:20]


def store_message(text: str) -> tuple[str, Path]:
    """The message that points to `text`, and the folder that holds it and nothing else."""
    from hub.config.files import write_atomically
    from hub.config.paths import private_dir

    folder = private_dir("briefs", digest(text.encode()))
    write_atomically(folder / _FILE_NAME, text)
    return pointer_to(str(folder / _FILE_NAME)), folder


def _stored(path: str) -> str | None:
    from hub.config.paths import data_dir

    name = "".join(path.replace("\\", "/").split("/")[-2:-1])
    is_ours = name.isascii() and name.isalnum()
    return read_unchanged(data_dir() / "briefs" / name / _FILE_NAME) if is_ours else None


def read_unchanged(path: Path) -> str | None:
    """Its folder is named after its content: the agent that read it may also have edited it."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST)
    except OSError:
        return None
    return data.decode() if digest(data) == path.parent.name else None


def follow_pointers(transcript: Transcript) -> Transcript:
    """The transcript with each brief in the place of the message that pointed to it."""
    for index, entry in enumerate(transcript.entries):
        if entry.author != "human" or not (pointer := find_pointer(entry.text)):
            continue
        transcript = replace(transcript, entries=list(transcript.entries), warnings=list(transcript.warnings))
        if (text := _stored(pointer[1])) is None:
            warning = (
                f"Turn {entry.turn} points to a brief whose file is gone or was changed, so its rules are "
                "missing."
            )
            transcript.warnings += [] if warning in transcript.warnings else [warning]
        else:
            transcript.entries[index] = replace(entry, text=entry.text.replace(pointer[0], f"\n{text}\n"))
    return transcript
