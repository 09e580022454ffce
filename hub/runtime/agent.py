"""The built-in agent as a task's runner."""

from adapters.protocol import AgentRequest, Emit, Outcome
from hub.runtime.conversation import open_conversation
from hub.store.threads import delete_thread


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    conversation = None
    try:
        async with open_conversation(request, emit) as conversation:
            answer = await conversation.send(request.prompt)
            while await conversation.wait_for_news(until_idle=True):
                answer = await conversation.send()
            return Outcome(result=answer or "")
    finally:
        if request.ephemeral and not request.resume:
            if conversation:
                delete_thread(conversation.thread.info)
            request.on_no_session()
