from datetime import UTC, datetime, timedelta

import anyio
import pytest

from hub.schedules import manage, scheduler
from hub.schedules.plan import ScheduleDraft
from schemas.schedule import Timing, WatchConfig
from schemas.task import PromptPart, TaskSpec, prompt_text
from tests.schedules.site import Site


@pytest.fixture
def site():
    with Site() as server:
        yield server


class Bench:
    """The real scheduler and store on a clock that the test moves. Tasks are noted, not started."""

    def __init__(self, folder):
        self.folder = folder
        self.now = datetime.now(UTC).replace(microsecond=0)
        self.started = []

    def plan(self, kind="every", value="1m", *, watch=None, access="read", **options):
        spec = TaskSpec(prompt=[PromptPart("human", "Look into it")], cwd=str(self.folder), access=access)
        return ScheduleDraft(spec=spec, timing=Timing(kind, value), watch=watch, **{"zone": "UTC"} | options)

    def add(self, *timing, **options):
        plan = self.plan(*timing, **options)
        return manage.add_schedule(plan, confirm_command=lambda *_: True, now=self.now).id

    def watch(self, kind, target, **options):
        return self.add(watch=WatchConfig(kind=kind, target=str(target), **options))

    def tick(self, **later):
        self.now += timedelta(**later)
        anyio.run(lambda: scheduler.tick(clock=lambda: self.now))

    def run(self, schedule_id):
        anyio.run(lambda: scheduler.run_now(schedule_id, clock=lambda: self.now))
        return manage.get_schedule(schedule_id)

    @property
    def told(self):
        """What the last task was told about the change."""
        return prompt_text(self.started[-1].prompt[1:])


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    monkeypatch.setattr("hub.tasks.detach.start_detached", lambda spec, task_id: bench.started.append(spec))
    return bench
