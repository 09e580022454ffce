"""Runs a task on Gemini CLI: over ACP, or with `-o stream-json` where that is not to be had."""

import os
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from adapters.acp.run import as_plain_text
from adapters.acp.turn import AcpTurn
from adapters.child import Child
from adapters.driver.api_errors import unknown_session
from adapters.driver.questions import say_it_cannot_ask
from adapters.driver.start import watch_start
from adapters.driver.turn import start_cli
from adapters.driver.unasked import refuse_if_asking_is_needed
from adapters.endings import unsupported
from adapters.gemini import policy, stream_json
from adapters.gemini.events import Translator
from adapters.gemini.failures import LABEL
from adapters.gemini.live_session import LiveSession
from adapters.gemini.native import home_folder, may_read
from adapters.gemini.setup import Setup, prepare
from adapters.host.running import refuse_open_session
from adapters.host.spelling import on_disk
from adapters.jsonrpc import RpcError
from adapters.protocol import AgentRequest, Emit, Outcome, WorkingFolder
from adapters.settings.files import read_json, table_at
from adapters.shapes import Json, as_dict, as_text
from schemas.errors import HubError
from schemas.events import Notice

_UNDER_FULL = "runs no subagents here, and its file tools stay inside the workspace, also under `full`."


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    # Gemini CLI would take these for a place in its list of sessions.
    if request.resume and re.fullmatch(r"latest|\d+", request.resume):
        raise unknown_session(LABEL, request)
    refuse_open_session(LABEL, "gemini", request.resume)
    if not request.launch.has("--policy"):
        raise unsupported(
            f"This {LABEL} has no --policy flag, without which it cannot be held to an access level.",
            "Update it: `npm install -g @google/gemini-cli`.",
        )
    say_it_cannot_ask(request, emit, LABEL)
    flag = next(filter(request.launch.has, ("--acp", "--experimental-acp")), None)
    if flag and request.launch.connection in ("auto", "acp"):
        return await _over_acp(request, emit, flag)
    return await _over_stream_json(request, emit)


async def _over_acp(request: AgentRequest, emit: Emit, flag: str) -> Outcome:
    setup = prepare(request)
    if request.access == "full":
        emit(Notice(text=f"{LABEL} {_UNDER_FULL}", level="warning"))
    if setup.distrusted:
        text = f"{LABEL} ignores {setup.distrusted}, and in such a folder it also starts no MCP servers."
        emit(Notice(text=text))
    rules = policy.asking_policy(request.access, setup.own_rules)
    session = LiveSession(setup.folder)
    flags = [flag, "--approval-mode", "default"]
    async with _start(request, setup, flags, rules, session) as child, _watch(child, emit) as emit:
        turn = GeminiTurn(child, request, emit, Translator(session))
        return await turn.run([as_plain_text(request.text), *setup.instructions])


class _Refusal(RpcError):
    """Gemini CLI shows the model a bare string that answers its request. No ACP option carries a reason."""

    def payload(self) -> str:
        return self.message


class GeminiTurn(AcpTurn):
    def refuse(self, options: list[Json], feedback: str | None) -> Json:
        if feedback:
            raise _Refusal(0, f"The call was refused and did not run. {feedback}")
        return super().refuse(options, None)

    async def choose_model(self, session: str, opened: Json) -> str | None:
        self._declare_working_folders()
        return as_text(as_dict(opened.get("models")).get("currentModelId")) or None  # chosen by --model

    def _declare_working_folders(self) -> None:
        """A project's folder has its name once a session is open."""
        home = home_folder(self.request.launch.env)
        names = table_at(read_json(home / "projects.json"), "projects")
        if name := as_text(names.get(os.path.normcase(self.request.cwd.resolve()))):
            project = on_disk(home / "tmp") / name
            self.request.on_working_folder(WorkingFolder(project / "memory", for_notes=True))
            self.request.on_working_folder(WorkingFolder(project / "tool-outputs"))


async def _over_stream_json(request: AgentRequest, emit: Emit) -> Outcome:
    own = home_folder(request.launch.env) / "policies"  # whose denials are copied into the run's policy
    others = [r for r in request.rules if r.decision != "deny" or Path(r.source or "").parent != own]
    refuse_if_asking_is_needed(LABEL, replace(request, rules=others))
    if request.images:
        raise unsupported(
            f"Over this connection {LABEL} cannot be given an image.",
            f"Run `aahub config set agents.{request.launch.agent}.connection auto`.",
        )
    setup = prepare(request)
    if setup.distrusted:
        raise HubError(
            f"Over this connection {LABEL} cannot be kept from loading {setup.distrusted}.",
            recovery="Review the project with `aahub trust`, or set agents.gemini.connection to `acp`.",
            error_class="untrusted",
        )
    text = stream_json.escaped(request.text)
    prompt = as_plain_text(text).encode()
    if len(prompt) > stream_json.PROMPT_LIMIT:
        raise HubError(
            f"The prompt is over the 8 MiB that {LABEL} reads.", recovery="Name a file in it instead."
        )
    if text != request.text:
        emit(Notice(text="Over this connection the model sees each @ of the prompt as \\@.", level="warning"))
    mode = "yolo" if request.access == "full" else "default"
    flags = ["--output-format", "stream-json", "--approval-mode", mode]
    flags += [f"--resume={request.resume}"] if request.resume else []
    session, rules = LiveSession(setup.folder), policy.fixed_policy(request.access, setup.own_rules)
    translator = stream_json.Translator(session)
    async with _start(request, setup, flags, rules, session) as child, _watch(child, emit) as emit:
        await child.send(prompt)
        await child.close_stdin()
        while (line := await child.read_json()) is not None:
            for event in translator.translate(line):
                emit(event)
        code = await child.wait(5)
        if code == stream_json.UNKNOWN_SESSION_EXIT and request.resume:
            raise unknown_session(LABEL, request)
        outcome = translator.outcome(code, child.stderr_tail) or await child.crashed()
    if isinstance(outcome, HubError):
        raise outcome
    return outcome


def _watch(child: Child, emit: Emit) -> AbstractAsyncContextManager[Emit]:
    """It answers nothing, not even `initialize`, before its MCP servers have, and gives them ten minutes."""
    return watch_start(child, emit, waits_for="its MCP servers or its launcher", greets=False)


@asynccontextmanager
async def _start(
    request: AgentRequest, setup: Setup, flags: list[str], policies: list[str], session: LiveSession
) -> AsyncIterator[Child]:
    folder = request.scratch / "policies"
    if "," in str(folder):
        raise unsupported(
            f"{LABEL} cannot read a policy from {folder}, since it splits paths at commas.",
            "Set AAHUB_HOME and TMPDIR to folders without a comma.",
        )
    folder.mkdir(exist_ok=True)
    for number, text in enumerate(policies):
        (folder / f"{number}.toml").write_text(text, encoding="utf-8")
    model = [f"--model={request.model}"] if request.model else []
    reach = may_read(Path(request.record).parent) if request.record and Path(request.record).exists() else []
    arguments = [*flags, *model, *reach, "--policy", str(folder)]
    try:
        async with start_cli(request, LABEL, arguments, setup.env) as child:
            yield child
    finally:
        if request.ephemeral and not request.resume:
            with suppress(OSError):
                session.delete()
                request.on_no_session()
