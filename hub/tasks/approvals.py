"""Answer a task's tool calls: by the policy, else by whoever can be asked."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from adapters.child import task_group
from adapters.protocol import WorkingFolder
from hub.agents.catalog import find_adapter
from hub.config.accounts import cli_of
from hub.policy.binding_rules import with_kept_denials
from hub.store import authorship
from hub.store import tasks as store
from hub.tasks.prompts import caller
from hub.tasks.record import TaskRecord
from schemas.codec import to_json
from schemas.errors import Failure
from schemas.events import Decided, Interrupt
from schemas.policy import (
    NO_REASON,
    NOBODY_TO_ASK,
    Approval,
    Decider,
    Decision,
    DecisionKind,
    Question,
    Rule,
    binding,
)
from schemas.task import PromptPart
from schemas.text import one_line, well_formed
from schemas.tools import EDIT_TOOLS, ToolCall

if TYPE_CHECKING:
    from hub.policy.rules import Judgement

DEFAULT_TIMEOUT = 24 * 3600.0
_MOST_DENIED = 200

Ask = Callable[[Approval], Awaitable[Decision]]


async def ask_later(approval: Approval) -> Decision:
    """Leave the answer to `aahub tasks approve`, `deny` or `answer`, which work beside any `Ask`."""
    while True:
        await anyio.sleep_forever()


class Gate:
    def __init__(
        self, record: TaskRecord, ask: Ask | None, on_waiting: Callable[[], None], *, questions: bool = True
    ) -> None:
        self.record = record
        self.ask = ask
        self.takes_questions = questions and ask is not None and record.spec.kind in ("run", "chat")
        self.working_folders = set[WorkingFolder]()
        self._on_waiting = on_waiting
        self._approved_always = set[str]()
        self._numbers = count(1)
        self._open: dict[str, anyio.Event] = {}
        self._unanswered: list[tuple[ToolCall, Decider]] = []
        self._asked_by_rule: dict[str, str] = {}

    async def decide(self, call: ToolCall, *, editable: bool = False, always_ask: bool = False) -> Decision:
        judgement = await self._judge(call)
        if judgement.verdict == "deny":
            return self._refuse(call, judgement.reason)
        is_settled = judgement.verdict == "allow" or _identity(call) in self._approved_always
        if not always_ask and (is_settled or await self._has_allowance(call)):
            return Decision(decision="approve")
        choices: list[DecisionKind] = ["approve", "reject", "edit"] if editable else ["approve", "reject"]
        if judgement.by_rule:
            self._asked_by_rule[call.id] = judgement.reason
        decision = await self.ask_user(Approval(id="", tool_call=call, allowed_decisions=choices))
        if decision.decision == "edit":
            edited = _edited(call, decision)
            if (judgement := await self._judge(edited)).verdict == "deny":
                return self._refuse(edited, judgement.reason)
            return replace(decision, edited_args=edited.args)
        if decision.decision == "approve" and (decision.always or decision.for_project):
            self._approved_always.add(_identity(call))
        if decision.decision == "approve" and decision.for_project and decision.by == "user":
            from hub.policy.allowances import keep_approval

            keep_approval(call, Path(self.record.task.cwd), self.record.task.agent)
        return decision

    async def put_questions(self, call: ToolCall, questions: list[Question]) -> list[str | None]:
        """Each is a request of its own, and they wait side by side."""
        answers: list[str | None] = [None] * len(questions)

        async def put(index: int, question: Question) -> None:
            request = Approval(
                id="", tool_call=call, allowed_decisions=["approve", "reject"], question=question
            )
            answers[index] = (await self.ask_user(request)).answer

        async with task_group() as group:
            for index, question in enumerate(questions):
                group.start_soon(put, index, question)
        return answers

    async def ask_user(self, approval: Approval) -> Decision:
        """Also a child's `Ask`: its requests reach the user through its parent."""
        approval = replace(approval, id=f"a{next(self._numbers)}")
        decision = Decision(decision="reject", feedback=NOBODY_TO_ASK, by="nobody")
        if self.ask is not None:
            decision = Decision(decision="reject", feedback="The user did not answer in time.", by="timeout")
            with anyio.move_on_after(self.record.spec.approval_timeout or DEFAULT_TIMEOUT):
                decision = await self._wait_for_answer(approval, self.ask)
        if approval.question:
            return self._record_answer(approval, approval.question, decision)
        if decision.decision == "reject" or decision.decision not in approval.allowed_decisions:
            decision = Decision(decision="reject", feedback=decision.feedback or NO_REASON, by=decision.by)
        if decision.by in ("nobody", "timeout"):
            self._unanswered.append((approval.tool_call, decision.by))
        self._record(approval.id, approval.tool_call, decision)
        return decision

    def look_for_answers(self) -> None:
        """From other processes."""
        for approval_id, answered in self._open.items():
            if store.answer(self.record.task.id, approval_id):
                answered.set()

    def failure(self) -> Failure | None:
        """A task that went without a call that it needed did not do what was asked."""
        if not self._unanswered:
            return None
        call, by = self._unanswered[0]
        others = f" and {len(self._unanswered) - 1} more" if len(self._unanswered) > 1 else ""
        why = "no answer came in time" if by == "timeout" else "nobody could be asked"
        wider = (
            ", or with --allow PATTERN or --access full" if call.command else ", or with a higher --access"
        )
        rule = self._asked_by_rule.get(call.id)
        wider = "" if rule or self.record.task.access == "full" or call.name == "config_write" else wider
        cause = f" It asks at every access level, since {rule}." if rule else ""
        cause += " `aahub trust` takes over the allow rules of your CLIs." if wider and call.command else ""
        return Failure(
            "denied",
            f"`{one_line(call.summary, 200)}`{others} needed approval, and {why}.",
            f"Run it on a terminal, or with --detach and then `aahub tasks approve`{wider}.{cause}",
        )

    async def _judge(self, call: ToolCall) -> "Judgement":
        rules = self._rules()
        ask_policy = partial(self._judge_by, call, rules)
        # A restriction can make it walk folders and ask git, which must not hold up a cancel.
        if any(rule.decision != "allow" for rule in rules):
            return await anyio.to_thread.run_sync(ask_policy, abandon_on_cancel=True)
        return ask_policy()

    async def _has_allowance(self, call: ToolCall) -> bool:
        from hub.policy.allowances import is_allowed

        task, spec, rules = self.record.task, self.record.spec, self._rules()

        def judge_with(more: list[Rule]) -> "Judgement":
            return self._judge_by(call, [*rules, *more])

        look = partial(is_allowed, call, Path(task.cwd), task.agent, spec.variables, judge_with)
        return spec.kind in ("run", "chat") and await anyio.to_thread.run_sync(look, abandon_on_cancel=True)

    def _rules(self) -> list[Rule]:
        task = self.record.task
        return with_kept_denials(binding(self.record.spec.rules, cli_of(task.agent)), task.cwd)

    def _judge_by(self, call: ToolCall, rules: list[Rule]) -> "Judgement":
        from hub.policy.rules import judge  # not needed to start the agent

        task = self.record.task
        return judge(
            call,
            access=task.access,
            rules=rules,
            workspace=Path(task.cwd),
            screened=call.name == "grep" and find_adapter(task.agent).screens_searches,
            record=self.record.spec.record,
            working=tuple(self.working_folders),
        )

    def _refuse(self, call: ToolCall, reason: str) -> Decision:
        decision = Decision(decision="reject", feedback=reason, by="policy")
        self._record(f"a{next(self._numbers)}", call, decision)
        return decision

    def _record_answer(self, approval: Approval, question: Question, given: Decision) -> Decision:
        """A question that goes without an answer is no denied call: the agent decides for itself."""
        answer = well_formed(question.meant_by(given.answer or "")) if given.by == "user" else ""
        decision = Decision(decision="approve" if answer else "reject", by=given.by, answer=answer or None)
        call_id = approval.tool_call.id
        self.record.emit(
            Decided(
                id=approval.id,
                call_id=call_id,
                decision=decision.decision,
                by=given.by,
                answer=decision.answer,
            )
        )
        return decision

    def _record(self, approval_id: str, call: ToolCall, decision: Decision) -> None:
        denied = self.record.task.denied
        if decision.feedback and decision.feedback.strip():  # a CLI may store any reason as the user's words
            reason = PromptPart("human" if decision.by_user else "harness", decision.feedback)
            authorship.remember(self.record.task, [reason], is_refusal=True)
        if decision.decision == "reject" and len(denied) < _MOST_DENIED:
            denied.append(call)
        self.record.emit(
            Decided(
                id=approval_id,
                call_id=call.id,
                decision=decision.decision,
                by=decision.by,
                edited_args=decision.edited_args,
                feedback=None if decision.feedback == NO_REASON else decision.feedback,  # not their words
            )
        )

    async def _wait_for_answer(self, approval: Approval, ask: Ask) -> Decision:
        task = self.record.task
        task.pending.append(approval)
        task.status = "waiting"
        try:
            self.record.emit(
                Interrupt(
                    id=approval.id,
                    tool_call=approval.tool_call,
                    allowed_decisions=approval.allowed_decisions,
                    name=approval.name,
                    question=approval.question,
                )
            )
            self._on_waiting()
            return await self._first_answer(approval, ask)
        finally:
            task.pending.remove(approval)
            task.status = "waiting" if task.pending else "running"
            self.record.save()

    async def _first_answer(self, approval: Approval, ask: Ask) -> Decision:
        """Every answer goes through one row, so that two at once cannot both count."""
        task_id = self.record.task.id
        answered = self._open[approval.id] = anyio.Event()

        async def ask_here() -> None:
            decision = await ask(approval)
            if (decision.answer or decision.for_project) and caller() != "human":
                decision = replace(decision, by="agent")  # it holds this process's terminal or pipe
            store.add_answer(task_id, approval.id, decision)
            answered.set()

        try:
            async with task_group() as group:
                group.start_soon(ask_here)
                await answered.wait()
                group.cancel_scope.cancel()
        finally:
            del self._open[approval.id]
        return store.answer(task_id, approval.id) or Decision(decision="reject")


def _identity(call: ToolCall) -> str:
    """What `always` covers: this command, or edits of these files, or else this very call."""
    return to_json(
        ["edit" if call.name in EDIT_TOOLS else call.name, call.command or call.paths or call.args]
    )


def _edited(call: ToolCall, decision: Decision) -> ToolCall:
    args = {**call.args, **(decision.edited_args or {})}
    renamed = {
        old: args[key]
        for key, old in call.args.items()
        if isinstance(old, str) and isinstance(args[key], str)
    }
    command = str(args.get("command", call.command)) if call.command else None
    return replace(call, args=args, command=command, paths=[renamed.get(path, path) for path in call.paths])
