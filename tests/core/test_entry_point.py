import subprocess
import sys

import pytest

from hub.cli.main import COMMANDS
from hub.version import VERSION


def test_version_and_a_mistyped_command(sandbox):
    assert sandbox.aahub("--version").ok().stdout == f"aahub {VERSION}\n"
    mistyped = sandbox.aahub("breif", "--json")
    assert (mistyped.code, mistyped.json["error"]["class"]) == (2, "usage")
    assert "brief" in mistyped.json["error"]["message"]


@pytest.mark.slow
def test_help_and_completion_know_every_command(sandbox):
    def complete(words):
        env = {"_AAHUB_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": len(words.split()) - 1}
        return sandbox.aahub(env=env).stdout.split()

    listed = sandbox.aahub("--help").ok().stdout.split()
    assert set(COMMANDS) <= set(listed)
    assert complete("aahub ha") == ["handoff"]
    assert complete("aahub tasks app") == ["approve"]


def test_a_closed_pipe_is_a_quiet_end(sandbox):
    process = sandbox.popen("schema", "Event", stdout=subprocess.PIPE)
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (0, "")


def test_a_brief_whose_notes_nobody_reads_still_succeeds(sandbox):
    process = sandbox.popen("brief", "example", "--from-turn", "6", "--for", "codex")
    process.stderr.close()
    assert "## User Goal" in process.stdout.read() and process.wait() == 0


@pytest.mark.slow
def test_no_color_is_obeyed_on_a_terminal(sandbox):
    def colours(env):
        terminal = sandbox.terminal("brief", "example", env=env)
        assert terminal.wait() == 0
        return "\x1b[32m" in str(terminal.raw).replace("\\x1b", "\x1b")

    assert colours({}) and not colours({"NO_COLOR": "1"})


@pytest.mark.real_cli
def test_the_debug_log_holds_no_secret(sandbox, model):
    sandbox.install("claude-code", model)
    planted = "planted-value-0123456789"
    done = sandbox.aahub(
        "run", "Go", "--agent", "claude", "--model", planted, "--debug", env={"MY_TOKEN": planted}
    )
    logged = [line for line in done.ok().stderr.splitlines() if line.startswith("debug")]
    assert any("--model=" in line for line in logged) and planted not in "".join(logged)


@pytest.mark.parametrize(
    ("modules", "spared"),
    [
        ("hub.sessions.index.workers, hub.sessions.authorship", {"pydantic"}),
        ("hub.sessions.briefing, hub.sessions.authorship", {"pydantic", "hashlib", "schemas.policy"}),
        ("hub.tasks.control", {"psutil", "schemas.events"}),
    ],
)
def test_a_search_worker_a_brief_and_an_answer_import_only_what_they_use(modules, spared):
    code = f"import sys, {modules}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-I", "-c", code], text=True).split()
    assert not spared & {*imported}
