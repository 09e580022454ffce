"""Answers Claude Code's control requests, so that the hub's policy decides on every tool call.

An `ask` rule alone is not enough: a `PermissionRequest` hook in the user's or the project's settings
races the host for the answer. So calls are decided earlier, in a `PreToolUse` callback, whose denial
nothing overrules. The permission request that follows is answered from that decision.
"""

from pathlib import Path
from typing import Any

from adapters.claude_code.diffs import edit_diff
from adapters.claude_code.search import without_closed_files
from adapters.claude_code.tools import NAMES, for_policy, tool_call
from adapters.driver.questions import answers_to, question_of
from adapters.protocol import AgentRequest, Emit
from adapters.shapes import as_text, dicts
from schemas.policy import NOBODY_ANSWERS, Decision
from schemas.tools import READ_TOOLS, ToolCall

_QUESTION = "AskUserQuestion"
_ADDED_FOR_POLICY = {"execute": "cwd", "grep": "include", "subagent": "agent"}
_LONGEST_WAIT = 2_000_000  # seconds; a JavaScript timer holds little more
HOOKS = {"PreToolUse": [{"hookCallbackIds": ["aahub"], "timeout": _LONGEST_WAIT}]}


class PermissionBridge:
    def __init__(self, request: AgentRequest, emit: Emit) -> None:
        self._request = request
        self._emit = emit
        self._approved: dict[str, dict[str, Any]] = {}
        self._folder = request.cwd
        self.rejected = set[str]()

    async def answer(self, asked: dict[str, Any]) -> dict[str, Any] | None:
        """The response to a control request, or None if it is of an unknown kind."""
        match asked:
            case {"subtype": "hook_callback", "input": {"tool_name": str(tool), "tool_input": dict(args)}}:
                self._folder = Path(as_text(asked["input"].get("cwd")) or self._folder)
                return await self._before_use(str(asked.get("tool_use_id", "")), tool, args)
            case {"subtype": "can_use_tool", "tool_name": str(tool), "input": dict(args)}:
                return await self._permission(str(asked.get("tool_use_id", "")), tool, args)
            case {"subtype": "elicitation"}:
                return {"action": "decline"}
        return None

    async def _before_use(self, call_id: str, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        if tool == _QUESTION and self._request.ask:
            return {}  # it takes answers only from the permission request that follows
        decision = await self._decide(call_id, tool, args)
        output: dict[str, Any] = {"hookEventName": "PreToolUse"}
        if decision.decision == "reject":
            output |= {"permissionDecision": "deny", "permissionDecisionReason": _reason(decision)}
            return {"hookSpecificOutput": output}
        approved = self._approved[call_id] = self._arguments(decision, tool, args)
        if approved != args:
            output["updatedInput"] = approved
        if decision.decision == "edit":
            output["additionalContext"] = f"The user changed this call before approving it, to: {approved}"
        return {"hookSpecificOutput": output}

    async def _permission(self, call_id: str, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        if self._approved.pop(call_id, None) == args:  # not so if another hook has rewritten the call
            return {"behavior": "allow", "updatedInput": args}
        decision = await self._decide(call_id, tool, args)
        if decision.decision == "reject":
            return {"behavior": "deny", "message": _reason(decision)}
        return {"behavior": "allow", "updatedInput": self._arguments(decision, tool, args)}

    async def _decide(self, call_id: str, tool: str, args: dict[str, Any]) -> Decision:
        if tool == _QUESTION:
            decision = await self._put_questions(tool_call(call_id, tool, args), args)
        else:
            call = self._from_shells_folder(for_policy(tool_call(call_id, tool, args)))
            call.diff = edit_diff(tool, args, self._folder)
            decision = await self._request.decide(call, editable=True)
        if decision.decision == "reject":
            self.rejected.add(call_id)
        return decision

    async def _put_questions(self, call: ToolCall, args: dict[str, Any]) -> Decision:
        """The answers go back as an argument of the call."""
        questions = [question_of(it, multiple=it.get("multiSelect")) for it in dicts(args.get("questions"))]
        said = await answers_to(questions, call, self._request, self._emit, "Claude Code")
        if {*said} <= {NOBODY_ANSWERS}:
            return Decision(decision="reject", feedback=NOBODY_ANSWERS)
        answers = {question.text: answer for question, answer in zip(questions, said, strict=True)}
        # The model may have written `annotations` itself, which are read back as the user's notes.
        return Decision(decision="approve", edited_args={"answers": answers, "annotations": {}})

    def _from_shells_folder(self, call: ToolCall) -> ToolCall:
        """A `cd` lasts: later commands run there, and relative paths start there."""
        if self._folder.resolve() != self._request.cwd.resolve():
            if call.name == "execute":
                call.args = call.args | {"cwd": str(self._folder)}
            paths = call.paths or (["."] if call.name in READ_TOOLS else [])
            call.paths = [path if path.startswith("~") else str(self._folder / path) for path in paths]
        return call

    def _arguments(self, decision: Decision, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        added = _ADDED_FOR_POLICY.get(NAMES.get(tool, ""))
        args = args | {key: value for key, value in (decision.edited_args or {}).items() if key != added}
        return without_closed_files(args, self._request.rules) if tool == "Grep" else args


def _reason(decision: Decision) -> str:
    return decision.feedback or "The user did not allow this call."
