"""A listed session. The workers of a search read these, so this does not import the settings."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from adapters.stored import Origin, SessionReader, StoredSession
from schemas.errors import HubError
from schemas.transcript import SessionSummary, Transcript

if TYPE_CHECKING:
    from hub.sessions.projects import Project


@dataclass(slots=True)
class Found:
    reader: SessionReader
    stored: StoredSession
    summary: SessionSummary

    def read_all(self) -> Transcript:
        """With its true authors. Only one that is too large to hold at once is skimmed."""
        from hub.sessions.authorship import relabel

        try:
            transcript = self.reader.read(self.stored, whole=True)
        except HubError:
            transcript = self.reader.read(self.stored)
        transcript.agent, transcript.id = self.summary.agent, self.summary.id
        transcript.cwd = transcript.cwd or self.summary.cwd
        return relabel(transcript)

    def belongs_to(self, project: "Project") -> bool:
        return project.holds_session(self.summary.cwd, self.summary.agent, self._origin)

    def _origin(self) -> Origin | None:
        from hub.agents.catalog import find_adapter

        with suppress(OSError, ValueError, HubError):
            reader = find_adapter(self.summary.agent).origins
            return reader.origin(self.stored) if reader and not self.summary.is_kept else None
        return None
