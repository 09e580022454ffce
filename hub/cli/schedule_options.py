"""The flags that `schedule add` and `schedule edit` share, and what they make of a plan."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from hub.cli.task_flags import RETRIES, TaskFlags
from schemas.errors import usage_error
from schemas.policy import Access
from schemas.schedule import Missed, Timing, TimingKind, WatchConfig, WatchKind
from schemas.task import PromptPart, TaskSpec

if TYPE_CHECKING:
    from hub.schedules.plan import ScheduleDraft


def _when(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="When")


def _watch(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Watch")


@dataclass(kw_only=True, repr=False)
class ScheduleFlags(TaskFlags):
    """None is a flag that was not given."""

    at: Annotated[str | None, _when("TIME", "Once: 9am, 'in 2h', 'Mon 14:00', or ISO 8601.")] = None
    every: Annotated[str | None, _when("SPAN", "At an interval: 10m, 1h30m, 2d.")] = None
    daily: Annotated[str | None, _when("TIME", "Every day: 09:00.")] = None
    weekly: Annotated[str | None, _when("DAYS@TIME", "On weekdays: mon,thu@09:00.")] = None
    cron: Annotated[str | None, _when("EXPR", "By five cron fields: '0 9 1 * *'.")] = None
    zone: Annotated[str | None, _when("NAME", "Such as Europe/Berlin. Default: this machine's.")] = None
    missed: Annotated[Missed | None, _when("once|skip", "What missed firings become. Default: once.")] = None
    max_per_day: Annotated[int | None, _when("N", "Firings in 24 hours; 0 is no cap. A watch has 24.")] = None
    watch_http: Annotated[str | None, _watch("URL", "Fire only when this page changed.")] = None
    watch_file: Annotated[str | None, _watch("PATH", "... this file, folder or glob.")] = None
    watch_command: Annotated[str | None, _watch("CMD", "... this command's exit code or output.")] = None
    watch_agent: Annotated[str | None, _watch("QUESTION", "... an agent's answer to this.")] = None
    compare: Annotated[str | None, _watch("HOW", "hash (default), status, jsonpath or regex.")] = None
    select: Annotated[str | None, _watch("EXPR", "The JSONPath or the regular expression.")] = None
    method: Annotated[str | None, _watch("GET|HEAD", "HEAD needs --compare status.")] = None
    watch_timeout: Annotated[str | None, _watch("S", "Fail a check that takes longer.")] = None
    watch_with: Annotated[str | None, _watch("ID", "Who answers --watch-agent. Default: --agent.")] = None
    title: Annotated[str | None, typer.Option(help="Its name in lists. Default: the prompt's start.")] = None
    access: Annotated[
        Access | None, typer.Option(case_sensitive=False, help="What needs no approval. `add` requires it.")
    ] = None
    worktree: Annotated[bool, typer.Option("--worktree", help="A git worktree for each task.")] = False
    retries: Annotated[int | None, RETRIES] = None  # type: ignore[assignment]

    def applied_to(self, plan: "ScheduleDraft", prompt: list[PromptPart] | None) -> "ScheduleDraft":
        """The plan with what was given, and the rest as it was."""
        timing = self._one_of({f"--{kind}": kind for kind in get_args(TimingKind)})
        given = self._given("title", "zone", "missed", "max_per_day")
        return replace(
            plan,
            spec=self._spec(plan.spec, prompt),
            timing=Timing(*timing) if timing else plan.timing,
            watch=self._watch_config(plan.watch),
            **given,
        )

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _one_of(self, kinds: dict[str, Any]) -> tuple[Any, str] | None:
        values = {flag: getattr(self, flag[2:].replace("-", "_")) for flag in kinds}
        given = [flag for flag, value in values.items() if value is not None]
        if len(given) > 1:
            raise usage_error(f"{' and '.join(given)} cannot be combined.", "Make a schedule for each.")
        return (kinds[given[0]], values[given[0]]) if given else None

    def _spec(self, old: TaskSpec | None, prompt: list[PromptPart] | None) -> TaskSpec | None:
        new = self.spec(prompt or [])
        if old is None:
            return None if prompt is None else new
        given = self._given("agent", "cwd", "model", "effort", "approval_timeout", "timeout", "fallback")
        given |= self._given("check", "reviewer", "retries", "schema")
        if new.model:  # also where it came with --agent
            given["model"] = new.model
        return replace(
            old,
            **{name: getattr(new, name) for name in given},
            worktree=new.worktree or old.worktree,
            access=new.access or old.access,
            prompt=old.prompt if prompt is None else prompt,
            record=old.record if prompt is None else None,  # it goes with the brief
            # --allow adds, so that it never drops a deny rule; a policy file replaces them all.
            rules=new.rules if self.permission_policy else [*old.rules, *new.rules],
        )

    def _watch_config(self, old: WatchConfig | None) -> WatchConfig | None:
        subject = self._one_of({f"--watch-{kind}": kind for kind in get_args(WatchKind)})
        given = self._given("compare", "select", "method")
        if self.watch_timeout is not None:
            given["timeout"] = _seconds(self.watch_timeout)
        if self.watch_with is not None:
            given["agent"] = self.watch_with or None
        if subject and (old is None or old.kind != subject[0]):
            return WatchConfig(kind=subject[0], target=subject[1], **given)
        if old is None:
            if given:
                raise usage_error(
                    "A watch's options were given, but nothing to watch.",
                    "Add --watch-http, --watch-file, --watch-command or --watch-agent.",
                )
            return None
        if (self.compare or old.compare).lower() != old.compare:
            given.setdefault("select", None)
        return replace(old, target=subject[1] if subject else old.target, **given)


def _seconds(text: str) -> float:
    from hub.schedules.typed_times import parse_span

    try:
        return float(text)
    except ValueError:
        return parse_span(text)
