"""The session that a hook was called from. It reads no settings, since a hook cannot wait for them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from adapters.registry import CLIS
from adapters.stored import StoredSession
from schemas.transcript import Transcript


@dataclass(frozen=True, slots=True)
class RunningSession:
    """`agent` is `cli`, or a second account of it. `file` is empty where the CLI names none."""

    cli: str
    agent: str
    id: str
    file: str

    def read(self) -> Transcript:
        """Empty if the CLI has stored nothing, as when it is told to keep no session."""
        reader = next(adapter.sessions for adapter in CLIS if adapter.id == self.cli)
        assert reader
        if self.file:
            stored = StoredSession(id=self.id, place=self.file) if Path(self.file).is_file() else None
        else:
            stored = next((each for each in reader.find(os.environ, []) if each.id == self.id), None)
        transcript = reader.read(stored) if stored else Transcript(agent="", id="")
        return replace(transcript, agent=self.agent, id=self.id)
