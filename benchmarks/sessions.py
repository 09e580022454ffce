"""`sessions --all` over 2,000 sessions that fill a gigabyte, with an empty cache and with a full one."""

import json
import random
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, cost_of, medians

SESSIONS = 2_000
SESSION_BYTES = 2**30 // SESSIONS
AAHUB = Path(sys.executable).with_name("aahub")

_TIME = "2026-03-01T12:00:00.000Z"
_PROSE = "The export job reads every account and writes one row for each invoice. "

Record = dict[str, Any]


def _claude_code(session: str, cwd: str, prompt: str) -> Iterator[Record]:
    def record(kind: str, **fields: Any) -> Record:
        envelope = {"uuid": session, "timestamp": _TIME, "cwd": cwd, "sessionId": session}
        return {"isSidechain": False, "type": kind, **fields, **envelope}

    yield {"type": "file-history-snapshot", "snapshot": {}}
    yield record("attachment", attachment={"type": "hook_success", "stdout": _PROSE * 80})
    yield record("user", message={"role": "user", "content": prompt})
    yield record(
        "assistant", message={"role": "assistant", "content": [{"type": "text", "text": _PROSE * 40}]}
    )


def _codex(session: str, cwd: str, prompt: str) -> Iterator[Record]:
    def line(kind: str, /, **payload: Any) -> Record:
        return {"timestamp": _TIME, "type": kind, "payload": payload}

    yield line("session_meta", id=session, cwd=cwd, base_instructions={"text": _PROSE * 300})
    for role, text in (("developer", _PROSE * 200), ("user", f"# AGENTS.md instructions\n{_PROSE * 60}")):
        yield line("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])
    yield line("event_msg", type="user_message", message=prompt)
    yield line("event_msg", type="agent_message", message=_PROSE * 40)


def _gemini(session: str, cwd: str, prompt: str) -> Iterator[Record]:
    yield {"sessionId": session, "projectHash": "0" * 64, "startTime": _TIME, "kind": "main"}
    for index, text in enumerate((f"<session_context>{_PROSE * 80}</session_context>", prompt)):
        yield {"id": str(index), "timestamp": _TIME, "type": "user", "content": [{"text": text}]}
    yield {"id": "reply", "timestamp": _TIME, "type": "gemini", "content": _PROSE * 40}


def write_sessions(home: Path) -> None:
    """Half are Claude Code's, a third Codex's and the rest Gemini CLI's. OpenCode's rows cost far less."""
    seeded = random.Random(1)
    for index in range(SESSIONS):
        session, project = str(uuid.UUID(int=seeded.getrandbits(128))), f"project-{index % 37}"
        if index % 6 < 3:
            records, name = _claude_code, f".claude/projects/{project}/{session}.jsonl"
        elif index % 6 < 5:
            records, name = _codex, f".codex/sessions/2026/03/{index % 28:02}/rollout-2026-{session}.jsonl"
        else:
            records, name = _gemini, f".gemini/tmp/{project}/chats/session-2026-{session[:8]}.jsonl"
        prompt = f"Request {index}: make the export stream. {_PROSE * seeded.randrange(4)}"
        lines = [
            json.dumps(r, separators=(",", ":")) + "\n" for r in records(session, str(home / project), prompt)
        ]
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(
            "".join(lines) + lines[-1] * (SESSION_BYTES // len(lines[-1])), encoding="utf-8"
        )


def measure() -> Iterable[Row]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        write_sessions(home)
        env = {"HOME": folder, "PATH": "", "AAHUB_HOME": str(home / "hub"), "AAHUB_SYSTEM_BIN_DIRS": ""}
        command: list[str | Path] = [AAHUB, "sessions", "--all"]
        listed = subprocess.run([*command, "--json"], env=env, cwd=home, capture_output=True, check=True)
        if len(json.loads(listed.stdout)["sessions"]) != SESSIONS:
            raise RuntimeError("Not every session was listed.")

        def cold() -> float:
            return cost_of(command, env=env | {"AAHUB_HOME": tempfile.mkdtemp(dir=home)}, cwd=home).seconds

        times = medians(
            cold,
            lambda: cost_of(command, env=env, cwd=home).seconds,
            lambda: cost_of([AAHUB, "sessions", "--help"], env=env, cwd=home).seconds,
            runs=5,
        )
    for state, seconds, target in (("cold", times[0], 1.5), ("warm", times[1], 0.5)):
        work = f"`sessions --all`, 2,000 sessions, 1 GB, {state}"
        yield Row(
            work, f"{seconds:.2f} s", f"`sessions --help`: {times[2]:.2f} s", f"{target} s", seconds <= target
        )
