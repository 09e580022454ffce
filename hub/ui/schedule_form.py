"""The form that adds or edits a schedule or a watch."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast, get_args

from hub.config.paths import expanded
from hub.schedules import manage
from hub.schedules.plan import ScheduleDraft
from hub.ui import launching
from hub.ui.dialogs import Confirm, Field, Form, Values
from hub.ui.services import Services
from hub.ui.text import lines, plain
from hub.ui.threads import read_in_thread
from hub.wording.schedules import unattended_line
from hub.work.scheduling import warnings_for
from schemas.errors import HubError
from schemas.schedule import Compare, Method, Schedule, Timing, TimingKind, WatchConfig, WatchKind
from schemas.task import TaskSpec, own_request, prompt_text
from schemas.text import visible

_TIMINGS = {
    "every": ("at an interval", "10m, 1h30m, 2d"),
    "daily": ("every day", "09:00"),
    "weekly": ("on weekdays", "mon,thu@09:00"),
    "at": ("once", "9am, in 2h, Mon 14:00, or ISO 8601"),
    "cron": ("by a cron expression", "0 9 1 * *"),
}
_WATCHES = {
    "": ("nothing: fire every time", ""),
    "http": ("a web page", "https://…"),
    "file": ("a file, folder or glob", "src/**/*.py"),
    "command": ("a command's exit code and output", "git ls-remote origin main"),
    "agent": ("an agent's answer", "the question"),
}


async def ask_for_schedule(hub: Services, existing: str | None, *, watch: bool = False) -> str | None:
    """The id of the schedule, if it was saved."""
    if existing:
        plan = await read_in_thread(manage.plan_of, existing)
    else:
        plan = ScheduleDraft(
            spec=None,
            timing=Timing("every", "10m") if watch else Timing("daily", "09:00"),
            watch=WatchConfig(kind="http", target="") if watch else None,
        )
    plan.spec = plan.spec or TaskSpec(prompt=[], cwd=str(hub.cwd), access="read")
    saved: list[Schedule] = []

    async def save(values: Values) -> None:
        store = partial(manage.edit_schedule, existing) if existing else manage.add_schedule
        filled = _filled(plan, values, hub.cwd)
        # It may wait for an answer, which quitting must not wait for. It stores all or nothing.
        saved.append(await read_in_thread(store, filled, confirm_command=partial(_confirm_command, hub)))

    title = f"Edit {existing}" if existing else "A new watch" if watch else "A new schedule"
    await hub.ask(
        Form(title, _fields(plan, await read_in_thread(launching.agent_choices)), save, button="Save")
    )
    for schedule in saved:
        for warning in await read_in_thread(warnings_for, schedule, launching.AtDashboard(hub)):
            hub.say(warning, "warning")
    return saved[0].id if saved else None


def _confirm_command(hub: Services, command: str, cwd: str) -> bool:
    where = unattended_line(cwd, manage.sandbox_name())
    detail = lines([plain(where), plain(visible(command), "bold")], gap=1)
    if not hub.ask_from_thread(Confirm("Run it at every check?", detail)):
        raise HubError("The command was not confirmed.", recovery="Nothing was saved.")
    return True


def _fields(plan: ScheduleDraft, agents: dict[str, str]) -> list[Field]:
    assert plan.spec
    spec, timing = plan.spec, plan.timing or Timing("daily", "")
    watch = plan.watch or WatchConfig(kind="http", target="")

    def compares(values: Values) -> bool:
        return values["watch"] not in ("", "agent")

    return [
        Field(
            "prompt", "Prompt", prompt_text(own_request(spec.prompt)), "what to do at each firing", long=True
        ),
        Field("title", "Title", plan.title or "", "optional"),
        Field("kind", "When", timing.kind, choices={kind: label for kind, (label, _) in _TIMINGS.items()}),
        Field("time", "  time", timing.value, lambda values: _TIMINGS[values["kind"]][1]),
        Field("zone", "  zone", plan.zone or "", "this machine's, or such as Europe/Berlin"),
        Field(
            "watch",
            "Watch",
            watch.kind if plan.watch else "",
            choices={kind: label for kind, (label, _) in _WATCHES.items()},
        ),
        Field(
            "target",
            "  what",
            watch.target,
            lambda values: _WATCHES[values["watch"]][1],
            when=lambda values: bool(values["watch"]),
        ),
        Field(
            "compare",
            "  compare",
            watch.compare,
            choices={how: how for how in get_args(Compare)},
            when=compares,
        ),
        Field(
            "select",
            "  select",
            watch.select or "",
            lambda values: "$.version" if values["compare"] == "jsonpath" else "a regular expression",
            when=lambda values: compares(values) and values["compare"] in ("jsonpath", "regex"),
        ),
        Field(
            "method",
            "  method",
            watch.method,
            choices={method: method for method in get_args(Method)},
            when=lambda values: (values["watch"], values["compare"]) == ("http", "status"),
        ),
        Field("agent", "Agent", spec.agent or "", choices=agents),
        Field("access", "Access", spec.access or "read", choices=launching.ACCESS_CHOICES),
        Field("worktree", "Work", "yes" if spec.worktree else "", choices=launching.WORKTREE_CHOICES),
        Field("cwd", "Folder", spec.cwd),
    ]


def _filled(plan: ScheduleDraft, values: Values, here: Path) -> ScheduleDraft:
    """What the form has no field for stays as it was: a brief, rules, a check, limits."""
    assert plan.spec
    own, prompt = own_request(plan.spec.prompt), plan.spec.prompt
    if values["prompt"] != prompt_text(own):
        prompt = [*(part for part in prompt if part not in own), *launching.typed(values["prompt"])]
    spec = replace(
        plan.spec,
        prompt=prompt,
        agent=values["agent"] or None,
        access=launching.access_of(values["access"]),
        worktree=bool(values["worktree"]),
        cwd=str(here / expanded(values["cwd"].strip())),
    )
    watch = None
    if kind := cast(WatchKind, values["watch"]):
        watch = replace(
            plan.watch if plan.watch and plan.watch.kind == kind else WatchConfig(kind=kind, target=""),
            target=values["target"].strip(),
            compare=cast(Compare, values["compare"] or "hash"),
            select=values["select"] or None,
            method=cast(Method, values["method"] or "GET"),
        )
    return replace(
        plan,
        spec=spec,
        timing=Timing(cast(TimingKind, values["kind"]), values["time"].strip()),
        watch=watch,
        title=values["title"].strip() or None,
        zone=values["zone"].strip() or None,
        max_per_day=plan.max_per_day if bool(watch) == bool(plan.watch) else None,
        damaged=[],
    )
