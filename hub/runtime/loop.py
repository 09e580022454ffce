"""One turn: ask the model and run its calls, until it answers."""

import os

from adapters.endings import Stop
from hub.runtime import connection
from hub.runtime.aliases import restate
from hub.runtime.calls import Calls
from hub.runtime.model import Answer, Overflow
from hub.runtime.state import AgentState
from schemas.errors import HubError
from schemas.events import Message, TokenUsage
from schemas.thread import Said

MOST_NUDGES = 2
_EMPTY = "[Your reply was empty. Go on, or give your answer.]"

_CUT_OFF = "[Your reply was cut off at the output limit. Go on from exactly where it stopped.]"


async def run_turn(agent: AgentState) -> str:
    calls = Calls(agent)
    steps = nudges = 0
    begun = ""  # of an answer that the output limit has cut off
    while steps < agent.setup.settings.max_steps:
        steps += 1
        await agent.refresh()
        agent.before_step()
        agent.take_inbox()
        answer = await _ask_with_room(agent)
        _record(agent, answer)
        if answer.reply.calls:
            begun = ""
            await calls.run_all(answer)
        elif answer.reply.text and answer.cut_off and not agent.is_chat and nudges < MOST_NUDGES:
            nudges, begun = nudges + 1, begun + answer.reply.text
            agent.thread.append(Said(author="harness", text=_CUT_OFF))
        elif not answer.reply.text and not answer.cut_off and nudges < MOST_NUDGES:
            nudges += 1
            agent.thread.append(Said(author="harness", text=_EMPTY))
        elif not agent.inbox.parts or not answer.reply.text:
            return begun + _final_text(agent, answer)
    raise HubError(
        f"Stopped after {steps} steps in one turn, with no answer yet.",
        recovery="Send a message to let it go on, or raise `max_steps` in the settings.",
        error_class="step_limit",
    )


async def _ask_with_room(agent: AgentState) -> Answer:
    async def ask() -> Answer:
        retries = agent.setup.settings.model_retries
        return await connection.ask(agent.setup.client, agent.prompt(), agent.emit, retries=retries)

    await agent.compactor.make_room()
    try:
        return await ask()
    except Overflow as overflow:
        agent.learn_window(overflow.window)
        if not agent.setup.settings.compaction.enabled or not await agent.compactor.compact("overflow"):
            raise
    return await ask()


def _record(agent: AgentState, answer: Answer) -> None:
    thread, reply = agent.thread, answer.reply
    agent.meter.calibrate(answer.usage.input_tokens)
    for call in reply.calls:
        restate(call, agent.tools, agent.workspace)
        if not call.call_id or call.call_id in thread.call_ids:  # some local servers number each reply from 0
            call.call_id = f"call_{os.urandom(6).hex()}"
        thread.call_ids.add(call.call_id)
    if reply.text or reply.calls:
        thread.append(reply)
    if reply.text:
        agent.emit(Message(text=reply.text))
    used, window = agent.meter.used, agent.setup.budget.window
    agent.emit(TokenUsage(usage=answer.usage, context_tokens=used, context_window=window))


def _final_text(agent: AgentState, answer: Answer) -> str:
    if not answer.reply.text:
        why = "used up its output limit before it answered" if answer.cut_off else "gave only empty replies"
        raise HubError(
            f"{agent.setup.client.choice} {why}.",
            recovery="Try again, with less `thinking` or with another model.",
            error_class="bad_output",
        )
    if answer.cut_off:
        if not agent.is_chat:
            raise Stop.LENGTH.error(str(agent.setup.client.choice))
        agent.setup.warn("The answer was cut off at the model's output limit.")
    return answer.reply.text
