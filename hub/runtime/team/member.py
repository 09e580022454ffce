"""One child: how it is run, and what is known of it while it runs."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

import anyio

from adapters.protocol import AgentRequest, ChildTask, Emit, Outcome
from hub.agents.catalog import find_adapter
from hub.config.runtime_settings import Sampling
from hub.runtime.roles.limits import NO_SUBAGENTS, breach
from hub.runtime.team.evidence import Evidence
from hub.runtime.team.roster import Recruit
from hub.runtime.tools.todo_file import tracked_id
from hub.runtime.utilities.shims import with_shims
from schemas import events
from schemas.errors import HubError
from schemas.policy import Decision
from schemas.task import LIVE_STATUSES, Task
from schemas.text import one_line
from schemas.tools import SUBAGENT_TOOLS, ToolCall

RunBuiltIn = Callable[["Member", AgentRequest, Emit], Awaitable[Outcome]]

BUDGET_NOTICES = (
    "Finish the step that you are on, read nothing more than you must, and reply.",
    "This is the second notice. Stop exploring, and reply with what you have.",
    "This is the last notice. Make no more calls: reply now with what is done and what is left.",
)


class Member:
    """`tell_parent` wakes the parent with a note. `budget` is in tokens, and is asked anew each time."""

    task: ChildTask

    def __init__(
        self,
        handle: str,
        recruit: Recruit,
        prompt: str,
        description: str,
        *,
        budget: Callable[[], int],
        tell_parent: Callable[[str], None],
        run_built_in: RunBuiltIn,
    ) -> None:
        self.recruit = recruit
        self.todo = tracked_id(prompt)
        self.job = self.todo or (recruit.name, prompt)
        self.row = events.Subagent(
            handle=handle,
            task=None,
            agent=recruit.agent,
            status="queued",
            description=one_line(description.strip() or prompt, 60),
        )
        self.is_aborted = False
        self.has_slot = False
        self.ended = anyio.Event()
        self.outcome: Task | None = None
        self.report = ""
        self.assignment = ""
        """What no compaction may take from it."""
        self.evidence = Evidence()
        self._budget = budget
        self._tell_parent = tell_parent
        self._run_built_in = run_built_in
        self._notices = 0

    @property
    def handle(self) -> str:
        return self.row.handle

    @property
    def is_live(self) -> bool:
        return self.row.status in LIVE_STATUSES

    def abort(self) -> None:
        self.is_aborted = True
        self.task.cancel()

    def follow(self, event: events.Event) -> None:
        row = self.row
        self.evidence.follow(event)
        match event:
            case events.ToolCalled(tool_call=call):
                row.activity = call.summary
            case events.Interrupt():
                row.status = "waiting"
            case events.Decided():
                row.status = "running"
            case events.TokenUsage(context_tokens=int(tokens)):
                row.context_tokens = tokens
                budget = self._budget()
                if budget and not self.recruit.is_built_in and tokens // budget > self._notices:
                    self._notices = tokens // budget
                    self._report_overrun(tokens, "it runs in a CLI, which takes no notices")

    async def run(self, request: AgentRequest, emit: Emit) -> Outcome:
        decide = request.decide

        async def guarded(call: ToolCall, *, editable: bool = False, always_ask: bool = False) -> Decision:
            if not (refusal := self._refusal(call, request)):
                decision = await decide(call, editable=editable, always_ask=always_ask)
                if not (refusal := self._refusal(call, request)):  # the answer may have taken hours
                    return decision
            return Decision(decision="reject", feedback=refusal, by="policy")

        request = replace(request, decide=guarded)
        if self.recruit.is_built_in:
            return await self._run_built_in(self, request, emit)
        return await self._run_cli(request, emit)

    def _refusal(self, call: ToolCall, request: AgentRequest) -> str | None:
        if self.is_aborted:
            return "You were aborted. Make no more calls."
        if call.name in SUBAGENT_TOOLS:
            return "A subagent cannot start another. Do the work yourself."
        role = self.recruit.role
        return breach(role, call, request.cwd, enforced=request.rules) if role else None

    async def _run_cli(self, request: AgentRequest, emit: Emit) -> Outcome:
        role, adapter = self.recruit.role, find_adapter(self.recruit.agent)
        if role:
            request.launch = replace(request.launch, env=with_shims(request.launch.env, request.scratch))
            if any(getattr(role, key) is not None for key in Sampling.model_fields):
                text = f"The sampling of the role {role.name} does not apply on {adapter.label}."
                emit(events.Notice(text=text, level="warning"))
        try:
            return await adapter.runner.run(request, emit)
        except HubError as error:
            others = [rule for rule in request.rules if rule != NO_SUBAGENTS]
            has_begun = bool(self.row.activity) or self.row.context_tokens is not None
            is_limited = any(rule.decision != "allow" for rule in others)
            if error.failure.class_ != "unsupported" or has_begun or is_limited:
                raise
        text = f"{adapter.label} takes no rules here, so it may start subagents of its own without asking."
        emit(events.Notice(text=text, level="warning"))
        return await adapter.runner.run(replace(request, rules=others), emit)

    def budget_notice(self, used: int) -> str | None:
        """What to tell a built-in subagent before its next step, if `used` tokens are over its budget."""
        budget, text = self._budget(), None
        if not budget or used <= budget:
            self._notices = 0
        elif self.row.context_tokens is not None:  # not before its first step
            if self._notices < len(BUDGET_NOTICES):
                advice = BUDGET_NOTICES[self._notices]
                text = f"[Context budget: you have used {used:,} tokens of {budget:,}. {advice}]"
            elif self._notices == len(BUDGET_NOTICES):
                self._report_overrun(used, "it has ignored three notices")
            self._notices += 1
        return text

    def _report_overrun(self, used: int, how: str) -> None:
        self._tell_parent(
            f"{self.handle} is over its context budget, with {used:,} tokens of {self._budget():,}, "
            f"and {how}. It goes on unless it is aborted."
        )
