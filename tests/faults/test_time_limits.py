"""The fixed time limits of docs/limits.md, waited out at their real length."""

import shlex
import sqlite3
from contextlib import closing

import pytest
from filelock import FileLock

from tests.faults.checks import assert_clear_error, assert_nothing_runs, assert_store_is_whole
from tests.faults.seeds import long_only

pytestmark = [long_only, pytest.mark.slow]
PATIENCE = 240


def hang_on(sandbox, name, word):
    """The real program, but for the calls that have `word` as an argument and do not ask for help."""
    real = shlex.quote(str((sandbox.bin / name).resolve()))
    hanging = f'case " $* " in *" --help "*) ;; *" {word} "*) exec sleep 600;; esac'
    sandbox.program(name, f'{hanging}\nexec {real} "$@"')


def test_a_database_that_stays_locked_is_a_storage_error(sandbox, model):
    sandbox.install("hub", model)
    sandbox.aahub("run", "Go", "--agent", "hub").ok()
    with closing(sqlite3.connect(sandbox.aahub_home / "aahub.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        done = sandbox.aahub("run", "Go", "--agent", "hub", "--json", timeout=PATIENCE)
    assert "locked" in assert_clear_error(done, "storage")
    assert_nothing_runs(sandbox)
    assert_store_is_whole(sandbox)


def test_settings_that_stay_locked_are_left_as_they_were(sandbox):
    sandbox.aahub("config", "set", "max_steps", "5").ok()
    with FileLock(sandbox.aahub_home / "config.lock"):
        done = sandbox.aahub("config", "set", "max_steps", "6", timeout=PATIENCE)
    assert done.code == 1 and "for over 30 s" in done.stderr
    assert sandbox.aahub("config", "get", "max_steps").ok().stdout == "5\n"


def test_a_brief_goes_without_the_state_of_a_git_that_hangs(sandbox, model):
    sandbox.install("hub", model)
    task = sandbox.aahub("run", "Keep it small.", "--agent", "hub", "--json").ok().json["id"]
    sandbox.write("uncommitted.txt", "text")
    assert "uncommitted.txt" in sandbox.aahub("brief", task).ok().stdout
    hang_on(sandbox, "git", "status")
    brief = sandbox.aahub("brief", task).ok().stdout
    assert "Keep it small." in brief and "uncommitted.txt" not in brief
    assert_nothing_runs(sandbox)


def test_an_acp_agent_that_never_answers_fails_its_task(sandbox):
    sandbox.aahub("config", "set", "agents.mute.command", "sleep 600").ok()
    done = sandbox.aahub("run", "Go", "--agent", "mute", "--json", timeout=PATIENCE)
    assert "no answer in the 120 s" in assert_clear_error(done, "agent_error")
    assert_nothing_runs(sandbox)
    assert_store_is_whole(sandbox)


@pytest.mark.real_cli
def test_an_opencode_server_that_never_listens_fails_its_task(sandbox, model):
    sandbox.install("opencode", model)
    hang_on(sandbox, "opencode", "serve")
    done = sandbox.aahub("run", "Go", "--agent", "opencode", "--json", timeout=PATIENCE)
    assert "no answer in the 120 s" in assert_clear_error(done, "agent_error")
    assert_nothing_runs(sandbox)
    assert_store_is_whole(sandbox)


def test_the_built_in_agent_goes_on_without_an_mcp_server_that_never_starts(sandbox, model):
    sandbox.install("hub", model)
    sandbox.program("mute", "exec sleep 600")
    sandbox.aahub("config", "set", "mcp_servers.mute.command", "mute").ok()
    task = sandbox.aahub("run", "Go", "--agent", "hub", "--json", timeout=PATIENCE).ok().json
    assert task["result"] == "Done." and "in 30 s" in " ".join(task["warnings"])
    assert_nothing_runs(sandbox)
