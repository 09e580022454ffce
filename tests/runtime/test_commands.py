"""`execute`: in the background, with more time, and with more output than fits."""

import re
from pathlib import Path

import psutil
import pytest

from hub.runtime.tools import commands
from schemas.policy import Decision, Rule
from tests.runtime.growth import assert_only_grows
from tests.support import Call, Read, Shell
from tests.support.waiting import wait_until

pytestmark = pytest.mark.posix("a shell's jobs")


def log_of(request):
    return re.search(r"/\S+\.log", request.tool_results[0])[0]


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_background_command_is_read_stopped_and_ends_with_the_task(hub, model, sandbox, monkeypatch):
    monkeypatch.setattr(commands, "QUIET_SECONDS", 0.1)
    line = "echo ready; until [ -e go ]; do sleep .02; done; echo served; sleep 600"
    server = Call("execute", {"command": line, "background": True})
    daemon = "setsid sleep 600 >/dev/null 2>&1 & echo $! > pid; echo left"

    def read_later(request):
        sandbox.write("go", "")
        wait_until(lambda: "served" in Path(log_of(request)).read_text(encoding="utf-8"))
        return Read(log_of(request))

    def stop(request):
        return Shell(re.search(r"kill -TERM -\d+", request.tool_results[0])[0])

    def read_the_end(request):
        wait_until(lambda: "exit code" in Path(log_of(request)).read_text(encoding="utf-8"))
        return Read(log_of(request))

    started, again, _, output, _, ended, alive = hub.results(
        server,
        server,
        Call("execute", {"command": daemon, "background": True}),
        read_later,
        stop,
        read_the_end,
        Shell("kill -0 $(cat pid)"),
    )
    assert started.startswith("ready\n") and "runs already" in again and output == "ready\nserved"
    assert "[exit code -15]" in ended and alive == "[exit code 0]"
    last_news = model.last.text.rpartition("Running in the background:")[2]
    assert "setsid" in last_news and "echo ready" not in last_news
    assert not is_alive(sandbox.read("pid")) and not Path(log_of(model.last)).parent.exists()
    hub.run("Again", resume=hub.of_type("started")[0].session_id)
    assert "background commands no longer holds" in model.last.user_text
    assert_only_grows(model.requests)


def test_a_server_that_cannot_start_is_a_failure(hub):
    (result,) = hub.results(Call("execute", {"command": "echo in use >&2; exit 1", "background": True}))
    assert result.startswith("[stderr] in use\n") and result.endswith("[exit code 1]")
    assert hub.of_type("tool_result")[0].tool_result.outcome == "failed"


def test_the_model_can_raise_the_time_limit(hub):
    hub.set("tools.execute_timeout", 0.05)
    raised = Call("execute", {"command": "sleep .3", "timeout": 60})
    usual, longer = hub.results([Shell("sleep 30"), raised])
    assert "timed out after 0.05 s" in usual and longer == "[exit code 0]"


@pytest.mark.parametrize("virtual", [False, True])
def test_cut_output_is_read_unasked(hub, virtual):
    hub.set("tools.virtual_paths", virtual)
    cut, found, page, line, written = hub.results(
        Shell("seq 100000"),
        lambda request: Call("grep", {"pattern": "^54321$", "path": log_of(request)}),
        lambda request: Call("read_file", {"path": log_of(request), "offset": 60_000, "limit": 1}),
        lambda request: Shell(f"grep -x 45678 {log_of(request)}"),
        lambda request: Shell(f"echo > {log_of(request)}"),
        access="ask",
        rules=[Rule(tool="execute", match="seq *", decision="allow")],
        answers=[Decision(decision="reject")],
    )
    assert "\n54321\n" not in cut and found.endswith(":54321: 54321") and page.startswith("60000\n")
    assert line.startswith("45678\n") and written == "Rejected by the user, and not run."


def test_saved_output_is_bounded_and_holds_no_key_or_escape(tmp_path):
    output = commands.Output(tmp_path / "log", 100, lambda text: text.replace("KEY", "***"))
    for text in ("old\n" * 30, "\x1b[31mKEY\x00\r\n", "10%\r", "100%\n"):
        output.add(text)
    saved = output.path.read_text(encoding="utf-8")
    assert len(saved) <= 100 and saved.startswith("[Earlier") and saved.endswith("***\n10%\n100%\n")
    assert output.last_lines(2) == ["***", "100%"] and not output.is_whole
