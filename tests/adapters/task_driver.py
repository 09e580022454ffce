"""Runs one task on an adapter, with no hub around it."""

import os
import tempfile
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import anyio

from adapters.protocol import AgentRequest, Launch, Outcome
from schemas.errors import Failure, HubError
from schemas.policy import Decision
from schemas.task import PromptPart, Usage
from tests.support import clis
from tests.support.waiting import PATIENCE

APPROVE = Decision(decision="approve")
REJECT = Decision(decision="reject", feedback="Leave it alone.")


@dataclass
class Seen:
    events: list = field(default_factory=list)
    asked: list = field(default_factory=list)
    limits: list = field(default_factory=list)
    outcome: Outcome | None = None
    failure: Failure | None = None

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    def notices(self, level):
        return "\n".join(event.text for event in self.of("notice") if event.level == level)

    @property
    def session(self):
        return self.of("started")[0].session_id

    @property
    def calls(self):
        return [event.tool_call for event in self.of("tool_call")]

    @property
    def results(self):
        return [(event.tool_result.outcome, event.tool_result.exit_code) for event in self.of("tool_result")]

    @property
    def usage(self):
        return sum((event.usage for event in self.of("token_usage")), Usage())

    def ok(self):
        assert self.failure is None, self.failure
        return self


def drive(
    sandbox, agent, prompt="Go on", *, answer=APPROVE, delay=0, cancel_when=None, launch=None, **options
):
    """`answer` is a Decision, or a function from a call to one. It comes after `delay` seconds."""
    os.environ["PATH"] = sandbox.env["PATH"]  # as in the product, where the CLI inherits it
    seen = Seen()
    version = {"version": f"{sandbox.opencode_version or 1}.0.0"} if agent == "opencode" else {}

    async def decide(call, **_):
        seen.asked.append(call)
        await anyio.sleep(delay)
        return answer(call) if callable(answer) else answer

    request = AgentRequest(
        task_id="task",
        prompt=[PromptPart("human", prompt)],
        launch=Launch(
            agent=agent,
            command=[str(sandbox.bin / clis.COMMANDS.get(agent, agent))],
            env=sandbox.env,
            **version | (launch or {}),
        ),
        scratch=Path(tempfile.mkdtemp(dir=sandbox.tmp)),
        decide=decide,
        spawn=None,
        on_limits=seen.limits.append,
        **{"access": "ask", "cwd": sandbox.project, "trusted": True} | options,
    )
    runner = import_module(f"adapters.{agent.replace('-', '_')}.run")

    async def run(scope):
        try:
            seen.outcome = await runner.run(request, seen.events.append)
        except HubError as error:
            seen.failure = error.failure
        scope.cancel()

    async def main():
        with anyio.fail_after(PATIENCE + delay):
            async with anyio.create_task_group() as group:
                group.start_soon(run, group.cancel_scope)
                while not (cancel_when and cancel_when(seen)):
                    await anyio.sleep(0.05)
                group.cancel_scope.cancel()

    anyio.run(main)
    return seen
