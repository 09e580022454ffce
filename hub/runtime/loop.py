"""One turn: ask the model and run its calls, until it answers."""

import os
from typing import TYPE_CHECKING

from adapters.endings import Stop
from hub.runtime import model
from hub.runtime.calls import Calls
from hub.runtime.compaction import compact, make_room
from hub.runtime.model import Answer, Overflow
from schemas.errors import HubError
from schemas.events import Message, TokenUsage
from schemas.thread import Said

if TYPE_CHECKING:
    from hub.runtime.conversation import Conversation

MOST_NUDGES = 2
_EMPTY = "[Your reply was empty. Go on, or give your answer.]"

_CUT_OFF = "[Your reply was cut off at the output limit. Go on from exactly where it stopped.]"


async def run_turn(conversation: "Conversation") -> str:
    calls = Calls(conversation)
    steps = nudges = 0
    begun = ""  # of an answer that the output limit has cut off
    while steps < conversation.settings.max_steps:
        steps += 1
        await conversation.refresh()
        conversation.before_step()
        conversation.take_inbox()
        answer = await _ask_with_room(conversation)
        _record(conversation, answer)
        if answer.reply.calls:
            begun = ""
            await calls.run_all(answer)
        elif answer.reply.text and answer.cut_off and not conversation.is_chat and nudges < MOST_NUDGES:
            nudges, begun = nudges + 1, begun + answer.reply.text
            conversation.thread.append(Said(author="harness", text=_CUT_OFF))
        elif not answer.reply.text and not answer.cut_off and nudges < MOST_NUDGES:
            nudges += 1
            conversation.thread.append(Said(author="harness", text=_EMPTY))
        elif not conversation.inbox or not answer.reply.text:
            return begun + _final_text(conversation, answer)
    raise HubError(
        f"Stopped after {steps} steps in one turn, with no answer yet.",
        recovery="Send a message to let it go on, or raise `max_steps` in the settings.",
        error_class="step_limit",
    )


async def _ask_with_room(conversation: "Conversation") -> Answer:
    async def ask() -> Answer:
        retries = conversation.settings.model_retries
        return await model.ask(conversation.client, conversation.prompt(), conversation.emit, retries=retries)

    await make_room(conversation)
    try:
        return await ask()
    except Overflow as overflow:
        conversation.learn_window(overflow.window)
        if not conversation.settings.compaction.enabled or not await compact(conversation, "overflow"):
            raise
    return await ask()


def _record(conversation: "Conversation", answer: Answer) -> None:
    thread, reply = conversation.thread, answer.reply
    conversation.meter.calibrate(answer.usage.input_tokens)
    for call in reply.calls:
        if not call.call_id or call.call_id in thread.call_ids:  # some local servers number each reply from 0
            call.call_id = f"call_{os.urandom(6).hex()}"
        thread.call_ids.add(call.call_id)
    if reply.text or reply.calls:
        thread.append(reply)
    if reply.text:
        conversation.emit(Message(text=reply.text))
    used, window = conversation.meter.used, conversation.budget.window
    conversation.emit(TokenUsage(usage=answer.usage, context_tokens=used, context_window=window))


def _final_text(conversation: "Conversation", answer: Answer) -> str:
    if not answer.reply.text:
        why = "used up its output limit before it answered" if answer.cut_off else "gave only empty replies"
        raise HubError(
            f"{conversation.client.choice} {why}.",
            recovery="Try again, with less `thinking` or with another model.",
            error_class="bad_output",
        )
    if answer.cut_off:
        if not conversation.is_chat:
            raise Stop.LENGTH.error(str(conversation.client.choice))
        conversation.warn("The answer was cut off at the model's output limit.")
    return answer.reply.text
