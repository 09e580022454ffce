"""aahub is upgraded in place while the processes of 0.1.0 are running, and all that was begun goes on."""

import re
import shlex
import sys

import psutil
import pytest

from tests.faults.checks import assert_store_is_whole
from tests.faults.releases import FIXTURES, Installation
from tests.support import Quota, Say, Shell, Wait, Write, wait_until

pytestmark = pytest.mark.real_cli
ROLE = "---\ndescription: Reads the exporter\n---\nYou are the auditor of exports.\n"


class Old(Installation):
    def __init__(self, sandbox):
        super().__init__(FIXTURES / "release-0.1.0", sandbox.root / "installed")
        self.sandbox = sandbox

    def json(self, *arguments):
        return self.sandbox.run(*self.command, *arguments, "--json").ok().json

    def detach(self, prompt, *flags, agent="claude"):
        return self.json("run", prompt, "--agent", agent, "--detach", *flags)["id"]

    def serve(self):
        """With the command line that its service has."""
        command = [*self.command, "schedule", "serve"]
        if sys.platform == "linux":
            unit = self.json("schedule", "install", "--print")["files"][0]["content"]
            command = shlex.split(re.search("ExecStart=(.*)", unit)[1])
        scheduler = self.sandbox.start(*command)
        assert "Running" in scheduler.stderr.readline()
        # It says so before it opens the database, for which it reads its own migrations.
        files = psutil.Process(scheduler.pid).open_files
        wait_until(lambda: any(file.path.endswith("aahub.db-wal") for file in files()), "its first look")
        return scheduler

    def upgrade(self):
        """Once the old processes wait. One that imports while the files are swapped would find none."""
        busy = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        wait_until(lambda: not self.sandbox.processes(lambda process: process.status() in busy), "a lull")
        super().upgrade()


@pytest.fixture
def old(sandbox, model):
    sandbox.install("claude-code", model, subscription=True)
    sandbox.install("hub", model)
    return Old(sandbox)


def until(sandbox, status, task):
    wait_until(lambda: sandbox.sql("SELECT 1 FROM tasks WHERE id = ? AND status = ?", task, status), status)
    return task


def result_of(sandbox, task):
    return sandbox.aahub("tasks", "wait", task, "--json").ok().json["result"]


def test_the_live_tasks_go_on(sandbox, model, old):
    thinking = Wait()
    scripts = {
        "Alpha": (Shell("touch approved"), "Touched.", "Replied."),
        "Bravo": (Shell("touch denied"), "Left alone."),
        "Charlie": (Shell("touch cancelled"),),
        "Delta": (thinking, Shell("touch unheard"), Shell("echo once >> thought"), "Thought."),
    }
    for marker, steps in scripts.items():
        model.script(*steps, marker=marker)
    model.script(Shell("echo once >> spent"), Quota(), marker="Echo", api="anthropic")
    approved, denied = old.detach("Alpha", "--check", "true"), old.detach("Bravo", agent="hub")
    cancelled = old.detach("Charlie", "--worktree")
    mid_turn = old.detach("Delta", "--access", "full", "--worktree")
    spent = old.detach("Echo", "--fallback", "hub")
    for task in (approved, denied, cancelled, spent):
        until(sandbox, "waiting", task)
    queued = old.json("tasks", "reply", approved, "Alpha again", "--detach")["id"]
    wait_until(lambda: sandbox.processes(lambda process: queued in process.cmdline()), "its guard")
    wait_until(thinking.reached.is_set)

    old.upgrade()

    sandbox.aahub("tasks", "approve", approved).ok()
    sandbox.aahub("tasks", "deny", denied).ok()
    assert sandbox.aahub("tasks", "cancel", cancelled, "--json").ok().json["status"] == "cancelled"
    thinking.release()
    results = [result_of(sandbox, task) for task in (queued, denied, mid_turn)]
    assert results == ["Replied.", "Left alone.", "Thought."]
    sandbox.aahub("tasks", "accept", mid_turn).ok()
    sandbox.aahub("tasks", "discard", cancelled).ok()
    sandbox.aahub("tasks", "approve", spent).ok()  # last, since it locks Claude Code out
    assert sandbox.aahub("tasks", "wait", spent, "--json").ok().json["agent"] == "hub"
    assert sandbox.git("status", "--short").split()[1::2] == ["approved", "spent", "thought"]
    assert sandbox.read("thought") == sandbox.read("spent") == "once\n"
    wait_until(lambda: not sandbox.processes(), "the end of every process")
    assert_store_is_whole(sandbox)


def test_a_task_that_waits_for_its_quota_goes_on(sandbox, model, old):
    model.script(Quota.ending_soon, upgrading := Wait(), Say("Reset."))
    first = until(sandbox, "failed", old.detach("Go", "--fallback", "wait"))
    old.upgrade()
    upgrading.release()
    assert result_of(sandbox, first) == "Reset."


@pytest.mark.parametrize("has_fired", [False, True])
def test_a_running_scheduler_goes_on(sandbox, model, old, has_fired):
    def add(prompt, *flags):
        return old.json("schedule", "add", prompt, "--agent", "claude", "--access", "read", *flags)["id"]

    def fire(schedule):
        query = "SELECT last_task_id FROM schedules WHERE id = ?"
        before = sandbox.sql(query, schedule)
        sandbox.sql("UPDATE schedules SET next_run_at = created_at WHERE id = ?", schedule)
        wait_until(lambda: sandbox.sql(query, schedule) != before or scheduler.poll() is not None, "a firing")
        assert scheduler.poll() is None, scheduler.stderr.read()
        until(sandbox, "succeeded", sandbox.sql(query, schedule)[0][0])

    timed = add("Sum up", "--every", "1h", "--allow", "ls *")
    watch = add("Say what changed", "--every", "1h", "--watch-file", "README.md")
    old.json("schedule", "run", watch)
    scheduler = old.serve()
    if has_fired:  # it then has the old modules that start a task, and hands old objects to a new worker
        fire(timed)
    old.upgrade()
    fire(timed)
    sandbox.write("README.md", "Changed\n")
    fire(watch)
    assert "Say what changed" in model.last.user_text and scheduler.poll() is None
    assert not sandbox.sql("SELECT detail FROM schedule_history WHERE kind = 'failed'")


def test_what_was_left_goes_on(sandbox, model, old):
    sandbox.write(".aahub/roles/auditor.md", ROLE)
    sandbox.write(".claude/settings.json", '{"env": {"SEEN": "trusted"}}')
    sandbox.commit()
    old.json("trust", "--yes")
    model.script(Write("export.py", "ROWS = 1\n"), "Exported.")
    task = old.json(
        "run", "Add an export. Never change the schema.", "-a", "claude", "--access", "edit", "--worktree"
    )
    old.json("brief", task["id"], "-o", sandbox.tmp / "brief.md")
    sandbox.run(*old.command, "chat", "--role", "auditor", "-p", "Always use tabs.").ok()

    old.upgrade()

    model.script(Shell("echo $SEEN > seen"), "Saw.")
    sandbox.aahub("tasks", "reply", task["id"], "Look", "--access", "full").ok()
    sandbox.aahub("tasks", "accept", task["id"]).ok()
    assert (sandbox.read("export.py"), sandbox.read("seen")) == ("ROWS = 1\n", "trusted\n")
    sandbox.aahub("tasks", "undo", task["id"]).ok()
    assert not sandbox.git("status", "--short")
    thread = sandbox.aahub("chat", "threads", "--json").ok().json["threads"][0]["id"]
    sandbox.aahub("chat", "--resume", thread, "-p", "Go on").ok()
    assert "Always use tabs." in model.last.text and "auditor of exports" in model.last.system
    sandbox.aahub("run", "Finish", "--brief", sandbox.tmp / "brief.md", "-a", "claude", "--yes").ok()
    assert "Never change the schema." in model.last.user_text
