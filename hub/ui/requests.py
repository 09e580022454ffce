"""A call or a question that waits for the user, and the keys that answer it."""

import time
from collections.abc import Sequence
from dataclasses import replace

from rich.text import Text
from textual.binding import Binding
from textual.containers import VerticalScroll

from hub.tasks.control import answer, answer_question
from hub.ui.dialogs import Field, Form, Values
from hub.ui.page import Page, background
from hub.ui.text import MOST_CHARACTERS, cut_short, plain
from hub.ui.threads import write_in_thread
from hub.ui.widgets import Note, retitle
from hub.wording.approvals import always_covers, how_to_answer, request_view
from schemas.codec import parse_json, to_json
from schemas.errors import HubError
from schemas.policy import Approval, Decision

READING_SECONDS = 0.4
ANSWER_KEYS = (
    Binding("y", "approve", "Approve"),
    Binding("Y", "approve_always", "Always"),
    Binding("p", "approve_for_project", "Always in project"),
    Binding("n", "deny", "Deny"),
    Binding("e", "edit_call", "Edit call"),
    Binding("y", "answer_question", "Answer"),
    Binding("n", "leave_question", "Let it decide"),
)


class RequestBox(VerticalScroll):
    """An answer goes to the request that is drawn here, never to one that came after it."""

    def __init__(self) -> None:
        self._text = Note()
        super().__init__(self._text)
        self.display = False
        self.shown: tuple[str, Approval] | None = None
        self._task_id = ""
        self._readable_at = 0.0

    @property
    def is_readable(self) -> bool:
        """False just after a request came, so that a key meant for the last one cannot answer it."""
        return self.shown is not None and time.monotonic() >= self._readable_at

    def show(self, task_id: str, pending: Sequence[Approval], *, is_unasked: bool = False) -> None:
        """`is_unasked` if the user did not move to this task."""
        request = (task_id, pending[0]) if pending else None
        if request != self.shown:
            self.shown, self.display = request, bool(pending)
            is_sudden = is_unasked or task_id == self._task_id
            self._readable_at = time.monotonic() + (READING_SECONDS if is_sudden else 0)
            self._text.show(_view(*request) if request else None)
            self.scroll_home(animate=False)
        self._task_id = task_id
        retitle(self, plain("Waiting for you" + (f" (1 of {len(pending)})" if len(pending) > 1 else "")))

    def watch_virtual_size(self) -> None:
        self.call_after_refresh(self._say_if_cut)

    def _say_if_cut(self) -> None:
        self.border_subtitle = "scroll to read the rest" if self.max_scroll_y else ""


class AnsweringPage(Page):
    def __init__(self) -> None:
        super().__init__()
        self.request = RequestBox()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in [key.action for key in ANSWER_KEYS]:
            return True
        if not (self.request.shown and self.request.is_readable):
            return False
        request = self.request.shown[1]
        if action in ("answer_question", "leave_question"):
            return request.question is not None
        return request.question is None and (action != "edit_call" or "edit" in request.allowed_decisions)

    async def _answer(self, request: tuple[str, Approval] | None, decision: Decision) -> None:
        if request:
            await write_in_thread(answer, request[0], decision, request[1].id)

    @background
    async def action_approve(self) -> None:
        await self._answer(self.request.shown, Decision(decision="approve"))

    @background
    async def action_approve_always(self) -> None:
        await self._answer(self.request.shown, Decision(decision="approve", always=True))

    @background
    async def action_approve_for_project(self) -> None:
        await self._answer(self.request.shown, Decision(decision="approve", for_project=True))

    @background
    async def action_deny(self) -> None:
        request = self.request.shown

        async def deny(values: Values) -> None:
            await self._answer(request, Decision(decision="reject", feedback=values["why"].strip() or None))

        field = Field("why", "Tell it why", hint="optional; Enter denies")
        await self.hub.ask(Form("Deny the call", [field], deny, button="Deny"))

    @background
    async def action_answer_question(self) -> None:
        if not (self.request.shown and (question := self.request.shown[1].question)):
            return
        task_id, request = self.request.shown

        async def send(values: Values) -> None:
            await write_in_thread(answer_question, task_id, values["answer"], request.id)

        field = Field("answer", "Answer", hint=how_to_answer(question))
        await self.hub.ask(
            Form("Answer the question", [field], send, button="Send", intro=_view(task_id, request))
        )

    @background
    async def action_leave_question(self) -> None:
        await self._answer(self.request.shown, Decision(decision="reject"))

    @background
    async def action_edit_call(self) -> None:
        if (request := self.request.shown) is None:
            return
        call = request[1].tool_call

        async def approve(values: Values) -> None:
            edited = _command(values["call"]) if call.command else _arguments(values["call"])
            await self._answer(request, Decision(decision="edit", edited_args=edited))

        text = call.command or to_json(call.args, indent=True)
        field = Field("call", "Run instead" if call.command else "Arguments", text, long=True)
        intro = plain("The project's deny rules still apply.", "dim")
        await self.hub.ask(Form("Edit the call", [field], approve, button="Approve", intro=intro))


def _view(task_id: str, approval: Approval) -> Text:
    call = approval.tool_call
    shorter = replace(call, diff=call.diff and call.diff[: 2 * MOST_CHARACTERS])
    view = cut_short(request_view(replace(approval, tool_call=shorter)), f"aahub tasks show {task_id}")
    return view if approval.question else view + plain(f"\n{always_covers(approval)}", "dim")


def _command(text: str) -> dict[str, object]:
    if not text.strip():
        raise HubError("The command is empty.", recovery="Give one, or deny the call.")
    return {"command": text.strip()}


def _arguments(text: str) -> dict[str, object]:
    try:
        if isinstance(arguments := parse_json(text), dict):
            return arguments
    except ValueError as error:
        raise HubError(f"That is not JSON: {error}", recovery="") from None
    raise HubError("The arguments are not a JSON object.", recovery="")
