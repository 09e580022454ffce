"""Every way to go on from a task, against its rules, its workspace and the record of the handoff."""

import json

import anyio
import pytest

import aahub
from hub.store import tasks as store
from hub.tasks.control import wait_for
from tests.embedding.mcp_client import Client
from tests.support import Say, Shell
from tests.ui.driver import dashboard

pytestmark = pytest.mark.real_cli
FULL = ("--access", "full", "--yes", "--json")


def by_run(box, source):
    return box.aahub("run", "Go on", "--from", source, "-a", "claude", *FULL).ok().json["id"]


def by_session_id(box, source):
    return by_run(box, f"claude-code:{store.get(source).session_id}")


def by_saved_brief(box, source):
    box.aahub("brief", source, "-o", box.tmp / "brief.md").ok()
    return box.aahub("run", "Go on", "--brief", box.tmp / "brief.md", "-a", "claude", *FULL).ok().json["id"]


def by_chat(box, source):
    return box.aahub("chat", "-p", "Go on", "--from", source, *FULL).ok().json["id"]


def by_compare(box, source):
    compared = box.aahub("compare", "Go on", "--from", source, "-a", "claude,claude", "--parallel", 1, *FULL)
    return compared.ok().json["tasks"][0]["id"]


def by_schedule(box, source):
    added = box.aahub("schedule", "add", "Go on", "--every", "1d", "--from", source, "-a", "claude", *FULL)
    return box.aahub("schedule", "run", added.ok().json["id"], "--json").ok().json["last_task_id"]


def by_mcp(box, source):
    return Client(box, "--access", "full").call("delegate", agent="claude", prompt="Go on", brief=source)[
        "id"
    ]


def by_api(box, source):
    async def run():
        brief = aahub.build_brief(aahub.read_session(source))
        async with aahub.run_task("Go on", agent="claude", brief=brief, access="full") as task:
            return (await task.wait()).id

    return anyio.run(run)


def by_dashboard(box, source):
    async def run():
        async with dashboard("tasks", (100, 50)) as user:
            await user.see(source)
            await user.press("b")
            await user.see("r Run")
            await user.press("r")
            await user.submit(prompt="Go on", access="full")
            return await user.until(lambda: store.newest(1)[0].id != source and store.newest(1)[0].id)

    return anyio.run(run)


@pytest.mark.parametrize(
    ("way", "workspace"),
    [
        (by_run, "same"),
        (by_session_id, "same"),
        (by_chat, "same"),
        (by_mcp, "same"),
        (by_dashboard, "same"),
        (by_compare, "copy"),
        (by_schedule, "project"),  # it outlives the worktree
        (by_api, "project"),  # a brief that comes ready-made never decides where an agent works
        (by_saved_brief, "project"),
    ],
)
def test_going_on_from_a_task(sandbox, model, inside, way, workspace):
    for agent in ("claude-code", "hub"):
        sandbox.install(agent, model)
    inside()
    rules = {"rules": [{"tool": "execute", "match": "echo made*", "decision": "deny"}]}
    policy = sandbox.write(sandbox.tmp / "policy.json", json.dumps(rules))
    model.script(Shell("echo BEGUN > begun"), Say("Begun."))
    source = sandbox.aahub("run", "Go", "-a", "claude", "--worktree", "--permission-policy", policy, *FULL)
    source = source.ok().json

    model.script(Shell("echo made > made"), Shell("cp begun seen"), Say("Tried."))
    task = wait_for(way(sandbox, source["id"]))
    assert [call.command for call in task.denied] == ["echo made > made"]
    assert sandbox.sql("SELECT 1 FROM handoffs WHERE source_session = ?", source["session_id"])
    assert (task.cwd == source["cwd"], task.cwd == str(sandbox.project)) == (
        workspace == "same",
        workspace == "project",
    )
    if workspace != "project":
        sandbox.aahub("tasks", "accept", task.id).ok()
        assert sandbox.read("begun") == sandbox.read("seen") == "BEGUN\n"


def test_a_resumed_thread_keeps_its_rules(sandbox, model):
    sandbox.install("hub", model)
    rules = {"rules": [{"tool": "execute", "match": "echo made*", "decision": "deny"}]}
    policy = sandbox.write(sandbox.tmp / "policy.json", json.dumps(rules))
    sandbox.aahub("chat", "-p", "Go", "--permission-policy", policy).ok()
    model.script(Shell("echo made > made"), Say("Tried."))
    assert len(sandbox.aahub("chat", "-p", "Go on", "--resume", "hub", *FULL).ok().json["denied"]) == 1
