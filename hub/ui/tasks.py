"""The Tasks screen: every task, with the chosen one's conversation and what it waits for."""

from hub.store import tasks as store
from hub.ui.task_page import TaskPage
from hub.ui.task_rows import TaskRows
from hub.ui.text import plain
from hub.ui.threads import read_in_thread
from hub.ui.widgets import retitle

_EMPTY = 'No task yet.\n\nPress + to give one to an agent, or run\naahub run "explain this project" --detach'


class TasksPage(TaskPage):
    INTERVAL = 0.5

    def __init__(self) -> None:
        super().__init__()
        self._reader = TaskRows()
        self._just_arrived = self._was_elsewhere = True

    def on_screen_resume(self) -> None:
        """Coming here goes to a task that waits. Afterwards nothing moves the cursor but the user."""
        self._just_arrived = self._was_elsewhere

    def on_screen_suspend(self) -> None:
        self._was_elsewhere = self.app.current_mode != "tasks"

    async def load_list(self) -> None:
        asked_for = self.hub.task_to_show
        its_row = await read_in_thread(self._row_of, asked_for)
        self.tasks, rows = await read_in_thread(self._reader.read)
        self.titles = {row: self._reader.start_of(task)[1] for row, task in self.tasks.items()}
        waiting = next((row for row in rows if self.tasks[row].pending), None)
        self.show_rows(rows, its_row or (waiting if self._just_arrived else None), empty=_EMPTY)
        self._just_arrived = False
        if its_row and self.hub.task_to_show == asked_for:
            self.hub.task_to_show = None
        retitle(self.rows, plain(f"Tasks ({sum(task.is_live for task in self.tasks.values())} live)"))

    def _row_of(self, task_id: str | None) -> str | None:
        task = store.get(task_id) if task_id else None
        return self._reader.start_of(task)[0] if task else None
