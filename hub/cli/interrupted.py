"""An accept that was killed may have left the user's files half changed, so every command looks first."""

from typing import TYPE_CHECKING

from hub.cli.output import warn
from hub.config.paths import closings_dir

if TYPE_CHECKING:
    from schemas.task import Worktree


def finish_interrupted_closings(besides: "Worktree | None" = None) -> None:
    if any(closings_dir().glob("*.json")):
        from hub.tasks.worktrees.lifecycle import finish_interrupted

        for text in finish_interrupted(besides):
            warn(text)
