"""A start that is noisy, slow or stalled."""

import shlex
import sys

import pytest

from adapters.driver import start
from tests.adapters.task_driver import drive
from tests.support import clis


def test_a_launcher_may_print_without_a_newline(agent, sandbox, model):
    link = sandbox.bin / clis.COMMANDS[agent]
    real = shlex.quote(str(link.resolve()))
    link.unlink()
    sandbox.program(link.name, f"printf 'Loading\\033[?2004h'; exec {real} \"$@\"")
    assert drive(sandbox, agent).ok().outcome.result == "Done."


@pytest.mark.parametrize("name", clis.COMMANDS)
def test_a_silent_start_is_told_and_then_ended(name, sandbox, monkeypatch):
    monkeypatch.setattr(start, "NOTICE_SECONDS", 0.1)
    monkeypatch.setattr(start, "START_SECONDS", 1)
    sandbox.program(clis.COMMANDS[name], "echo 'Install it? [y/N]' >&2; exec sleep 100")
    seen = drive(sandbox, name)
    assert seen.notices("info").count("is still starting") == 1 and "launcher" in seen.failure.recovery
    assert " 1 s" in seen.failure.message and "Install it?" in seen.failure.message
    assert not sandbox.processes()


@pytest.mark.parametrize(("event", "words"), [("hook_started", "session in 2 s"), ("init", "exited 0")])
def test_a_hook_has_longer_and_a_started_turn_has_no_deadline(event, words, sandbox, monkeypatch):
    for name, seconds in {"NOTICE_SECONDS": 0.1, "START_SECONDS": 1, "LONG_START_SECONDS": 2}.items():
        monkeypatch.setattr(start, name, seconds)
    sandbox.program(
        "claude", f"""echo '{{"type":"system","subtype":"{event}","session_id":"s"}}'; exec sleep 3"""
    )
    assert words in drive(sandbox, "claude-code").failure.message


@pytest.mark.real_cli
def test_an_mcp_server_that_never_answers_is_the_suspect(sandbox, model, monkeypatch):
    monkeypatch.setattr(start, "NOTICE_SECONDS", 0.2)
    sandbox.install("gemini", model)
    clis.skip_first_run_screens(sandbox)
    mute = {"command": sys.executable, "args": ["-c", "import sys; open('mute', 'w'); sys.stdin.read()"]}
    clis.change_settings(sandbox, "gemini", mcpServers={"mute": mute})

    def hurry(seen):
        if (sandbox.project / "mute").exists() and "its MCP servers" in seen.notices("info"):
            monkeypatch.setattr(start, "START_SECONDS", 1)

    failure = drive(sandbox, "gemini", cancel_when=hurry).failure
    assert "check its MCP servers" in failure.recovery and "login" not in str(failure)
