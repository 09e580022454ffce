"""One turn: ask the model and run its calls, until it answers."""

import os

from adapters.endings import Stop
from hub.runtime import connection
from hub.runtime.aliases import restate
from hub.runtime.calls import Calls
from hub.runtime.intent import stops_short
from hub.runtime.model import Answer, Overflow
from hub.runtime.state import AgentState
from hub.runtime.written_calls import Written, written_calls
from schemas.errors import HubError
from schemas.events import Message, TokenUsage
from schemas.text import one_line
from schemas.thread import Part, Said

MOST_NUDGES = 2
_EMPTY = "[Your reply was empty. Go on, or give your answer.]"
_NOT_DONE = "[You said what you would do, but called no tool. Call it now, or give your answer.]"
_NOT_RUN = (
    "[Your reply holds something like a tool call, which was not run. "
    "If you meant one, send it alone and well formed. If not, give your whole answer again.]"
)
_CUT_OFF = "[Your reply was cut off at the output limit. Go on from exactly where it stopped.]"


async def run_turn(agent: AgentState) -> str:
    calls = Calls(agent)
    steps = nudges = 0
    is_reminded = False  # since its last call
    begun = ""  # of an answer that the output limit has cut off
    while steps < agent.setup.settings.max_steps:
        steps += 1
        await agent.refresh()
        agent.before_step()
        agent.take_inbox()
        answer = await _ask_with_room(agent)
        written = None if begun else _take_written_calls(agent, answer)
        _record(agent, answer)
        if answer.reply.calls:
            begun, is_reminded = "", False
            await calls.run_all(answer)
        elif answer.reply.text and answer.cut_off and not agent.is_chat and nudges < MOST_NUDGES:
            nudges, begun = nudges + 1, begun + answer.reply.text
            agent.thread.append(Said(author="harness", text=_CUT_OFF))
        elif not answer.reply.text and not answer.cut_off and nudges < MOST_NUDGES:
            nudges += 1
            agent.thread.append(Said(author="harness", text=_EMPTY))
        elif not is_reminded and not begun and (reminder := _reminder(agent, answer, written)):
            is_reminded = True
            agent.thread.append(Said(author="harness", text=reminder))
        elif not agent.inbox.parts or not answer.reply.text:
            _report_undone(agent, answer, written)
            return begun + _final_text(agent, answer)
    raise HubError(
        f"Stopped after {steps} steps in one turn, with no answer yet.",
        recovery="Send a message to let it go on, or raise `max_steps` in the settings.",
        error_class="step_limit",
    )


async def _ask_with_room(agent: AgentState) -> Answer:
    async def ask() -> Answer:
        client, prompt, retries = agent.setup.client, agent.prompt(), agent.setup.settings.model_retries
        answer = await connection.ask(client, prompt, agent.emit, retries=retries)
        await connection.refuse_if_cut(client, prompt, answer, agent.emit)
        return answer

    await agent.compactor.make_room()
    try:
        return await ask()
    except Overflow as overflow:
        agent.learn_window(overflow.window)
        if not agent.setup.settings.compaction.enabled or not await agent.compactor.compact("overflow"):
            raise
    return await ask()


def _take_written_calls(agent: AgentState, answer: Answer) -> Written | None:
    """Those that are plainly calls become real ones, and are stored as such."""
    reply = answer.reply
    if reply.calls or answer.cut_off or not agent.tools:
        return None
    written = written_calls(reply.text, agent.tools, agent.thread.steps)
    if written and written.calls:
        thoughts = [part for part in reply.parts if part.kind == "thinking"]
        lead = [Part(kind="text", text=written.lead)] if written.lead else []
        reply.parts = [*thoughts, *lead, *written.calls]
    return written


def _reminder(agent: AgentState, answer: Answer, written: Written | None) -> str | None:
    """For a reply that stops short of a call."""
    if written:
        return None if written.kind == "quoted" else _NOT_RUN
    may_go_on = agent.tools and not (answer.cut_off or agent.team.is_working or agent.inbox.parts)
    return _NOT_DONE if may_go_on and stops_short(answer.reply.text) else None


def _report_undone(agent: AgentState, answer: Answer, written: Written | None) -> None:
    if written and written.kind == "broken":
        raise HubError(
            f"{agent.setup.client.choice} wrote a call as text that cannot be run, though it was corrected.",
            recovery="Check that the server's chat template supports tools, or use another model.",
            error_class="bad_output",
        )
    if written:
        agent.setup.warn("The answer holds a tool call as text. It was taken for a quotation, and not run.")
    elif _reminder(agent, answer, None):
        raise HubError(
            f"{agent.setup.client.choice} said that it would go on, but stopped, though it was reminded: "
            f"{one_line(answer.reply.text.strip().splitlines()[-1], 200)}",
            recovery="Send a message that says what to do next, or use a larger model.",
            error_class="bad_output",
        )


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
