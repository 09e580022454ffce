"""Handoffs that were asked for inside a CLI and wait for a terminal. The brief is built when one is taken."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from briefs.options import DEFAULT_BUDGET, BriefOptions
from hub.config.files import write_atomically
from hub.config.paths import data_dir, private_dir
from hub.sessions.handoff_files import digest
from hub.sessions.projects import Project
from schemas.codec import Record, from_json, to_json

READY_FOR = timedelta(hours=1)
_FOLDER = "ready"


@dataclass(slots=True, kw_only=True)
class HandoffRequest(Record):
    """The arguments of `aahub handoff`, with the folder and the time at which they were given."""

    ref: str | None = None
    to: str | None = None
    new: bool = False
    goal: str | None = None
    goal_is_users: bool = True
    from_turn: int | None = None
    budget: int = DEFAULT_BUDGET
    keep_paths: bool = False
    no_record: bool = False
    cwd: str
    at: datetime = field(default_factory=lambda: datetime.now(UTC))

    def with_flags_of(self, later: "HandoffRequest") -> "HandoffRequest":
        """What the later command names wins."""
        default = asdict(HandoffRequest(cwd=later.cwd, at=later.at))
        given = {name: value for name, value in asdict(later).items() if value != default[name]}
        if later.goal:
            given["goal_is_users"] = later.goal_is_users
        return replace(self, **given)

    @property
    def options(self) -> BriefOptions:
        return BriefOptions(
            goal=self.goal,
            goal_is_users=self.goal_is_users,
            from_turn=self.from_turn,
            budget=self.budget,
            keep_paths=self.keep_paths,
        )


def save_ready(request: HandoffRequest) -> Path:
    """Returns a file that is there until the handoff is taken."""
    private_dir(_FOLDER)
    write_atomically(path := _path(request), to_json(request))
    return path


def ready_handoffs() -> list[HandoffRequest]:
    """The newest first. One that is stale or damaged is forgotten."""
    found = []
    for path in (data_dir() / _FOLDER).glob("*.json"):
        with suppress(OSError, ValueError, TypeError):
            request = from_json(HandoffRequest, path.read_bytes())
            if abs(datetime.now(UTC) - request.at) < READY_FOR and Path(request.cwd).is_dir():
                found.append(request)
                continue
        with suppress(OSError):
            path.unlink()
    return sorted(found, key=lambda request: request.at, reverse=True)


def take_ready(ref: str | None, here: Path) -> HandoffRequest | None:
    """This session's, or with no `ref` this project's. In the home folder, any project's will do."""
    project, is_home = Project(here), here.resolve() == Path.home().resolve()
    for request in ready_handoffs():
        if request.ref == ref if ref else is_home or project.holds(request.cwd):
            with suppress(FileNotFoundError):  # another terminal was first
                _path(request).unlink()
                return request
    return None


def _path(request: HandoffRequest) -> Path:
    return data_dir() / _FOLDER / f"{digest(os.fsencode(request.ref or ''))}.json"
