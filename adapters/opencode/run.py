"""Runs a task on OpenCode: on a private server, or with `run --format json` where that is not to be had."""

import secrets

from adapters.child import open_child
from adapters.driver.api_errors import unknown_session
from adapters.driver.unasked import require_fixed_level
from adapters.host.running import refuse_open_session
from adapters.opencode import rules, server
from adapters.opencode.events import LABEL, Translator
from adapters.opencode.gate import Gate
from adapters.opencode.setup import variables
from adapters.opencode.turn import Turn
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.shapes import Json
from schemas.errors import HubError
from schemas.events import Notice

READ_GAP = f"Under `read`, {LABEL} runs no commands at all."
UNGATED_GAP = f"Here {LABEL} runs a command line that names no program, such as `> file`, without asking."


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    if request.model and "/" not in request.model:
        raise HubError(
            f"{LABEL} names a model as PROVIDER/MODEL, which {request.model} is not.",
            recovery="`opencode models` lists them.",
            error_class="usage",
        )
    refuse_open_session(LABEL, "opencode", request.resume)
    if request.access == "read":
        emit(Notice(text=READ_GAP, level="warning"))
    if request.launch.connection in ("auto", "server") and request.launch.has("serve"):
        return await _on_server(request, emit)
    return await _with_run(request, emit)


async def _on_server(request: AgentRequest, emit: Emit) -> Outcome:
    env = request.launch.env
    password = secrets.token_urlsafe()
    login = {"OPENCODE_SERVER_USERNAME": server.USER, "OPENCODE_SERVER_PASSWORD": password}
    config: Json = {
        # Subagents do not inherit a session's `ask` rules.
        "permission": {rules.EVERYTHING: "ask"},
        "agent": {"explore": {"permission": {"edit": "deny"}}},
    }
    gate = Gate(request.scratch, env)
    is_gated = gate.build([*login, *variables(request, config)])
    if is_gated:
        config["shell"] = str(gate.path)
    elif request.access != "read":
        if any(rule.decision == "deny" for rule in request.rules):
            raise HubError(
                f"{UNGATED_GAP} So it cannot enforce a `deny` rule.",
                recovery="Use another agent, or `--access read`.",
                error_class="unsupported",
            )
        emit(Notice(text=UNGATED_GAP, level="warning"))
    async with (
        open_child(
            [*request.launch.command, *server.ARGUMENTS],
            label=LABEL,
            cwd=request.cwd,
            env=env | variables(request, config) | login,
            on_start=request.on_process,
            ends_with_input=False,
        ) as child,
        server.connect(child, request.cwd, password) as connection,
    ):
        return await Turn(connection, request, emit, gate if is_gated else None).run()


async def _with_run(request: AgentRequest, emit: Emit) -> Outcome:
    require_fixed_level(LABEL, request)
    flags = ["run", "--format", "json", "--dir", str(request.cwd)]
    flags += [f"--model={request.model}"] if request.model else []
    flags += [f"--session={request.resume}"] if request.resume else []
    config: Json = {}
    if request.access == "read":
        name = f"aahub-{secrets.token_hex(4)}"  # a repository could add rules to a name that it knows
        permission = {rules.EVERYTHING: "deny", **dict.fromkeys(rules.READERS, "allow")}
        config["agent"] = {name: {"mode": "primary", "permission": permission}}
        flags += ["--agent", name]
    else:
        older = "--dangerously-skip-permissions"
        flags.append(
            older
            if older in request.launch.features and "--auto" not in request.launch.features
            else "--auto"
        )
    translator = Translator()
    async with open_child(
        [*request.launch.command, *flags],
        label=LABEL,
        cwd=request.cwd,
        env=request.launch.env | variables(request, config),
        on_start=request.on_process,
    ) as child:
        await child.send(request.text.encode())
        await child.close_stdin()
        while not translator.is_stuck and (line := await child.read_json()) is not None:
            for event in translator.translate_line(line):
                emit(event)
        if not translator.is_stuck and await child.wait(5) != 0 and not translator.failure:
            crash = await child.crashed()
            raise unknown_session(LABEL, request) if "Session not found" in child.stderr_tail else crash
    return translator.outcome()
