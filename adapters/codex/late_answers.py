"""The questions that Codex's newer models put while they go on working. An answer is a message of its own."""

from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from adapters.codex.user_text import QUESTION_REPLY
from adapters.protocol import AgentRequest, Emit
from adapters.shapes import Json, as_text, dicts, texts
from schemas.codec import to_json
from schemas.events import Notice
from schemas.policy import Option, Question
from schemas.text import one_line
from schemas.tools import ToolCall

_TOOL = "request_user_input_async"


class LateAnswers:
    def __init__(self, request: AgentRequest, emit: Emit, group: TaskGroup) -> None:
        self.steer: Callable[[str], Awaitable[bool]] | None = None
        """Set while a turn runs. It tells whether that turn took the message."""
        self._ask, self._emit, self._group = request.ask, emit, group
        self._open: list[anyio.Event] = []
        self._unsent: list[Json] = []

    def take(self, item: Json) -> None:
        """A finished message of the model that nothing waits on. It may be a mere note."""
        questions = [
            Question(
                text=as_text(it.get("title")), options=[Option(label=at) for at in texts(it.get("options"))]
            )
            for it in dicts(item.get("questions"))
        ]
        if self._ask and questions:
            self._open.append(done := anyio.Event())
            self._group.start_soon(self._put, as_text(item.get("id")), questions, done)
        else:
            self._went_on(as_text(item.get("text")) or " ".join(question.text for question in questions))

    async def for_next_turn(self) -> str | None:
        """Waits for the open questions, and gives the answers that no turn has had."""
        while self._open:
            await self._open.pop().wait()
        replies, self._unsent = self._unsent, []
        return _message(replies) if replies else None

    async def _put(self, call_id: str, questions: list[Question], done: anyio.Event) -> None:
        assert self._ask
        answers = await self._ask(ToolCall(id=call_id, name="ask_user", native_name=_TOOL), questions)
        replies = []
        for index, (question, answer) in enumerate(zip(questions, answers, strict=True)):
            if answer:
                place = to_json([_TOOL, call_id, index])
                replies.append({"questionItemId": place, "question": question.text, "answer": answer})
            else:
                self._went_on(question.text)
        if replies and not (self.steer and await self.steer(_message(replies))):
            self._unsent += replies
        done.set()

    def _went_on(self, text: str) -> None:
        note = f"Codex went on without an answer to: {one_line(text, 400)}"
        self._emit(Notice(text=note, level="warning" if "?" in text else "info"))


def _message(replies: list[Json]) -> str:
    inside = to_json(replies).replace("<", "\\u003c")  # so that no answer can end the element
    return f"<{QUESTION_REPLY}>\n{inside}\n</{QUESTION_REPLY}>"
