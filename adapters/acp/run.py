"""Runs a task on any ACP agent, of which aahub knows only the command."""

import re

from adapters.acp.events import Translator
from adapters.acp.turn import AcpTurn
from adapters.driver.start import watch_start
from adapters.driver.turn import start_cli
from adapters.endings import unsupported
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.settings.restrictions import source_hint
from schemas.events import Notice


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    launch = request.launch
    gap = f"aahub controls only the calls that {launch.agent} asks about"
    denials = [rule for rule in request.rules if rule.decision == "deny"]
    if request.access == "read" or denials:
        raise unsupported(
            f"{gap}, so it cannot enforce `read` or a `deny` rule.",
            "Use another agent, or `--access ask` without `deny` rules." + source_hint(denials),
        )
    emit(Notice(text=f"{gap}, and not which of the project's settings it loads.", level="warning"))
    async with start_cli(request, launch.agent, [], launch.env) as child, watch_start(child, emit) as emit:
        return await AcpTurn(child, request, emit, Translator(launch.agent)).run(
            [as_plain_text(request.text)]
        )


def as_plain_text(prompt: str) -> str:
    """Agents take a leading `/`, `$` or `!` for a command, even after spaces."""
    return f"Task: {prompt}" if re.match(r"[\s\ufeff]*[/$!]", prompt) else prompt
