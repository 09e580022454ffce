"""A task, its replies and whatever took over from them, as one conversation."""

from dataclasses import replace

from rich.text import Text

from hub.store import tasks as store
from hub.tasks.findings import findings_of
from hub.ui.feed import KEPT, Feed
from hub.ui.text import plain
from schemas.task import Task, Usage, finding_lines


def _goes_on(earlier: Task, task: Task) -> bool:
    return earlier.next == task.id or store.spec_of(task.id).reply


def first_of(task: Task) -> Task:
    while task.previous and (earlier := store.get(task.previous)) and _goes_on(earlier, task):
        task = earlier
    return task


def as_one(turns: list[Task]) -> Task:
    """The turn that runs now, or else the last, with the tokens and the changed files of them all."""
    current = next((task for task in turns if task.is_live), turns[-1])
    changed = dict.fromkeys(name for task in turns if task.cwd == current.cwd for name in task.changed_files)
    return replace(current, usage=sum((task.usage for task in turns), Usage()), changed_files=list(changed))


class Conversation:
    """Read off the thread that draws."""

    def __init__(self, task_id: str = "") -> None:
        self.task_id = task_id
        self.context_window: int | None = None
        self._turns: list[Task] = []
        self._feeds: dict[str, Feed] = {}
        self._ended = set[str]()

    def lines(self, width: int, *, details: bool) -> list[Text]:
        """Turns are read from the last one back, until the log is full."""
        shown: list[Text] = []
        for task in reversed(self._find_turns()):
            if len(shown) >= KEPT:
                return [plain(f"Earlier turns: `aahub sessions show {task.id}`", "dim"), *shown]
            shown = self._feed_of(task).lines(width, details=details) + shown
        return [shown[0][1:], *shown[1:]] if shown and shown[0].plain.startswith("\n") else shown

    def _find_turns(self) -> list[Task]:
        if not self._turns and (task := store.get(self.task_id)):
            self._turns = [first_of(task)]
        known = {task.id for task in self._turns}
        for task in self._turns:  # which grows meanwhile
            later = [each for each in store.continuations(task.id) if each.id not in known]
            self._turns += [each for each in later if _goes_on(task, each)]
        return sorted(self._turns, key=lambda task: task.created_at)

    def _feed_of(self, task: Task) -> Feed:
        feed = self._feeds.setdefault(task.id, Feed(task.id))
        if task.id not in self._ended:
            task = store.get(task.id) or task
            feed.catch_up(tokens=task.is_live)
            self.context_window = self.context_window or feed.context_window
            if not task.is_live:
                self._ended.add(task.id)
                if task.structured and store.kind_of(task.id) == "review":
                    feed.say(finding_lines(findings_of(task)), "magenta")
        return feed
