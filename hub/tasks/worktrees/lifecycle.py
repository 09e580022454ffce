"""All that is done with a task's worktree, by one process at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hub.config.locks import changing
from hub.config.paths import closings_dir
from hub.failures import explain
from hub.git import TIMEOUT_SECONDS, git, head_commit, repository_root
from hub.store import tasks as store
from hub.tasks.guard import settle
from hub.tasks.trees import diff_trees
from hub.tasks.worktrees import accepting, checkouts, commits, conflicts, merging, steps
from hub.tasks.worktrees.accepting import Acceptance
from hub.tasks.worktrees.kept import Kept, remove_tree
from hub.tasks.worktrees.steps import Closing
from hub.tasks.worktrees.swap import Swap
from hub.tasks.worktrees.work import Work, filtered_files, work_in
from schemas.errors import HubError
from schemas.task import Task, TaskDiff, Worktree
from schemas.text import some_of


@dataclass(slots=True)
class Outcome:
    """`notes` name all that was left out, kept or overwritten."""

    task: Task
    summary: str
    notes: list[str]


def worktree_of(task: Task) -> Worktree:
    if task.worktree is None:
        changed = f" It changed: {some_of(task.changed_files, 10)}." if task.changed_files else ""
        raise HubError(
            f"The task {task.id} has no worktree: it works directly in {task.cwd}.{changed}",
            recovery="See `git diff` there. To keep a task's work apart, start it with --worktree.",
        )
    return task.worktree


def owner_of(folder: Path) -> Task | None:
    """The task whose open worktree, empty or not, the folder is in."""
    for top in (folder, *folder.parents):
        if (worktree := store.worktree(top.name)) and (worktree.path, worktree.state) == (str(top), "open"):
            return store.get(worktree.id)
    return None


def make_ready(task: Task) -> Worktree:
    """Its worktree, to work in. One that is empty is made anew, from what the user sees now."""
    with _in_turn(task) as (worktree, _):
        if _readable(worktree).empty:
            worktree = checkouts.fill(worktree)
            store.save_worktree(worktree)
            Path(task.cwd).mkdir(parents=True, exist_ok=True)
        return worktree


def copy_work(source: Task, task: Task) -> None:
    """Make the task's worktree a copy of the source's, so that accepting it takes the work of both."""
    with _in_turn(source) as (original, _):
        if not _readable(original).empty:
            copy = replace(worktree_of(task), base=original.base, empty=False)
            kept, start = Kept(copy), git(original.path, "rev-parse", Kept(original).ref)
            kept.pin(start)
            kept.store(copy.base)
            checkouts.check_out(copy, head_commit(original.path) or start, work_in(original).tree)
            kept.needs_setup.touch()
            store.save_worktree(copy)
            Path(task.cwd).mkdir(parents=True, exist_ok=True)


def readable(task: Task) -> Worktree:
    """Its open worktree, with all that git needs to read the work."""
    with _in_turn(task) as (worktree, _):
        return _readable(worktree)


def diff(task: Task) -> TaskDiff:
    """The task's work, committed or not. Paths are from the repository's top."""
    with _in_turn(task) as (worktree, _):
        if _readable(worktree).empty:
            return TaskDiff(task=task.id, files=[], added_lines=0, removed_lines=0, patch="")
        work = work_in(worktree)
        found = diff_trees(Path(worktree.path), worktree.base, work.tree)
    return TaskDiff(
        task=task.id,
        files=found.files,
        added_lines=sum(each.added_lines or 0 for each in found.stats),
        removed_lines=sum(each.removed_lines or 0 for each in found.stats),
        patch=found.patch.decode("utf-8", "surrogateescape"),
        left_out=work.left_out,
        stats=found.stats,
    )


def accept(task: Task, how: Acceptance | None = None, *, title: str = "") -> Outcome:
    """Take the work, or the part that is asked for, whole or not at all. `title` names a commit."""
    how = how or Acceptance()
    with _in_turn(task) as (worktree, finished):
        if finished and finished.action == "accept" and finished.paths in ([], list(how.paths)):
            return _outcome(task, finished)
        _require_idle(worktree)
        closing, work = accepting.plan(_readable(worktree), how, title or f"Work of the task {task.id}")
        if work:
            _freeze(closing, work)
        steps.start(closing)
    return _outcome(task, closing)


def merge_users_files(task: Task) -> tuple[list[str], list[str]]:
    """Bring the worktree up to date with them. Returns the conflicts with markers, and those without."""
    with _in_turn(task) as (worktree, _):
        _require_idle(worktree)
        if not _readable(worktree).empty:
            work = work_in(worktree).tree
            if unresolved := conflicts.left_unresolved(worktree, work):
                return unresolved, []
            if merge := conflicts.prepare_merge(worktree, work):
                base, names, unmarked = merge
                Kept(worktree).store(worktree.base, base, work)
                steps.start(Closing(action="merge", worktree=replace(worktree, base=base), stays_open=True))
                return [name for name in names if name not in unmarked], unmarked
    raise HubError(
        f"The work of {task.id} has no conflict with your files, so there is nothing to hand back.",
        recovery=f"Take it with `aahub tasks accept {task.id}`.",
    )


def require_discardable(task: Task) -> None:
    _require_discardable(task, store.worktree(worktree_of(task).id) or worktree_of(task))


def _require_discardable(task: Task, worktree: Worktree) -> None:
    if worktree.state == "accepted":
        where = f"on the branch {worktree.branch}" if worktree.branch else "in your files"
        raise HubError(
            f"The work of {task.id} was already accepted, and is {where}.",
            recovery=f"To take it back: aahub tasks undo {task.id}",
        )
    _require_idle(worktree)


def discard(task: Task) -> Outcome:
    with _in_turn(task) as (worktree, _):
        _require_discardable(task, worktree)
        discarded = replace(worktree, state="discarded", empty=not Path(worktree.path).exists())
        closing = Closing(action="discard", worktree=discarded if worktree.state == "open" else worktree)
        if worktree.state == "open":
            remove_tree(Kept(worktree).accepted)  # from an accept that was refused
            with suppress(HubError):  # what git cannot read is kept as a folder
                if not _readable(worktree).empty:
                    _freeze(closing, work_in(worktree))
            steps.start(closing)
    return _outcome(task, closing)


def undo(task: Task) -> Outcome:
    """Take the last accept or discard back. The worktree is open, and has that work again."""
    with _in_turn(task) as (worktree, finished):
        if finished and finished.action == "undo":
            return _outcome(task, finished)
        done = _last_closing(task, worktree)
        before = done.before or worktree
        reopened = replace(before, state="open", repository=worktree.repository)
        closing = replace(done, action="undo", worktree=reopened, notes=[])
        if closing.tree or closing.stays_open:
            checkouts.require_origin(worktree)
        closing.move = done.move and commits.taking_back(Path(worktree.repository), done.move)
        merging.prepare_undo(reopened)
        if closing.move and not closing.move.index:
            closing.notes = [f"The branch {closing.move.branch} is removed."]
        elif closing.move:
            closing.notes = [f"The commit {closing.move.commit[:10]} is taken back."]
        if Swap(Path(worktree.repository), closing.kept.accepted).names():
            closing.notes += [f"Its work is taken out of your files in {worktree.repository}."]
        steps.start(closing)
    return _outcome(task, closing)


def _last_closing(task: Task, worktree: Worktree) -> Closing:
    is_open = worktree.state == "open"
    if is_open and not worktree.parts:
        raise HubError(
            f"The worktree of {task.id} is open: there is no accept or discard to undo.",
            recovery=f"See its work with `aahub tasks diff {task.id}`.",
        )
    by_hand = "To take accepted work back, see `git diff` and use `git restore`."
    record = Kept(replace(worktree, parts=worktree.parts - is_open)).closing
    if not record.exists():
        problem = f"The worktree of {task.id} was {worktree.state} by an aahub that kept nothing to undo it."
        raise HubError(problem, recovery=by_hand)
    done = Closing.read(record)
    if is_open:
        _require_idle(_readable(worktree))
        if done.worktree.base != worktree.base:
            problem = "Nothing was undone, because your files have been merged into the worktree since."
            raise HubError(problem, recovery=by_hand, error_class="conflict")
    return done


def clear_if_empty(task: Task) -> Worktree:
    """At its task's end, remove a checkout that holds no work and that no other task waits for."""
    with _in_turn(task) as (worktree, _):
        is_wanted = any(other.id != task.id for other in _live_in(worktree))
        if worktree.state == "open" and not (
            worktree.empty or worktree.parts or is_wanted or holds_work(worktree)
        ):
            worktree = checkouts.emptied(worktree)
            steps.start(Closing(action="clear", worktree=worktree))
        return worktree


def forget(task: Task) -> bool:
    """Remove its worktree and all that was kept for it. False, and nothing goes, if it holds work."""
    with _in_turn(task) as (worktree, _):
        if _live_in(worktree) or holds_work(worktree):
            return False
        if worktree.state == "open" and not worktree.empty:
            steps.start(Closing(action="clear", worktree=checkouts.emptied(worktree)))
        elif Kept(worktree).folder.exists():
            checkouts.remove(worktree)
            Kept(worktree).drop()
        return True


def holds_work(worktree: Worktree) -> bool:
    """True also where git can no longer tell, so that nothing is dropped on a guess."""
    if worktree.state != "open" or worktree.empty or not Path(worktree.path).exists():
        return False
    try:
        return not work_in(_readable(worktree)).is_empty
    except HubError:
        return True


def finish_interrupted(besides: Worktree | None = None) -> list[str]:
    """Finish or reverse what a killed process left, and say which. One that is at work is left to it."""
    notes = []
    with suppress(HubError), changing("closing", "a worktree", patience=0):
        for entry in sorted(closings_dir().glob("*.json")):
            if besides and entry.stem == besides.id:
                continue
            try:
                closing = _interrupted(entry)
                verb = "accept --hand-back" if closing.action == "merge" else closing.action
                what = f"`tasks {verb} {entry.stem}` was interrupted"
                has_begun = steps.resume(closing)
            except Exception as error:
                state = "cannot be finished yet" if entry.exists() else "is rolled back"
                notes.append(f"Closing the worktree of {entry.stem} {state}. {explain(error).message}")
            else:
                if closing.action != "clear":
                    ending = ", and is now finished." if has_begun else " before it changed anything."
                    notes += [what + ending, *(closing.notes if has_begun else [])]
    return notes


@contextmanager
def _in_turn(task: Task) -> Iterator[tuple[Worktree, Closing | None]]:
    """The worktree as it is once we have the lock, and the interrupted closing that was finished first."""
    worktree = worktree_of(task)
    with changing("closing", "a worktree", patience=TIMEOUT_SECONDS):
        finished = None
        if (entry := closings_dir() / f"{worktree.id}.json").exists():
            closing = _interrupted(entry)
            try:
                finished = closing if steps.resume(closing) else None
            except HubError:
                if entry.exists():  # else it was reversed, and all is as before it
                    raise
        stored = store.worktree(worktree.id) or worktree
        if (worktree := checkouts.follow_repository(stored)) != stored:
            store.save_worktree(worktree)
        yield worktree, finished


def _interrupted(entry: Path) -> Closing:
    closing = Closing.read(entry)
    closing.worktree = checkouts.follow_repository(closing.worktree)
    return closing


def _readable(worktree: Worktree) -> Worktree:
    if worktree.state != "open":
        raise HubError(
            f"This worktree was already {worktree.state}.",
            recovery=f"To open it again: aahub tasks undo {worktree.id}",
        )
    if not worktree.empty:
        checkouts.require_checkout(worktree)
    return worktree


def _live_in(worktree: Worktree) -> list[Task]:
    """Also those that were only started in its folder, such as one that its agent delegated."""
    inside = (task for task in store.live() if Path(task.cwd).is_relative_to(worktree.path))
    return [task for task in map(settle, inside) if task.is_live]


def _require_idle(worktree: Worktree) -> None:
    for busy in _live_in(worktree):
        raise HubError(
            f"The task {busy.id} is still {busy.status} in this worktree.",
            recovery=f"Run `aahub tasks wait {busy.id}` or `aahub tasks cancel {busy.id}` first.",
        )


def _freeze(closing: Closing, work: Work) -> None:
    worktree = closing.worktree
    # An orphan branch has no commit yet.
    head = head_commit(worktree.path) or git(worktree.path, "rev-parse", Kept(worktree).ref)
    Kept(worktree).store(worktree.base, head, work.tree, *work.commits)
    closing.head, closing.tree = head, work.tree
    closing.left_out = [*work.ignored, *work.submodules, *filtered_files(worktree, work.tree)]


def _outcome(task: Task, closing: Closing) -> Outcome:
    worktree = closing.worktree
    next_steps = f"aahub tasks diff|accept|discard {task.id}"
    if closing.action == "undo":
        state = "has that part again" if closing.stays_open else "is open again"
        summary = f"The worktree of {task.id} {state}: {next_steps}"
    elif closing.action == "discard":
        summary = f"The worktree of {task.id} is gone. To bring it back: aahub tasks undo {task.id}"
    elif result := _where_it_is(closing):
        what = "That part of the work" if closing.stays_open else "The work"
        summary = f"{what} of {task.id} is now {result}. To take it back: aahub tasks undo {task.id}"
    else:
        summary = f"The task {task.id} has no change left to take, so nothing was applied."
    if closing.action == "accept" and closing.stays_open:
        summary += f"\nThe rest is still in its worktree: {next_steps}"
    task = replace(task, worktree=worktree, warnings=[*task.warnings, *closing.notes])
    return Outcome(task, summary, closing.notes)


def _where_it_is(closing: Closing) -> str | None:
    repository, move = closing.kept.repository, closing.move
    where = "" if repository_root(os.curdir) == repository else f" in {repository}"
    if move and move.index:
        return f"in your files{where}, committed as {move.commit[:10]}"
    if move:
        return (
            f"on the new branch {move.branch}{where}, as {move.commit[:10]}, and your files are as they were"
        )
    return f"in your files{where}, uncommitted" if Swap(repository, closing.kept.accepted).names() else None
