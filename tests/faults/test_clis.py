"""A real CLI whose model breaks off, or that is replaced while it works.

tests/tasks/test_command_line.py has the CLIs that crash, hang, flood and print rubbish.
"""

import math

import pytest

from tests.faults.checks import assert_clear_error, assert_nothing_runs, assert_store_is_whole
from tests.faults.seeds import cases, long_only
from tests.support import AGENTS, Cut, Shell, Wait, clis

pytestmark = pytest.mark.real_cli


@pytest.mark.parametrize(
    ("cli", "clean"),
    cases(  # tests/adapters has the clean cut on the other two
        [("claude-code", True), ("codex", False)], [(cli, clean) for cli in AGENTS for clean in (True, False)]
    ),
)
def test_half_an_answer_is_never_the_result(sandbox, model, cli, clean):
    sandbox.install(cli, model)
    model.script(Cut("Half an", clean=clean), "Whole.")
    done = sandbox.aahub("run", "Go", "--agent", cli, "--json")
    if done.code:
        assert_clear_error(done, "network")
    else:
        assert done.json["result"] == "Whole."
    assert_nothing_runs(sandbox)
    assert_store_is_whole(sandbox)


@long_only
@pytest.mark.parametrize("cli", [*AGENTS, "hub"])
def test_a_stream_that_always_breaks_off_fails_the_task(sandbox, model, cli):
    sandbox.install(cli, model)
    model.script(Cut("Half an", times=math.inf))
    done = sandbox.aahub("run", "Go", "--agent", cli, "--timeout", "45", "--json")
    assert_clear_error(done, "network", "timeout")  # some retry for minutes
    assert_nothing_runs(sandbox)
    assert_store_is_whole(sandbox)


@pytest.mark.parametrize("cli", cases(["claude-code"], AGENTS))
def test_an_upgrade_leaves_a_running_task_alone_and_is_noticed_by_the_next(sandbox, model, cli):
    sandbox.install(cli, model)
    pause = Wait()
    model.script(pause, Shell("echo made > made"), "Made.")
    task = sandbox.aahub("run", "Go", "--agent", cli, "--auto-approve", "--detach").ok().stdout.strip()
    assert pause.reached.wait(120)
    newer = 'case "$1" in --version) echo 99.0.0;; *) echo "error: unknown option $1" >&2; exit 2;; esac'
    sandbox.program(clis.COMMANDS[cli], newer)
    pause.release()
    assert sandbox.aahub("tasks", "wait", task).ok().stdout == "Made.\n" and sandbox.read("made") == "made\n"

    refused = sandbox.aahub("tasks", "reply", task, "More", "--json")
    assert refused.code == 3 and "unknown option" in assert_clear_error(refused, "no_agent")

    sandbox.install(cli, model)
    assert sandbox.aahub("tasks", "reply", task, "More", "--json").ok().json["result"] == "Done."
    assert "Made." in model.last.text
    assert_nothing_runs(sandbox)
    assert_store_is_whole(sandbox)
