"""What `aahub setup` changes in each CLI."""

from dataclasses import field
from typing import Literal

from schemas.codec import Record, record
from schemas.errors import Failure


@record
class FileChange(Record):
    """A file that someone else has changed is not removed: its action is `leave`."""

    path: str
    action: Literal["create", "update", "remove", "leave"]
    content: str | None = None


@record
class AgentSetup(Record):
    """With no files and no commands, all is as it should be. `notes` say what is left for the user to do."""

    id: str
    label: str
    files: list[FileChange] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: Failure | None = None


@record
class SetupReport(Record):
    """`files` are those that all the plugins share. `left_out` names the installed CLIs that get none."""

    applied: bool = False
    files: list[FileChange] = field(default_factory=list)
    agents: list[AgentSetup] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def has_changes(self) -> bool:
        return bool(self.files) or any(agent.files or agent.commands for agent in self.agents)
