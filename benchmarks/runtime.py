"""The built-in agent: its prompt, its start, its own time per step, and a long chat in a small window."""

import json
import os
import statistics
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

import anyio

from benchmarks.measure import Row, medians
from hub.runtime.conversation import Conversation
from hub.store.db import connect
from hub.tasks.runner import run_task
from hub.work.chat import chat_runner
from schemas.task import PromptPart, TaskSpec
from tests.runtime import long_chat
from tests.support import ModelServer, Sandbox, Say

PI_BYTES = 5_215
SDK_IMPORT = "import pydantic_ai.direct, pydantic_ai.models.openai, time; print(time.time())"


@contextmanager
def _agent(window: int) -> Iterator[tuple[Sandbox, ModelServer]]:
    with ModelServer() as model, Sandbox() as sandbox:
        sandbox.install("hub", model, context_window=window)
        with patch.dict(os.environ, sandbox.env, clear=True):
            yield sandbox, model


def _chat(sandbox: Sandbox, drive: Callable[[Conversation], Awaitable[None]]) -> None:
    async def hold(conversation: Conversation) -> str:
        await drive(conversation)
        return ""

    spec = TaskSpec(prompt=[], cwd=str(sandbox.project), agent="hub", kind="chat")
    task = anyio.run(lambda: run_task(spec, run=chat_runner(hold)))
    if task.error:
        raise RuntimeError(task.error.message)


def _start() -> Iterator[Row]:
    with _agent(200_000) as (sandbox, model):
        arrivals = []
        model.default = lambda request: (arrivals.append(time.time()), "Done.")[1]

        def first_request() -> float:
            start = time.time()
            sandbox.aahub("chat", "-p", "Hello").ok()
            return arrivals[-1] - start

        def sdk_import() -> float:
            start = time.time()
            return float(sandbox.run(sys.executable, "-c", SDK_IMPORT).ok().stdout) - start

        first_request()
        ours, baseline = medians(first_request, sdk_import, runs=7)
        size = len((model.last.system + json.dumps(model.last.body["tools"], separators=(",", ":"))).encode())
    yield Row(
        "System prompt and tool schemas", f"{size:,} bytes", f"pi: {PI_BYTES:,}", "under 5,000", size < 5_000
    )
    yield Row(
        "Start to first model request",
        f"{ours:.2f} s",
        f"importing the SDK and pydantic-ai: {baseline:.2f} s",
        "baseline + 0.3 s",
        ours <= baseline + 0.3,
    )


async def _bare_request(conversation: Conversation, url: str) -> float:
    """The same history through pydantic-ai and the SDK alone."""
    from pydantic_ai.direct import model_request_stream
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    from hub.runtime.sdk.messages import history as wire_history

    history = wire_history(conversation._agent.prompt(), images=False, in_results=False)[:-1]
    async with OpenAIChatModel("scripted", provider=OpenAICompatibleProvider("local", base_url=url)) as model:
        start = time.thread_time()
        async with model_request_stream(model, history) as stream:
            async for _ in stream:
                pass
        return time.thread_time() - start


def _step() -> Iterator[Row]:
    """CPU time of the agent's thread, without the server, less that of the same request sent bare."""
    seconds, bare, stored = [], [], []

    async def drive(conversation: Conversation) -> None:
        for turn in range(135):  # four messages and two steps each
            start = time.thread_time()
            await conversation.send([PromptPart("human", f"Look at the file again, {turn:03}.")])
            seconds.append((time.thread_time() - start) / 2)
            stored.append(connect().execute("SELECT sum(length(data)) FROM thread_steps").fetchone()[0])
            if turn >= 125:
                bare.append(await _bare_request(conversation, model.base_url("openai-chat")))

    with _agent(1_000_000) as (sandbox, model):
        long_chat.prepare(sandbox, model)
        _chat(sandbox, drive)
    whole, sdk = statistics.median(seconds[125:]) * 1000, statistics.median(bare) * 1000
    growth = stored[124] / stored[24] / 5
    yield Row(
        "Own time per step at 500 messages",
        f"{whole - sdk:.0f} ms",
        f"pydantic-ai and the SDK take another {sdk:.0f} ms",
        "30 ms",
        whole - sdk <= 30,
    )
    yield Row(
        "Storage at 500 messages",
        f"{stored[124] / 1000:.0f} KB",
        f"at 100: {stored[24] / 1000:.0f} KB",
        "linear",
        growth < 1.05,
    )


def _long_chat() -> Iterator[Row]:
    with _agent(16_384) as (sandbox, model):
        long_chat.prepare(sandbox, model)
        model.aside(long_chat.is_summary_request, Say("Nothing of note. " * 500))
        _chat(sandbox, lambda conversation: long_chat.hold(conversation, 300))
    largest = max(map(long_chat.request_tokens, model.all_requests))
    kept = sum(rule in model.last.user_text for rule in long_chat.RULES)
    summaries = len(model.all_requests) - len(model.requests)
    yield Row(
        "300 turns in a 16k window",
        f"largest request {largest:,} tokens; {kept} of {len(long_chat.RULES)} rules",
        f"with {summaries} useless summaries",
        "none over 16,384; every rule",
        largest <= 16_384 and kept == len(long_chat.RULES),
    )


def measure() -> Iterable[Row]:
    yield from _start()
    yield from _step()
    yield from _long_chat()
