"""What must hold after any fault."""

from tests.support import wait_until


def assert_nothing_runs(sandbox):
    wait_until(lambda: not sandbox.processes(), "every process to end")


def assert_store_is_whole(sandbox):
    """Every task has ended, with no gap in its events and exactly one ending, and so has no thread a gap."""
    assert sandbox.sql("PRAGMA integrity_check") == [("ok",)]
    assert sandbox.sql("PRAGMA foreign_key_check") == []
    for task, status in sandbox.sql("SELECT id, status FROM tasks"):
        events = sandbox.sql("SELECT seq, type FROM task_events WHERE task = ? ORDER BY seq", task)
        assert [seq for seq, _ in events] == list(range(1, len(events) + 1))
        endings = [(seq, kind) for seq, kind in events if kind in ("done", "error")]
        assert endings == [(len(events), "done" if status == "succeeded" else "error")], (status, events)
    gaps = "SELECT thread FROM thread_steps GROUP BY thread HAVING max(position) + 1 != count(*)"
    assert sandbox.sql(gaps) == []


def assert_clear_error(done, *classes):
    """`done` ran with --json. Returns the error's words."""
    error = done.json["error"]
    assert done.code != 0 and error["class"] in classes and error["recovery"], done
    assert "Traceback" not in done.stderr and len(error["message"]) < 5_000, done
    return f"{error['message']} {error['recovery']}"
