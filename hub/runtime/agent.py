"""The built-in agent as a task's runner."""

from adapters.protocol import AgentRequest, Emit, Outcome
from hub.runtime.conversation import open_conversation


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    async with open_conversation(request, emit) as conversation:
        answer = await conversation.send(request.prompt)
        while await conversation.wait_for_news(until_idle=True):
            answer = await conversation.send()
        return Outcome(result=answer or "")
