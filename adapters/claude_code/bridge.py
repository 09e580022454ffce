"""Answers Claude Code's control requests, so that the hub's policy decides on every tool call.

An `ask` rule alone is not enough: a `PermissionRequest` hook in the user's or the project's settings
races the host for the answer. So calls are decided earlier, in a `PreToolUse` callback, whose denial
nothing overrules. The permission request that follows is answered from that decision.
"""

from typing import Any

from adapters.claude_code.diffs import edit_diff
from adapters.claude_code.tools import tool_call
from adapters.protocol import AgentRequest, Emit
from schemas.events import Notice
from schemas.policy import Decision
from schemas.text import one_line

_LONGEST_WAIT = 2_000_000  # seconds; a JavaScript timer holds little more
HOOKS = {"PreToolUse": [{"hookCallbackIds": ["aahub"], "timeout": _LONGEST_WAIT}]}

_NOBODY_ANSWERS = (
    "Nobody can answer during this task. Go on with the most reasonable assumption and say which,"
    " or end your turn with the question."
)


class Bridge:
    def __init__(self, request: AgentRequest, emit: Emit) -> None:
        self._request = request
        self._emit = emit
        self._approved: dict[str, dict[str, Any]] = {}
        self.rejected = set[str]()

    async def answer(self, asked: dict[str, Any]) -> dict[str, Any] | None:
        """The response to a control request, or None if it is of an unknown kind."""
        match asked:
            case {"subtype": "hook_callback", "input": {"tool_name": str(tool), "tool_input": dict(args)}}:
                return await self._before_use(str(asked.get("tool_use_id", "")), tool, args)
            case {"subtype": "can_use_tool", "tool_name": str(tool), "input": dict(args)}:
                return await self._permission(str(asked.get("tool_use_id", "")), tool, args)
            case {"subtype": "elicitation"}:
                return {"action": "decline"}
        return None

    async def _before_use(self, call_id: str, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        decision = await self._decide(call_id, tool, args)
        output: dict[str, Any] = {"hookEventName": "PreToolUse"}
        if decision.decision == "reject":
            output |= {"permissionDecision": "deny", "permissionDecisionReason": _reason(decision)}
            return {"hookSpecificOutput": output}
        self._approved[call_id] = _arguments(decision, args)
        if decision.decision == "edit":
            note = f"The user changed this call before approving it. It ran with: {self._approved[call_id]}"
            output |= {"updatedInput": self._approved[call_id], "additionalContext": note}
        return {"hookSpecificOutput": output}

    async def _permission(self, call_id: str, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        if self._approved.pop(call_id, None) == args:  # not so if another hook has rewritten the call
            return {"behavior": "allow", "updatedInput": args}
        decision = await self._decide(call_id, tool, args)
        if decision.decision == "reject":
            return {"behavior": "deny", "message": _reason(decision)}
        return {"behavior": "allow", "updatedInput": _arguments(decision, args)}

    async def _decide(self, call_id: str, tool: str, args: dict[str, Any]) -> Decision:
        if tool == "AskUserQuestion":
            text = f"Claude Code asked, and was told to decide for itself: {_questions(args)}"
            self._emit(Notice(text=text, level="warning"))
            decision = Decision(decision="reject", feedback=_NOBODY_ANSWERS)
        else:
            call = tool_call(call_id, tool, args)
            call.diff = edit_diff(tool, args, self._request.cwd)
            decision = await self._request.decide(call, editable=True)
        if decision.decision == "reject":
            self.rejected.add(call_id)
        return decision


def _arguments(decision: Decision, args: dict[str, Any]) -> dict[str, Any]:
    return args if decision.edited_args is None else decision.edited_args


def _reason(decision: Decision) -> str:
    return decision.feedback or "The user did not allow this call."


def _questions(args: dict[str, Any]) -> str:
    match args:
        case {"questions": list(questions)}:
            return one_line(" ".join(str(q.get("question")) for q in questions if isinstance(q, dict)), 400)
    return "a question"
