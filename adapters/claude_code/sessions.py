"""Where Claude Code keeps its sessions: one JSONL file each, in a folder for each project."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from adapters.claude_code.native import config_folder
from adapters.claude_code.records import BOOKKEEPING, TITLE_KEYS, RecordParser
from adapters.claude_code.skimming import Skimmer
from adapters.reading.builder import is_request
from adapters.reading.listing import (
    children,
    file_end,
    has_conversation,
    last_time,
    refuse_unknown_files,
    stored_file,
    summary_of,
)
from adapters.reading.session_files import first_records, parse_record, read_records
from adapters.shapes import Json, as_dict, as_text
from adapters.stored import StoredSession
from schemas.transcript import SessionSummary, Transcript

_TITLE = re.compile(rb'-title"')
_NO_PROMPT = re.compile(rb'\{"type": ?"(?:api-request|file-history|call-started)')
_RECORDS_FOR_A_TITLE = 200


def find(env: Mapping[str, str], folders: Sequence[Path]) -> Iterator[StoredSession]:
    sessions, others = [], []
    for project in children(config_folder(env) / "projects"):
        for child in children(project.path):
            if not child.name.endswith(".jsonl"):
                others.append(child)
            for entry in [child] if child.name.endswith(".jsonl") else children(f"{child.path}/subagents"):
                if entry.name.endswith(".jsonl") and (found := stored_file(entry, entry.name[:-6])):
                    sessions.append(found)
    yield from sessions
    refuse_unknown_files(others, sessions)


def summarise(session: StoredSession) -> SessionSummary | None:
    parser = RecordParser()
    entries = parser.builder.entries
    for count, record in enumerate(first_records(session.place, lambda line: bool(_NO_PROMPT.match(line)))):
        parser.add(record)
        if entries and (
            any(map(is_request, entries[-3:]))
            or (count > _RECORDS_FOR_A_TITLE and entries[-1].author == "model")
        ):
            break
    if not has_conversation(entries):
        return None
    end = file_end(session.place)  # the CLI repeats the title near the end, for its own picker
    for found in _TITLE.finditer(end):
        line = end[end.rfind(b"\n", 0, found.start()) + 1 : end.find(b"\n", found.end()) + 1 or None]
        if len(line) < 4_000 and (title := parse_record(line)) and as_text(title.get("type")) in TITLE_KEYS:
            parser.add(title)
    transcript = parser.finish()
    transcript.id = session.id
    return summary_of(transcript, session, last_time(end))


def read(session: StoredSession, *, whole: bool = False) -> Transcript:
    transcript = read_file(Path(session.place), whole=whole)
    transcript.id = session.id
    return transcript


def recognises(record: Json) -> bool:
    kind = as_text(record.get("type"))
    if "systemPayload" in record or "parts" in as_dict(record.get("message")):
        return False  # Qwen Code's records have the same envelope
    if kind in ("user", "assistant"):
        return isinstance(record.get("message"), dict)
    if kind == "summary":  # old versions open with these, and name no session in them
        return "leafUuid" in record
    return "parentUuid" in record or (kind in BOOKKEEPING and ("sessionId" in record or "snapshot" in record))


def read_file(path: Path, *, whole: bool = False) -> Transcript:
    parser = RecordParser()
    skimmer = Skimmer(parser)
    for record in read_records(path, parser.builder, whole=whole, skippable=skimmer.skips):
        skimmer.release_reply(record)
        parser.add(record)
    return parser.finish()
