"""A full disk, and a database that is read-only or damaged."""

import shutil
import signal
import threading
from pathlib import Path

import pytest

from hub.store import db
from tests.faults.checks import assert_clear_error, assert_nothing_runs, assert_store_is_whole
from tests.faults.disks import Disk
from tests.faults.seeds import cases, chance, long_only
from tests.support import Say, Shell, Wait, wait_until

pytestmark = pytest.mark.slow

STORED = Path(__file__).parents[1] / "sessions" / "stored" / "claude"
SESSION = "eb36ab80"
WARNING = "Going on without it"


@pytest.fixture
def disk(sandbox):
    disk = Disk(sandbox)
    yield disk
    disk.close()


@pytest.fixture
def claude(sandbox, model):
    sandbox.install("claude-code", model)
    shutil.copytree(STORED, sandbox.home / ".claude")


def assert_the_readers_work(aahub):
    """Returns the commands that warned."""
    agents, sessions, brief, doctor = done = [
        aahub(*command, "--json").ok()
        for command in (("agents",), ("sessions", "--all"), ("brief", SESSION), ("doctor",))
    ]
    for listed in (agents, doctor):
        assert listed.json["agents"][0]["state"] in ("available", "selected"), listed
    assert any(session["id"].startswith(SESSION) for session in sessions.json["sessions"])
    assert any(item["provenance"] == "user_facts" for item in brief.json["items"])
    names = ("agents", "sessions", "brief", "doctor")
    return {name for name, each in zip(names, done, strict=True) if each.stderr.count(WARNING) == 1}


def overwrite_pages(path, pages):
    with path.open("r+b") as file:
        for page in pages:
            file.seek((page - 1) * 4096)
            file.write(chance(f"page {page}").randbytes(4096))


@pytest.mark.real_cli
@pytest.mark.parametrize("damage", cases(["tables"], ["header", "cut short", "newer", "a folder"]))
def test_a_damaged_database_is_left_alone_and_stops_only_what_needs_it(sandbox, model, claude, damage):
    sandbox.aahub("tasks").ok()
    path = sandbox.aahub_home / "aahub.db"
    match damage:
        case "tables":
            pages = sandbox.sql("SELECT rootpage FROM sqlite_master WHERE rootpage")
            overwrite_pages(path, [page for (page,) in pages])
        case "header":
            overwrite_pages(path, [1])
        case "cut short":
            path.write_bytes(path.read_bytes()[:10_000])
        case "newer":
            sandbox.sql("PRAGMA user_version = 999")
        case "a folder":
            path.unlink()
            path.mkdir()
    before = path.is_dir() or path.read_bytes()
    assert assert_the_readers_work(sandbox.aahub) == {"agents", "sessions", "brief", "doctor"}
    assert_clear_error(sandbox.aahub("run", "Go", "--agent", "claude", "--json"), "storage")
    assert (path.is_dir() or path.read_bytes()) == before and not model.requests
    assert_nothing_runs(sandbox)


@long_only
@pytest.mark.real_cli
@pytest.mark.parametrize("round", range(4))
def test_damage_to_any_pages_gives_an_answer_or_a_clear_error(sandbox, model, claude, round):
    model.script(Shell("seq 3000"), "word " * 3000)
    sandbox.aahub("run", "Go on. " * 2000, "--agent", "claude", "--auto-approve").ok()
    path = sandbox.aahub_home / "aahub.db"
    overwrite_pages(path, chance(f"damage {round}").sample(range(2, path.stat().st_size // 4096 + 1), 12))
    assert_the_readers_work(sandbox.aahub)
    for command in (("tasks",), ("tasks", "log", "last"), ("schedule", "list"), ("chat", "threads")):
        if (done := sandbox.aahub(*command, "--json")).code:
            assert "backup" in assert_clear_error(done, "storage")


@pytest.mark.real_cli
@pytest.mark.parametrize("fault", ["fill", "protect"])
def test_a_disk_that_takes_no_writes_loses_nothing(sandbox, model, disk, claude, fault):
    config = sandbox.write(sandbox.aahub_home / "config.toml", "max_steps = 3\n")
    sandbox.aahub("run", "Keep the export synchronous.", "--agent", "claude").ok()
    if fault == "fill" and not disk.is_mounted:  # a limit on file size would also stop the probes
        sandbox.aahub("agents").ok()
    before = sandbox.aahub("tasks", "--json").ok().json
    getattr(disk, fault)()
    assert "agents" in assert_the_readers_work(disk.aahub)
    assert "Keep the export synchronous." in disk.aahub("brief", "last").ok().stdout
    assert_clear_error(disk.aahub("run", "Go", "--agent", "claude", "--detach", "--json"), "storage")
    refused = disk.aahub("config", "set", "max_steps", "4")
    assert refused.code and str(config.parent) in refused.stderr and "Traceback" not in refused.stderr
    assert_nothing_runs(sandbox)

    disk.mend()
    assert sandbox.read(config) == "max_steps = 3\n" and len(model.requests) == 1
    assert sandbox.aahub("tasks", "--json").ok().json == before
    assert_store_is_whole(sandbox)


@pytest.mark.real_cli
@pytest.mark.parametrize(
    ("agent_id", "how"), cases([("claude-code", "--json")], [("claude-code", "--detach"), ("hub", "--json")])
)
def test_a_disk_that_fills_during_a_task_ends_it_and_all_that_it_started(sandbox, model, disk, agent_id, how):
    if not disk.is_mounted:
        pytest.skip("no tmpfs can be mounted here")
    sandbox.install(agent_id, model)
    pause = Wait()
    model.script(
        Shell("setsid sleep 600 >/dev/null 2>&1 & echo made > made"),
        pause,
        [Say("word " * 50_000), Shell("sleep 600")],
    )
    process = sandbox.popen("run", "Go", "--agent", agent_id, "--auto-approve", how)
    assert pause.reached.wait(120)
    disk.fill()
    pause.release()
    output, errors = process.communicate(timeout=120)
    if how == "--json":
        assert process.returncode == 1 and '"class":"storage"' in output and "Traceback" not in errors
    assert_nothing_runs(sandbox)

    disk.mend()
    task = sandbox.aahub("tasks", "show", "last", "--json").ok().json
    assert task["error"]["class"] in ("lost", "storage") and sandbox.read("made") == "made\n"
    assert_store_is_whole(sandbox)


def test_a_thread_closes_its_connection_as_it_ends():
    thread = threading.Thread(target=db.connect)
    thread.start()
    thread.join()
    assert [path.name for path in db.database_path().parent.glob("aahub.db*")] == ["aahub.db"]


def test_a_copy_of_the_database_at_rest_is_whole(sandbox):
    sandbox.aahub("trust", "defaults", "--access", "edit").ok()
    assert [path.name for path in sandbox.aahub_home.glob("aahub.db*")] == ["aahub.db"]
    assert len(sandbox.sql("SELECT * FROM trusted_files")) == 1


def test_the_stand_in_has_what_can_be_read_and_keeps_no_write():
    with db.transaction() as connection:
        connection.execute("INSERT INTO agents_shown VALUES ('codex')")
        connection.execute("INSERT INTO trusted_files VALUES ('project', 'path', 'digest')")
    [page] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'trusted_files'").fetchone()
    db.close()
    overwrite_pages(db.database_path(), [page])

    def shown():
        return [agent for (agent,) in db.connect().execute("SELECT agent FROM agents_shown ORDER BY 1")]

    with db.stand_in(), db.transaction() as connection:
        connection.execute("INSERT INTO agents_shown VALUES ('gemini')")
        assert shown() == ["codex", "gemini"]
        assert connection.execute("SELECT * FROM trusted_files").fetchall() == []
    assert shown() == ["codex"]


@pytest.mark.real_cli
def test_a_worker_that_is_killed_with_its_database_gone_bad_leaves_nothing(sandbox, model, claude):
    model.script(Shell("touch started; sleep 600"))
    process = sandbox.popen("run", "Go", "--agent", "claude", "--auto-approve")
    wait_until((sandbox.project / "started").exists)
    process.send_signal(signal.SIGSTOP)
    for path in sandbox.aahub_home.glob("aahub.db*"):
        path.unlink()
    sandbox.write(sandbox.aahub_home / "aahub.db", "rubbish " * 1000)
    process.kill()
    assert_nothing_runs(sandbox)
