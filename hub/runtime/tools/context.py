"""What the tools for files, the shell, the web and todos are given."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from adapters.protocol import Decide, Emit
from hub.config.runtime_settings import ToolSettings
from hub.runtime.secrets import Secrets
from hub.runtime.tools.commands import Commands
from hub.runtime.tools.workspace import Workspace
from hub.runtime.undo import EditHistory


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    cwd: Path
    scratch: Path
    workspace: Workspace
    settings: ToolSettings
    secrets: Secrets
    digests: Mapping[str, str]
    """The thread's."""
    commands: Commands
    edits: EditHistory
    takes_images: bool
    decide: Decide
    """For a permission that a call turns out to need while it runs."""
    emit: Emit
