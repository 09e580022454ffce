"""A conversation's children: starting them under the cap, following them, and passing their replies on."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

import anyio
from anyio.abc import TaskGroup

from briefs.redact import redact
from hub.config.providers import choose_model, is_local
from hub.config.settings import Settings, load_settings
from hub.policy.binding_rules import with_kept_denials
from hub.runtime.inbox import Inbox
from hub.runtime.roles.limits import NO_SUBAGENTS, missing_tool_rules, scope_rules
from hub.runtime.setup import Setup
from hub.runtime.team import reports
from hub.runtime.team.briefing import Briefing
from hub.runtime.team.evidence import Evidence
from hub.runtime.team.member import Member, RunBuiltIn
from hub.runtime.team.roster import Recruit, Roster
from hub.runtime.team.ticking import tick
from hub.runtime.thread import Thread, is_prompt
from hub.runtime.tools.base import ToolError
from schemas.errors import HubError
from schemas.events import Event, Notice, Subagent, Subagents
from schemas.task import PromptPart, TaskSpec
from schemas.text import one_line, well_formed
from schemas.thread import Reply, Told
from schemas.tools import ToolCall

LOCAL_CAP = 1
HOSTED_CAP = 4
MOST_LIVE = 100
QUEUE_POLL_SECONDS = 0.25
"""How soon a queued subagent notices a raised cap. A freed slot is taken at once."""
CLOSING_SECONDS = 10


class Team:
    def __init__(
        self, setup: Setup, thread: Thread, inbox: Inbox, group: TaskGroup, run_built_in: RunBuiltIn
    ) -> None:
        self._setup = setup
        self._thread = thread
        self._inbox = inbox
        self._run_built_in = run_built_in
        self._group = group
        self._members: dict[str, Member] = {}
        self._counts = Counter[str]()
        self._aborted_quietly = set[str]()
        self._slot_freed = anyio.Event()
        self._shown: list[Subagent] = []

    @property
    def is_working(self) -> bool:
        return bool(self._live)

    @property
    def roster(self) -> Roster:
        return Roster(self._setup.role, self._setup.roles, self._setup.settings)

    def rows(self) -> list[Subagent]:
        """All that are live, and the latest of the others."""
        ended = [member for member in self._members.values() if not member.is_live][-reports.MOST_SHOWN :]
        return [replace(each.row) for each in self._members.values() if each.is_live or each in ended]

    def snapshot(self) -> Told | None:
        """The live subagents, if their states have changed or the user has just spoken."""
        rows, thread = [member.row for member in self._live], self._thread
        states = {"the team": ", ".join(f"{row.handle} {row.status}" for row in rows)}
        unanswered = takewhile(lambda step: not isinstance(step, Reply | Told), reversed(thread.steps))
        if rows and (not states.items() <= thread.known.items() or any(map(is_prompt, unanswered))):
            return Told(text=reports.snapshot_of(rows), sections=states)
        return None

    def start(self, recruit: Recruit, prompt: str, description: str = "", *, wakes: bool = True) -> Member:
        """Returns at once. With `wakes`, its report is posted to the conversation."""
        if len(self._live) >= MOST_LIVE:
            raise HubError(f"{MOST_LIVE} subagents are at work or queued already.", recovery="Let some end.")
        member = Member(
            f"{recruit.name}#{self._counts[recruit.name] + 1}",
            recruit,
            prompt,
            self._redacted_line(description or prompt),
            budget=lambda: self._budget(recruit),
            tell_parent=self._tell,
            run_built_in=self._run_built_in,
        )
        spec = self._spec(member, well_formed(prompt))
        member.task = self._setup.request.spawn(
            spec,
            on_event=lambda event: self._follow(member, event),
            run=member.run,
            prepare=lambda: self._prepare(member, spec),
        )
        member.row.task = member.task.id
        self._counts[recruit.name] += 1
        self._members[member.handle] = member
        self._group.start_soon(self._report_when_ended, member, wakes)
        self._show()
        return member

    async def check_permitted(self, recruits: list[Recruit]) -> None:
        """The call was judged on its first name. Rules also hold for the rest, and for a role's CLI."""
        names = [each.name for each in recruits] + [each.agent for each in recruits if not each.is_built_in]
        for name in list(dict.fromkeys(names))[1:]:
            decision = await self._setup.decide(ToolCall(id=name, name="subagent", args={"agent": name}))
            if decision.decision != "approve":
                raise ToolError(f"{name} may not be started, so nothing was. {decision.feedback or ''}")

    def duplicate_of(self, member: Member) -> Member | None:
        """Another live subagent with the same job. The check for repeated calls misses it: handles differ."""
        return next((each for each in self._live if each is not member and each.job == member.job), None)

    def abort(self, handle: str, *, wake: bool = True) -> Member:
        """`handle` may also be its task's id. With `wake`, the report of its end starts a turn."""
        wanted = handle.strip().lower()
        member = next((each for each in self._live if wanted in (each.handle, each.task.id)), None)
        if member is None:
            live = ", ".join(each.handle for each in self._live)
            problem = "has ended already" if wanted in self._members else "is no subagent's handle"
            raise HubError(
                f"`{one_line(handle)}` {problem}. At work: {live or 'none'}.",
                recovery="Name one of those." if live else "There is nothing to abort.",
            )
        if not wake:
            self._aborted_quietly.add(member.handle)
        member.abort()
        return member

    def abort_all(self) -> None:
        """It starts no turn: the model hears of it with the next message."""
        for member in self._live:
            self.abort(member.handle, wake=False)

    def resume(self) -> None:
        """In a reopened thread, number new subagents after the old, and deliver the reports it missed."""
        steps = self._thread.steps
        for handle in reports.started_in(steps):
            name, _, number = handle.rpartition("#")
            self._counts[name] = max(self._counts[name], int(number))
        for handle, task in reports.unreported(steps).items():
            if task and task.status == "succeeded":
                text = reports.report_of(handle, task, self._redacted_line(Evidence().summary(task), 2_000))
            else:
                text = f"[{handle} did not finish before this chat was reopened. Its changes so far remain.]"
            self._inbox.add(PromptPart("tool", self._setup.secrets.hide_keys(text)))

    async def close(self) -> None:
        """Abort all and wait, so that no child is still writing when the task's check runs."""
        self.abort_all()
        with anyio.move_on_after(CLOSING_SECONDS, shield=True):
            for member in self._live:
                member.row.status = (await member.task.wait()).status
        self._show()

    @property
    def _live(self) -> list[Member]:
        return [member for member in self._members.values() if member.is_live]

    @property
    def _default_model(self) -> str | None:
        """For a child whose role names no model. The parent role's model is the last resort."""
        setup = self._setup
        return setup.model_override if setup.settings.model else setup.wanted_model

    def _settings(self) -> Settings:
        """Read afresh, since an idle conversation does not reload its own."""
        with suppress(HubError):
            return load_settings()
        return self._setup.settings

    def _budget(self, recruit: Recruit) -> int:
        settings = self._settings()
        own = (each.context_budget for each in (settings.roles.get(recruit.name), recruit.role) if each)
        return next((tokens for tokens in own if tokens is not None), settings.team.context_budget)

    def _spec(self, member: Member, prompt: str) -> TaskSpec:
        setup, recruit, role = self._setup, member.recruit, member.recruit.role
        rules = [NO_SUBAGENTS, *scope_rules(setup.role), *(scope_rules(role) if role else [])]
        if recruit.is_built_in:
            model = None if role and role.model else self._default_model
        else:
            model = role.model if role else None
            rules += missing_tool_rules(role) if role else []
        return TaskSpec(
            prompt=[PromptPart("delegator", prompt)],
            cwd=str(setup.request.cwd),
            agent=recruit.agent,
            model=model,
            rules=rules,
            role=role.name if role else None,
            name=member.handle,
        )

    async def _prepare(self, member: Member, spec: TaskSpec) -> list[PromptPart]:
        """Wait for a slot. The briefing comes after, so that it shows the work of those before."""
        while not self._may_run(member):
            with anyio.move_on_after(QUEUE_POLL_SECONDS):
                await self._slot_freed.wait()
        member.has_slot, member.row.status = True, "running"
        self._show()
        setup = self._setup
        briefing = Briefing(
            recruit=member.recruit,
            prompt=spec.prompt[0].text,
            cwd=setup.request.cwd,
            rules=with_kept_denials(setup.request.rules, setup.request.cwd),
            thread=self._thread.info,
            steps=list(self._thread.steps),
            window=setup.budget.window,
        )
        member.assignment = setup.secrets.hide_keys(briefing.assignment())
        parts = await anyio.to_thread.run_sync(briefing.parts, abandon_on_cancel=True)
        return [PromptPart(part.author, setup.secrets.hide_keys(part.text)) for part in parts]

    def _may_run(self, member: Member) -> bool:
        """First come, first served. Unless a cap is set, those on a local model have a queue of their own."""
        settings, live = self._settings(), self._live
        cap = settings.team.max_running
        if cap is None:
            local = self._on_local_models(settings)
            cap = LOCAL_CAP if member in local else HOSTED_CAP
            live = [each for each in live if (each in local) == (member in local)]
        queue = [each for each in live if not each.has_slot]
        return not cap or len(live) - len(queue) + queue.index(member) < cap

    def _on_local_models(self, settings: Settings) -> set[Member]:
        by_model = defaultdict[str | None, set[Member]](set)
        for member in self._live:
            if (recruit := member.recruit).is_built_in:
                by_model[(recruit.role and recruit.role.model) or self._default_model].add(member)
        local = set[Member]()
        for name, members in by_model.items():
            with suppress(HubError):  # the child reports it
                local |= members if is_local(choose_model(settings, name)) else set()
        return local

    def _follow(self, member: Member, event: Event) -> None:
        before = replace(member.row)
        member.follow(event)
        if isinstance(event, Notice) and event.level == "warning":
            self._setup.warn(event.text)
        if member.row != before:
            member.row.activity = self._redacted_line(member.row.activity)
            self._show()

    async def _report_when_ended(self, member: Member, wakes: bool) -> None:
        task = member.outcome = await member.task.wait()
        setup = self._setup
        note = tick(member, task, setup.request, self._redacted_line)
        if task.status == "cancelled" and member.handle not in self._aborted_quietly:
            note = "The user stopped it, so do not start it again unasked."
        seen = self._redacted_line(member.evidence.summary(task), 2_000)
        member.report = setup.secrets.hide_keys(reports.report_of(member.handle, task, f"{note} {seen}"))
        member.row.status, member.row.activity = task.status, ""
        posted = [PromptPart("tool", member.report)] if wakes else []
        self._inbox.add(*posted, is_news=wakes and member.handle not in self._aborted_quietly)
        member.ended.set()
        self._slot_freed.set()
        self._slot_freed = anyio.Event()
        why = f": {task.error.message}" if task.error and task.status == "failed" else "."
        ticked = note if task.status != "cancelled" else ""
        setup.emit(Notice(text=f"{member.handle} {task.status}{why} {ticked}".strip()))
        self._show()

    def _tell(self, text: str) -> None:
        self._setup.emit(Notice(text=text))
        self._inbox.add(PromptPart("harness", f"[{text}]"), is_news=True)

    def _redacted_line(self, text: str, limit: int = 80) -> str:
        return one_line(redact(self._setup.secrets.hide_all(text[:2_000])), limit)

    def _show(self) -> None:
        if (rows := self.rows()) != self._shown:
            self._shown = rows
            self._setup.emit(Subagents(subagents=rows))
