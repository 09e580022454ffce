"""One prompt on a private OpenCode 2 server, in which aahub's plugin puts every call to the policy."""

from contextlib import aclosing, suppress
from datetime import UTC, datetime

import anyio
from anyio.abc import TaskGroup

from adapters.child import serving
from adapters.driver.questions import answers_to, question_of
from adapters.driver.turn import STOP_SECONDS
from adapters.endings import unknown_protocol, unsupported
from adapters.opencode.abilities import data_url, require_of_model
from adapters.opencode.events import LABEL
from adapters.opencode.native import data_folder
from adapters.opencode.server import Server
from adapters.opencode.server_turn import ServerTurn, primary_agent
from adapters.opencode.tools import tool_call
from adapters.opencode.v2 import rules
from adapters.opencode.v2.bridge import Bridge
from adapters.opencode.v2.events import Translator
from adapters.protocol import AgentRequest, Emit, Outcome, WorkingFolder
from adapters.shapes import Json, as_dict, as_text, dicts, texts
from schemas.errors import HubError
from schemas.events import Started

PLUGIN_ID = "aahub.policy"

_POLL_SECONDS = 0.1


class Turn(ServerTurn[Translator]):
    def __init__(self, server: Server, request: AgentRequest, emit: Emit) -> None:
        super().__init__(server, request, emit)
        self._translator = Translator(self._unasked.asked)
        self._bridge = Bridge(request, self._translator)
        self._earlier_rules: list[Json] = []

    async def run(self) -> Outcome:
        async with serving(self._read):
            await self._connected.wait()
            agent = await self._wait_until_ready()
            model = await self._open_session(agent)
            try:
                self.emit(Started(agent="opencode", session_id=self._translator.session, model=model))
                prompt: Json = {"text": self.request.text, "metadata": {"origin": "aahub"}}
                if self.request.images:
                    prompt["files"] = [{"uri": data_url(image)} for image in self.request.images]
                if not await self._call_session("POST", "/prompt", prompt):
                    raise unknown_protocol(LABEL, "its server did not take the prompt")
                await self.ended.wait()
            finally:
                await self._interrupt_and_tidy_up()
        return await self._outcome(agent)

    async def _wait_until_ready(self) -> Json:
        """Returns the agent to prompt."""
        await self._require_plugin()
        agents = dicts(await self._call("GET", "/agent"))
        self._bridge.agent_rules = {as_text(it.get("id")): dicts(it.get("permissions")) for it in agents}
        self._bridge.mcp_servers = [as_text(it.get("name")) for it in await self._settled_mcp_servers()]
        return primary_agent(agents)

    async def _require_plugin(self) -> None:
        """OpenCode would go on without it. The list is empty until the plugins have loaded."""
        while (plugins := await self._call("GET", "/plugin")) == []:
            await anyio.sleep(_POLL_SECONDS)
        if plugins is None:
            raise unknown_protocol(LABEL, "its server lists no plugins")
        states = [as_dict(plugin.get("state")) for plugin in dicts(plugins) if plugin.get("id") == PLUGIN_ID]
        if not any(state.get("status") == "active" for state in states):
            raise _unguarded("did not load")

    async def _settled_mcp_servers(self) -> list[Json]:
        while True:
            servers = dicts(await self._call("GET", "/mcp"))
            if all(as_dict(server.get("status")).get("status") != "pending" for server in servers):
                return servers
            await anyio.sleep(_POLL_SECONDS)

    async def _open_session(self, agent: Json) -> str | None:
        """Returns the model's name."""
        request, model = self.request, _model(self.request.model)
        own = dicts(agent.get("permissions"))
        if request.resume:
            session = await self._stored_session(request.resume)
            model = await self._fitted(model, as_dict(session.get("model")))
            self._earlier_rules = dicts(session.get("permissions"))
            await self._call_session(
                "PATCH",
                "",
                {"permissions": rules.session_rules(own + self._earlier_rules, may_ask=bool(request.ask))},
            )
            if session.get("agent") != agent.get("id"):
                await self._call_session("POST", "/agent", {"agent": agent.get("id")})
            if model:
                await self._call_session("POST", "/model", {"model": model})
        else:
            asked: Json = {
                "title": self._title(),
                "agent": agent.get("id"),
                "location": {"directory": str(request.cwd)},
                "permissions": rules.session_rules(own, may_ask=bool(request.ask)),
                "metadata": {"origin": "aahub"},
            }
            if model := await self._fitted(model or as_dict(agent.get("model")), {}):
                asked["model"] = model
            session = as_dict(await self._call("POST", "/session", asked))
            if not session.get("id"):
                raise unknown_protocol(LABEL, "its server opened no session")
            self._translator.session = as_text(session["id"])
        saved_output = data_folder(request.launch.env).resolve() / "shell" / as_text(session.get("projectID"))
        request.on_working_folder(WorkingFolder(saved_output, shared=True))
        model = model or as_dict(session.get("model") or await self._call("GET", "/model/default"))
        return f"{model.get('providerID')}/{model['id']}" if "id" in model else None

    async def _fitted(self, model: Json, stored: Json) -> Json:
        """The model with the task's effort, once it is known to take that and the images."""
        request = self.request
        if not (request.images or request.effort):
            return model
        chosen = model or stored or as_dict(await self._call("GET", "/model/default"))
        name = {key: chosen.get(key) for key in ("providerID", "id")}
        for each in dicts(await self._call("GET", "/model")):
            if name.items() <= each.items():
                require_of_model(
                    request,
                    f"{name['providerID']}/{name['id']}",
                    sees="image" in texts(as_dict(each.get("capabilities")).get("input")),
                    variants=[as_text(variant.get("id")) for variant in dicts(each.get("variants"))],
                )
        return name | {"variant": request.effort} if request.effort and chosen else model

    async def _stored_session(self, session_id: str) -> Json:
        self._translator.session = session_id
        # Its first start copies version 1's sessions, while it already answers.
        while (
            as_dict(await self._server.call("GET", "/experimental/migration/v1")).get("status") == "running"
        ):
            await anyio.sleep(_POLL_SECONDS)
        session = as_dict(await self._call_session("GET", "")) if session_id.startswith("ses") else {}
        self._require_own_folder(as_dict(session.get("location")))
        return session

    async def _interrupt_and_tidy_up(self) -> None:
        """The background service would later take up a turn that had not ended, with nobody attached."""
        translator = self._translator
        with anyio.move_on_after(STOP_SECONDS, shield=True), suppress(HubError):
            if translator.is_running or not translator.has_begun:
                await self._call_session("POST", "/interrupt")
            while translator.is_running:
                await anyio.sleep(0.01)
            if translator.has_begun:  # else it may yet begin, and the rules that ask must stay
                await self._call_session("PATCH", "", {"permissions": self._earlier_rules})
        await self._delete_if_ephemeral()

    async def _call(self, method: str, route: str, body: Json | None = None) -> object:
        return as_dict(await self._server.call(method, route, body)).get("data")

    async def _read(self, answers: TaskGroup) -> None:
        answers.start_soon(self._read_questions, answers)
        async with aclosing(self._server.events()) as events:
            async for event in events:
                self._connected.set()
                if event.get("type") == "permission.asked":
                    self._translator.fail(_unguarded("went round"))
                elif event.get("type") == "form.created":
                    answers.start_soon(self._fill_in, as_dict(as_dict(event.get("data")).get("form")))
                has_ended = self._translator.has_ended
                translated = self._translator.translate(event, datetime.now(UTC))
                self.emit_all([] if has_ended else translated)
                if self._translator.has_ended:
                    self.ended.set()
        self._connected.set()
        self.ended.set()

    async def _fill_in(self, form: Json) -> None:
        """Only the model's questions. An MCP server's form is declined."""
        route, about = (
            f"/session/{form.get('sessionID')}/form/{form.get('id')}",
            as_dict(form.get("metadata")),
        )
        if about.get("kind") != "question":
            await self._call("DELETE", route)
            return
        fields = dicts(form.get("fields"))
        questions = [
            question_of(it | {"question": it.get("description")}, multiple=it.get("type") == "multiselect")
            for it in fields
        ]
        call = tool_call(as_text(as_dict(about.get("tool")).get("id")), "question", {})
        said = await answers_to(questions, call, self.request, self.emit, LABEL)
        answer = {
            field.get("key"): [text] if question.multiple else text
            for field, question, text in zip(fields, questions, said, strict=True)
        }
        await self._call("POST", f"{route}/reply", {"answer": answer})

    async def _read_questions(self, answers: TaskGroup) -> None:
        while (asked := await self._server.child.read_json()) is not None:
            if asked.get("aahub") in ("call", "check"):
                answers.start_soon(self._answer, asked)
            elif asked.get("aahub") == "unloaded":
                answers.start_soon(self._expect_plugin_back)

    async def _answer(self, asked: Json) -> None:
        answer = self._bridge.answer_call if asked["aahub"] == "call" else self._bridge.answer_check
        await self._server.child.send_json({"key": asked.get("key"), "refusal": await answer(asked)})

    async def _expect_plugin_back(self) -> None:
        """A change to the config makes OpenCode load its plugins again."""
        try:
            await self._require_plugin()
        except HubError as error:
            if not self.ended.is_set() and error.failure.class_ != "crashed":
                self._translator.fail(error)
                self.ended.set()


def _model(name: str | None) -> Json:
    provider, _, rest = (name or "").partition("/")
    model, _, variant = rest.partition("#")
    return {"providerID": provider, "id": model} | ({"variant": variant} if variant else {}) if name else {}


def _unguarded(what: str) -> HubError:
    return unsupported(
        f"{LABEL} {what} the plugin through which aahub sees each call, so the task was stopped.",
        f"Let its `plugins` and `policies` settings allow `{PLUGIN_ID}`, or use another agent.",
    )
