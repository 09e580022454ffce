"""Tasks as the lines of a list: those that wait first, and children under their parents."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from rich.text import Text

from hub.sessions.task_sessions import title_of
from hub.tasks.control import list_tasks
from hub.ui.conversation import as_one, first_of
from hub.ui.text import plain
from hub.wording.tasks import STATUS_STYLES, tokens_of
from hub.wording.times import duration, relative_time
from schemas.task import Task
from schemas.text import one_line

LISTED = 100
MARKS = {"queued": "○", "running": "●", "waiting": "▲", "succeeded": "✓", "failed": "✗", "cancelled": "–"}


def status_mark(status: str, text: str = "") -> Text:
    return plain(f"{MARKS[status]} {text}", STATUS_STYLES.get(status, "dim"))


class TaskRows:
    """A task and its replies are one row, which has the first one's id and title."""

    def __init__(self) -> None:
        self._starts: dict[str, tuple[str, str]] = {}

    def start_of(self, task: Task) -> tuple[str, str]:
        """The id and the title of its conversation."""
        if task.id not in self._starts:
            first = first_of(task)
            self._starts[task.id] = self._starts.get(first.id) or (first.id, title_of(first))
        return self._starts[task.id]

    def read(self) -> tuple[dict[str, Task], dict[str, Text]]:
        tasks = sorted(list_tasks(LISTED), key=lambda task: task.created_at)
        row_of = {task.id: self.start_of(task)[0] for task in tasks}
        turns = defaultdict[str, list[Task]](list)
        for task in tasks:
            turns[row_of[task.id]].append(task)
        current = {name: as_one(each) for name, each in turns.items()}
        nodes = [
            replace(task, id=name, parent=row_of.get(task.parent or "")) for name, task in current.items()
        ]
        return current, {
            node.id: self._row(current[node.id], depth, len(turns[node.id])) for node, depth in as_tree(nodes)
        }

    def _row(self, task: Task, depth: int, turns: int) -> Text:
        when = duration(task.seconds_run) if task.is_live else relative_time(task.created_at)
        who = one_line(task.name or task.agent if depth else task.agent, 11)
        has_work = task.open_worktree and not task.is_live and not depth
        return Text.assemble(
            status_mark(task.status, f"{task.status:<10}"),
            plain(f"{who:<11}", "magenta" if depth else "blue"),
            plain(f"{when:>8}{tokens_of(task.usage):>7}  ", "dim"),
            plain(f"{'  ' * (depth - 1)}└ " if depth else "", "dim"),
            plain("± " if has_work else "", "yellow"),
            plain(f"{turns} turns · " if turns > 1 else "", "dim"),
            plain(self.start_of(task)[1]),
        )


def as_tree(tasks: list[Task]) -> list[tuple[Task, int]]:
    """Each task with its depth. A family stands where its most urgent member would."""
    known = {task.id for task in tasks}
    children = defaultdict[str | None, list[Task]](list)
    for task in sorted(tasks, key=lambda task: task.created_at):
        children[task.parent if task.parent in known else None].append(task)

    def family(task: Task, depth: int) -> Iterator[tuple[Task, int]]:
        yield task, depth
        for child in children[task.id]:
            yield from family(child, depth + 1)

    families = [list(family(root, 0)) for root in reversed(children[None])]
    families.sort(key=lambda members: min((not task.pending, not task.is_live) for task, _ in members))
    return [member for members in families for member in members]
