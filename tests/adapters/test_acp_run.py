"""An ACP agent that aahub knows only by its command. OpenCode stands in for one."""

import pytest

from adapters.acp import run as runner
from schemas.policy import Rule
from tests.adapters.driving import drive
from tests.support import Shell, Write


@pytest.mark.real_cli
def test_what_it_asks_is_decided_and_the_rest_is_reported(sandbox, model):
    sandbox.install("opencode", model)
    sandbox.env["OPENCODE_PERMISSION"] = '{"bash": "ask"}'
    model.script(Write("unasked", "x"), Shell("ls; exit 3"), Shell("touch refused"), "Again.")
    command = "opencode acp"
    first = drive(runner, sandbox, command, "/init", refuse=lambda call: "refused" in call.command)
    second = drive(runner, sandbox, command, resume=first.session, model="local/scripted")

    assert [call.command for call in first.asked] == ["ls; exit 3", "touch refused"]
    assert first.endings == [("ok", None), ("failed", 3), ("rejected", None)]
    assert sandbox.git("status", "--short") == "?? unasked\n"
    assert "without asking" in first.notices("warning")[1]
    assert (second.result, second.endings) == ("Again.", [])
    assert model.last.texts("user") == ["Task: /init", "Go"]


@pytest.mark.parametrize("limit", [{"access": "read"}, {"rules": [Rule(tool="execute", decision="deny")]}])
def test_a_limit_that_it_may_ignore_is_refused(sandbox, limit):
    sandbox.program("other", "touch started")

    assert drive(runner, sandbox, "other", **limit).failure.class_ == "unsupported"
    assert not (sandbox.project / "started").exists()


def test_a_command_that_does_not_speak_acp_shows_its_output(sandbox):
    sandbox.program("other", "echo hello; echo 'unknown flag --acp' >&2; exit 2")
    failure = drive(runner, sandbox, "other --acp").failure

    assert failure.class_ == "crashed" and "unknown flag --acp" in failure.message
