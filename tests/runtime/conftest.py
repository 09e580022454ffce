"""The built-in agent in this process, under the real task runner, as an SDK takes seconds to import."""

import tomllib

import anyio
import pytest
import tomlkit

from hub.tasks.runner import run_task
from hub.work.chat import chat_runner
from schemas.policy import Decision
from schemas.task import PromptPart, TaskSpec

# Each further SDK takes every worker seconds to import.
APIS = (
    "openai-chat",
    "openai-responses",
    *(pytest.param(api, marks=pytest.mark.slow) for api in ("anthropic", "google")),
)


class Hub:
    def __init__(self, sandbox, model, inside):
        self.sandbox, self.model, self._inside = sandbox, model, inside
        self.config = sandbox.aahub_home / "config.toml"
        self.events = []
        self.asked = []
        self.use()

    def use(self, api="openai-chat", window=200_000):
        self.sandbox.install("hub", self.model, api=api, context_window=window)
        self._inside()

    def set(self, key, value):
        table = settings = tomllib.loads(self.config.read_text(encoding="utf-8"))
        *path, name = key.split(".")
        for part in path:
            table = table.setdefault(part, {})
        table[name] = value
        self.config.write_text(tomlkit.dumps(settings), encoding="utf-8")

    def run(self, prompt="Go", *, answers=None, drive=None, access="full", **options):
        """Each of `answers` is a Decision, or a function from the Approval to one."""
        parts = [PromptPart("human", prompt)] if isinstance(prompt, str) else prompt
        spec = TaskSpec(prompt=parts, cwd=str(self.sandbox.project), agent="hub", access=access, **options)
        left = list(answers or [])

        async def ask(approval):
            self.asked.append(approval)
            answer = left.pop(0)
            return answer if isinstance(answer, Decision) else answer(approval)

        async def run():
            runner = chat_runner(drive) if drive else None
            return await run_task(spec, on_event=self.events.append, ask=ask if answers else None, run=runner)

        task = anyio.run(run)
        assert not task.error or task.error.class_ != "internal", task.error
        return task

    def chat(self, drive, **options):
        """`drive` is a coroutine function that takes the conversation. What it raises is raised here."""
        faults = []

        async def checked(conversation):
            try:
                await drive(conversation)
            except Exception as fault:
                faults.append(fault)
            return ""

        task = self.run([], drive=checked, kind="chat", **options)
        if faults:
            raise faults[0]
        assert task.error is None
        return task

    def results(self, *steps, **options):
        """What the model is told of the calls in these steps."""
        self.model.script(*steps)
        task = self.run(**options)
        assert task.error is None
        return self.model.last.tool_results

    def of_type(self, name):
        return [event for event in self.events if event.type == name]


@pytest.fixture
def hub(sandbox, model, inside):
    return Hub(sandbox, model, inside)


@pytest.fixture(params=APIS)
def api(request, hub):
    hub.use(request.param)
    return request.param
