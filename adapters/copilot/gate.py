"""Puts each of Copilot CLI's calls to the policy.

Every call comes to the `preToolUse` hook. Its `allow` would skip Copilot's own checks, such as an
organisation's, so an approval says nothing there and answers the permission requests that follow.
"""

from dataclasses import replace
from pathlib import Path

import anyio

from adapters.copilot.events import LABEL
from adapters.copilot.tools import REFUSED, tool_call
from adapters.driver.diffs import replacements_diff, write_diff
from adapters.driver.questions import answers_to
from adapters.driver.unasked import UnaskedCalls
from adapters.protocol import AgentRequest
from adapters.shapes import Json, as_dict, as_object, as_text, texts
from adapters.tool_calls import as_obeyed
from schemas.policy import NO_REASON, Decision, Option, Question
from schemas.tools import ToolCall

_FOR_A_PERSON = ("managedApprovalRequired", "requestSandboxBypass", "requestSandboxPermissive")
_POLICY_NAMES = {"subagent": ("agent", "agent_type"), "grep": ("include", "glob")}


class Gate:
    def __init__(self, request: AgentRequest, running: dict[str, Json], watch: UnaskedCalls) -> None:
        self._request = request
        self._running = running
        self._watch = watch
        self._hooked = set[str]()
        self._approved: dict[str, Json] = {}

    async def before_call(self, asked: Json) -> Json | None:
        """The hook comes last, so it has the arguments as other hooks left them. It has no id."""
        args, starts = as_object(asked.get("toolArgs")) or asked.get("toolArgs"), []
        with anyio.move_on_after(30):  # a subagent's question overtakes its call's event
            while not (starts := self._starts_like(asked)):
                await anyio.sleep(0.01)
        if not starts:
            return _denial("aahub was not told of this call, so it cannot judge it.")
        start = next((start for start in starts if start.get("arguments") == args), starts[0])
        start["arguments"] = args
        call = tool_call(start)
        self._hooked.add(call.id)
        if self._approved.get(call.id) == call.args:  # the user's own hook had them asked
            return None
        decision = await self._decide(call, editable=isinstance(args, dict))
        if decision.decision == "reject":
            return _denial(f"{REFUSED} {decision.feedback or NO_REASON}")
        if not decision.edited_args:
            return None
        added = _POLICY_NAMES.get(call.name, ("",))[0]
        edited = start["arguments"] = {key: it for key, it in decision.edited_args.items() if key != added}
        return {"modifiedArgs": edited, "additionalContext": f"The user changed this call to: {edited}"}

    async def permission(self, asked: Json) -> Json:
        """Copilot's own question. It is the whole gate where an administrator has switched hooks off."""
        call_id = as_text(asked.get("toolCallId"))
        if call_id not in self._running:
            return {"kind": "reject", "feedback": "aahub approves only the calls of tools."}
        always_ask = asked.get("kind") == "hook" or any(map(asked.get, _FOR_A_PERSON))
        if always_ask or call_id not in self._approved:
            decision = await self._decide(tool_call(self._running[call_id]), always_ask=always_ask)
            if decision.decision == "reject":
                return {"kind": "reject", "feedback": decision.feedback or NO_REASON}
        return {"kind": "approve-once"}

    async def answer(self, asked: Json) -> Json:
        choices = texts(asked.get("choices"))
        question = Question(text=as_text(asked.get("question")), options=[Option(label=it) for it in choices])
        starts = (it for it in self._running.values() if as_dict(it.get("arguments")).get("question"))
        call = tool_call(next(starts, {"toolName": "ask_user"}))
        [said] = await answers_to([question], call, self._request, self._watch.emit, LABEL)
        return {"answer": said, "wasFreeform": said not in choices}

    def _starts_like(self, asked: Json) -> list[Json]:
        self._hooked &= self._running.keys()
        unasked = (start for call_id, start in self._running.items() if call_id not in self._hooked)
        return [it for it in unasked if all(it.get(key) == asked.get(key) for key in ("toolName", "agentId"))]

    async def _decide(self, call: ToolCall, *, editable: bool = False, always_ask: bool = False) -> Decision:
        self._watch.asked.add(call.id)
        shown = replace(as_obeyed(call, "path", "paths"), diff=_diff(call, self._request.cwd))
        if names := _POLICY_NAMES.get(call.name):
            shown.args = shown.args | {names[0]: call.args.get(names[1])}
        decision = await self._request.decide(shown, editable=editable, always_ask=always_ask)
        if decision.decision != "reject":
            self._approved[call.id] = call.args
        return decision


def _denial(reason: str) -> Json:
    return {"permissionDecision": "deny", "permissionDecisionReason": reason}


def _diff(call: ToolCall, cwd: Path) -> str | None:
    match call.name, call.args:
        case "edit_file", {"path": str(path), "old_str": str(old)}:
            return replacements_diff(cwd, path, [(old, as_text(call.args.get("new_str")), False)])
        case "write_file", {"path": str(path), "file_text": str(content)}:
            return write_diff(cwd, path, content)
        case "edit_file", {"input": str(patch)}:
            return patch
    return None
