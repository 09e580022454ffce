"""What `import aahub` costs a program, and how soon the MCP server answers."""

import sys
from collections.abc import Iterator

from benchmarks.measure import Row, cost_of, medians, seconds_of
from tests.embedding.mcp_client import Client
from tests.support import Sandbox

_TIMED_IMPORT = "import time; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"


def measure() -> Iterator[Row]:
    with Sandbox() as sandbox:

        def importing(module: str) -> float:
            return float(sandbox.run(sys.executable, "-c", _TIMED_IMPORT.format(module)).ok().stdout)

        ours, theirs = medians(lambda: importing("aahub"), lambda: importing("json"), runs=20)
        yield Row(
            "`import aahub`",
            f"{ours * 1000:.1f} ms",
            f"`import json` {theirs * 1000:.1f} ms",
            "under 20 ms",
            ours < 0.020,
        )

        def handshake() -> float:
            clients = []
            seconds = seconds_of(lambda: clients.append(Client(sandbox)))
            clients[0].process.communicate()
            return seconds

        sdk = [sys.executable, "-c", "import mcp.server.lowlevel"]
        ours, theirs = medians(handshake, lambda: cost_of(sdk, env=sandbox.env).seconds, runs=5)
        yield Row(
            "`mcp`, until it answers `initialize`",
            f"{ours:.2f} s",
            f"importing the MCP SDK {theirs:.2f} s",
            "under 1 s, which Codex waits",
            ours < 1,
        )
