"""What a session's record shows of each file: the turns that changed it, why, and the commits after them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from briefs.paths import is_absolute
from briefs.shell import read_command
from briefs.turns import Step, read_history
from hub.sessions.index.passages import own_words
from hub.sessions.redaction import safe_lines
from schemas.text import printable
from schemas.tools import EDIT_TOOLS
from schemas.transcript import Entry, Transcript, is_prompt

_REQUEST_LIMIT = 500
_SAYS_LITTLE = 25
_MOST_COMMITS = 5
_QUOTES = "\"'"
_MAY_WRITE = re.compile(r"git |sed -|perl -|(?<!2)>(?!&| ?/dev/)|(?:rm|mv|cp|tee|touch) ")
_MADE = re.compile(r"(?m)^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] (.*)")
_SUBJECT = re.compile(
    r"""\scommit\b[^\n]{0,200}?\s-[a-z]?m ?(?:"?\$\(cat <<\S+\n(.+)|"([^"\n]+)|'([^'\n]+))"""
)
_STAGES_ALL = re.compile(r"\sadd (?:-A|--all|-u|\.)\s*(?:$|[;&\n])|\scommit (?:-[a-z]+ )*(?:-q?a|--all)")


@dataclass(slots=True)
class _Change:
    step: Step
    is_sure: bool
    is_staged: bool = False
    commits: list[tuple[str | None, str | None, bool, datetime | None]] = field(default_factory=list)


def files_of(transcript: Transcript) -> dict[str, list[dict[str, Any]]]:
    """Each file that was read or changed, with the fields of a FileChange for each turn that changed it.

    In place of the commit, `commits` has those that followed: the hash, the subject, whether the
    record shows that the file was staged, and when the command was given.
    """
    cwd = (transcript.cwd or "").replace("\\", "/")
    files: dict[str, dict[int, _Change]] = {}
    uncommitted: list[tuple[str, _Change]] = []
    for step in read_history(transcript.entries).steps:
        call = step.call
        if step.outcome == "rejected":
            continue
        purpose = read_command(call.command) if call.command and _MAY_WRITE.search(call.command) else None
        is_edit = call.name in EDIT_TOOLS and step.outcome != "failed"
        for path in purpose.written if purpose else call.paths if is_edit or call.name == "read_file" else ():
            path = _absolute(path, cwd)
            turns = files.setdefault(path, {})
            if is_edit or purpose:
                change = _Change(step, is_edit and step.outcome == "ok")
                if change.is_sure or not (step.turn in turns and turns[step.turn].is_sure):
                    turns[step.turn] = change
                    uncommitted.append((path, change))
        if purpose and "git " in (call.command or ""):
            folder, at = _absolute(purpose.folder, cwd), transcript.entries[step.index].at
            _note_staging(call.command or "", folder, uncommitted := uncommitted[-2_000:])
            if "commit" in purpose.git and (made := list(_commits_in(step))):
                for _, change in uncommitted:
                    change.commits += [(*commit, change.is_staged, at) for commit in made]
                    change.is_staged = False
                uncommitted = [each for each in uncommitted if len(each[1].commits) < _MOST_COMMITS]
    turns_that_changed = {turn for turns in files.values() for turn in turns}
    requests = requests_of(transcript.entries, turns_that_changed)
    return {
        path: [_fields(change, transcript, requests) for change in turns.values()]
        for path, turns in files.items()
    }


def _absolute(path: str, cwd: str) -> str:
    path = path.replace("\\", "/") if not cwd.startswith("/") else path
    return printable(posixpath.normpath(path if is_absolute(path) else posixpath.join(cwd, path)))


def _note_staging(command: str, folder: str, changes: list[tuple[str, _Change]]) -> None:
    """Only of files below the folder that it ran in, since others may be of another repository."""
    operands = " ".join(re.findall(r"\sadd ([^;&\n]*+)", command)).split()[:100]
    staged = ["."] if _STAGES_ALL.search(command) else operands
    if named := tuple(f"{_absolute(operand.strip(_QUOTES), folder)}/" for operand in staged):
        for path, change in changes:
            change.is_staged |= f"{path}/".startswith(named)


def _commits_in(step: Step) -> Iterator[tuple[str | None, str | None]]:
    """A quiet commit prints nothing, so only its subject is known."""
    if printed := _MADE.findall(step.output):
        yield from ((commit, safe_lines([subject], 200)[0]) for commit, subject in printed)
    elif not step.failed and (subject := _SUBJECT.search(step.call.command or "")):
        yield None, safe_lines([subject[subject.lastindex or 0]], 200)[0]


def requests_of(entries: list[Entry], turns: set[int]) -> dict[int, dict[str, Any]]:
    """A prompt such as "yes" says little, so the last one that said more goes before it."""
    requests: dict[int, dict[str, Any]] = {}
    fuller: dict[str, str] = {}
    for entry in filter(is_prompt, entries):
        words = own_words(entry).strip()
        if len(words[:99].encode(errors="replace")) >= _SAYS_LITTLE:
            fuller[entry.author] = words
        if words and entry.turn in turns:
            parts = list(dict.fromkeys([fuller.get(entry.author, words), words]))
            request = " […] ".join(filter(None, safe_lines([*parts], _REQUEST_LIMIT // len(parts))))
            requests[entry.turn] = {"request": request, "request_author": entry.author, "asked_at": entry.at}
    return requests


def _fields(change: _Change, transcript: Transcript, requests: dict[int, dict[str, Any]]) -> dict[str, Any]:
    step = change.step
    by_shell = step.call.name not in EDIT_TOOLS
    return {
        "turn": step.turn,
        "at": transcript.entries[step.index].at,
        "evidence": "edit" if change.is_sure else "unknown",
        "command": safe_lines([step.call.command], 200)[0] if by_shell else None,
        "commits": change.commits,
        **requests.get(step.turn, {}),
    }
