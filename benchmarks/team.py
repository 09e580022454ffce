"""The team: how soon `spawn` returns, and what the orchestrator's prompt costs."""

import json
import statistics
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from benchmarks.measure import Row
from briefs.tokens import estimate_tokens
from tests.support import Call, ModelServer, Sandbox

SPAWNS = 12
CLIS = ("claude-code", "codex", "gemini", "opencode")


def _milliseconds(events: list[dict[str, Any]]) -> list[float]:
    """Of each call, from its `tool_call` event to its `tool_result`, as the real command stamped them."""
    calls, results = (
        [datetime.fromisoformat(event["at"]) for event in events if event["type"] == kind]
        for kind in ("tool_call", "tool_result")
    )
    return [(end - start).total_seconds() * 1000 for start, end in zip(calls, results, strict=True)]


def measure() -> Iterable[Row]:
    with ModelServer() as model, Sandbox() as sandbox:
        sandbox.install("hub", model)
        for cli in CLIS:  # only so that the prompt names them
            sandbox.install(cli, model)
        spawns = [Call("spawn", {"agent": "coder", "prompt": f"Job {number}"}) for number in range(SPAWNS)]
        lead = model.script(*spawns, marker="Start the jobs")
        run = sandbox.aahub("chat", "--role", "orchestrator", "-p", "Start the jobs", "--mode", "json").ok()
    times = _milliseconds(run.events)
    median = statistics.median(times)
    yield Row(
        "`spawn` returns, while earlier children run",
        f"{median:.1f} ms; the first {times[0]:.1f} ms, the slowest of {SPAWNS} {max(times):.1f} ms",
        "opencode-agent-intercom: about 200 ms",
        "20 ms",
        median <= 20,
    )
    first = lead.requests[0]
    whole = first.system + json.dumps(first.body["tools"], separators=(",", ":"))
    tokens = estimate_tokens(whole)
    yield Row(
        "Orchestrator's prompt and schemas",
        f"{tokens:,} estimated tokens ({len(whole.encode()):,} bytes)",
        "opencode-agent-intercom: 5,000 to 10,000",
        "1,200 tokens",
        tokens <= 1_200,
    )
