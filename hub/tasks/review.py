"""A second opinion: the diff and the user's own words go to another agent, which can only read."""

from dataclasses import dataclass, fields
from pathlib import Path

from hub.policy.restrictions import restrictions
from hub.policy.rules import may_read
from hub.sessions.briefing import goal_and_rules
from hub.sessions.reading import read_session
from hub.sessions.task_accounts import variables_to_resume
from hub.sessions.task_sessions import task_transcript
from hub.store import tasks as store
from hub.tasks.control import list_tasks
from hub.tasks.findings import findings_of
from hub.tasks.prompts import as_data
from hub.tasks.trees import require_repository
from hub.tasks.uncommitted import fitted, fork_point, uncommitted_diff
from hub.tasks.worktrees import lifecycle
from schemas.errors import HubError
from schemas.policy import Rule, binding, with_restrictions
from schemas.task import SEVERITIES, PromptPart, Review, Task, TaskSpec
from schemas.text import some_of
from schemas.transcript import Transcript

DIFF_LIMIT = 300_000

_FINDING = {
    "file": {"type": "string"},
    "line": {"type": ["integer", "null"]},
    "severity": {"type": "string", "enum": list(SEVERITIES)},
    "text": {"type": "string"},
}
_ANSWER = {
    "type": "object",
    "properties": {
        "findings": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": _FINDING,
                "required": [*_FINDING],
                "additionalProperties": False,
            },
        }
    },
    "required": ["findings"],
    "additionalProperties": False,
}
_NOTHING = "There is no uncommitted work to review."
_INSTRUCTIONS = (
    "Review the change below. Someone else wrote it. Read any file that you need, and change nothing. "
    "Report bugs, missing cases, security problems, and whatever departs from the user's goal or rules, if "
    "those are given above. Give each finding its file, its line in the new version (null for a whole file) "
    "and its severity: high if it breaks something or is unsafe, medium if it should be fixed before the "
    "change is taken, low if it can wait. Leave out praise and matters of taste. No finding is a fine answer."
)


@dataclass
class Subject:
    """What is to be reviewed, and the agent that wrote it, if that is known."""

    spec: TaskSpec
    author: str | None
    source: str | None
    notes: list[str]


class NothingToReviewError(HubError):
    """Nothing changed. A change that the reviewer may not see is another error."""


def find_subject(reference: str | None, cwd: Path, base: str | None) -> Subject:
    session = read_session(reference, cwd) if reference else _newest_work(cwd)
    if session and (task := store.get(session.id)) and store.kind_of(task.id) == "review":
        session = _newest_work(cwd)
    return subject_of(session, *_place_of(session, cwd), base)


def subject_of(session: Transcript | None, cwd: Path, start: str | None, base: str | None = None) -> Subject:
    """The changes since the user's `base`, else since `start`, where the task began, else since HEAD."""
    rules = _restrictions_on(session, cwd)
    diff = uncommitted_diff(
        cwd,
        fork_point(cwd, base) if base is not None else start,
        shows=lambda path: may_read(path, rules=rules, workspace=cwd),
        with_hidden_edits=start is not None and base is None,
    )
    notes = []
    if diff.withheld:
        notes.append(f"Not reviewed, since a rule keeps agents from them: {some_of(diff.withheld, 10)}.")
    if not diff.files:
        problem = f"There is nothing to review: no change since {base}." if base else _NOTHING
        raise (HubError if diff.withheld else NothingToReviewError)(
            " ".join([problem, *notes]),
            recovery="To review commits, name where they start: aahub review --base main",
        )
    prompt = [PromptPart("harness", goal_and_rules(session, cwd).markdown)] if session else []
    if session is None:
        notes.append("No session is known to have done this work, so the reviewer is told no goal.")
    text, cut = fitted(diff.text, DIFF_LIMIT)
    prompt += [PromptPart("harness", _INSTRUCTIONS), as_data(text, "The diff")]
    if cut:
        notes.append(
            f"The diff is over {DIFF_LIMIT:,} characters, so these are cut or only named: {some_of(cut, 10)}."
        )
        prompt.append(
            as_data("\n".join(cut[:2_000]), "Changed files that the diff has only in part, or lacks")
        )
    spec = TaskSpec(prompt=prompt, cwd=str(cwd), access="read", schema=_ANSWER, retries=1, kind="review")
    spec.rules = rules
    if session is None:
        return Subject(spec, None, None, notes)
    return Subject(spec, session.agent, session.ref, notes)


def review_of(task: Task, author: str | None) -> Review:
    findings = findings_of(task)
    return Review(
        **{field.name: getattr(task, field.name) for field in fields(Task)}, author=author, findings=findings
    )


def _restrictions_on(session: Transcript | None, cwd: Path) -> list[Rule]:
    """What its author was kept from, the reviewer is not shown."""
    kept = variables_to_resume(session.agent, session.id) if session else None
    rules = restrictions(cwd, *([session.agent] if session else []), kept=kept)
    if session and store.get(session.id):
        rules = with_restrictions(rules, store.spec_of(session.id).rules)
    return binding(rules, None)


def _newest_work(cwd: Path) -> Transcript | None:
    """The newer of this project's newest session and the newest task that changed files here."""
    candidates = []
    try:
        candidates.append(read_session(None, cwd))
    except HubError as error:
        if error.failure.class_ != "unknown_session":
            raise
    root = require_repository(cwd, "A review")
    if task := next((task for task in list_tasks(200) if _wrote_in(task, root)), None):
        candidates.append(task_transcript(task))
    return max(
        candidates, key=lambda found: found.updated_at.timestamp() if found.updated_at else 0, default=None
    )


def _wrote_in(task: Task, root: Path) -> bool:
    if task.parent or not task.changed_files:
        return False
    if task.worktree:
        return task.worktree.state == "accepted" and Path(task.worktree.repository) == root
    return Path(task.cwd).is_relative_to(root)


def _place_of(session: Transcript | None, cwd: Path) -> tuple[Path, str | None]:
    """A task's work may still be in its worktree. There it starts from what the user had."""
    task = store.get(session.id) if session else None
    if task is None or task.worktree is None or task.worktree.state != "open":
        return cwd, None
    worktree = lifecycle.readable(task)
    if worktree.empty:
        raise HubError(f"The task {task.id} has changed nothing.", recovery="Name other work, or none.")
    return Path(task.cwd), worktree.base
