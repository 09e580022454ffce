"""ask_user."""

from adapters.driver.questions import answers_to
from hub.runtime.setup import Setup
from hub.runtime.tools.base import Action, Arguments, Room, tool
from schemas.policy import NOBODY_ANSWERS, Option, Question
from schemas.thread import Returned
from schemas.tools import ToolCall


class AskArguments(Arguments):
    question: str
    options: list[str] = []  # noqa: RUF012


@tool(AskArguments)
def ask_user(setup: Setup, args: AskArguments) -> Action:
    """Only for a choice that is the user's, and blocks you."""
    question = Question(text=args.question, options=[Option(label=label) for label in args.options])

    async def run(room: Room) -> Returned:
        call = ToolCall(id=setup.call_id, name="ask_user", native_name="ask_user", args=args.model_dump())
        [answer] = await answers_to([question], call, setup.request, setup.emit, "The built-in agent")
        if answer == NOBODY_ANSWERS:
            return Returned(text=answer)
        return Returned(text=f"The user answers: {answer}", feedback=answer, question=args.question)

    return Action(run=run)
