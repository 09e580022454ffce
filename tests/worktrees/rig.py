"""Ended tasks with a worktree, made in this process. The test then does what an agent would."""

import os
from pathlib import Path

from hub.store import tasks as store
from hub.tasks.record import end_task, new_task
from hub.tasks.worktrees import checkouts, lifecycle
from schemas.task import TaskSpec, Worktree

LINES = "".join(f"line {number}\n" for number in range(20))


def ended_task(cwd, **fields):
    spec = TaskSpec(prompt=[], cwd=str(cwd), agent="hub", access="edit", **fields)
    task = new_task(spec)
    end_task(task, None)
    store.insert(task, spec, None)
    return task


def worktree_task(cwd):
    """The task, and its checkout."""
    task = ended_task(cwd)
    task.worktree = checkouts.plan_worktree(cwd, task.id)
    task.cwd = task.worktree.path
    store.save(task)
    task.worktree = lifecycle.make_ready(task)
    return task, Path(task.cwd)


def worktree_task_of_first_release(box):
    """Its HEAD is a commit of the user's uncommitted work, and nothing else is kept for it."""
    task = ended_task(box.project)
    index = {"GIT_INDEX_FILE": box.tmp / "index"}
    box.run("git", "add", "-A", env=index).ok()
    tree = box.run("git", "write-tree", env=index).stdout.strip()
    base = box.git("commit-tree", "-p", "HEAD", "-m", "Uncommitted work from before the task", tree).strip()
    task.cwd = str(box.aahub_home / "worktrees" / task.id)
    box.git("update-ref", f"refs/aahub/{task.id}", base)
    box.git("worktree", "add", "--detach", task.cwd, base)
    task.worktree = Worktree(path=task.cwd, repository=str(box.project), base=base)
    store.save(task)
    return task, Path(task.cwd)


def files(folder, *, modes=False):
    """Each file's bytes, or a link's target."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *names) if name != ".git"):
            if path.is_symlink() or path.is_file():
                content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
                found[path.relative_to(folder).as_posix()] = (
                    (content, path.lstat().st_mode) if modes else content
                )
    return found


def git_state(box):
    refs = box.git("for-each-ref", "refs/heads", "refs/stash", "refs/tags")
    return (box.project / ".git/index").read_bytes(), refs, box.git("worktree", "list")
