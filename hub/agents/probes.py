"""Probes are slow, so each is kept until the program's files change."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from adapters.detection import Probe, Program
from adapters.discovery.locating import Located
from hub.config.paths import private_dir
from hub.config.secrets import without_secrets
from hub.store.db import connect, transaction
from schemas.codec import parse_json, to_json
from schemas.text import one_line

# A version manager's shim stays the same when the program behind it changes.
KEEP_SECONDS = 24 * 3600
KEEP_FAILURE_SECONDS = 60
_ROOM_TO_PROBE = 50_000_000  # a CLI may unpack itself first


def probes_of(
    programs: Mapping[str, tuple[Program, Located]], *, timeout: float, refresh: bool, retry_failed: bool
) -> dict[str, Probe]:
    prints = {agent: _fingerprint(*found) for agent, found in programs.items()}
    probes = {}
    for row in [] if refresh else connect().execute("SELECT * FROM agent_probes").fetchall():
        if prints.get(row["agent"]) == row["fingerprint"]:
            probe = Probe(**parse_json(row["probe"]))
            keep = KEEP_SECONDS if not probe.failure else 0 if retry_failed else KEEP_FAILURE_SECONDS
            if 0 <= time.time() - probe.checked_at < keep:
                probes[row["agent"]] = probe
    if stale := {agent: found for agent, found in programs.items() if agent not in probes}:
        from adapters.discovery.probing import probe_all

        fresh = probe_all(stale, dict(os.environ), scratch=_scratch_folder(), timeout=timeout)
        for probe in fresh.values():
            probe.failure = probe.failure and one_line(without_secrets(probe.failure), 300)
        with transaction() as db:
            rows = [(agent, prints[agent], to_json(asdict(probe))) for agent, probe in fresh.items()]
            db.executemany("INSERT OR REPLACE INTO agent_probes VALUES (?, ?, ?)", rows)
        probes |= fresh
    return probes


def _scratch_folder() -> Path:
    """A full or read-only data folder must not make a CLI look broken."""
    import shutil
    import tempfile

    with suppress(OSError):
        folder = private_dir("probes")
        if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > _ROOM_TO_PROBE:
            return folder
    return Path(tempfile.gettempdir())


def _fingerprint(program: Program, located: Located) -> str:
    from hub.version import VERSION

    parts: list[object] = [VERSION, program.helps]
    packages = [folder / "package.json" for folder in located.target.parents[:2]]
    for file in filter(None, (located.target, located.node, *packages)):
        with suppress(OSError):
            stat = file.stat()  # npm gives every file one fixed mtime, hence the inode and ctime
            parts += (file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
    return ascii(list(map(str, parts)))
