"""A home folder with a history of any size, made of the real sample sessions in other words.

The first copy of each sample is the sample. In each further copy, words change places with others that are
about as common, and a share of the rarest become new words. So records, lengths and frequencies stay real.
"""

import json
import random
import re
import sqlite3
import uuid
from collections import Counter
from contextlib import closing
from pathlib import Path

from hub.sessions.files import read_session_file

ROOT = Path(__file__).parents[1]
_WORD = re.compile(rb"(?:(?<![\w\\])|(?<=\\n))([A-Za-z][a-z]{3,})(?!\w)")
_NEVER_CHANGED = 150
_BAND = 200
_NEW_WORDS = 0.1
_OPENCODE_TABLES = """
CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, parent_id, directory, title, time_updated);
CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, data);
CREATE TABLE IF NOT EXISTS part (id, message_id, data);
CREATE INDEX IF NOT EXISTS of_session ON message (session_id);
CREATE INDEX IF NOT EXISTS of_message ON part (message_id);
"""


def write_history(home: Path, samples: Path, size: int, seed: int = 1) -> int:
    """At least one copy of each sample, and about `size` bytes. Returns the bytes written."""
    files = [
        file
        for file in sorted(samples.glob("*/*.json*"))
        if file.parent.name != "faults" and file.stem != "expected"
    ]
    transcripts = [read_session_file(file) for file in files]
    pieces = [_WORD.split(file.read_bytes()) for file in files]
    words = _changeable(pieces)
    seeded, written, copy = random.Random(seed), 0, 0
    while not copy or written < size:
        others = _other_words(words, seeded) if copy else {}
        for file, transcript, parts in zip(files, transcripts, pieces, strict=True):
            if copy and written >= size:
                break
            changed = parts.copy()
            changed[1::2] = map(others.get, parts[1::2], parts[1::2])
            name = str(uuid.UUID(int=seeded.getrandbits(128)))
            data = b"".join(changed)
            if transcript.agent == "opencode":
                _insert(home / ".local/share/opencode/opencode.db", f"ses_{name}", json.loads(data))
            else:
                path = home / _place(transcript.agent, name, copy, file.suffix)
                path.parent.mkdir(parents=True, exist_ok=True)
                is_named_inside = transcript.agent == "gemini"
                path.write_bytes(
                    data.replace(transcript.id.encode(), name.encode()) if is_named_inside else data
                )
            written += len(data)
        copy += 1
    return written


def _changeable(pieces: list[list[bytes]]) -> list[bytes]:
    """The commonest first. A word that some reader quotes may be part of a format."""
    code = b"".join(file.read_bytes() for file in ROOT.glob("adapters/**/*.py"))
    quoted = b" ".join(re.findall(rb'"[^"\n]*"', re.sub(rb'(?s)""".*?"""', b"", code)))
    of_formats = set(re.findall(rb"[A-Za-z]+", quoted))
    counts = Counter(word for parts in pieces for word in parts[1::2])
    keys = {key for parts in pieces for key in re.findall(rb'"(?:type": ?")?(\w+)"[:,]', b"".join(parts))}
    common = counts.most_common()[_NEVER_CHANGED:]
    return [word for word, _ in common if word not in of_formats and word not in keys and word != b"false"]


def _other_words(words: list[bytes], seeded: random.Random) -> dict[bytes, bytes]:
    others = {}
    for start in range(0, len(words), _BAND):
        band = words[start : start + _BAND]
        others |= dict(zip(band, seeded.sample(band, len(band)), strict=True))
    for word in seeded.sample(words[len(words) // 2 :], int(_NEW_WORDS * len(words))):
        others[word] = bytes(seeded.choices(b"abcdefghiklmnoprstuvw", k=len(word) + 1))
    return others


def _place(agent: str, name: str, copy: int, suffix: str) -> str:
    return {
        "claude-code": f".claude/projects/project-{copy % 30}/{name}.jsonl",
        "codex": f".codex/sessions/2026/03/{copy % 28 + 1:02}/rollout-2026-{name}.jsonl",
        "gemini": f".gemini/tmp/project-{copy % 30}/chats/session-2026-{name[:8]}{suffix}",
    }[agent]


def _insert(database: Path, name: str, export: dict) -> None:
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executescript(f"PRAGMA synchronous = OFF; {_OPENCODE_TABLES}")
        info = export["info"]
        row = (name, info.get("parentID"), info["directory"], info["title"], info["time"]["updated"])
        connection.execute("INSERT INTO session VALUES (?, ?, ?, ?, ?)", row)
        for place, message in enumerate(export["messages"]):
            key = f"{name}-{place:05}"
            row = (key, name, place, json.dumps(message["info"]))
            connection.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
            parts = [(f"{key}-{n:04}", key, json.dumps(part)) for n, part in enumerate(message["parts"])]
            connection.executemany("INSERT INTO part VALUES (?, ?, ?)", parts)
