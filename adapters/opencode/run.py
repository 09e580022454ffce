"""Runs a task on OpenCode: on a private server, or for version 1 with `run --format json` if it has none."""

import secrets

from adapters.driver.api_errors import unknown_session
from adapters.driver.questions import say_it_cannot_ask
from adapters.driver.start import watch_start
from adapters.driver.turn import start_cli
from adapters.driver.unasked import refuse_if_asking_is_needed
from adapters.endings import unsupported
from adapters.host.running import refuse_open_session
from adapters.host.spelling import on_disk
from adapters.opencode import rules, server
from adapters.opencode.detect import is_second_version
from adapters.opencode.events import LABEL, Translator
from adapters.opencode.gate import ShellGate
from adapters.opencode.native import data_folder
from adapters.opencode.setup import variables
from adapters.opencode.turn import OpenCodeTurn
from adapters.opencode.v2.run import run as run_second_version
from adapters.protocol import AgentRequest, Emit, Outcome, WorkingFolder
from adapters.shapes import Json
from schemas.errors import usage_error
from schemas.events import Notice

_GO_ON_AFTER_REFUSAL = {"experimental": {"continue_loop_on_deny": True}}
_READ_WARNING = f"Under `read`, {LABEL} runs no commands at all."
_UNGATED_WARNING = (
    f"Here {LABEL} runs a command line that names no program, such as `> file`, without asking."
)


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    if request.model and "/" not in request.model:
        raise usage_error(
            f"{LABEL} names a model as PROVIDER/MODEL, which {request.model} is not.",
            "`opencode models` lists them.",
        )
    refuse_open_session(LABEL, "opencode", request.resume)
    saved_output = on_disk(data_folder(request.launch.env)) / "tool-output"
    request.on_working_folder(WorkingFolder(saved_output, shared=True))
    if is_second_version(request.launch.features, request.launch.version):
        return await run_second_version(request, emit)
    if request.access == "read":
        emit(Notice(text=_READ_WARNING, level="warning"))
    if request.launch.connection in ("auto", "server") and request.launch.has("serve"):
        return await _on_server(request, emit)
    return await _with_run(request, emit)


async def _on_server(request: AgentRequest, emit: Emit) -> Outcome:
    env = request.launch.env
    password = secrets.token_urlsafe()
    login = {"OPENCODE_SERVER_USERNAME": server.USER, "OPENCODE_SERVER_PASSWORD": password}
    config: Json = {
        **_GO_ON_AFTER_REFUSAL,
        # Subagents do not inherit a session's `ask` rules.
        "permission": {rules.EVERYTHING: "ask"},
        "agent": {"explore": {"permission": {"edit": "deny"}}},
    }
    gate = ShellGate(request.scratch, env)
    is_gated = gate.build([*login, *variables(request, config)])
    if is_gated:
        config["shell"] = str(gate.path)
    elif request.access != "read":
        if any(rule.decision == "deny" for rule in request.rules):
            raise unsupported(
                f"{_UNGATED_WARNING} So it cannot enforce a `deny` rule.",
                "Use another agent, or `--access read`.",
            )
        emit(Notice(text=_UNGATED_WARNING, level="warning"))
    env = env | variables(request, config) | login
    async with (
        start_cli(request, LABEL, server.ARGUMENTS, env, ends_with_input=False) as child,
        watch_start(child, emit, waits_for="its plugins and MCP servers", long=True) as emit,
        server.connect(child, request.cwd, password) as connection,
    ):
        return await OpenCodeTurn(connection, request, emit, gate if is_gated else None).run()


async def _with_run(request: AgentRequest, emit: Emit) -> Outcome:
    refuse_if_asking_is_needed(LABEL, request)
    if request.images or request.effort:  # it could not be asked whether its model takes them
        raise unsupported(
            f"Over this connection {LABEL} cannot be given an image or an effort.",
            f"Update it, or run `aahub config set agents.{request.launch.agent}.connection auto`.",
        )
    say_it_cannot_ask(request, emit, f"Over this connection {LABEL}")
    flags = ["run", "--format", "json", "--dir", str(request.cwd)]
    flags += [f"--model={request.model}"] if request.model else []
    flags += [f"--session={request.resume}"] if request.resume else []
    config: Json = {**_GO_ON_AFTER_REFUSAL}
    if request.access == "read":
        name = f"aahub-{secrets.token_hex(4)}"  # a repository could add rules to a name that it knows
        permission = {rules.EVERYTHING: "deny", **dict.fromkeys(rules.READERS, "allow")}
        config["agent"] = {name: {"mode": "primary", "permission": permission}}
        flags += ["--agent", name]
    else:
        older, listed = "--dangerously-skip-permissions", request.launch.features
        flags.append(older if older in listed and "--auto" not in listed else "--auto")
    translator = Translator()
    async with (
        start_cli(request, LABEL, flags, request.launch.env | variables(request, config)) as child,
        watch_start(child, emit, waits_for="its MCP servers and its model", long=True, greets=False) as emit,
    ):
        await child.send(request.text.encode())
        await child.close_stdin()
        while not translator.is_stuck and (line := await child.read_json()) is not None:
            for event in translator.translate_line(line):
                emit(event)
        if not translator.is_stuck and await child.wait(5) != 0 and not translator.failure:
            crash = await child.crashed()
            raise unknown_session(LABEL, request) if "Session not found" in child.stderr_tail else crash
    return translator.outcome()
