"""The flags that `run`, `compare`, `chat` and `schedule add` share, and the spec that they make."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hub.config.paths import expanded
from schemas.errors import HubError
from schemas.policy import Access
from schemas.task import PromptPart, TaskSpec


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


AgentOption = Annotated[str | None, typer.Option("--agent", "-a", metavar="ID", help="The agent to use.")]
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
AccessOption = Annotated[
    Access | None,
    typer.Option("--access", case_sensitive=False, help="What needs no approval. Default: ask."),
]
AutoApproveOption = Annotated[bool, typer.Option("--auto-approve", help="The same as --access full.")]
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
WorktreeOption = Annotated[bool, typer.Option("--worktree", help="Work in a git worktree of its own.")]
CheckOption = Annotated[
    str | None, typer.Option("--check", metavar="CMD", help="Run this afterwards; it decides the status.")
]
RetriesOption = Annotated[
    int,
    typer.Option("--retries", metavar="N", min=0, max=20, help="Send a failed check or schema back N times."),
]
SchemaOption = Annotated[
    Path | None, typer.Option("--schema", metavar="FILE", help="A JSON Schema that the answer must fit.")
]
FallbackOption = Annotated[
    str | None,
    typer.Option(
        "--fallback", metavar="ID,...", help="Who goes on after a quota, login or outage; or `wait`."
    ),
]
TimeoutOption = Annotated[
    float | None,
    typer.Option("--timeout", metavar="S", parser=_seconds, help="Stop after this long: 90, 10m, 2h."),
]
DetachOption = Annotated[
    bool, typer.Option("--detach", "-d", help="Run in the background, and print the task's id.")
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Skip the review before starting.")]
ModeOption = Annotated[Literal["text", "json"], typer.Option("--mode", help="json prints one event a line.")]


def spec_from_flags(prompt: list[PromptPart], arguments: Mapping[str, Any]) -> TaskSpec:
    """`arguments` are a command's own, by name; those that `build_spec` does not take are left alone."""
    return build_spec(
        prompt, **{name: arguments[name] for name in build_spec.__kwdefaults__ or () if name in arguments}
    )


def build_spec(
    prompt: list[PromptPart],
    *,
    agent: str | None = None,
    cwd: Path | None = None,
    model: str | None = None,
    access: Access | None = None,
    auto_approve: bool = False,
    allow: list[str] | None = None,
    permission_policy: Path | None = None,
    approval_timeout: float | None = None,
    worktree: bool = False,
    check: str | None = None,
    retries: int = 0,
    schema: Path | None = None,
    fallback: str | None = None,
    timeout: float | None = None,
    no_record: bool = False,
) -> TaskSpec:
    from hub.policy.policy_file import allow_rule, load_policy_file

    if agent is not None and not agent.strip():
        raise HubError(
            "--agent is empty.", recovery="Name an agent, or leave the flag out.", error_class="usage"
        )
    if auto_approve and access not in (None, "full"):
        raise HubError(
            f"--auto-approve means --access full, and --access {access} was given too.",
            recovery="Give one of them.",
            error_class="usage",
        )
    spec = TaskSpec(
        prompt=prompt,
        cwd=str(expanded(cwd or "").absolute()),
        no_record=no_record,
        agent=agent,
        model=model,
        access="full" if auto_approve else access,
        rules=[
            *(load_policy_file(permission_policy) if permission_policy else []),
            *map(allow_rule, allow or []),
        ],
        approval_timeout=approval_timeout,
        timeout=timeout,
        worktree=worktree,
        check=check.strip() or None if check else None,
        retries=retries,
        fallback=(fallback or "").lower().replace(",", " ").split(),
    )
    if schema:
        from hub.tasks.structured import load_schema

        spec.schema = load_schema(schema)
    return spec
