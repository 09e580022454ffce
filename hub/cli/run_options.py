"""Options that several commands take."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from hub.config.paths import expanded
from schemas.errors import HubError


def _seconds(text: str) -> float:
    if re.fullmatch(r"[0-9]{0,9}\.?[0-9]+", text := str(text).strip()) and 0 < float(text) < 1e9:
        return float(text)
    from hub.schedules.typed_times import parse_span

    try:
        return parse_span(text)
    except HubError:
        raise typer.BadParameter("give a time above zero, such as 90, 10m or 1h30m.") from None


def _folder(text: str) -> Path:
    if not (folder := expanded(text)).is_dir():
        raise typer.BadParameter(f"{text} is not a folder.")
    return folder


AgentOption = Annotated[
    str | None, typer.Option("--agent", "-a", metavar="ID[:MODEL]", help="The agent to use, and its model.")
]
FromOption = Annotated[
    str | None, typer.Option("--from", metavar="REF", help="Start from a brief of this session or task.")
]
BriefOption = Annotated[Path | None, typer.Option("--brief", metavar="FILE", help="Start from this brief.")]
NoRecordOption = Annotated[
    bool, typer.Option("--no-record", help="Send a brief alone, without the record of the whole session.")
]
CwdOption = Annotated[Path | None, typer.Option("--cwd", metavar="DIR", help="The folder to work in.")]
ProjectOption = Annotated[
    Path, typer.Option("--cwd", metavar="DIR", parser=_folder, help="The project's folder.")
]
ModelOption = Annotated[
    str | None, typer.Option("--model", metavar="M", help="The model, as that agent names it.")
]
EffortOption = Annotated[
    str | None,
    typer.Option("--effort", metavar="LEVEL", help="How hard the model thinks: low, medium, high."),
]
ImageOption = Annotated[
    list[Path] | None, typer.Option("--image", metavar="FILE", help="Attach this image. Repeatable.")
]
AllowOption = Annotated[
    list[str] | None,
    typer.Option("--allow", metavar="PATTERN", help="Allow commands such as 'pnpm *'. Repeatable."),
]
PolicyOption = Annotated[
    Path | None,
    typer.Option("--permission-policy", metavar="FILE", help="A JSON file of allow, ask and deny rules."),
]
ApprovalTimeoutOption = Annotated[
    float | None,
    typer.Option(
        "--approval-timeout", metavar="S", parser=_seconds, help="Deny a request that waits this long."
    ),
]
TimeoutOption = Annotated[
    float | None,
    typer.Option("--timeout", metavar="S", parser=_seconds, help="Stop after this long: 90, 10m, 2h."),
]
DetachOption = Annotated[
    bool, typer.Option("--detach", "-d", help="Run in the background, and print the task's id.")
]
StdinOption = Annotated[bool, typer.Option("--stdin", help="Wait for piped input, however slow.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Skip the review before starting.")]
ModeOption = Annotated[Literal["text", "json"], typer.Option("--mode", help="json prints one event a line.")]
TaskArgument = Annotated[
    str,
    typer.Argument(
        metavar="TASK", help="A task's id, its first characters, or `last` for this project's newest."
    ),
]
