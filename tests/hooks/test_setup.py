"""`aahub setup` on the CLIs whose plugin is only files, so that none of them has to start."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import clis, wait_until
from tests.support.hooks import snapshot

pytestmark = pytest.mark.real_cli
AGENTS = ("claude-code", "gemini", "opencode")


@pytest.fixture
def box(sandbox, model):
    for agent in AGENTS:
        sandbox.install(agent, model)
    return sandbox


def hooks_of(box, agent="claude-code", **options):
    return box.aahub("agents", "show", agent, "--json", **options).ok().json["hooks"]


def start_session(box, folder=".claude", **options):
    """Run the plugin's own command line, as Claude Code would."""
    hooks = json.loads(box.read(box.home / folder / "skills/aahub/hooks/hooks.json"))["hooks"]
    payload = {"hook_event_name": "SessionStart", "session_id": "s1", "cwd": str(box.project)}
    line = hooks["SessionStart"][0]["hooks"][0]["command"]
    return box.run("sh", "-c", line, input=json.dumps(payload), **options)


def test_it_shows_then_asks_and_takes_all_back(box):
    before = snapshot(box.home)
    looked = box.aahub("setup", "--dry-run", "--json").ok().json
    unasked = box.aahub("setup")
    assert (unasked.code, looked["applied"]) == (2, False) and "--yes" in unasked.stderr
    declined = box.terminal("setup")
    declined.answer("Make these changes?", "n")
    assert declined.wait() == 1
    assert snapshot(box.home) == before and not (box.aahub_home / "hooks").exists()

    agreed = box.terminal("setup")
    agreed.answer("Make these changes?", "y")
    assert agreed.wait() == 0
    shown = {file["path"]: file["content"].encode() for agent in looked["agents"] for file in agent["files"]}
    after = snapshot(box.home)
    assert {path: data for path, data in after.items() if data and before.get(path) != data} == shown
    listed = agreed.text.partition("Make these")[0]
    assert all(path.replace(str(box.home), "~") in listed for path in shown)
    assert box.aahub("setup").ok().stdout.count("is up to date") == len(AGENTS)

    box.aahub("setup", "--remove", "gemini", "--yes").ok()
    assert not (box.home / ".gemini/extensions").exists() and start_session(box).ok()
    assert box.aahub("setup", "--remove", "--yes", env={"GEMINI_CLI": "1"}).code == 4
    box.aahub("setup", "--remove", "--yes").ok()
    assert snapshot(box.home) == before and not (box.aahub_home / "hooks").exists()
    assert "nothing to remove" in box.aahub("setup", "--remove").ok().stdout


def test_a_file_that_is_not_ours_is_neither_replaced_nor_removed(box):
    theirs = box.write(box.home / ".config/opencode/plugins/aahub.js", "// mine\n")
    beside = box.write(box.home / ".claude/skills/aahub/SKILL.md", "My own skill\n")
    result = box.aahub("setup", "--yes", "--json")
    errors = {agent["id"]: (agent["error"] or {}).get("message", "") for agent in result.json["agents"]}
    assert result.code == 2 and str(theirs) in errors["opencode"] and str(beside) in errors["claude-code"]
    assert list(beside.parent.iterdir()) == [beside] and not errors["gemini"]

    edited = box.write(box.home / ".gemini/extensions/aahub/hooks/hooks.json", "{}")
    assert box.aahub("setup", "gemini", "--yes").code == 2
    assert f"leave  ~/{edited.relative_to(box.home)}" in box.aahub("setup", "--remove", "--yes").ok().stdout
    assert (box.read(theirs), box.read(edited)) == ("// mine\n", "{}")
    assert not (edited.parents[1] / "gemini-extension.json").exists()


def test_an_agent_without_hooks_or_a_program_is_refused(box):
    assert [box.aahub("setup", name, "--yes").code for name in ("hub", "codex", "nobody")] == [3, 3, 2]


@pytest.mark.parametrize("python_stays", [False, True])
def test_hooks_count_as_running_only_on_evidence_and_outlast_an_upgrade(box, python_stays):
    without_aahub = box.program("old-python", f'exec "{sys.executable}" -S "$@"')
    for name in ("gemini", "opencode"):
        (box.bin / name).unlink()
    assert hooks_of(box) is None
    box.aahub("setup", "--yes").ok()
    assert hooks_of(box)["state"] == "not_seen"
    launcher = box.aahub_home / "hooks/aahub"
    python = str(without_aahub) if python_stays else "/gone/python"
    box.write(launcher, box.read(launcher).replace(sys.executable, python))
    start_session(box, env={"AAHUB_HOME": None}).ok()  # through the aahub on PATH
    assert "running" in box.aahub("agents").ok().stdout and "| running |" in box.aahub("doctor").ok().stdout

    (box.bin / "aahub").unlink()
    gone = start_session(box)
    assert (gone.code, gone.stdout, gone.stderr, hooks_of(box)["state"]) == (0, "", "", "broken")
    mended = box.aahub("setup", "--yes", "--json").ok().json
    assert [file["path"] for file in mended["files"]] == [str(launcher)] and not mended["agents"][0]["files"]
    box.write(box.home / clis.SETTINGS["claude-code"], '{"disableAllHooks": true}')
    assert "disableAllHooks" in hooks_of(box)["advice"]


def test_each_home_and_account_gets_its_own_plugin(box):
    accounts = {"work": ("claude-code", box.home / "work"), "side": ("opencode", box.home / "side")}
    tables = (f'[agents.{name}]\nlike = "{cli}"\nhome = "{home}"\n' for name, (cli, home) in accounts.items())
    box.write(box.aahub_home / "config.toml", "".join(tables))
    before = snapshot(box.home)
    report = box.aahub("setup", "--yes", "--json").ok().json
    assert [agent["id"] for agent in report["agents"]] == [*AGENTS, "work"]
    box.aahub("setup", "claude", "--yes", env={"CLAUDE_CONFIG_DIR": box.home / "other"}).ok()
    assert (box.home / "other/skills/aahub/hooks/hooks.json").exists()
    start_session(box, "work").ok()
    assert (hooks_of(box, "work")["state"], hooks_of(box)["state"]) == ("running", "not_seen")

    (box.aahub_home / "config.toml").unlink()
    box.aahub("setup", "--remove", "--yes").ok()
    assert snapshot(box.home) == before


def test_it_knows_its_own_files_after_its_data_is_lost(box):
    box.aahub("setup", "--yes").ok()
    shutil.rmtree(box.aahub_home)
    box.aahub("setup", "--yes").ok()
    box.aahub("setup", "--remove", "--yes").ok()
    assert not [
        path for path in box.home.rglob("*") if path.is_file() and "aahub" in str(path.relative_to(box.home))
    ]


def test_a_hook_that_hangs_does_not_hold_geminis_pipes(box):
    """At its timeout Gemini CLI ends the hook's shell, and reads both pipes to their end."""
    box.aahub("setup", "gemini", "--yes").ok()
    box.write(box.aahub_home / "hooks/aahub", "#!/bin/sh\ntouch started\nexec sleep 600\n")
    hooks = json.loads(box.read(box.home / ".gemini/extensions/aahub/hooks/hooks.json"))["hooks"]
    shell = box.start("bash", "-c", hooks["BeforeTool"][0]["hooks"][0]["command"], stdin=subprocess.PIPE)
    wait_until((box.project / "started").exists)
    shell.terminate()
    assert shell.communicate(timeout=60) == ("", "")
