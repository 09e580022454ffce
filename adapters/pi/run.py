"""Runs a task on pi: its RPC mode, with `gate.js` asking before every call."""

from pathlib import Path

from anyio.abc import TaskGroup

from adapters.child import Child, serving
from adapters.driver.api_errors import unknown_session
from adapters.driver.diffs import EditArguments
from adapters.driver.start import watch_start
from adapters.driver.turn import TurnDriver, start_cli
from adapters.driver.unasked import UnaskedCalls
from adapters.endings import unsupported
from adapters.pi import folders, native, sessions
from adapters.pi.events import LABEL, failure, outcome_of, translate
from adapters.pi.tools import FEEDBACK, REFUSED, tool_call
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import Json, as_dict, as_int, as_object, as_text, dicts
from schemas.codec import to_json
from schemas.events import Notice, Started
from schemas.text import one_line

GATE_FILE = Path(__file__).with_name("gate.js")

_GATE = "aahub-gate"
_EDITS = EditArguments(several="edits", old="oldText", new="newText")
_DIALOGS = ("select", "confirm", "input", "editor")
_ONLY_REACH_TOOLS = ("builtin:codemode", "builtin:tool-search")  # each call that they lead to is asked about


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    arguments = [*_options(request), *_session_options(request, emit)]
    async with (
        start_cli(request, LABEL, arguments, native.without_outer_session(request.launch.env)) as child,
        watch_start(child, emit, waits_for="its extensions and packages", greets=False) as emit,
    ):
        return await PiTurn(child, request, emit).run()


def _options(request: AgentRequest) -> list[str]:
    words = [
        "--mode",
        "rpc",
        "--extension",
        str(GATE_FILE),
        "--approve" if request.trusted else "--no-approve",
    ]
    model = request.model
    if request.access == "read":  # an extension can act without a call
        words += ["--no-extensions", "--extension", "builtin:llama.cpp"]
        model = model or (None if request.resume else _usual_model(request))
    words += ["--model", model] if model else []
    return [*words, "--thinking", request.effort] if request.effort else words


def _usual_model(request: AgentRequest) -> str | None:
    """If an extension supplies it and it is not named, pi sends the work to another provider."""
    settings = folders.user_settings(request.launch.env)
    match settings | (folders.project_settings(request.cwd) if request.trusted else {}):
        case {"defaultProvider": str(provider), "defaultModel": str(model)}:
            return f"{provider}/{model}"
    return None


def _session_options(request: AgentRequest, emit: Emit) -> list[str]:
    env = request.launch.env
    # Left alone, pi writes the session wherever an untrusted project says.
    words = ["--session-dir", str(folders.session_folder(env, request.cwd, folders.user_settings(env)))]
    if not request.resume:
        if request.ephemeral:
            request.on_no_session()
        return ["--no-session"] if request.ephemeral else words
    if not (session := sessions.stored(request.resume, env, request.cwd)):
        raise unknown_session(LABEL, request)
    if is_open := native.is_open(session.id, env):  # this turn would end up on a dead branch
        text = f"Session {session.id} may be open in pi, so this task continues a copy of it."
        emit(Notice(text=text, level="warning"))
    # pi resumes a session in the folder where it began, and a copy in this one.
    is_here = Path(session.cwd or "").resolve() == request.cwd.resolve()
    return [*words, "--session" if is_here and not is_open else "--fork", session.place]


class PiTurn(TurnDriver):
    def __init__(self, child: Child, request: AgentRequest, emit: Emit) -> None:
        self._unasked = UnaskedCalls(LABEL, request, emit)
        super().__init__(request, self._unasked.emit)
        self._child = child
        self._context_window: int | None = None
        self._last_reply: Json = {}
        self._is_settled = False

    async def run(self) -> Outcome:
        async with serving(self._read), self.interrupt_on_cancel():
            await self._child.send_json({"type": "get_commands"})
            await self.ended.wait()
        if not self._is_settled:
            raise await self._child.crashed()
        await self._child.close_stdin()
        await self._child.wait(2)  # its extensions are shutting down
        return outcome_of(self._last_reply)

    async def interrupt(self) -> None:
        await self._child.send_json({"type": "abort"})
        await self.ended.wait()

    async def _read(self, answers: TaskGroup) -> None:
        while not self._is_settled and (line := await self._child.read_json()) is not None:
            match line:
                case {"type": "response", "command": "get_commands"}:
                    _require_gate(as_dict(line.get("data")))
                    await self._child.send_json({"type": "get_state"})
                case {"type": "response", "success": False}:
                    raise failure(as_text(line.get("error")))
                case {"type": "response", "command": "get_state", "data": dict(state)}:
                    answers.start_soon(self._prompt, state)
                case {"type": "agent_settled"} | {"type": "response", "data": {"disposition": "handled"}}:
                    self._is_settled = True
                case {"type": "extension_ui_request", "method": method} if method in _DIALOGS:
                    answers.start_soon(self._answer, line)
                case {"type": "message_end", "message": {"role": "assistant"}}:
                    self._last_reply = line["message"]
            self.emit_all(translate(line, self._context_window))
        self.ended.set()

    async def _prompt(self, state: Json) -> None:
        model, text = as_dict(state.get("model")), self.request.text
        self._context_window = as_int(model.get("contextWindow"))
        name = f"{model.get('provider')}/{model['id']}" if model.get("id", "unknown") != "unknown" else None
        self.emit(Started(session_id=as_text(state.get("sessionId")) or None, model=name))
        images = [
            {"type": "image", "data": it.base64(), "mimeType": it.media_type} for it in self.request.images
        ]
        message = f" {text}" if text.startswith("/") else text  # or it is a command or a template
        await self._child.send_json({"type": "prompt", "message": message, "images": images})

    async def _answer(self, dialog: Json) -> None:
        response: Json = {"cancelled": True}
        if dialog.get("title") == _GATE:
            response = {"value": to_json(await self._decide(as_object(dialog.get("placeholder"))))}
        else:
            question = one_line(as_text(dialog.get("title")), 300)
            self.warn(f"An extension of pi's asked, and its dialog was cancelled: {question}")
        await self._child.send_json({"type": "extension_ui_response", "id": dialog.get("id"), **response})

    async def _decide(self, asked: Json) -> Json:
        call = tool_call(as_text(asked.get("toolCallId")), as_text(asked.get("toolName")), asked.get("input"))
        self._unasked.asked.add(call.id)
        if asked.get("source") in _ONLY_REACH_TOOLS:
            return {"allow": True}
        call.diff = _EDITS.diff(call, self.request.cwd)
        decision = await self.request.decide(call, editable=True)
        if decision.decision == "reject":
            return {
                "reason": f"{FEEDBACK if decision.by_user else REFUSED} {decision.feedback or ''}".strip()
            }
        changes = decision.edited_args
        note = changes and f"The user changed this call before approving it, to: {to_json(changes)}"
        return {"allow": True, "changes": changes, "note": note}


def _require_gate(listed: Json) -> None:
    if not any(command.get("name") == _GATE for command in dicts(listed.get("commands"))):
        raise unsupported(
            "pi did not load aahub's extension, so it would run every call without asking.",
            "Update aahub and pi. If a script starts pi, have it pass on all of its arguments.",
        )
