"""The flags that `run`, `compare`, `chat` and `schedule add` share, and the spec that they make."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hub.cli import run_options as options
from hub.config.paths import expanded
from schemas.errors import usage_error
from schemas.policy import Access
from schemas.task import PromptPart, TaskSpec

if TYPE_CHECKING:
    from hub.work.takeover import Workspace

RETRIES = typer.Option(metavar="N", min=0, max=20, help="Send a failed check, review or schema back N times.")


@dataclass(kw_only=True, repr=False, eq=False)  # each generated method costs start-up time
class TaskFlags:
    """What a command says of its task. It takes them as one parameter, through `with_flags`."""

    agent: options.AgentOption = None
    cwd: options.CwdOption = None
    model: options.ModelOption = None
    effort: options.EffortOption = None
    image: options.ImageOption = None
    access: Annotated[
        Access | None, typer.Option(case_sensitive=False, help="What needs no approval. Default: ask.")
    ] = None
    auto_approve: Annotated[bool, typer.Option("--auto-approve", help="The same as --access full.")] = False
    allow: options.AllowOption = None
    permission_policy: options.PolicyOption = None
    approval_timeout: options.ApprovalTimeoutOption = None
    worktree: Annotated[bool, typer.Option("--worktree", help="Work in a git worktree of its own.")] = False
    check: Annotated[
        str | None, typer.Option(metavar="CMD", help="Run this afterwards; it decides the status.")
    ] = None
    reviewer: Annotated[
        str | None,
        typer.Option(metavar="AGENT", help="Have this agent review the work; a serious finding fails it."),
    ] = None
    retries: Annotated[int, RETRIES] = 0
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON Schema that the answer must fit.")
    ] = None
    fallback: Annotated[
        str | None,
        typer.Option(metavar="ID,...", help="Who goes on after a quota, login or outage; or `wait`."),
    ] = None
    timeout: options.TimeoutOption = None
    no_record: options.NoRecordOption = False

    def spec(self, prompt: list[PromptPart], piped_images: Collection[str] = ()) -> TaskSpec:
        from hub.agents.models import on_agent
        from hub.policy.policy_file import allow_rule, load_policy_file

        if self.agent is not None and not self.agent.strip():
            raise usage_error("--agent is empty.", "Name an agent, or leave the flag out.")
        if self.auto_approve and self.access not in (None, "full"):
            raise usage_error(
                f"--auto-approve means --access full, and --access {self.access} was given too.",
                "Give one of them.",
            )
        rules = load_policy_file(self.permission_policy) if self.permission_policy else []
        spec = TaskSpec(
            prompt=prompt,
            cwd=str(expanded(self.cwd or "").absolute()),
            no_record=self.no_record,
            model=self.model,
            effort=self.effort,
            images=[*map(str, self.image or []), *piped_images],
            access="full" if self.auto_approve else self.access,
            rules=[*rules, *map(allow_rule, self.allow or [])],
            approval_timeout=self.approval_timeout,
            timeout=self.timeout,
            worktree=self.worktree,
            check=(self.check or "").strip() or None,
            reviewer=(self.reviewer or "").strip() or None,
            retries=self.retries or 0,
            fallback=(self.fallback or "").replace(",", " ").split(),
        )
        if self.schema:
            from hub.tasks.structured import load_schema

            spec.schema = load_schema(self.schema)
        return on_agent(spec, self.agent)

    def take_over(
        self,
        spec: TaskSpec,
        source: str | None,
        file: Path | None,
        workspace: "Workspace",
        *,
        yes: bool,
        chooses_agent: bool = False,
        goes_back: bool = False,
    ) -> TaskSpec:
        """The spec as `--from` or `--brief` makes it, if one was given. `--cwd` overrides `workspace`."""
        if source is None and file is None:
            return spec
        from hub.cli.brief_review import needs_review, show_warnings
        from hub.cli.person import AtTerminal
        from hub.sessions.brief_files import load_brief
        from hub.work.takeover import Takeover, take_over_from_brief

        if source is not None and file is not None:
            raise usage_error("--from and --brief both name a brief.", "Give one of them.")
        if file is not None:
            show_warnings(brief := load_brief(file))
            return take_over_from_brief(spec, brief)
        takeover = Takeover(source, Path(spec.cwd), AtTerminal(yes=yes))
        if chooses_agent:
            needs_review(yes=yes)  # fails before anything is asked
        return takeover.prepare(
            spec, "given" if self.cwd else workspace, chooses_agent=chooses_agent, goes_back=goes_back
        )


def with_flags(*, without: Collection[str] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Shows Typer each field of a command's `flags` as an option, and gathers their values into it again."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = inspect.signature(command).parameters
        kind = own["flags"].annotation
        fields = [each for each in inspect.signature(kind).parameters.values() if each.name not in without]

        @wraps(command)
        def gathered(**values: Any) -> None:
            flags = kind(**{field.name: values.pop(field.name) for field in fields})
            command(flags=flags, **values)

        parameters = [each for name in own for each in (fields if name == "flags" else [own[name]])]
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gathered

    return decorate
