"""Where Gemini CLI keeps its sessions: JSONL files, and before those one JSON document each."""

import os
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from adapters.gemini.journal import Journal
from adapters.gemini.messages import OPENINGS, add_message
from adapters.gemini.native import home_folder
from adapters.reading.builder import TranscriptBuilder
from adapters.reading.listing import (
    children,
    file_end,
    has_conversation,
    last_time,
    refuse_unknown_files,
    stored_file,
    summary_of,
)
from adapters.reading.session_files import (
    first_records,
    load_document,
    open_lines,
    parse_record,
    read_records,
    size_to_skim,
)
from adapters.settings.files import read_json, read_text, table_at
from adapters.shapes import Json, as_text, dicts, text_of
from adapters.stored import StoredSession
from schemas.transcript import SessionSummary, Transcript, is_prompt


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    usual = home_folder(env)
    sessions, others = [], list[os.DirEntry[str]]()
    for home in (usual, usual.parent / ".cache" / ".gemini"):  # the second, under the macOS sandbox
        projects = table_at(read_json(home / "projects.json"), "projects")
        paths = {as_text(slug): path for path, slug in projects.items()}
        paths |= {sha256(os.fsencode(path)).hexdigest(): path for path in [*projects, *map(str, folders)]}
        for project in children(home / "tmp"):
            cwd = _project_root(Path(project.path)) or paths.get(project.name)
            for found in _chats(f"{project.path}/chats", others):
                found.cwd = cwd
                sessions.append(found)
    yield from sessions
    refuse_unknown_files(others, sessions)


def summarise(session: StoredSession) -> SessionSummary | None:
    if session.place.endswith(".json"):
        transcript = read_file(Path(session.place))
        updated_at = transcript.updated_at
    else:
        end = file_end(session.place, 16_384)
        transcript, updated_at = _opening(session.place, end), last_time(end)
    if not has_conversation(transcript.entries):
        return None
    transcript.id = transcript.id or session.id
    transcript.parent_id = _parent_of(session)
    return summary_of(transcript, session, updated_at)


def read(session: StoredSession, *, whole: bool = False) -> Transcript:
    transcript = read_file(Path(session.place), whole=whole)
    transcript.cwd = session.cwd or transcript.cwd
    transcript.parent_id = _parent_of(session)
    return transcript


def _parent_of(session: StoredSession) -> str | None:
    """A subagent's file is in a folder that is named for its parent."""
    folder = Path(session.place).parent.name
    return None if folder == "chats" else folder


def recognises(record: Json) -> bool:
    if "sessionId" in record and ("projectHash" in record or "startTime" in record):
        return True
    return "$set" in record or record.get("type") == "gemini" or bool(_saved_chat(record))


def read_file(path: Path, *, whole: bool = False) -> Transcript:
    journal = Journal()
    lines = read_records(path, journal.builder, whole=whole, skippable=_only_sets_the_time)
    came_at_once = False
    for record in _document(path) or lines:
        journal.add(record if "type" in record else _saved_chat(record) or record)
        came_at_once = "messages" in record or "history" in record
    transcript = journal.finish(size_to_skim(path, whole=whole) if came_at_once else 0)
    if path.parent.name == "chats":
        transcript.cwd = _project_root(path.parent.parent)
    return transcript


def _only_sets_the_time(line: bytes) -> bool:
    return len(line) < 60 and line.startswith(b'{"$set":{"lastUpdated"')


def _document(path: Path) -> list[Json]:
    """The file as one record, unless it holds a record a line."""
    with open_lines(path) as lines:
        first = next((line.strip() for line in lines if line.strip()), b"")
    if first != b"{" and not first.startswith(b"["):
        return []
    document = load_document(path)
    return [document if isinstance(document, dict) else {"messages": document}]


def _saved_chat(record: Json) -> Json:
    """What `/chat save` and `/chat share` write is the model's own history, injected context and all."""
    turns = dicts(record.get("history") or record.get("messages"))
    if not (turns and text_of(turns[0].get("parts")).lstrip().startswith(OPENINGS)):
        return {}
    types = ["user" if turn.get("role") == "user" else "gemini" for turn in turns]
    return {"messages": [{"type": types[n], "content": turn.get("parts")} for n, turn in enumerate(turns)]}


def _opening(place: str, end: bytes) -> Transcript:
    """The session as far as its first prompt, with the summary from its last lines."""
    journal = Journal()
    for record in first_records(place):
        journal.add(record)
        if record.get("type") == "user":
            add_message(trial := TranscriptBuilder("gemini"), record)
            if any(map(is_prompt, trial.entries)) and b'"$rewindTo"' not in end:
                break
    for line in end.splitlines():
        if line.startswith(b'{"$set"') and b'"summary"' in line:
            journal.add({"$set": {"summary": table_at(parse_record(line), "$set").get("summary")}})
    return journal.finish()


def _chats(folder: str, others: list[os.DirEntry[str]]) -> Iterator[StoredSession]:
    entries = children(folder)
    names = {entry.name for entry in entries}
    for entry in entries:
        stem, _, extension = entry.name.rpartition(".")
        if extension == "jsonl" or (extension == "json" and f"{stem}.jsonl" not in names):
            files = [(entry, stem.rpartition("-")[2])]
        else:
            others.append(entry)
            files = [(child, child.name.partition(".")[0]) for child in children(entry.path)]
        yield from filter(None, (stored_file(file, session_id) for file, session_id in files))


def _project_root(folder: Path) -> str | None:
    return read_text(folder / ".project_root").strip() or None
