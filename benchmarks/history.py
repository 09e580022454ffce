"""What a long history costs: the same work beside 500 and beside 5,000 ended tasks."""

import os
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import replace
from unittest.mock import patch

import psutil

from benchmarks.measure import Row, cost_of
from hub.sessions.listing import list_sessions
from hub.store import authorship, db, threads
from hub.store import tasks as store
from hub.store.watch_checks import CHECKS_KEPT
from hub.tasks.control import live_tasks
from hub.tasks.record import new_task
from hub.ui.sessions import LISTED
from hub.ui.task_rows import TaskRows
from schemas.events import ToolFinished
from schemas.task import TaskSpec
from schemas.tools import ToolResult
from tests.support import Hang, ModelServer, Sandbox, wait_until
from tests.support.sandbox import AAHUB

SIZES = (500, 5_000)
IDLE_SECONDS = 15
CHECKS = 3
_COMMANDS = ("tasks", "tasks show last", "brief", "brief last", "sessions --limit 20", "schedule tick")
_OUTPUT = ToolResult(call_id="call", outcome="ok", excerpt="a line of output\n" * 110)
_OUTPUTS_EACH = 20  # about 65 kB a task, with the rest

Figures = dict[str, float]


def measure() -> Iterable[Row]:
    few, many = (_figures(size) for size in SIZES)

    def row(work: str, name: str, form: str, target: str, is_met: Callable[[float, float], bool]) -> Row:
        measured, baseline = (form.format(figures[name], **figures) for figures in (many, few))
        return Row(
            f"{work}, 5,000 tasks", measured, f"500: {baseline}", target, is_met(few[name], many[name])
        )

    for command in _COMMANDS:
        yield row(f"`{command}`", command, "{:.2f} s CPU", "flat", lambda few, many: many < 1.3 * few)
    yield row(
        "A refresh of the dashboard's lists",
        "refresh",
        "{:.0f} ms CPU",
        "flat",
        lambda few, many: many < 1.5 * few,
    )
    for work, name in (("An idle `tasks wait`", "wait"), ("A worker that waits", "worker")):
        yield row(work, name, "{:.2f}% of a core", "flat, under 1%", lambda few, many: max(few, many) < 1)
    for command in ("tasks prune --older-than 1", "tasks prune"):
        work = f"`{command}`, less start-up"
        yield row(work, command, "{:.2f} s CPU", "linear", lambda few, many: many < 12 * max(few, 0.05))
    yield row(
        "The database, before and after `tasks prune`",
        "share kept",
        "{before:.0f} MB, {after:.1f} MB",
        "under a tenth is kept",
        lambda few, many: max(few, many) < 0.1,
    )
    yield row(
        f"What is stored after {CHECKS} more checks of a watch",
        "checks",
        "{:.0f} tasks, {check threads:.0f} threads, {check rows:.0f} other rows",
        "bounded",
        lambda few, many: max(few, many) <= 2 * CHECKS_KEPT,
    )


def _figures(size: int) -> Figures:
    figures: Figures = {}
    for part in (_tasks, _checks):
        with Sandbox() as box, ModelServer() as model, patch.dict(os.environ, box.env, clear=True):
            box.install("hub", model)
            figures |= part(box, model, size)
    return figures


def _tasks(box: Sandbox, model: ModelServer, size: int) -> Figures:
    def cpu_of(command: str) -> float:
        return cost_of([AAHUB, *command.split()], env=box.env, cwd=box.project).cpu_seconds

    def megabytes() -> float:
        return sum(file.stat().st_size for file in box.aahub_home.glob("aahub.db*")) / 1e6

    box.aahub("run", "Go", "--agent", "hub").ok()
    _repeat_last_task(size - 1, outputs=_OUTPUTS_EACH)
    box.aahub("chat", "-p", "Go").ok()  # a session of the user's own, for `brief` to find
    box.aahub("schedule", "add", "Go", "--agent", "hub", "--access", "read", "--every", "1d").ok()
    figures = {command: min(cpu_of(command) for _ in range(5)) for command in _COMMANDS}
    figures |= _idle(box, model) | {"refresh": min(_refresh(box) for _ in range(5)), "before": megabytes()}
    pruning = {command: cpu_of(command) for command in ("tasks prune --older-than 1", "tasks prune")}
    figures["after"] = megabytes()
    start_up = min(cpu_of("tasks prune") for _ in range(3))
    figures |= {command: seconds - start_up for command, seconds in pruning.items()}
    if box.sql("SELECT 1 FROM tasks"):
        raise RuntimeError("Not every task was pruned.")
    return figures | {"share kept": figures["after"] / figures["before"]}


def _refresh(box: Sandbox) -> float:
    start = time.process_time()
    TaskRows().read(), live_tasks(), list_sessions(box.project, limit=LISTED, tasks="last")
    db.close()
    return 1_000 * (time.process_time() - start)


def _idle(box: Sandbox, model: ModelServer) -> Figures:
    model.script(hang := Hang())
    task = box.aahub("run", "Go", "--agent", "hub", "--detach", "--json").ok().json
    waiter = box.popen("tasks", "wait", task["id"])
    wait_until(hang.reached.is_set)
    time.sleep(3)
    watched = {"wait": psutil.Process(waiter.pid), "worker": psutil.Process(task["worker_pid"])}
    for process in watched.values():
        process.cpu_percent()
    time.sleep(IDLE_SECONDS)
    shares = {name: process.cpu_percent() for name, process in watched.items()}
    if waiter.poll() is not None:
        raise RuntimeError("`tasks wait` did not wait.")
    box.aahub("tasks", "cancel", task["id"]).ok()
    waiter.wait()
    wait_until(lambda: not box.processes())
    return shares


def _checks(box: Sandbox, model: ModelServer, size: int) -> Figures:
    def count(*tables: str) -> float:
        return sum(box.sql(f"SELECT count(*) FROM {table}")[0][0] for table in tables)

    model.default = '{"changed": false, "summary": "None."}'
    flags = ("--every", "1m", "--watch-agent", "Any new issue?", "--agent", "hub", "--access", "read")
    watch = box.aahub("schedule", "add", "Triage it", *flags, "--json").ok().json["id"]
    box.aahub("schedule", "run", watch).ok()
    check = store.spec_of(store.newest(1)[0].id)
    box.aahub("run", "Go", "--agent", "hub").ok()
    _repeat_last_task(size - 2, outputs=0, spec=check)  # as 0.1.0 left them, each with a thread
    for _ in range(CHECKS):
        checked = box.aahub("schedule", "run", watch, "--json").ok().json
    if checked["consecutive_unchanged"] != CHECKS:
        raise RuntimeError(f"Not every check was made: {checked['last_error']}")
    return {
        "checks": count("tasks WHERE kind = 'check'"),
        "check threads": count("threads"),
        "check rows": count("task_events", "task_prompts", "prompt_authors", "thread_steps"),
    }


def _repeat_last_task(times: int, *, outputs: int, spec: TaskSpec | None = None) -> None:
    """Copies of a real task of the built-in agent, each with its own thread, and with more tool output."""
    (real,) = store.newest(1)
    assert real.session_id
    spec, prompts = spec or store.spec_of(real.id), store.prompts(real.id)
    *events, ending = store.events(real.id)
    events += [*[ToolFinished(tool_result=_OUTPUT, at=ending.at)] * outputs, ending]
    thread, steps = threads.find_thread(real.session_id), threads.load_steps(real.session_id)
    with db.transaction():
        for _ in range(times):
            task = replace(
                real, id=store.new_task_id(), name=new_task(spec).name, session_id=str(uuid.uuid4())
            )
            store.insert(task, spec, None)
            store.save(task)
            store.append_events(replace(each, task=task.id, seq=seq) for seq, each in enumerate(events, 1))
            threads.save_thread(replace(thread, id=task.session_id), steps)
            for after_seq, parts in prompts:
                store.add_prompt(task.id, after_seq, parts)
                authorship.remember(task, parts)
    db.close()
