"""A session's record: all of it, and of the sessions that its work came through."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from adapters.reading.detail import DETAIL_LIMIT, in_detail
from briefs.carry import may_hold_brief, split_briefs
from briefs.clean import Cleaner
from briefs.options import BriefOptions
from briefs.paths import Paths, UsablePaths
from briefs.record import (
    RECORD_LIMIT,
    has_turns,
    join_sessions,
    missing_session,
    session_text,
    split_sessions,
)
from briefs.render import session_name
from briefs.title import without_title
from hub.config.paths import expanded
from hub.sessions.briefing import environment_secrets
from hub.sessions.handoff_files import follow_pointers, read_unchanged
from hub.sessions.handoff_records import name_of
from hub.sessions.reading import read_session
from hub.sessions.record_files import SessionRecord, record_named_in
from hub.store import tasks
from schemas.errors import HubError
from schemas.tools import EXCERPT_LIMIT
from schemas.transcript import Transcript

MOST_SESSIONS = 20

_LATEST_SESSIONS_ROOM = RECORD_LIMIT * 3 // 4
_IN_DETAIL = f"A call's argument or output is cut at {DETAIL_LIMIT:,} characters."
_IN_SHORT = f"Only about {EXCERPT_LIMIT:,} characters of each tool's output were at hand, or none."


def make_record(
    source: Transcript, cwd: Path, options: BriefOptions, *, ref: str | None = None, rereads: bool = True
) -> SessionRecord:
    """`ref` is how the user named `source`. With `rereads`, it is read again in more detail."""
    clean = Cleaner(Paths(None), keep_paths=options.keep_paths, known_secrets=environment_secrets())
    sessions: dict[str, str] = {}

    def add(name: str, transcript: Transcript, notes: list[str]) -> None:
        transcript = follow_pointers(transcript)
        calls = (entry.tool_call for entry in transcript.entries if entry.tool_call)
        seen = (path for call in calls for path in call.paths)
        clean.paths = UsablePaths(transcript.cwd or str(cwd), seen, home=str(expanded("~")))
        room = min(
            _LATEST_SESSIONS_ROOM, RECORD_LIMIT - sum(len(text.encode()) for text in sessions.values())
        )
        sessions[name] = session_text(transcript, clean, [*notes, *transcript.warnings], room)
        waiting.extend(_briefs_given(transcript))

    waiting: list[tuple[str, Path | None, bool]] = []
    latest, note = (_read_again(source, cwd, ref) if rereads else None) or (source, _IN_SHORT)
    notes = [note]
    if (start := options.from_turn) and start > 1:
        latest = replace(latest, entries=[entry for entry in latest.entries if entry.turn >= start])
        notes.append(f"The user left out all before turn {start}.")
    add(session_name(source, clean), latest, notes)
    del latest
    for name, path, was_withheld in waiting:  # grows as it is walked
        if has_turns(sessions.get(name, "")) or len(sessions) >= MOST_SESSIONS:
            continue
        if was_withheld:
            sessions[name] = missing_session(name, "It was handed over without a record.")
        elif path and (earlier := read_unchanged(path)):
            for each, text in split_sessions(earlier).items():
                sessions[each] = sessions[each] if has_turns(sessions.get(each, "")) else text
        elif stored := _read(name, name, cwd):
            add(name, stored[0], [stored[1]])
        else:
            sessions[name] = missing_session(name, "It is no longer stored.")
    return SessionRecord(
        join_sessions(sessions, clean), [name for name in sessions if has_turns(sessions[name])]
    )


def _briefs_given(transcript: Transcript) -> Iterator[tuple[str, Path | None, bool]]:
    """For each, the latest first: its session, its record, and whether aahub sent it without one."""
    for entry in filter(may_hold_brief, reversed(transcript.entries)):
        was_sent = entry.author == "harness" or without_title(entry.text) != entry.text
        for brief in split_briefs(entry)[1]:
            if brief.session_id and ":" in brief.session_id:
                path = record_named_in(brief.opening)
                yield brief.session_id, path, was_sent and path is None


def _read_again(source: Transcript, cwd: Path, ref: str | None) -> tuple[Transcript, str] | None:
    name, path = name_of(source), cwd / expanded(ref or "")
    if ref and (ref == "example" or os.path.isfile(path)):  # noqa: PTH113  # this never raises
        return _read(ref, name, cwd)
    is_pipe = os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112
    return None if is_pipe or tasks.get(source.id) else _read(name, name, cwd)


def _read(ref: str, name: str, cwd: Path) -> tuple[Transcript, str] | None:
    """The session of that very name, and a note on how much of it there is."""
    task = tasks.get(ref.partition(":")[2])
    try:
        with in_detail():
            transcript = read_session(task.id if task else ref, cwd)
    except HubError:
        return None
    return (transcript, _IN_SHORT if task else _IN_DETAIL) if name_of(transcript) == name else None
