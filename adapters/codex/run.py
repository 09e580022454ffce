"""Runs a task on Codex, through `app-server` or `exec --json`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import anyio

from adapters.child import task_group
from adapters.codex import config, failures, native
from adapters.codex.exec import CodexExecTurn, exec_arguments
from adapters.codex.late_answers import LateAnswers
from adapters.codex.server import CodexServerTurn
from adapters.codex.setup import Setup, prepare
from adapters.driver.questions import say_it_cannot_ask
from adapters.driver.start import watch_start
from adapters.driver.turn import start_cli
from adapters.protocol import AgentRequest, Emit, Outcome
from schemas.errors import HubError
from schemas.events import Event, Notice, Started
from schemas.task import PromptPart

PROMPT_LIMIT = 1_048_576
RATE_LIMIT_WAITS = (1, 5, 15)

_GO_ON = PromptPart("harness", "A rate limit stopped your last turn. Go on with the task.")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_UNKNOWN_FEATURE = re.compile(r"unknown configuration field `(features\.\w+|agents\.enabled)`")
_MOUNT_POINTS = (".codex", ".agents", ".aws")


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    _check(request)
    setup = prepare(request)
    for warning in setup.warnings:
        emit(Notice(text=warning, level="warning"))
    if not setup.server:
        say_it_cannot_ask(request, emit, "`codex exec`")
    request = replace(request, ephemeral=request.ephemeral and request.launch.has("--ephemeral"))
    if request.ephemeral:
        request.on_no_session()
    thread = None

    def emit_one_start(event: Event) -> None:
        nonlocal thread
        if isinstance(event, Started):
            if thread:
                return
            thread = event.session_id
        emit(event)

    async def take_turn(request: AgentRequest) -> Outcome:
        for attempt, seconds in enumerate(RATE_LIMIT_WAITS, 1):
            with suppress(failures.RateLimitedError):
                return await _run_with_known_features(request, emit_one_start, setup, late)
            text = f"Retrying in {seconds} s after HTTP 429 ({attempt}/{len(RATE_LIMIT_WAITS)})."
            emit(Notice(text=text, level="retry"))
            await anyio.sleep(seconds)
            if thread and not request.ephemeral:
                request = replace(request, resume=thread, prompt=[_GO_ON], images=[])
        return await _run_with_known_features(request, emit_one_start, setup, late)

    async with task_group() as group:
        late = LateAnswers(request, emit, group)
        outcome = await take_turn(request)
        while answers := await late.for_next_turn():
            prompt = [PromptPart("human", answers)]
            outcome = await take_turn(replace(request, resume=thread, prompt=prompt, images=[]))
    return outcome


async def _run_with_known_features(
    request: AgentRequest, emit: Emit, setup: Setup, late: LateAnswers
) -> Outcome:
    while True:
        try:
            return await _run_once(request, emit, setup, late)
        except HubError as error:
            # A feature that this version does not know needs no turning off.
            found = _UNKNOWN_FEATURE.search(str(error))
            if error.failure.class_ != "crashed" or not found or setup.overrides.pop(found[1], None) is None:
                raise


def _check(request: AgentRequest) -> None:
    if (length := len(request.text)) > PROMPT_LIMIT:
        raise HubError(
            f"The prompt has {length:,} characters, and Codex takes at most {PROMPT_LIMIT:,}.",
            recovery="Put the long part in a file, and name that file in the prompt.",
        )
    if request.resume and not _UUID.fullmatch(request.resume):  # `exec` would silently start a new session
        raise failures.failure({"message": f"invalid session id {request.resume!r}."})


async def _run_once(request: AgentRequest, emit: Emit, setup: Setup, late: LateAnswers) -> Outcome:
    # The server takes the other overrides with the thread, but a project's settings apply from its start.
    trust = {key: value for key, value in setup.overrides.items() if key == "projects"}
    words = [*config.override_flags(trust), "app-server"] if setup.server else exec_arguments(request, setup)
    env = native.without_outer_session(request.launch.env)
    with _removing_mount_points(request.cwd, setup):
        async with start_cli(request, failures.LABEL, words, env) as child, watch_start(child, emit) as emit:
            turn = (CodexServerTurn if setup.server else CodexExecTurn)(request, emit, setup, late)
            return await turn.run(child)


@contextmanager
def _removing_mount_points(cwd: Path, setup: Setup) -> Iterator[None]:
    """A writable sandbox that is cancelled leaves its empty mount points in the project."""
    names = _MOUNT_POINTS if setup.sandbox == "workspace-write" else ()
    absent = [cwd / name for name in names if not os.path.lexists(cwd / name)]
    try:
        yield
    finally:
        for folder in absent:
            with suppress(OSError):
                folder.rmdir()
