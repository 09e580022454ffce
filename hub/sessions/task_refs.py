"""Which task a TASK names: an id, the start of one, or `last`."""

import os
from dataclasses import dataclass
from pathlib import Path

from hub.config.paths import closings_dir
from hub.sessions.projects import Project
from hub.store import tasks as store
from schemas.task import Task

LAST = "last"

_NOT_A_REVIEW = "+kind != 'review'"


@dataclass(frozen=True, slots=True)
class Purpose:
    """What `last` is wanted for: the rows that the command applies to, as SQL, and whether it only looks."""

    applies_to: str
    only_looks: bool = False


LOOK = Purpose(f"{_NOT_A_REVIEW} OR {store.LIVE}", only_looks=True)
READ_WORK = Purpose(_NOT_A_REVIEW, only_looks=True)
DIFF = Purpose(f"{store.WORKTREE_STATE} = 'open'", only_looks=True)
GO_ON = Purpose(_NOT_A_REVIEW)
ANSWER = Purpose("status = 'waiting'")
CANCEL = Purpose(store.LIVE)
CLOSE = Purpose(f"{store.WORKTREE_STATE} = 'open'")
UNDO = Purpose(f"{store.WORKTREE_STATE} != 'open' OR json_extract(task, '$.worktree.parts') > 0")


def find_tasks(reference: str, purpose: Purpose) -> list[Task]:
    if reference != LAST:
        return store.matching(reference)
    task = store.get(_last(purpose) or "")
    return [task] if task else []


def _last(purpose: Purpose) -> str | None:
    """With none that it applies to, the project's newest, so that the command can say why it does not."""
    project = Project(Path.cwd())

    def is_here(folder: str, worktree: str | None) -> bool:
        has_moved_here = worktree and Path(worktree) in project.folders and not os.path.lexists(folder)
        return project.holds(folder) or bool(has_moved_here)

    wanted = purpose.applies_to
    if purpose in (CLOSE, UNDO):  # the same command again means the same task, however far the first one got
        interrupted = (entry.stem for entry in closings_dir().glob("*.json") if entry.stem.isalnum())
        wanted += "".join(f" OR json_extract(task, '$.worktree.path') LIKE '%{each}'" for each in interrupted)
    choices = [wanted, _NOT_A_REVIEW, "1"] if purpose.only_looks else [wanted, _NOT_A_REVIEW]
    for condition in choices:
        for task_id, folder, worktree in store.top_level(condition):
            if is_here(folder, worktree):
                return task_id
    elsewhere = (row[0] for condition in choices for row in store.top_level(condition))
    return next(elsewhere, None) if purpose.only_looks else None
