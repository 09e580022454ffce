"""A question that an agent puts during a task."""

from adapters.protocol import AgentRequest, Emit
from adapters.shapes import Json, as_text, dicts
from schemas.events import Notice
from schemas.policy import NOBODY_ANSWERS, Option, Question
from schemas.text import one_line
from schemas.tools import ToolCall


def question_of(asked: Json, *, multiple: object = False) -> Question:
    """The CLIs agree on this shape."""
    options = [
        Option(label=label, description=as_text(option.get("description")))
        for option in dicts(asked.get("options"))
        if (label := as_text(option.get("label")))
    ]
    return Question(text=as_text(asked.get("question")), options=options, multiple=multiple is True)


def say_it_cannot_ask(request: AgentRequest, emit: Emit, label: str) -> None:
    if request.ask and not request.resume:
        emit(
            Notice(text=f"{label} cannot wait for an answer. If it ends on a question, `reply` to the task.")
        )


async def answers_to(
    questions: list[Question], call: ToolCall, request: AgentRequest, emit: Emit, label: str
) -> list[str]:
    """The user's words for each question, or `NOBODY_ANSWERS`."""
    answers = await request.ask(call, questions) if request.ask else [None] * len(questions)
    if left := [question.text for question, answer in zip(questions, answers, strict=True) if not answer]:
        text = f"{label} asked, and was told to decide for itself: {one_line(' '.join(left), 400)}"
        emit(Notice(text=text, level="warning"))
    return [answer or NOBODY_ANSWERS for answer in answers]
