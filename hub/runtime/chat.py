"""What every chat of several turns shares. A chat is one task, whose `run` drives a conversation."""

from collections.abc import Awaitable, Callable, Sequence

from adapters.protocol import AgentRequest, Emit, Outcome, Run
from hub.runtime import agent
from hub.runtime.conversation import Conversation, open_conversation
from schemas.errors import Failure, HubError
from schemas.events import TurnEnded
from schemas.task import PromptPart


def chat_runner(drive: Callable[[Conversation], Awaitable[str]]) -> Run:
    """For `run_task`. `drive` holds the chat to its end, and returns the last answer."""
    has_ended = False

    async def run(request: AgentRequest, emit: Emit) -> Outcome:
        nonlocal has_ended
        if has_ended:  # the task's check failed, and is sent back to the agent
            return await agent.run(request, emit)
        has_ended = True
        async with open_conversation(request, emit, is_chat=True) as conversation:
            return Outcome(result=await drive(conversation), answer_is_due=False)

    return run


async def take_turn(conversation: Conversation, parts: Sequence[PromptPart] = ()) -> TurnEnded:
    """A turn that fails or is aborted does not end the chat."""
    try:
        answer = await conversation.send(parts)
        ended = aborted_turn() if answer is None else TurnEnded(result=answer)
    except HubError as error:
        ended = TurnEnded(error=error.failure)
    conversation.emit(ended)
    return ended


def aborted_turn() -> TurnEnded:
    return TurnEnded(error=Failure("cancelled", "The turn was stopped.", "Send a message to go on."))
