"""What an earlier release stored opens whole in this one."""

import json
from pathlib import Path

import pytest

from hub.agents.plugins import receipts
from hub.cli.main import run
from hub.sessions.brief_files import load_brief
from hub.sessions.handoff_records import resumable_id
from hub.sessions.kept import KeptSessions, forgotten_ids
from hub.store import tasks as store
from hub.store.checkouts import owner_of
from hub.version import VERSION
from tests.faults.checks import assert_store_is_whole
from tests.faults.releases import FIXTURES, RELEASES, restore

pytestmark = [pytest.mark.slow, pytest.mark.posix("the stored POSIX paths")]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def shown(request, sandbox):
    return restore(request.param, sandbox)


def assert_holds(now, then, where):
    """Objects may have gained fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert now == then, where


def test_this_release_has_its_fixture():
    assert (FIXTURES / f"release-{VERSION}").is_dir(), "run scripts/release_fixture.py"


def test_all_that_was_stored_is_shown_as_it_was(sandbox, inside, capsys, shown):
    tables = [name for (name,) in sandbox.sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert [table for table in tables if not sandbox.sql(f"SELECT 1 FROM {table}")] == []
    inside()
    for command, then in shown.items():
        assert run([*command.split(), "--json"]) == 0, capsys.readouterr()
        assert_holds(json.loads(capsys.readouterr().out), then, command)
    for task in shown["tasks"]["tasks"]:
        assert store.spec_of(task["id"]).agent == task["agent"]
        assert store.prompts(task["id"]) or task["name"] == "chat"
    for source, session in sandbox.sql("SELECT source, source_session FROM handoffs"):
        assert resumable_id(source) == session
    items = json.loads(sandbox.read("brief.json"))["items"]
    for name in ("brief.md", "brief.json"):
        loaded = load_brief(sandbox.project / name, strict=True).items
        assert [(item.provenance, item.text) for item in loaded] == [
            (i["provenance"], i["text"]) for i in items
        ]
    trees = {task["worktree"]["path"] for task in shown["tasks"]["tasks"] if task["worktree"]}
    assert trees and all(owner_of([Path(tree)]) for tree in trees)
    assert_store_is_whole(sandbox)


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
def test_the_files_beside_the_database_are_read(sandbox, inside, release):
    restore(release, sandbox)
    inside()
    assert [(receipt.cli, bool(receipt.digests)) for receipt in receipts()] == [("claude-code", True)]
    kept = KeptSessions("claude-code")
    assert (records := list(kept.find({}, []))) and all(kept.read(record).entries for record in records)
    assert forgotten_ids("claude-code")


def test_a_stored_thread_goes_on_and_a_stored_watch_knows_its_baseline(sandbox, model, shown):
    sandbox.install("hub", model)
    thread = next(each["id"] for each in shown["chat threads"]["threads"] if "tabs" in each["title"])
    sandbox.aahub("chat", "--resume", thread, "-p", "Go on").ok()
    assert "Always use tabs." in model.last.text and "The exporter was read" in model.last.text

    watch = next(each for each in shown["schedule list"]["schedules"] if each["watch_config"])
    sandbox.write("export.py", "ROWS = 2\n")
    checked = sandbox.aahub("schedule", "run", watch["id"], "--json").ok().json
    assert (checked["consecutive_unchanged"], checked["last_task_id"]) == (1, watch["last_task_id"])
