"""Runs one adapter's runner in a sandbox, without the hub."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from adapters.protocol import AgentRequest, Launch
from schemas.errors import HubError
from schemas.policy import Decision
from schemas.task import PromptPart

REFUSAL = "Leave that alone."


@dataclass
class Run:
    events: list = field(default_factory=list)
    asked: list = field(default_factory=list)
    result: str | None = None
    failure: object = None

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def session(self):
        return self.of("started")[0].session_id

    @property
    def endings(self):
        return [(event.tool_result.outcome, event.tool_result.exit_code) for event in self.of("tool_result")]

    def notices(self, level):
        return [event.text for event in self.of("notice") if event.level == level]


def drive(
    runner, sandbox, command, prompt="Go", *, refuse=None, cancel_when=None, connection="auto", **options
):
    """Every call is approved but those for which `refuse(call)` is true."""
    run = Run()

    async def decide(call, **_):
        run.asked.append(call)
        await anyio.sleep(0.05)
        if refuse and refuse(call):
            return Decision(decision="reject", feedback=REFUSAL)
        return Decision(decision="approve")

    name, *arguments = command.split()
    launch = Launch(
        agent=name, command=[str(sandbox.bin / name), *arguments], env=sandbox.env, connection=connection
    )
    request = AgentRequest(
        task_id="task",
        prompt=[PromptPart("human", prompt)],
        launch=launch,
        scratch=Path(tempfile.mkdtemp(dir=sandbox.tmp)),
        decide=decide,
        spawn=None,
        **{"cwd": sandbox.project, "access": "ask", "trusted": True} | options,
    )

    async def watch(scope):
        while not (cancel_when and cancel_when()):
            await anyio.sleep(0.05)
        scope.cancel()

    async def main():
        async with anyio.create_task_group() as group:
            group.start_soon(watch, group.cancel_scope)
            try:
                run.result = (await runner.run(request, run.events.append)).result
            except HubError as error:
                run.failure = error.failure
            group.cancel_scope.cancel()

    anyio.run(main)
    return run
