"""What every adapter must do, in two runs of its agent.

To test your own, install it beside aahub and set AAHUB_CONFORMANCE to a file like
examples/mini-adapter/conformance.py.
"""

import json
import os
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pytest

from tests.embedding.example import FOLDER, install_example
from tests.support import AGENTS, Call, Hang, Say, Shell, wait_until
from tests.support.waiting import PATIENCE


@dataclass
class Subject:
    id: str
    install: Callable
    shell: Callable


def described_in(path, prepare=lambda sandbox: None):
    module = runpy.run_path(str(path))

    def install(sandbox, model):
        prepare(sandbox)
        module["install"](sandbox, model)

    subject = Subject(module["AGENT"], install, lambda command: Call(*module["shell_call"](command)))
    return pytest.param(subject, id=subject.id, marks=pytest.mark.slow)


def shipped(agent, **options):
    subject = Subject(agent, lambda sandbox, model: sandbox.install(agent, model, **options), Shell)
    return pytest.param(subject, id=f"{agent}{options.get('version', '')}", marks=pytest.mark.real_cli)


if own := os.environ.get("AAHUB_CONFORMANCE"):
    SUBJECTS = [described_in(own)]
else:
    SUBJECTS = [
        *map(shipped, AGENTS),
        shipped("copilot"),
        shipped("opencode", version=2),
        shipped("pi"),
        shipped("qwen"),
        described_in(FOLDER / "conformance.py", install_example),
    ]


@pytest.mark.parametrize("subject", SUBJECTS)
def test_adapter_conforms(subject, sandbox, model):
    subject.install(sandbox, model)
    can = check_detection(subject, sandbox)
    task = check_run_under_the_policy(subject, sandbox, model)
    check_stored_session(subject, sandbox, task)
    check_read_access_and_cancel(subject, sandbox, model, task if can["resume_session"] else None)


def check_detection(subject, sandbox):
    agents = {agent["id"]: agent for agent in sandbox.aahub("agents", "--json").ok().json["agents"]}
    status = agents[subject.id]
    assert status["state"] in ("selected", "available", "degraded"), status["reason"]
    assert status["version"]
    assert status["capabilities"]["start_task"] and status["capabilities"]["cancel_task"]
    return status["capabilities"]


def check_run_under_the_policy(subject, sandbox, model):
    rules = [
        {"tool": "execute", "match": "touch allowed", "decision": "allow"},
        {"tool": "execute", "match": "touch refused", "decision": "deny"},
    ]
    policy = sandbox.write(sandbox.root / "policy.json", json.dumps({"rules": rules}))
    prompt = "Make the files, s'il vous plaît: $HOME `id` 文件"
    model.script(subject.shell("touch allowed"), subject.shell("touch refused"), Say("One of two."))
    run = partial(sandbox.aahub, "run", prompt, "--agent", subject.id, "--permission-policy", policy)
    events = run("--mode", "json").ok().events
    task = sandbox.aahub("tasks", "show", events[0]["task"], "--json").ok().json

    assert prompt in model.last.user_text
    assert (task["status"], task["result"]) == ("succeeded", "One of two.")
    assert task["changed_files"] == ["allowed"]
    assert task["usage"]["input_tokens"] and task["usage"]["output_tokens"]

    kinds = [event["type"] for event in events]
    assert kinds.index("started") < kinds.index("tool_call") < kinds.index("tool_result")
    assert [kind for kind in kinds if kind in ("done", "error")] == ["done"] == kinds[-1:]
    assert [event["text"] for event in events if event["type"] == "message"] == ["One of two."]
    calls = {event["tool_call"]["id"]: event["tool_call"] for event in events if event["type"] == "tool_call"}
    results = [event["tool_result"] for event in events if event["type"] == "tool_result"]
    assert {call["name"] for call in calls.values()} == {"execute"}
    assert {calls[result["call_id"]]["command"]: result["outcome"] for result in results} == {
        "touch allowed": "ok",
        "touch refused": "rejected",
    }
    return task


def check_stored_session(subject, sandbox, task):
    """An adapter need not read sessions. One that lists any must list this one."""
    listed = sandbox.aahub("sessions", "--agent", subject.id, "--json").ok().json["sessions"]
    if not listed and subject.id not in (*AGENTS, "mini"):
        return
    assert [session["id"] for session in listed] == [task["session_id"]]
    entries = (
        sandbox.aahub("sessions", "show", f"{subject.id}:{task['session_id']}", "--json").ok().json["entries"]
    )
    assert [entry["text"] for entry in entries if entry["author"] == "human"] == [task["prompt"]]
    assert "One of two." in [entry["text"] for entry in entries if entry["author"] == "model"]
    assert "touch allowed" in [entry["tool_call"]["command"] for entry in entries if entry["tool_call"]]


def check_read_access_and_cancel(subject, sandbox, model, resumed):
    hang = Hang()
    model.script(subject.shell("touch written"), hang)
    start = ("tasks", "reply", resumed["id"], "Go on") if resumed else ("run", "Go on", "--agent", subject.id)
    process = sandbox.popen(*start, "--access", "read", "--json")
    wait_until(lambda: hang.reached.is_set() or process.poll() is not None, "the second request")
    assert hang.reached.is_set(), process.communicate()
    assert not (sandbox.project / "written").exists()
    if resumed:
        assert "One of two." in model.last.text

    sandbox.aahub("tasks", "cancel", "last").ok()
    task = json.loads(process.communicate(timeout=PATIENCE)[0])
    assert (process.returncode, task["status"]) == (130, "cancelled")
    wait_until(lambda: not sandbox.processes(), "the end of the agent's processes")
