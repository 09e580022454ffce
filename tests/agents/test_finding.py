import os
import shlex
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.codex.detect import PROGRAM as CODEX
from adapters.discovery import locating
from adapters.discovery.probing import features_in
from hub.agents.choose import choose_agent
from hub.agents.manage import set_path
from hub.agents.status import list_agents
from schemas.errors import HubError
from tests.support import wait_until


@pytest.mark.parametrize(
    ("agent", "folder"),
    [
        ("codex", ".local/bin"),
        ("codex", ".npm-global/bin"),
        ("codex", ".nvm/versions/node/v22.1.0/bin"),
        ("codex", ".local/share/fnm/node-versions/v22.1.0/installation/bin"),
        ("codex", "Library/Application Support/fnm/aliases/default/bin"),
        ("codex", ".volta/bin"),
        ("codex", ".bun/bin"),
        ("codex", ".local/share/pnpm"),
        ("claude-code", ".claude/local"),
        ("opencode", ".opencode/bin"),
    ],
)
def test_a_program_is_found_off_the_path(computer, agent, folder):
    path = computer.stand_in(agent, folder=folder)
    assert computer.status(agent).binary_path == str(path)


def test_npms_prefix_and_the_system_folders_are_searched(computer):
    computer.write(".npmrc", "fund=false\r\nprefix=${HOME}/my tools\r\n")
    own = computer.stand_in("codex", folder="my tools/bin")
    brewed = computer.stand_in("codex", folder=computer.root / "brew")
    os.environ["AAHUB_SYSTEM_BIN_DIRS"] = str(brewed.parent)
    status = computer.status("codex")
    assert (status.binary_path, status.shadowed_paths) == (str(own), [str(brewed)])


def test_the_configured_path_then_the_path_then_the_newest_node(computer):
    old, new = (computer.stand_in("codex", folder=f".nvm/versions/node/v{n}.0.0/bin") for n in (9, 22))
    assert computer.status("codex").binary_path == str(new)
    on_path = computer.stand_in("codex")
    computer.home.joinpath("bin").mkdir()
    computer.home.joinpath("bin/codex").symlink_to(on_path)
    assert computer.status("codex").shadowed_paths == [str(new), str(old)]
    computer.configure('[agents.codex]\npath = "~/.nvm/versions/node/v9.0.0/bin/codex"')
    assert computer.status("codex").binary_path == str(old)


def test_a_configured_path_that_is_gone_does_not_fall_back(computer):
    computer.ready("codex")
    computer.configure('[agents.codex]\npath = "~/gone"')
    status = computer.status("codex")
    assert (status.state, status.binary_path, computer.starts) == ("blocked", None, 0)
    with pytest.raises(HubError, match="~/gone is gone") as raised:
        choose_agent("codex")
    assert raised.value.failure.class_ == "not_installed"


def test_a_project_cannot_supply_the_program(computer):
    computer.stand_in("codex", folder=computer.root)
    os.environ["PATH"] = f".{os.pathsep}{os.pathsep}{os.environ['PATH']}"
    assert computer.status("codex").binary_path is None


def test_the_node_beside_a_program_wins_over_an_old_one_on_the_path(computer):
    folder = Path(".nvm/versions/node/v22.1.0/bin")
    computer.script(computer.bin / "node", "exit 1")
    computer.script(folder / "node", "echo 1.2.3")
    computer.script(folder / "codex", "#!/usr/bin/env node\n")
    launch = choose_agent("codex", for_task=False)
    assert subprocess.check_output(launch.command, env=launch.env, text=True) == "1.2.3\n"


def test_an_old_node_and_a_missing_one_are_named(computer):
    computer.script(computer.bin / "gemini", "#!/usr/bin/env node\n")
    crash = "echo 'SyntaxError: Invalid flags\n    at link (node:internal)\nNode.js v16.3.0' >&2; exit 1"
    node = computer.script(computer.bin / "node", f'[ "$1" = --version ] && exec echo v16.3.0\n{crash}')
    status = computer.status("gemini")
    assert status.state == "blocked"
    assert "Node 16.3.0 is too old" in status.reason and "SyntaxError: Invalid flags" in status.reason
    node.unlink()
    os.environ["PATH"] = str(computer.bin)
    assert "no `node` was found" in computer.status("gemini").reason


@pytest.mark.slow
def test_probes_that_hang_run_side_by_side_and_leave_no_process(computer):
    computer.configure("probe_timeout = 2")
    for name, other in (("codex", "claude"), ("claude", "codex")):
        hang = f"""trap '' TERM; (setsid sleep 600 & echo $! > '{computer.root}/{name}.pid')
        until [ -s '{computer.root}/{other}.pid' ]; do sleep 0.05; done; touch '{computer.root}/{name}.met'
        sleep 600"""
        computer.script(computer.bin / name, hang)
    for status in list_agents()[:2]:
        assert status.state == "blocked" and "timed out after 2 s" in status.reason
    for name in ("codex", "claude"):
        assert (computer.root / f"{name}.met").exists()
        pid = int((computer.root / f"{name}.pid").read_text(encoding="utf-8"))
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_crash_is_reported_without_its_secret_or_escapes(computer):
    os.environ["SOME_TOKEN"] = "plain-words-as-a-value"
    computer.script(computer.bin / "codex", r'printf "\033[31mno luck with $SOME_TOKEN\377" >&2; exit 7')
    reason = computer.status("codex").reason
    assert "exited 7: no luck with [REDACTED]" in reason and "\x1b" not in reason
    stored = b"".join(file.read_bytes() for file in Path(os.environ["AAHUB_HOME"]).glob("aahub.db*"))
    assert b"no luck" in stored and b"plain-words" not in stored


def test_probes_are_cached_until_the_program_changes(computer):
    computer.stand_in("claude-code")
    assert computer.status("claude").state == "blocked"
    starts = computer.starts
    os.environ["ANTHROPIC_API_KEY"] = "x"
    assert (computer.status("claude").state, computer.starts) == ("available", starts)
    list_agents(refresh=True)
    assert computer.starts == 2 * starts
    computer.stand_in("claude-code", version="10.0.0")
    assert computer.status("claude").version == "10.0.0"


@pytest.mark.parametrize(
    ("options", "reason", "lost"),
    [
        ({"version": "2.1.40"}, "older than the tested", None),
        ({"version": "dev"}, "version is unknown", None),
        ({"without": "--json-schema"}, "--json-schema", "structured_result"),
        ({"without": "--input-format"}, "--input-format", "start_task"),
    ],
)
def test_an_old_version_is_degraded_with_a_reason(computer, options, reason, lost):
    computer.ready("claude-code")
    computer.stand_in("claude-code", **options)
    status = computer.status("claude-code")
    assert status.state == "degraded" and reason in status.reason and status.impact and status.recovery
    assert lost is None or getattr(status.capabilities, lost) is False


@pytest.mark.parametrize(
    ("named", "flag"), [("claude", "--input-format"), (None, "--input-format"), (None, "--tools")]
)
def test_an_update_behind_a_launcher_is_seen_before_a_refusal(computer, named, flag):
    computer.ready("claude-code")
    behind = computer.stand_in("claude-code", folder="versions", without=flag)
    computer.script(computer.bin / "claude", f'exec "{behind}" "$@"')
    assert "Update it" in computer.status("claude", shown=True).recovery
    computer.stand_in("claude-code", folder="versions")
    assert choose_agent(named).has(flag)
    starts = computer.starts
    assert not choose_agent(named).warnings and computer.starts == starts


@pytest.mark.parametrize("settings", ["", 'agents.codex.path = "~/.local/bin/codex"'])
def test_a_broken_copy_is_named_with_the_step_that_mends_it(computer, settings):
    computer.configure(settings)
    path = computer.stand_in("codex", folder=".local/bin")
    path.chmod(0o644)
    subprocess.run(computer.status("codex").recovery.split("`")[1], shell=True, check=True)
    assert computer.status("codex").binary_path == str(path)
    for target in ("removed", "codex"):  # the second is a loop
        path.unlink()
        path.symlink_to(target)
        assert f"{path} is a link to {target}, which is gone" in computer.status("codex").reason


@pytest.mark.parametrize("fault", [{"version": "0.1.0"}, {"without": "--json "}, None])
def test_a_bad_copy_that_hides_another_points_to_it(computer, fault):
    computer.ready("codex")
    computer.stand_in("codex", folder="my tools/bin")
    os.environ["NPM_CONFIG_PREFIX"] = str(computer.home / "my tools")
    if fault:
        computer.stand_in("codex", **fault)
    else:
        computer.script(computer.bin / "codex", "exit 1")
    *command, path = shlex.split(computer.status("codex").recovery.split("`")[-2])
    assert command == ["aahub", "agents", "set-path", "codex"]
    set_path("codex", path)
    assert computer.status("codex").state == "available"


def test_a_wrapper_whose_help_tells_nothing_is_degraded_and_still_tried(computer):
    computer.ready("codex")
    computer.script(computer.bin / "codex", "echo 9.0.0")
    assert "listed no flags" in choose_agent("codex").warnings[0]


@pytest.mark.slow
def test_ctrl_c_ends_a_probe(sandbox):
    sandbox.write(sandbox.aahub_home / "config.toml", "probe_timeout = 600")
    sandbox.program("codex", 'touch "$HOME/started"; sleep 600')
    terminal = sandbox.terminal("agents")
    wait_until((sandbox.home / "started").exists)
    terminal.send("\x03")
    assert (terminal.wait(), sandbox.processes()) == (130, [])


def test_without_its_main_connection_an_agent_uses_the_other_unless_that_one_is_configured(computer):
    computer.ready("codex")
    computer.stand_in("codex", without="app-server")
    assert computer.status("codex").capabilities.permission_bridge is False
    assert choose_agent("codex").connection == "json-stream"
    computer.configure('[agents.codex]\nconnection = "server"')
    status = computer.status("codex")
    assert status.state == "blocked" and "`server` is not there" in status.reason


NPM_SHIM = r"""@ECHO off
IF EXIST "%dp0%\node.exe" (
  SET "_prog=%dp0%\node.exe"
)
endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%"  "%dp0%\node_modules\x\TARGET" %*
"""
PNPM_SHIM = r"""@IF EXIST "%~dp0\node.exe" (
  "%~dp0\node.exe"  "%~dp0\node_modules\x\TARGET" %*
)"""


@pytest.mark.parametrize("shim", [NPM_SHIM, PNPM_SHIM])
@pytest.mark.parametrize("target", ["codex.js", "codex.exe"])
def test_a_windows_shim_is_started_without_cmd(computer, monkeypatch, shim, target):
    monkeypatch.setattr(locating, "WINDOWS", True)
    env = {"USERPROFILE": str(computer.home), "APPDATA": str(computer.root), "AAHUB_SYSTEM_BIN_DIRS": ""}
    folder = computer.root / "npm"
    computer.write(folder / "codex.cmd", shim.replace("TARGET", target).replace("\n", "\r\n"))
    program = computer.write(folder / "node_modules/x" / target, "x")
    node = computer.write(folder / "node.exe", "x")
    assert locating.locate(CODEX, env).command == [*([str(node)] if ".js" in target else []), str(program)]
    shutil.rmtree(folder / "node_modules")
    assert locating.passes_through_shell(locating.locate(CODEX, env).command)


@given(
    st.lists(st.from_regex(r"[a-z]{1,6}(-[a-z]{1,5})?", fullmatch=True), min_size=1),
    st.sampled_from(["", "CLI "]),
)
def test_help_gives_the_commands_and_flags_that_it_lists(names, prefix):
    commands = "".join(f"  {prefix}{name}   does it,\r\n        wrapped words\r\n" for name in names)
    flags = "".join(f"  -x, \x1b[1m--{name}\x1b[0m <v>  well--said\n" for name in names)
    text = f"Usage: CLI\n\nCommands:\n{commands}\nOptions:\n  positional\n{flags}"
    assert features_in(text, "CLI") == {*names, *(f"--{name}" for name in names)}
