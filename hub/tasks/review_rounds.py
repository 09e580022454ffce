"""A task's `reviewer`: each time that its work passes the check, a child task reviews it."""

from dataclasses import replace
from pathlib import Path

import anyio

from adapters.protocol import Spawn
from hub.agents.models import agent_and_model, on_agent
from hub.sessions.task_sessions import task_transcript
from hub.store import tasks as store
from hub.tasks import findings
from hub.tasks.record import TaskRecord
from hub.tasks.review import NothingToReviewError, subject_of
from hub.tasks.trees import require_repository, tree_on_disk
from schemas.errors import HubError
from schemas.events import Notice
from schemas.task import PromptPart, ReviewResult, Task

_AGAIN = "An earlier review found what follows, and its author knows. Report again all that still holds."


class ReviewRounds:
    def __init__(self, record: TaskRecord, reviewer: str, spawn: Spawn) -> None:
        self._record = record
        self._reviewer = reviewer
        self._spawn = spawn
        self._earlier = _earlier_review(record.task)

    async def begin(self) -> None:
        """Before the author starts. Work that has not passed yet stays part of what is reviewed."""
        task, earlier = self._record.task, self._earlier
        agent, model = agent_and_model(self._reviewer)
        if agent == task.agent and model in (None, task.model):
            self._record.warn(f"{agent} reviews its own work, so this is no second opinion.")
        if task.worktree:
            since = task.worktree.base
        elif earlier and not earlier.passed:
            since = earlier.since
        else:
            since = await anyio.to_thread.run_sync(_files_now, Path(task.cwd))
        task.review = ReviewResult(agent=agent, since=since, findings=earlier.findings if earlier else [])
        self._record.save()

    async def judge(self, *, has_changed: bool) -> None:
        """Raises HubError: `review_failed` on serious findings, `reviewer_error` with no verdict."""
        task, earlier = self._record.task, self._earlier
        assert task.review
        if earlier and earlier.passed and not has_changed:
            task.review = earlier
            return
        try:
            review = await self._review(task.review)
        except NothingToReviewError:
            if task.review.rounds:
                raise findings.review_failed(
                    f"All the work was taken back after the review by {task.review.agent}, so none is done.",
                    findings.at_least(findings.SERIOUS, task.review.findings),
                    f'Say what to do instead: aahub tasks reply {task.id} "..."',
                ) from None
            task.review.findings = []
            self._record.warn(f"{task.review.agent} reviewed nothing, since git sees no change.")
            return
        except HubError as error:
            raise HubError(
                f"The work is done but not reviewed: {task.review.agent} gave no verdict "
                f"({error.failure.class_}). {error}",
                recovery=f"To have it reviewed now: aahub review {task.id} --agent AGENT",
                error_class="reviewer_error",
            ) from None
        task.review.findings = findings.findings_of(review)
        serious = findings.at_least(findings.SERIOUS, task.review.findings)
        task.review.passed = not serious
        if serious:
            by_itself = "" if self._record.spec.retries else ", or use --retries N"
            raise findings.review_failed(
                f"The review by {review.agent} has {len(serious)} serious finding(s).",
                serious,
                f'`aahub tasks reply {task.id} "fix them"` sends them back{by_itself}.',
            )
        self._record.emit(Notice(text=f"The review by {review.agent} has no serious finding."))

    async def _review(self, result: ReviewResult) -> Task:
        record = self._record
        record.flush()
        subject = await anyio.to_thread.run_sync(
            lambda: subject_of(task_transcript(record.task), Path(record.task.cwd), result.since)
        )
        for text in subject.notes:
            record.warn(text)
        if earlier := findings.still_open(record.task):
            subject.spec.prompt += [PromptPart("harness", _AGAIN), *earlier]
        child = self._spawn(on_agent(subject.spec, self._reviewer))
        result.task, result.rounds = child.id, result.rounds + 1
        record.save()
        record.emit(Notice(text=f"{result.agent} reviews the work, as the task {child.id}."))
        review = await child.wait()
        if review.error:
            raise HubError.of(review.error)
        return review


def _earlier_review(task: Task) -> ReviewResult | None:
    """That of the tasks which this one goes on from, while their work is in its folder."""
    while previous := store.get(task.previous or store.spec_of(task.id).takes_over or ""):
        if previous.cwd != task.cwd and not previous.is_accepted:
            break
        if previous.review:
            return replace(previous.review)
        task = previous
    return None


def _files_now(cwd: Path) -> str:
    return tree_on_disk(require_repository(cwd, "A review"))
