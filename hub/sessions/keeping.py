"""With `keep_sessions`, bring the kept records up to date with what the agents have stored."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from hub.agents.catalog import all_adapters, find_adapter
from hub.config.files import write_atomically
from hub.config.locks import changing
from hub.config.paths import private_dir
from hub.config.settings import load_settings
from hub.failures import explain
from hub.sessions import kept
from hub.sessions.found import Found
from hub.sessions.listing import Warn, find_sessions, log_warning
from hub.sessions.projects import Project
from hub.sessions.redaction import redact_entries, redact_texts
from schemas.codec import parse_json, to_json
from schemas.errors import HubError
from schemas.ids import BUILT_IN
from schemas.transcript import KeptReport

_QUICK_SECONDS = 1
_QUICK_BYTES = 8 * 2**20
_PATIENCE = 600


def main() -> None:
    """The background process."""
    with suppress(HubError, OSError, sqlite3.Error):  # the next listing tries again, and says why
        if load_settings().keep_sessions:
            keep_changed(private_dir())


def keep_quickly(warn: Warn) -> bool:
    """False if some are left for later."""
    try:
        return not (load_settings().keep_sessions and keep_changed(Path.cwd(), quickly=True, warn=warn).left)
    except HubError:  # another run is at it, or the settings are broken, which the command has said
        return True
    except (OSError, sqlite3.Error) as error:
        warn(f"Sessions could not be kept: {explain(error).message}")
        return True


def keep_changed(cwd: Path, *, quickly: bool = False, warn: Warn = log_warning) -> KeptReport:
    """`quickly` leaves what would make the user wait, and raises HubError if another run is at it."""
    tally, path = KeptReport(), private_dir("kept") / "stamps.json"
    with changing("kept", "the kept sessions", patience=0 if quickly else _PATIENCE):
        kept.remove_unfinished()
        before, stamps = _load_stamps(path), {}
        adapters = [each for each in all_adapters() if each.id != BUILT_IN]
        sessions = list(find_sessions(adapters, Project(cwd).folders))
        deadline = time.monotonic() + _QUICK_SECONDS
        for found in reversed(sessions):  # the oldest is the next that its CLI deletes
            summary = found.summary
            if summary.is_kept:
                continue
            name, stamp = summary.ref, _stamp(found)
            if before.get(name) == stamp and kept.record_path(summary.agent, summary.id).exists():
                stamps[name] = stamp
                tally.unchanged += 1
            elif quickly and (time.monotonic() > deadline or _size(found) > _QUICK_BYTES):
                tally.left += 1
            elif _keep(found, warn):
                stamps[name] = stamp
                tally.written += 1
            else:
                tally.failed += 1
        if stamps != before:
            write_atomically(path, to_json(stamps))
    return tally


def _load_stamps(path: Path) -> dict[str, str]:
    """Without them, all is only written again."""
    with suppress(OSError, ValueError):
        if isinstance(stamps := parse_json(path.read_bytes()), dict):
            return stamps
    return {}


def _stamp(found: Found) -> str:
    return f"{found.stored.stamp} {found.stored.modified} {crc32(to_json(found.summary).encode())}"


def _size(found: Found) -> int:
    with suppress(OSError):
        return Path(found.stored.file).stat().st_size if found.stored.file else 0
    return 0


def _keep(found: Found, warn: Warn) -> bool:
    summary = found.summary
    try:
        transcript = found.read_all()
        if not transcript.entries:  # its CLI is deleting or rewriting it: the record stays as it is
            raise ValueError("it holds no messages")
        transcript.title = summary.title
        redact_entries(transcript.entries)
        transcript.warnings = redact_texts(transcript.warnings)
        kept.write_record(summary, transcript, _size(found))
        if kept.forgotten_path(find_adapter(summary.agent).cli, summary.id).exists():  # meanwhile
            kept.remove_record(summary.agent, summary.id)
    except (OSError, ValueError, HubError) as error:
        reason = f"{error}." if isinstance(error, ValueError) else explain(error).message
        warn(f"Could not keep the session {summary.ref}: {reason}")
        return False
    return True
