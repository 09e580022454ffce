"""The installed command on a real terminal, which it must give away and take back."""

import os
import sys
from pathlib import Path

import pytest

from tests.support import wait_until
from tests.support.clis import skip_first_run_screens

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")]


def test_it_needs_a_terminal(sandbox):
    result = sandbox.aahub("ui")
    assert result.code == 2 and "needs a terminal" in result.stderr


def test_the_editor_has_the_terminal_and_a_bad_edit_can_be_mended(sandbox):
    sandbox.program(
        "ed1",
        """printf 'editing> '; read how
        case $how in
          fail) exit 3 ;;
          *) sed -i.old 's/export dies/export explodes/' "$1" ;;
        esac""",
    )
    sandbox.env |= {"EDITOR": "ed1", "TERM": "xterm-256color"}
    terminal = sandbox.terminal("ui", "sessions")
    terminal.expect("Press x to see")
    terminal.send("x")
    terminal.expect("Drop item")
    for how, outcome in (("fail", "The editor exited 3"), ("\x03", "Stopped"), ("change", "export explodes")):
        terminal.send("e")
        terminal.expect("editing> ")
        terminal.send(how if how == "\x03" else f"{how}\r")
        terminal.expect(outcome)
    terminal.send("\x11")
    terminal.expect("neither sent nor saved")
    terminal.send("y")
    assert terminal.wait() == 0


@pytest.mark.real_cli
def test_a_handoff_asks_for_trust_opens_the_agents_own_ui_and_comes_back(sandbox, model):
    sandbox.install("codex", model)
    real = (sandbox.bin / "codex").resolve()
    # The real one answers the probes. Its own UI is tested with `aahub handoff`.
    sandbox.program(
        "codex",
        f'case "$*" in *agent-task-brief*) printf "ui> "; read c; exit $c ;; *) exec {real} "$@" ;; esac',
    )
    sandbox.write(".codex/config.toml", 'model = "theirs"\n')
    sandbox.env["TERM"] = "xterm-256color"
    terminal = sandbox.terminal("ui", "sessions")
    terminal.expect("Press x to see")
    terminal.send("x")
    terminal.expect("Drop item")
    terminal.send("h")
    terminal.answer("Trust these files?", "y")
    terminal.answer("ui> ", "7")
    terminal.answer("Codex exited 7. Press Enter", "")
    terminal.expect("Drop item")
    terminal.send("h")
    terminal.answer("ui> ", "0")
    terminal.expect("Press x to see")
    terminal.send("q")
    assert terminal.wait() == 0
    wait_until(lambda: not sandbox.processes())


@pytest.mark.real_cli
def test_a_session_is_resumed_in_its_own_cli_and_the_dashboard_comes_back(sandbox, model):
    sandbox.install("claude-code", model)
    skip_first_run_screens(sandbox)
    sandbox.bare("claude-code", "Change the signer.").ok()
    sandbox.aahub("run", "Nightly job.", "--agent", "claude").ok()
    sandbox.env["TERM"] = "xterm-256color"
    terminal = sandbox.terminal("ui", "sessions")
    terminal.expect("(task)")
    terminal.send("r")
    terminal.expect("Resuming claude-code:")
    terminal.expect("Change the signer.")
    (cli,) = sandbox.processes(where=lambda each: "--resume=" in " ".join(each.cmdline()))
    cli.kill()
    terminal.answer("It exited 137", "")
    terminal.expect("Nightly job.")
    terminal.send("0")
    terminal.expect("Open in CLI")
    terminal.send("t")
    terminal.expect("Resuming claude-code:")
    terminal.expect("Nightly job.")
    (cli,) = sandbox.processes(where=lambda each: "--resume=" in " ".join(each.cmdline()))
    cli.kill()
    terminal.answer("It exited 137", "")
    terminal.expect("Open in CLI")
    terminal.send("q")
    assert terminal.wait() == 0


def test_the_screenshot_holds_no_path_or_address_of_this_machine(sandbox, tmp_path):
    script = f"import pathlib, scripts.screenshot as s; s.main(pathlib.Path({str(tmp_path / 'x.svg')!r}))"
    checkout = str(Path(__file__).parents[2])
    sandbox.run(sys.executable, "-c", script, cwd=checkout).ok()
    svg = (tmp_path / "x.svg").read_text(encoding="utf-8")
    assert "idempotency_key" in svg
    assert not any(part in svg for part in (checkout, str(sandbox.root), "aahub-", 'url("http'))
