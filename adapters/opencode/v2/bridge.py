"""Answers the questions of aahub's plugin, by the policy and by the rules of OpenCode's own agents."""

from collections import defaultdict
from dataclasses import replace

from adapters.driver.diffs import EditArguments
from adapters.opencode.tools import FEEDBACK, REFUSED, SCRIPT, for_policy, tool_call
from adapters.opencode.v2 import rules
from adapters.opencode.v2.events import Translator
from adapters.protocol import AgentRequest
from adapters.shapes import Json, as_dict, as_text, texts
from schemas.tools import EDIT_TOOLS, ToolCall

_EDITS = EditArguments(old="oldString", new="newString", everywhere="replaceAll", patch="patchText")
_DENIED = f"{REFUSED}, since OpenCode's settings deny it to this agent."
_NO_BACKGROUND = (
    f"{REFUSED}, since nothing can notify you in this task. Run it without `background`,"
    " or start it with `COMMAND > FILE 2>&1 &`."
)


class Bridge:
    """Each answer is the reason for a refusal, or None."""

    def __init__(self, request: AgentRequest, translator: Translator) -> None:
        self.agent_rules: dict[str, list[Json]] = {}
        self.mcp_servers: list[str] = []
        self._request = request
        self._translator = translator
        self._approved = defaultdict[tuple[str, str], set[str]](set)

    async def answer_call(self, asked: Json) -> str | None:
        """The calls that a script makes have the script's id."""
        key, tool = (as_text(asked.get("messageID")), as_text(asked.get("id"))), as_text(asked.get("tool"))
        await self._translator.wait_for_call(key)
        self._translator.asked.add(key[1])
        call = tool_call(key[1], tool, asked.get("input"))
        action = "edit" if call.name in EDIT_TOOLS else tool
        # The session's rules replace a subagent's own, so OpenCode no longer keeps to those.
        if rules.hides(
            [*self._rules_of(asked), *rules.switched_off(may_ask=bool(self._request.ask))], action
        ):
            return _DENIED
        if call.command == "":
            return f"{REFUSED}, since `command` must be a string."
        if call.name == "execute" and call.args.get("background"):
            return _NO_BACKGROUND
        # A script can do nothing but call tools and fetch, and each of those is asked about.
        refusal = None if call.name == SCRIPT else await self._decide(call)
        if refusal is None:
            self._approved[key].add(action)
        return refusal

    async def answer_check(self, asked: Json) -> str | None:
        """OpenCode checks a permission while a call runs, mostly one that was approved a moment ago."""
        source, action = as_dict(asked.get("source")), as_text(asked.get("action"))
        key = as_text(source.get("messageID")), as_text(source.get("id"))
        resources, approved = texts(asked.get("resources")), self._approved.get(key, set())
        if rules.denies(self._rules_of(asked), action, resources):
            return _DENIED
        if action == "read" and "edit" in approved:
            return _DENIED  # only whether a failed edit may quote the file
        is_scripts_fetch = action == "webfetch" and "execute" in approved
        if (action in approved and not is_scripts_fetch) or (approved and action == "external_directory"):
            return None
        argument = {"webfetch": "url", "shell": "command"}.get(action, "path")
        for resource in resources or [""]:
            if refusal := await self._decide(tool_call(key[1] or action, action, {argument: resource})):
                return refusal
        return None

    def _rules_of(self, asked: Json) -> list[Json]:
        return self.agent_rules.get(as_text(asked.get("agent")), [])

    async def _decide(self, call: ToolCall) -> str | None:
        diff = _EDITS.diff(call, self._request.cwd)
        decision = await self._request.decide(replace(for_policy(call, self.mcp_servers), diff=diff))
        if decision.decision == "approve":
            return None
        return f"{REFUSED} {FEEDBACK} {decision.feedback}" if decision.feedback else f"{REFUSED}."
