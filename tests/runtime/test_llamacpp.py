"""Against a real llama.cpp server. To run it:

    micromamba create -y -p llama -c conda-forge llama.cpp
    python tests/runtime/to_gguf.py smollm2.gguf
    export AAHUB_TEST_LLAMA_SERVER=llama/bin/llama-server AAHUB_TEST_GGUF=smollm2.gguf
    pytest tests/runtime/test_llamacpp.py

The model is too weak to call tools, so this covers its window, streaming, usage and an overflow.
"""

import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from schemas.task import PromptPart
from tests.support import wait_until

WINDOW = 3_072
RULE = "Never edit anything under vendor/."
PATHS = [os.environ.get(name) for name in ("AAHUB_TEST_LLAMA_SERVER", "AAHUB_TEST_GGUF")]
SERVER, WEIGHTS = (path and Path(path).absolute() for path in PATHS)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not all(PATHS), reason="set AAHUB_TEST_LLAMA_SERVER and AAHUB_TEST_GGUF"),
]


@pytest.fixture
def llama(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c {WINDOW} -np 1 -t 1 --temp 0 --jinja".split()
    server = sandbox.start(
        SERVER, "-m", WEIGHTS, *options, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )

    def is_up():
        assert server.poll() is None, "llama-server ended"
        with suppress(httpx2.HTTPError):
            return httpx2.get(f"http://127.0.0.1:{port}/health").is_success

    wait_until(is_up)
    return f"http://127.0.0.1:{port}/v1"


def test_it_is_found_and_asked_for_its_window(hub, llama):
    hub.config.write_text("[providers.llamacpp]\nmax_output_tokens = 8\n")
    os.environ["LLAMA_ARG_PORT"] = str(httpx2.URL(llama).port)
    assert f"llamacpp:{WEIGHTS.name}" in hub.run().error.message
    hub.run("Hello", model=f"llamacpp:{WEIGHTS.name}")
    assert hub.of_type("token_usage")[0].context_window == WINDOW


def test_it_streams_and_recovers_from_a_real_overflow(hub, llama):
    hub.set("model", "mine:smollm2")  # with a window of its own, it is not asked for one
    settings = {"api": "openai-chat", "base_url": llama, "context_window": 32_768, "max_output_tokens": 24}
    hub.set("providers.mine", settings)

    async def drive(conversation):
        answer = await conversation.send([PromptPart("human", f"{RULE} What is the capital of France?")])
        assert "Paris" in answer and "".join(token.text for token in hub.of_type("token")) == answer
        for turn in range(12):
            log = " ".join(f"request {turn}{line} took {line * 7} ms;" for line in range(25))
            assert await conversation.send([PromptPart("tool", log), PromptPart("human", "Is this fast?")])
            if conversation.thread.compactions:
                break
        (compaction,) = conversation.thread.compactions
        assert compaction.trigger == "overflow" and RULE in compaction.preamble and compaction.summary
        assert conversation.status.budget.window == WINDOW

    task = hub.chat(drive)
    assert task.usage.input_tokens > WINDOW and task.usage.cache_read_tokens and task.usage.output_tokens
    assert not any("No summary" in warning for warning in task.warnings)
