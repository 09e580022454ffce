"""The team with the real CLIs, and through the terminal and RPC."""

import json
import shutil
from importlib.util import find_spec

import pytest

from hub.store import tasks as store
from tests.runtime.rpc_client import talk
from tests.support import Call, Hang, Reply, Shell, Usage, Wait, Write, wait_until
from tests.team.helpers import child, children, spawn, write_role

CHROMIUM = shutil.which("chromium")
TODO = """# Plan

- [ ] T1. Write one.txt
  accept: it exists
- [ ] T2. Write two.txt
  accept: it exists
- [ ] T3. Write three.txt
  accept: it exists
"""


@pytest.mark.real_cli
def test_an_orchestrator_gets_three_items_done_and_answers_meanwhile(hub, model, sandbox):
    for cli in ("claude-code", "codex"):
        sandbox.install(cli, model)
    hub.set("team.max_running", 4)
    sandbox.write("TODO.md", TODO)
    jobs = {"coder": ("T1", "one"), "claude-code": ("T2", "two"), "codex": ("T3", "three")}
    waits = [Wait() for _ in jobs]
    for wait, (item, name) in zip(waits, jobs.values(), strict=True):
        child(model, f"{item}: write", wait, Write(f"{name}.txt", f"{name}\n"), f"Wrote it.\nDONE: {item}")
    lead = model.script(
        Call("todos_open"),
        [spawn(agent, f"{item}: write {name}.txt") for agent, (item, name) in jobs.items()],
        "Three are at work.",
        "They are all still running.",
    )

    chat = sandbox.terminal("chat", "--role", "orchestrator", "--access", "edit")
    chat.answer("of the window used", "Do the open items.")
    chat.expect("Three are at work.")
    wait_until(lambda: all(wait.reached.is_set() for wait in waits))
    chat.send("How is it going?\r")
    chat.expect("They are all still running.")
    assert "T3. Write three.txt" in lead.requests[1].tool_results[0]
    assert "Stronger CLIs: claude-code, codex" in lead.requests[0].system
    assert all(f"{agent}#1 running" in lead.requests[-1].user_text for agent in jobs)

    model.default = lambda request: "All ticked." if request.text.count("is marked done") == 3 else "Noted."
    for wait in waits:
        wait.release()
    chat.expect("All ticked.")
    chat.answer("of the window used", "/exit")
    assert chat.wait() == 0 and not sandbox.processes()
    assert sandbox.read("TODO.md") == TODO.replace("[ ]", "[x]")
    assert [sandbox.read(f"{name}.txt") for _, name in jobs.values()] == ["one\n", "two\n", "three\n"]
    *members, whole = sandbox.aahub("tasks", "--json").ok().json["tasks"]
    assert {(task["agent"], task["status"], task["parent"]) for task in members} == {
        (agent, "succeeded", whole["id"]) for agent in ("hub", "claude-code", "codex")
    }


def test_a_roles_limits_hold_on_each_cli(agent, hub, model, sandbox):
    hub.set("roles.planner.agent", agent)
    hub.set("team.context_budget", 30_000)
    planner = child(
        model,
        "Plan it",
        Reply(Write("plans/a.md", "x\n"), usage=Usage(input=35_000)),
        Write("app.py", "x\n"),
        Shell("touch by-shell"),
        Shell("cat README.md"),
        "Planned.",
    )
    parent = model.script(spawn("planner", "Plan it"))
    task = hub.run("Get a plan. Never use tabs.", role="orchestrator")
    made = children()["planner#1"]
    assert (made.agent, made.error, made.result, task.changed_files) == (
        agent,
        None,
        "Planned.",
        ["plans/a.md"],
    )
    first, last = planner.requests[0], planner.requests[-1]
    assert "You are the planner" in first.user_text and "Never use tabs." in first.user_text
    assert "# Project" in last.tool_results[-1] and "Context budget" not in last.text
    assert not [name for name in first.tool_names if "spawn_agent" in name or name == "invoke_agent"]
    assert "planner#1 is over its context budget" in parent.requests[-1].text


@pytest.mark.real_cli
@pytest.mark.parametrize(("cli", "tool"), [("claude-code", "Agent"), ("opencode", "task")])
def test_a_cli_cannot_use_its_own_subagent_tool(hub, model, sandbox, inside, cli, tool):
    sandbox.install(cli, model)
    inside()
    kind = "general" if cli == "opencode" else "general-purpose"
    call = Call(tool, {"description": "d", "prompt": "The grandchild's job", "subagent_type": kind})
    member = child(model, "Delegate", call)
    model.script(spawn(cli, "Delegate"))
    hub.run(role="orchestrator")
    assert "cannot start another" in member.requests[-1].text
    assert not any("grandchild" in request.user_text for request in model.requests if request.client == cli)


@pytest.mark.real_cli
def test_a_cli_that_cannot_hold_a_role_is_refused_but_runs_without_one(hub, model, sandbox, inside):
    sandbox.install("gemini", model)
    inside()
    hub.set("agents.gemini.connection", "json-stream")
    write_role(sandbox, "narrow", "agent: gemini\nwrites: docs/")
    model.script([spawn("narrow", "Write"), spawn("gemini", "Look")])
    task = hub.run(role="orchestrator")
    assert children()["narrow#1"].error.class_ == "unsupported" and children()["gemini#1"].error is None
    assert any("subagents of its own" in warning for warning in task.warnings)


@pytest.mark.slow
def test_on_a_terminal_a_draft_outlasts_an_approval_and_leaving_asks(hub, model, sandbox):
    hub.set("default_role", "orchestrator")
    child(model, "Touch", wait := Wait(), Shell("touch a"), Hang())
    child(model, "Later", Hang())
    lead = model.script(
        [spawn("coder", "Touch"), spawn("coder", "Later")], "Started.", "Got the draft.", "Heard."
    )
    chat = sandbox.terminal("chat")
    chat.answer("of the window used", "Go")
    chat.expect("Started.")
    chat.send("half a dr")
    chat.expect("half a dr")
    wait.release()
    chat.expect("coder#1 asks to run")
    chat.answer("Allow?", "y")
    chat.answer("half a dr", "aft")
    chat.expect("Got the draft.")
    assert "half a draft" in lead.requests[-1].user_text
    wait_until((sandbox.project / "a").exists)
    chat.send("/team\r")
    chat.expect(f"{children()['coder#2'].id}  coder#2 queued")
    chat.send("/abort coder#1\r")
    chat.expect("Heard.")
    chat.answer("of the window used", "/exit")
    chat.answer("Abort them and leave?", "y")
    assert chat.wait() == 0 and not store.live() and "Traceback" not in chat.text


def test_an_rpc_task_lasts_while_its_children_run(hub, model, sandbox):
    hub.set("default_role", "orchestrator")
    child(model, "First", wait := Wait(), "One.")
    child(model, "Second", Hang())
    model.script(spawn("coder", "First"), "Started.", "Running.", "It ended.", spawn("coder", "Second"))

    async def script(client):
        client.send("start", prompt="Go")
        await client.until("turn_end")
        client.send("continue", prompt="How is it?")
        assert (await client.until("turn_end"))["result"] == "Running."
        wait.release()
        assert (await client.until("done"))["result"] == "It ended."
        client.send("continue", prompt="More")
        await client.until("turn_end")
        client.send("abort")
        assert (await client.until("error"))["error"]["class"] == "cancelled"

    _, output = talk(sandbox, script)
    assert [line["type"] for line in output].count("turn_end") == 4
    assert children()["coder#2"].status == "cancelled"


@pytest.mark.slow
def test_print_mode_waits_and_a_thread_keeps_its_role(hub, model, sandbox):
    child(model, "Make", Write("a", "x"))
    model.default = "Over."
    model.script(spawn("coder", "Make"))
    task = sandbox.aahub("chat", "-p", "Go", "--role", "Orchestrator", "--auto-approve", "--json").ok().json
    assert task["changed_files"] == ["a"] and "coder#1 finished" in model.last.user_text
    sandbox.aahub("chat", "-p", "More", "--resume", "hub").ok()
    assert "spawn" in model.last.tool_names and "plans/" in sandbox.aahub("chat", "roles").ok().stdout
    mistyped = sandbox.aahub("chat", "-p", "Go", "--role", "codr")
    assert mistyped.code == 2 and "Did you mean coder?" in mistyped.stderr


@pytest.mark.slow
@pytest.mark.skipif(not (CHROMIUM and find_spec("playwright")), reason="needs Chromium")
def test_the_browser_stays_open_between_a_childs_commands(hub, model, sandbox, monkeypatch):
    monkeypatch.setenv("AAHUB_CHROMIUM", CHROMIUM)
    commands = ["pw start", f"pw goto {model.url}/v1/models", "pw textContent pre"]
    debugger = child(model, "Look", list(map(Shell, commands)))
    model.script(spawn("debugger", "Look"))
    hub.run(role="orchestrator")
    assert json.loads(debugger.requests[-1].tool_results[-1].splitlines()[0])["object"] == "list"
    assert not sandbox.processes()
