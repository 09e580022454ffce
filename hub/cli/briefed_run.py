"""The flags `--from` and `--brief`."""

from pathlib import Path

from hub.cli.brief_review import needs_review, show_warnings
from hub.cli.person import AtTerminal
from hub.sessions.brief_files import load_brief
from hub.work.takeover import Takeover, Workspace, take_over_from_brief
from schemas.errors import HubError
from schemas.task import TaskSpec


def from_flags(
    spec: TaskSpec, source: str | None, file: Path | None, *, yes: bool, workspace: Workspace, **how: bool
) -> TaskSpec:
    """`how` is for `Takeover.prepare`."""
    if file is None:
        takeover = Takeover(source, Path(spec.cwd), AtTerminal(yes=yes))
        needs_review(yes=yes)  # fails before anything is asked
        return takeover.prepare(spec, workspace=workspace, **how)
    if source is not None:
        raise HubError(
            "--from and --brief both name a brief.", recovery="Give one of them.", error_class="usage"
        )
    show_warnings(brief := load_brief(file))
    return take_over_from_brief(spec, brief)
