"""One prompt on an OpenCode server, with its permission requests answered by aahub's policy."""

from collections import Counter, defaultdict
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import UTC, datetime

import anyio
from anyio.abc import TaskGroup

from adapters.child import serving
from adapters.driver.questions import answers_to, question_of
from adapters.driver.turn import STOP_SECONDS
from adapters.opencode import rules
from adapters.opencode.abilities import data_url, require_of_model
from adapters.opencode.events import LABEL, Translator
from adapters.opencode.gate import REFUSAL, ShellGate
from adapters.opencode.server import Server
from adapters.opencode.server_turn import ServerTurn, primary_agent
from adapters.opencode.tools import NAMES, for_policy, tool_call
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import Json, as_dict, as_text, dicts, texts
from adapters.tool_calls import unique
from schemas.errors import HubError
from schemas.events import Event, ToolFinished
from schemas.policy import Decision
from schemas.tools import EDIT_TOOLS, ToolCall


class OpenCodeTurn(ServerTurn[Translator]):
    def __init__(self, server: Server, request: AgentRequest, emit: Emit, gate: ShellGate | None) -> None:
        super().__init__(server, request, emit)
        self._gate = gate
        self._translator = Translator()
        self._approved: list[ToolCall] = []
        self._undecided = Counter[str]()
        self._refusals = defaultdict[str, list[tuple[str, str]]](list)

    async def run(self) -> Outcome:
        async with serving(self._read):
            await self._connected.wait()
            agent = await self._open_session()
            try:
                await self._call_session("POST", "/prompt_async", self._prompt(agent))
                await self.ended.wait()
            finally:
                await self._abort_and_tidy_up(agent)
        return await self._outcome(agent)

    async def _open_session(self) -> Json:
        """Returns the agent to prompt."""
        agents = dicts(await self._server.call("GET", "/agent"))
        agent = primary_agent(agents)
        permission = rules.session_rules(self.request.access, agent, agents, may_ask=bool(self.request.ask))
        barred = rules.that_never_ask([each for each in agents if each.get("mode") != "primary"])
        if barred and self.request.access != "read":
            text = f"{LABEL}'s subagents {', '.join(barred)} are off: their own allow rules skip the asking."
            self.warn(text)
        if self.request.images or self.request.effort:
            await self._check_model(agent)
        if self.request.resume:
            self._translator.session = self.request.resume
            self._require_own_folder(as_dict(await self._call_session("GET", "")))
            await self._call_session("PATCH", "", {"permission": permission})
        else:
            session = {"title": self._title(), "permission": permission, "metadata": {"origin": "aahub"}}
            opened = as_dict(await self._server.call("POST", "/session", session))
            self._translator.session = as_text(opened.get("id"))
        return agent

    async def _check_model(self, agent: Json) -> None:
        own = as_dict(agent.get("model"))
        name = self.request.model or (own and f"{own.get('providerID')}/{own.get('modelID')}")
        name = as_text(name or as_dict(await self._server.call("GET", "/config")).get("model"))
        if not name:
            self.warn(f"{LABEL} picks its model itself, and drops an image or an effort that it lacks.")
        provider, _, model_id = name.partition("/")
        for each in dicts(as_dict(await self._server.call("GET", "/config/providers")).get("providers")):
            if each.get("id") == provider and (model := as_dict(as_dict(each.get("models")).get(model_id))):
                sees = bool(as_dict(as_dict(model.get("capabilities")).get("input")).get("image"))
                require_of_model(self.request, name, sees=sees, variants=as_dict(model.get("variants")))

    def _prompt(self, agent: Json) -> Json:
        part = {"type": "text", "text": self.request.text, "metadata": {"origin": "aahub"}}
        images = [{"type": "file", "mime": it.media_type, "url": data_url(it)} for it in self.request.images]
        body: Json = {"agent": agent.get("name"), "parts": [part, *images]}
        if self.request.effort:
            body["variant"] = self.request.effort
        if self.request.model:
            provider, _, model = self.request.model.partition("/")
            body["model"] = {"providerID": provider, "modelID": model}
        return body

    async def _abort_and_tidy_up(self, agent: Json) -> None:
        """A signal alone would leave the running command behind, and the stored call `running`."""
        with anyio.move_on_after(STOP_SECONDS, shield=True), suppress(HubError):
            if self._translator.failure or not self._translator.has_ended:
                await self._call_session("POST", "/abort")
            await self._call_session("PATCH", "", {"permission": rules.rules_after_task(agent)})
        await self._delete_if_ephemeral()

    async def _read(self, answers: TaskGroup) -> None:
        async with aclosing(self._server.events()) as events:
            async for event in events:
                self._connected.set()
                details = as_dict(event.get("properties"))
                if event.get("type") == "permission.asked":
                    self._undecided[as_text(details.get("sessionID"))] += 1
                    answers.start_soon(self._answer, details)
                elif event.get("type") == "question.asked":
                    answers.start_soon(self._put_questions, details)
                for each in self._translator.translate(event, datetime.now(UTC)):
                    self._pass_on(each)
                if self._translator.has_ended:
                    break
        self._connected.set()
        self.ended.set()

    def _pass_on(self, event: Event) -> None:
        if isinstance(event, ToolFinished):
            result = event.tool_result
            self._approved = [call for call in self._approved if call.id != result.call_id]
            if result.exit_code == 126 and result.excerpt.startswith(REFUSAL):
                result.outcome, result.exit_code = "rejected", None
        self.emit(event)

    async def _put_questions(self, asked: Json) -> None:
        questions = [question_of(it, multiple=it.get("multiple")) for it in dicts(asked.get("questions"))]
        call = tool_call(
            as_text(as_dict(asked.get("tool")).get("callID")),
            "question",
            {"questions": asked.get("questions")},
        )
        said = await answers_to(questions, call, self.request, self.emit, LABEL)
        await self._server.call(
            "POST", f"/question/{asked.get('id')}/reply", {"answers": [[it] for it in said]}
        )

    async def _answer(self, asked: Json) -> None:
        session, route = as_text(asked.get("sessionID")), f"/permission/{asked.get('id')}/reply"
        decision = await self._decide(asked)
        if decision.decision == "approve":
            await self._server.call("POST", route, {"reply": "once"})
        else:
            self._refusals[session].append((route, decision.feedback or "The call was refused."))
        self._undecided[session] -= 1
        # One refusal also refuses the session's other open requests, so it waits until those are decided.
        if not self._undecided[session] and (refusals := self._refusals.pop(session, None)):
            feedback = "\n".join(unique(reason for _, reason in refusals))
            for route, _ in refusals:
                await self._server.call("POST", route, {"reply": "reject", "message": feedback})

    async def _decide(self, asked: Json) -> Decision:
        """OpenCode asks twice about a call outside the workspace; the policy is asked once."""
        call = await self._call_of(asked)
        if call.name in EDIT_TOOLS and asked.get("permission") == "external_directory":
            return Decision(decision="approve")  # the request with the diff follows
        if any(call is approved for approved in self._approved):
            return Decision(decision="approve")
        self._unasked.asked.add(call.id)
        diff = as_text(as_dict(asked.get("metadata")).get("diff"))
        servers = {} if call.native_name in NAMES else as_dict(await self._server.call("GET", "/mcp"))
        decision = await self.request.decide(replace(for_policy(call, servers), diff=diff or None))
        if decision.decision == "approve":
            self._approved.append(call)
            if self._gate and call.command is not None:
                self._gate.approve(call.command)
        return decision

    async def _call_of(self, asked: Json) -> ToolCall:
        tool = as_dict(asked.get("tool"))
        key = as_text(tool.get("messageID")), as_text(tool.get("callID"))
        if tool:
            await self._translator.wait_for_call(key)
        if call := self._translator.calls.get(key):
            return call
        patterns = texts(asked.get("patterns"))
        details = as_dict(asked.get("metadata"))
        call = tool_call(key[1] or as_text(asked.get("id")), as_text(asked.get("permission")), details)
        call.paths = call.paths or texts(details.get("filepath")) or ([] if call.command else patterns)
        return call
