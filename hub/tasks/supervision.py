"""The processes of one running task: marked, followed, guarded, and ended with it."""

import os
from collections.abc import Mapping
from contextlib import suppress

import anyio
import psutil

from adapters.host import system
from adapters.host.process_tree import ProcessTree
from hub.internal import Guard
from hub.store import tasks as store
from hub.task_marker import MARKERS, calling_tasks
from schemas.task import Task


class Supervision:
    """A task that owns its process claims all of that process's new descendants, orphans too."""

    def __init__(self, task: Task, *, owns_process: bool, parent: "Supervision | None") -> None:
        self.lineage: tuple[str, ...] = (*(parent.lineage if parent else calling_tasks()), task.id)
        self._task_id = task.id
        self._owns_process = owns_process
        self._has_parent = parent is not None
        self._tree = ProcessTree(MARKERS, task.id)
        self._saved: dict[int, float] = {}
        self._zombies = set[int]()
        self._guard: Guard | None = None
        if owns_process:
            system.adopt_orphans()
            self._tree.spared.update(system.descendants(os.getpid()))

    def start_guard(self) -> None:
        if not self._has_parent:
            self._guard = Guard("tasks.guard", self._task_id)
            self.spare(self._guard.process.pid)

    def mark(self, env: Mapping[str, str]) -> dict[str, str]:
        return {**env, **dict.fromkeys(MARKERS, ",".join(self.lineage))}

    def add(self, pid: int) -> None:
        self._tree.add(pid)
        self._save()

    def spare(self, pid: int | None) -> None:
        if pid is not None:
            self._tree.spared.add(pid)

    def follow(self) -> None:
        """Store what runs now: once the worker is dead, nothing else leads to a process with no marker."""
        if self._owns_process:
            self._claim_descendants()
        self._tree.follow()
        self._save()

    async def end_processes(self) -> None:
        with anyio.CancelScope(shield=True):
            if self._owns_process:
                self._claim_descendants()
            await anyio.to_thread.run_sync(self._tree.end)

    def dismiss_guard(self) -> None:
        if self._guard:
            self._guard.dismiss()

    def _claim_descendants(self) -> None:
        mine = set(system.descendants(os.getpid()))
        for pid in mine & self._tree.spared:
            self._tree.spared.update(system.descendants(pid))
        zombies = set()
        for pid in mine - self._tree.spared - self._tree.known.keys():
            with suppress(psutil.Error):
                if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                    zombies.add(pid)
                else:
                    self._tree.add(pid)
        for pid in zombies & self._zombies:  # seen twice, so it is an adopted one that nothing else waits for
            system.reap(pid)
        self._zombies = zombies

    def _save(self) -> None:
        if self._tree.known.keys() - self._saved.keys():
            self._saved = dict(self._tree.known)
            store.save_processes(self._task_id, self._saved)
