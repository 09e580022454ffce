"""From a call that the model wrote to its result: check it, have it decided, run it."""

from dataclasses import replace
from typing import Any

from briefs.tokens import clip
from hub.runtime.model import Answer
from hub.runtime.progress import Progress
from hub.runtime.state import AgentState
from hub.runtime.tools.base import Action, Room, Tool, ToolError
from hub.sessions.threads import call_of, result_of
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.events import ToolCalled, ToolFinished
from schemas.policy import NO_REASON, Decider, Decision
from schemas.text import one_line, well_formed
from schemas.thread import Began, Part, Returned
from schemas.tools import EDIT_TOOLS, ToolCall

SMALLEST_ROOM = 60
_REFUSERS: dict[Decider, str] = {
    "user": "by the user",
    "agent": "by the agent that gave you this task",
    "policy": "by a rule",
    "timeout": "for want of an answer",
    "nobody": "for want of an answer",
}


class Calls:
    """The calls of one turn. They run in order, as a later one may count on an earlier one."""

    def __init__(self, agent: AgentState) -> None:
        self._agent = agent
        self._progress = Progress()
        self._just_read: set[str] = set()

    async def run_all(self, answer: Answer) -> None:
        agent, parts = self._agent, answer.reply.calls
        tokens = max(SMALLEST_ROOM, agent.setup.budget.tool_output // len(parts))
        room = Room(agent.setup.settings.tools.max_output_bytes, tokens)
        self._just_read.clear()
        self._progress.begin_step(agent.thread.steps)
        for part in parts:
            known = dict(agent.thread.digests)
            agent.commands.latest, agent.edits.latest_diff = None, ""
            result = await self._run(part, room, cut_off=answer.cut_off and part is parts[-1])
            result.call_id, result.name = part.call_id, part.name
            result.text = well_formed(agent.setup.secrets.hide_keys(result.text))
            agent.thread.append(result)
            agent.emit(ToolFinished(tool_result=result_of(result)))
            if part.name == "read_file" and result.digest and result.digest != known.get(result.paths[0]):
                self._just_read.update(result.paths)
        if self._progress.is_stuck and not agent.team.is_working:  # failing would end the subagents too
            raise HubError(
                f"{agent.setup.client.choice} is stuck: its calls were repeats or mistakes, "
                f"step after step. The last was {result.name}: {one_line(result.text, 200)}",
                recovery="Send a message that says what to do instead, or use a larger model.",
                error_class="step_limit",
            )

    async def _run(self, part: Part, room: Room, *, cut_off: bool) -> Returned:
        agent, call = self._agent, call_of(part)
        try:
            tool = self._check(part, cut_off=cut_off)
            action = tool.prepare(call.args)
            if action.replaces in self._just_read:
                raise ToolError(
                    "Nothing was written: you wrote this before you saw the file. Look at it first."
                )
        except (ToolError, HubError, OSError) as error:
            agent.emit(ToolCalled(tool_call=call))
            return self._failed(error, room)
        call = self._described(call, action, call.args)
        agent.emit(ToolCalled(tool_call=replace(call, diff=None)))
        result = await self._decide_and_run(tool, call, action, room)
        self._progress.ran(part, result)
        return result

    def _check(self, part: Part, *, cut_off: bool) -> Tool:
        tools, args = self._agent.tools, part.arguments()
        if part.name not in tools:
            raise ToolError(f"Unknown tool {one_line(part.name)!r}. The tools are: {', '.join(tools)}.")
        if cut_off:
            raise ToolError(
                "Your reply hit the output limit, so this call was not run. Do it in smaller pieces."
            )
        if args is None:
            raise ToolError("Invalid arguments: they are not a valid JSON object. Send the call again.")
        if self._progress.is_repeat(part):
            raise ToolError(
                "Repeated call, not run: this identical call gave the same result twice. "
                "Use that result, try something else, or answer."
            )
        return tools[part.name]

    async def _decide_and_run(self, tool: Tool, call: ToolCall, action: Action, room: Room) -> Returned:
        agent, written = self._agent, call.args
        decision = Decision(decision="approve")
        try:
            while True:
                decision = await agent.setup.decide(call, editable=True, always_ask=action.always_ask)
                if decision.decision != "edit":
                    break
                args, judged = decision.edited_args or call.args, action.paths
                call = replace(call, args=args)
                action = tool.prepare(args)
                call = self._described(call, action, args)
                if action.paths == judged:  # an edit that touches other files is judged again
                    break
            if decision.decision == "reject":
                result = Returned(outcome="rejected", text=_refusal(decision))
            else:
                agent.thread.append(Began(call_id=call.id))
                if call.name not in EDIT_TOOLS:
                    agent.edits.last_turn.calls.append(call)
                result = await action.run(room)
        except (ToolError, HubError, OSError) as error:
            result = self._failed(error, room)
        result.command, result.paths = call.command, result.paths or call.paths
        if decision.by_user and decision.feedback:
            result.feedback = decision.feedback
            if decision.decision != "reject":
                result.text += f"\n[The user adds: {decision.feedback}]"
        if call.args != written:
            changes = {name: value for name, value in call.args.items() if written.get(name) != value}
            shown = clip(to_json(changes), room.tokens // 2)
            result.text = f"[The user edited this call, and changed its arguments to {shown}]\n{result.text}"
        return result

    def _described(self, call: ToolCall, action: Action, args: dict[str, Any]) -> ToolCall:
        paths = list(map(self._agent.workspace.shorten, action.paths))
        return replace(call, args=action.args or args, command=action.command, paths=paths, diff=action.diff)

    def _failed(self, error: Exception, room: Room) -> Returned:
        if isinstance(error, OSError) and error.strerror:
            text = f"{error.strerror}{f': {error.filename}' if error.filename else ''}"
        else:
            text = self._agent.setup.secrets.hide_keys(str(error))  # half of a key would not be recognised
        return Returned(outcome="failed", text=clip(f"Error: {text}", max(room.tokens, 200)))


def _refusal(decision: Decision) -> str:
    """A small model takes a bare reason for a fault of the tool, and tries another way."""
    lead = f"Rejected {_REFUSERS[decision.by]}, and not run"
    if decision.feedback in (None, NO_REASON):
        return f"{lead}."
    return (
        f"{lead}. The user says: {decision.feedback}" if decision.by_user else f"{lead}: {decision.feedback}"
    )
