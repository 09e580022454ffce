"""`run` and `tasks`, beside the bare CLIs on a scripted model."""

import os
import random
import signal
import statistics
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

import psutil

from benchmarks.measure import Row, cost_of, medians, seconds_of
from tests.support import AGENTS, Hang, ModelServer, Sandbox, Say, Shell, clis, wait_until
from tests.support.sandbox import AAHUB

# The tests start two CLIs in a quicker way than their users do. None removes a variable.
_AS_SHIPPED = dict.fromkeys(("OPENCODE_MODELS_PATH", "BUN_JSC_useDFGJIT", "GEMINI_CLI_NO_RELAUNCH"))

# No real CLI floods on demand, so for the memory rows a script prints Claude Code's stream.
_RESULT = """{"type":"result","subtype":"success","is_error":false,"result":"ok"}"""
_MANY_EVENTS = f"""import json
for n in range(50_000):
    call = {{"type": "tool_use", "id": f"c{{n}}", "name": "Read", "input": {{"file_path": f"f{{n}}.py"}}}}
    result = {{"type": "tool_result", "tool_use_id": f"c{{n}}", "content": "some output " * 40}}
    print(json.dumps({{"type": "assistant", "message": {{"content": [call]}}}}))
    print(json.dumps({{"type": "user", "message": {{"content": [result]}}}}))
print('{_RESULT}')
"""
_LONG_LINE = f"""import sys
sys.stdout.write('{{"type":"user","message":{{"content":[{{"type":"tool_result","tool_use_id":"c","content":"')
for _ in range(50):
    sys.stdout.write("a line of output.\\\\n\\\\t" * 50_000)
print('"}}]}}}}')
print('{_RESULT}')
"""


def measure() -> Iterable[Row]:
    for agent in AGENTS:
        with ModelServer() as model, Sandbox() as sandbox:
            sandbox.install(agent, model)
            sandbox.env |= _AS_SHIPPED
            yield _overhead(sandbox, agent)
            yield _cancel(sandbox, model, agent)
    for rows in (_detach_and_approve, _memory, _kills):
        with ModelServer() as model, Sandbox() as sandbox:
            sandbox.install("claude-code", model)
            sandbox.aahub("agents").ok()
            yield from rows(sandbox, model)


def _overhead(sandbox: Sandbox, agent: str) -> Row:
    def ours() -> None:
        sandbox.aahub("run", "Go", "--agent", agent, "--auto-approve").ok()

    def by_itself() -> None:
        sandbox.bare(agent, "Go", env=_AS_SHIPPED).ok()

    ours()
    hub, bare = medians(lambda: seconds_of(ours), lambda: seconds_of(by_itself))
    allowed = 0.9 if agent == "opencode" else 0.25
    return Row(
        f"`run` on {agent}", f"{hub:.2f} s", f"bare: {bare:.2f} s", f"+{allowed} s", hub - bare <= allowed
    )


def _detach(sandbox: Sandbox, agent: str, *flags: str, prompt: str = "Go") -> dict:
    return (
        sandbox.aahub("run", prompt, "--agent", agent, "--detach", "--json", *flags, schema=False).ok().json
    )


def _count(sandbox: Sandbox, where: str) -> int:
    return int(sandbox.sql(f"SELECT count(*) FROM tasks WHERE {where}")[0][0])


def _cancel(sandbox: Sandbox, model: ModelServer, agent: str) -> Row:
    def once() -> float:
        model.script(Shell("setsid sleep 600 & sleep 601"), Hang(), marker=(marker := os.urandom(4).hex()))
        task = _detach(sandbox, agent, "--auto-approve", prompt=marker)
        wait_until(lambda: len(sandbox.processes(lambda process: process.name() == "sleep")) == 2)
        start = time.perf_counter()
        sandbox.aahub("tasks", "cancel", task["id"]).ok()
        wait_until(lambda: not sandbox.processes())
        return time.perf_counter() - start

    (seconds,) = medians(once, runs=3)
    return Row(f"`tasks cancel` to no process left, {agent}", f"{seconds:.2f} s", "-", "2 s", seconds <= 2)


def _detach_and_approve(sandbox: Sandbox, model: ModelServer) -> Iterable[Row]:
    returns, arrivals = [], []
    for number in range(10):
        made = sandbox.project / f"made{number}"
        model.script(Shell(f"touch {made.name}"), Say("Done."), marker=made.name)
        returns.append(seconds_of(lambda: _detach(sandbox, "claude", prompt=made.name)))  # noqa: B023
        wait_until(lambda: _count(sandbox, "status = 'waiting'"))
        start = time.time()
        sandbox.aahub("tasks", "approve", "last").ok()
        sandbox.aahub("tasks", "wait", "last").ok()
        events = sandbox.aahub("tasks", "log", "last", "--json").json["events"]
        decided = next(event["at"] for event in events if event["type"] == "decision")
        arrivals.append(datetime.fromisoformat(decided).timestamp() - start)
    returned, arrived = statistics.median(returns), statistics.median(arrivals)
    yield Row("`run --detach` returns", f"{returned:.2f} s", "-", "0.6 s", returned <= 0.6)
    yield Row(
        "`tasks approve`, from its start to the agent", f"{arrived:.2f} s", "-", "0.4 s", arrived <= 0.4
    )

    model.script(Shell("touch idle"), marker="idle")
    worker = psutil.Process(_detach(sandbox, "claude", prompt="idle")["worker_pid"])
    wait_until(lambda: _count(sandbox, "status = 'waiting'"))
    share = worker.cpu_percent(20)
    yield Row("A worker that waits", f"{share:.1f}% of a core", "-", "under 1%", share < 1)


def _memory(sandbox: Sandbox, model: ModelServer) -> Iterable[Row]:
    real = (clis.BIN / "claude").resolve()
    for work, script in (("100,000 events", _MANY_EVENTS), ("one 50 MB line", _LONG_LINE)):
        path = sandbox.write(sandbox.tmp / "flood.py", script)
        sandbox.program(
            "claude", f'case "$1" in --version|--help) exec {real} "$@";; esac\nexec python {path}'
        )
        sandbox.aahub("agents").ok()  # the probe's memory is not the worker's
        command = [AAHUB, "run", "Go", "--agent", "claude", "--json"]
        cost = cost_of(command, env=sandbox.env, cwd=sandbox.project)
        measured = f"{cost.peak_mb:.0f} MB, {cost.seconds:.1f} s"
        yield Row(f"A worker on {work}", measured, "-", "under 150 MB", cost.peak_mb < 150)


def _kills(sandbox: Sandbox, model: ModelServer) -> Iterable[Row]:
    """Twenty at a time; each worker is killed at a random moment of its start, its prompt or its command."""
    model.default = Shell("setsid sleep 600 & sleep 601")
    chance = random.Random(1)

    def start_and_kill(delay: float) -> bool:
        started = sandbox.aahub(
            "run", "Go", "--agent", "claude", "--auto-approve", "--detach", "--json", schema=False
        )
        time.sleep(delay)
        with suppress(ProcessLookupError):
            if started.code == 0:
                os.kill(started.json["worker_pid"], signal.SIGKILL)
        return started.code == 0

    with ThreadPoolExecutor(20) as pool:
        errors = list(pool.map(start_and_kill, [chance.uniform(0, 15) for _ in range(100)])).count(False)
    with suppress(AssertionError):
        wait_until(lambda: not sandbox.processes(), timeout=15)
    orphans = len(sandbox.processes())
    tasks = sandbox.aahub("tasks", "--limit", "0", "--json").ok().json["tasks"]
    wrong = sum(not task["error"] or task["error"]["class"] != "lost" for task in tasks)
    measured = f"{errors} errors, {wrong} of {len(tasks)} not `lost`, {orphans} orphans"
    yield Row(
        "20 tasks at once, 100 `kill -9`s", measured, "-", "none of each", not (errors or wrong or orphans)
    )
