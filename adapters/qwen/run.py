"""Runs a task on Qwen Code: over ACP, with hooks for what that does not show."""

from contextlib import ExitStack
from typing import Any

from adapters.acp.run import as_plain_text
from adapters.acp.turn import AcpTurn, choice
from adapters.child import Child
from adapters.driver.diffs import EditArguments
from adapters.driver.questions import answers_to, question_of
from adapters.driver.start import watch_start
from adapters.driver.turn import start_cli
from adapters.endings import unsupported
from adapters.host.running import refuse_open_session
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.qwen import setup
from adapters.qwen.events import Translator
from adapters.qwen.gate import Gate
from adapters.qwen.native import LABEL
from adapters.qwen.tools import REFUSED
from adapters.shapes import Json, as_dict, as_text, dicts
from adapters.tool_calls import as_obeyed, tool_result
from schemas.events import Notice, ToolFinished
from schemas.tools import ToolCall

_EDITS = EditArguments(path="file_path", everywhere="replace_all")


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    refuse_open_session(LABEL, "qwen", request.resume)
    if not request.trusted:
        emit(Notice(text=f"{LABEL} ignores this project's settings, and then starts no MCP servers."))
    flags = ["--acp", "--approval-mode", "default", *[f"--model={request.model}"] * bool(request.model)]
    gate = Gate(setup.context(request))
    with ExitStack() as start:
        start.enter_context(setup.project_settings_kept(request.cwd))
        async with (
            gate.serving() as hooks,
            start_cli(request, LABEL, flags, setup.environment(request, hooks)) as child,
            watch_start(child, emit) as emit,
        ):
            return await QwenTurn(child, request, emit, gate, start).run([as_plain_text(request.text)])


class QwenTurn(AcpTurn):
    def __init__(self, child: Child, request: AgentRequest, emit: Emit, gate: Gate, start: ExitStack) -> None:
        super().__init__(child, request, emit, Translator(gate))
        self._gate = gate
        self._start = start
        self._untold: list[str] = []
        gate.decide = self._decide

    async def choose_model(self, session: str, opened: Json) -> str | None:
        """`--model` has chosen it. To choose it over ACP would change the user's default."""
        self._start.close()  # before any call can change the settings
        if not self._gate.session:
            raise unsupported(
                f"{LABEL} did not run aahub's hook, without which it cannot be held to an access level.",
                "Unset QWEN_CODE_SAFE_MODE and QWEN_CODE_SIMPLE, and check that `bash` is on PATH and that"
                " no system setting has `disableAllHooks`.",
            )
        return as_text(self._gate.session.get("model")) or self.request.model

    async def follow_up(self) -> list[str]:
        self.emit_all(self._translator.answer.end_message())
        for asked in await self._gate.late_answers():
            self._untold.append(f"{asked.call.summary}: {asked.refusal or 'approved. Make that call again.'}")
        told, self._untold = self._untold, []
        return [f"<system-reminder>\nGo on with the task. {each}\n</system-reminder>" for each in told]

    async def _answer(self, method: str, params: Json) -> Any:
        if method != "session/request_permission":
            return await super()._answer(method, params)
        fields, options = as_dict(params.get("toolCall")), dicts(params.get("options"))
        call = self._translator.call(fields)
        asked = await self._gate.ask(call.id, call.native_name, as_dict(fields.get("rawInput")))
        if asked.refusal:
            self._untold.append(f"{call.summary}: {asked.refusal}")
            return choice(options, "reject_once")
        if call.name != "ask_user":
            return choice(options, "allow_once")
        questions = [
            question_of(it, multiple=it.get("multiSelect")) for it in dicts(call.args.get("questions"))
        ]
        answers = await answers_to(questions, asked.call, self.request, self.emit, LABEL)
        return choice(options, "allow_once") | {"answers": {str(n): it for n, it in enumerate(answers)}}

    async def _decide(self, call: ToolCall) -> str | None:
        call.diff = _EDITS.diff(call, self.request.cwd)
        self._unasked.asked.add(call.id)
        self.emit_all(self._translator.answer.announce(call))
        reason = setup.subagent_refusal(call.args, self.request) if call.name == "subagent" else None
        if not reason:
            decision = await self.request.decide(as_obeyed(call, "directory", "path", "glob"))
            if decision.decision == "approve":
                return None
            reason = decision.feedback or ""
        self.emit(ToolFinished(tool_result=tool_result(call.id, "rejected", reason)))
        return f"{REFUSED} {reason}"
