"""The work of one task: wait for its turn, prepare its workspace, prompt its agent, verify the result."""

import os
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from adapters.driver.api_errors import ModelLimitError
from adapters.protocol import AgentRequest, AttachedImage, Launch, Outcome, Run, Spawn
from adapters.registry import without_outer_sessions
from hub.agents.catalog import find_adapter
from hub.agents.choose import choose_agent
from hub.agents.limits import record_limits
from hub.agents.logins import for_account
from hub.agents.models import model_and_effort, require_abilities, shares_usual_quota
from hub.config.accounts import account_key, cli_of
from hub.config.paths import private_dir, work_dir
from hub.policy.restrictions import restrictions
from hub.policy.trust import by_trust
from hub.sessions.instruction_files import POINTER, pointer_for
from hub.sessions.projects import Project
from hub.store import tasks as store
from hub.tasks import findings, structured, verification, workspace
from hub.tasks.answer import AnswerCheck
from hub.tasks.approvals import Gate
from hub.tasks.changes import Snapshot, changed_since, has_committed, snapshot
from hub.tasks.control import get_task, latest, require_workspace, session_to_continue
from hub.tasks.record import TaskRecord
from hub.tasks.supervision import Supervision
from hub.tasks.told_rules import with_kept_rules
from schemas.agents import Limits
from schemas.errors import HubError
from schemas.events import Notice, WorkspaceChanged
from schemas.policy import Access, binding, with_restrictions
from schemas.task import PromptPart, Task
from schemas.text import some_of

if TYPE_CHECKING:
    from hub.tasks.review_rounds import ReviewRounds

_QUEUE_POLL_SECONDS = 0.25


class Execution:
    def __init__(self, record: TaskRecord, gate: Gate, supervision: Supervision, spawn: Spawn) -> None:
        self.record = record
        self.task = record.task
        self.spec = record.spec
        self._gate = gate
        self._supervision = supervision
        self._spawn = spawn
        self._resume = record.spec.resume
        self._before: Snapshot | None = None
        self._reviews: ReviewRounds | None = None

    async def wait_for_turn(self) -> None:
        # Before any queueing, so that it starts from what the user saw when they asked.
        if self.spec.worktree and self.spec.previous is None:
            await workspace.open_worktree(self.record)
        if self.spec.after:
            await _ended(self.spec.after, through_failover=True)
        if self.spec.previous:
            # A reply goes to whichever task has the work; a failover is that task.
            self._follow(await _ended(self.spec.previous, through_failover=self.spec.reply))
        if self.spec.not_before:
            await _time_comes(self.spec.not_before)
        if self.spec.previous and self.task.worktree:
            await workspace.open_worktree(self.record)

    def _follow(self, previous: Task) -> None:
        task = self.task
        if previous.status == "cancelled" and (previous.ended_at or task.created_at) > task.created_at:
            message = f"The task {previous.id}, which this one was queued behind, was cancelled."
            raise HubError(message, recovery="Send it again if you still want it.", error_class="cancelled")
        if self.spec.reply and previous.is_accepted and task.worktree is None:
            workspace.warn_of_work_apart(self.record, previous)
            return
        require_workspace(previous)
        task.cwd, task.worktree = previous.cwd, previous.worktree
        if self.spec.reply:
            self._resume = session_to_continue(previous)
            if previous.agent != task.agent or previous.id != self.spec.previous:  # after a failover
                took_over = store.spec_of(previous.id)
                task.agent, task.model = previous.agent, took_over.model
                self.spec.model, self.spec.effort = took_over.model, took_over.effort

    async def work(self, run: Run | None) -> None:
        task = self.task
        task.status, task.started_at = "running", datetime.now(UTC)
        self.record.save()
        launch = await anyio.to_thread.run_sync(
            lambda: choose_agent(task.agent, cwd=Path(task.cwd), kept=self.spec.variables)
        )
        require_abilities(self.spec, task.agent)
        for warning in launch.warnings:
            self.record.warn(warning)
        if task.worktree:
            await workspace.set_up_worktree(self.record, self._supervision.mark(os.environ))
        Project(Path(task.cwd)).remember()
        workspace.warn_of_other_writers(self.record, self._supervision.lineage)
        self._before = await anyio.to_thread.run_sync(snapshot, Path(task.cwd))
        launch = replace(launch, env=self._supervision.mark(without_outer_sessions(launch.env)))
        if self.spec.reviewer and task.access != "read":
            from hub.tasks.review_rounds import ReviewRounds

            self._reviews = ReviewRounds(self.record, self.spec.reviewer, self._spawn)
            await self._reviews.begin()
        await self._prompt_until_verified(run or find_adapter(task.agent).runner.run, launch)
        if self.spec.fail_on:
            findings.require_none(task, self.spec.fail_on)

    async def wrap_up(self) -> None:
        """Once nothing of the task runs any more, however it ended."""
        shutil.rmtree(private_dir("scratch", under=work_dir()) / self.task.id, ignore_errors=True)
        if self._before is None:
            return
        if changed := await anyio.to_thread.run_sync(changed_since, self._before):
            self.task.changed_files = changed
            self.record.emit(
                WorkspaceChanged(cwd=self.task.cwd, worktree=self.task.worktree, changed_files=changed)
            )
        for warning in self._before.warnings:
            self.record.warn(warning)

    async def _prompt_until_verified(self, run: Run, launch: Launch) -> None:
        prompt = self.spec.prompt
        for retries_left in range(self.spec.retries, -1, -1):
            outcome = await self._prompt(run, launch, prompt, is_first=retries_left == self.spec.retries)
            try:
                await self._verify(outcome)
                return
            except HubError as error:
                if not retries_left or self._gate.failure() or error.failure.class_ == "reviewer_error":
                    raise
                problem, *details = error.failure.message.splitlines()
                found = details if error.failure.class_ == "review_failed" else []
                said = "\n".join([f"{problem} Sending it back to the agent.", *found])
                self.record.emit(Notice(text=said, level="retry"))
                self._resume = self.record.session_id
                prompt = [
                    *([] if self._resume else self.spec.prompt),
                    *verification.correction(self.task, error),
                ]

    async def _prompt(self, run: Run, launch: Launch, prompt: list[PromptPart], *, is_first: bool) -> Outcome:
        task, spec = self.task, self.spec
        if spec.schema is not None:
            prompt = [*prompt, structured.instruction(spec.schema)]
        is_whole = is_first or not self._resume  # else the session has the request already
        if prompt and is_whole:
            prompt = with_kept_rules(self._with_pointer(prompt), self.record)
        if prompt:
            self.record.note_prompt(prompt)
        no_session, account = anyio.Event(), account_key(task.agent, launch.env)
        # Before each prompt, since those files may have changed. A rule that was met stays.
        spec.rules = with_restrictions(
            spec.rules, restrictions(Path(task.cwd), task.agent, kept=spec.variables)
        )
        trusted, untrusted = self._settings_by_trust()
        model, effort = model_and_effort(spec, task.agent)
        request = AgentRequest(
            task_id=task.id,
            prompt=prompt,
            cwd=Path(task.cwd),
            launch=launch,
            scratch=private_dir("scratch", task.id, under=work_dir()),
            access=task.access,
            rules=binding(spec.rules, cli_of(task.agent)),
            trusted=not untrusted,
            trusted_files=trusted,
            untrusted_files=untrusted,
            model=model,
            effort=effort,
            images=[AttachedImage(Path(path)) for path in spec.images if is_whole],
            ask=self._gate.put_questions if self._gate.takes_questions else None,
            resume=self._resume,
            schema=spec.schema,
            role=spec.role,
            record=spec.record,
            decide=self._gate.decide,
            spawn=self._spawn,
            on_process=self._on_process,
            on_limits=lambda limits: record_limits(account, limits),
            on_working_folder=self._gate.working_folders.add,
            on_access=self._change_access,
            ephemeral=spec.kind == "check",
            on_no_session=no_session.set,
        )
        started, tells_of_agent = datetime.now(UTC), shares_usual_quota(spec, task.agent)
        answer_check = AnswerCheck(self.record.emit)
        try:
            outcome = await run(request, answer_check.emit)
        except HubError as error:
            error.failure.recovery = for_account(
                error.failure.recovery,
                find_adapter(task.agent),
                launch.env,
                on_login=error.failure.class_ == "auth",
            )
            if error.failure.class_ == "quota" and tells_of_agent and not isinstance(error, ModelLimitError):
                reset = error.failure.resets_at
                record_limits(
                    account,
                    Limits(spent=True, used_percent=100, resets_at=reset, read_at=datetime.now(UTC)),
                )
            raise
        finally:
            if no_session.is_set():
                self.record.forget_session()
        if tells_of_agent:
            record_limits(account, Limits(read_at=started))  # it worked, so it is not locked out
        task.result = outcome.result
        if spec.schema is None and not self._gate.failure():  # each of those has its own verdict
            await answer_check.require_answer(find_adapter(task.agent).label, outcome, self._work_shows)
        return outcome

    def _with_pointer(self, prompt: list[PromptPart]) -> list[PromptPart]:
        """To the instruction files that the agent would not load, once in a session."""
        task, adapter = self.task, find_adapter(self.task.agent)
        in_brief = any(part.author == "harness" and POINTER in part.text for part in prompt)
        if self._resume or in_brief or adapter.reads_kept_rules or self.spec.kind == "check":
            return prompt
        text = pointer_for(adapter, Path(task.cwd), task.access, binding(self.spec.rules, adapter.cli))
        return [*prompt, PromptPart("harness", text)] if text else prompt

    async def _work_shows(self) -> bool:
        """To the check that follows, on disk, or as a commit."""
        before = self._before
        assert before
        return bool(
            self.spec.check
            or await anyio.to_thread.run_sync(lambda: has_committed(before) or changed_since(before))
        )

    def _change_access(self, access: Access) -> None:
        self.task.access = self.spec.access = access
        self.record.save()

    def _on_process(self, pid: int) -> None:
        self._supervision.add(pid)
        verification.load_claim_check()

    def _settings_by_trust(self) -> tuple[list[Path], list[Path]]:
        cwd = Path(self.task.cwd)
        trusted, untrusted = by_trust(cwd, agent=self.task.agent)
        if untrusted:
            names = some_of([os.path.relpath(file, cwd) for file in untrusted], 5)
            self.record.warn(
                "The project's own agent settings are not used until you run `aahub trust`,"
                f" but for their deny and ask rules: {names}"
            )
        return trusted, untrusted

    async def _verify(self, outcome: Outcome) -> None:
        if self.spec.check:
            await verification.run_check(self.record, self.spec.check, self._supervision.mark(os.environ))
        if self.spec.schema is not None:
            self.task.structured = await structured.structured_result(outcome, self.spec.schema)
        if self._reviews and self._before and not self._gate.failure():
            changed = await anyio.to_thread.run_sync(changed_since, self._before)
            await self._reviews.judge(has_changed=bool(changed))


async def _time_comes(moment: datetime) -> None:
    """By the wall clock, which also runs while the machine sleeps, but no longer if that is set back."""
    with anyio.move_on_after((moment - datetime.now(UTC)).total_seconds()):
        while (left := (moment - datetime.now(UTC)).total_seconds()) > 0:
            await anyio.sleep(min(left, 30))


async def _ended(task_id: str, *, through_failover: bool) -> Task:
    while (task := latest(get_task(task_id)) if through_failover else get_task(task_id)).is_live:
        await anyio.sleep(_QUEUE_POLL_SECONDS)
    return task
