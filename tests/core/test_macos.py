"""What differs on a Mac, driven on any system."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from adapters.host.process_tree import ProcessTree
from adapters.host.running import runs_with_session
from adapters.host.spelling import on_disk
from hub.cli import pane
from hub.config.paths import data_dir
from hub.policy.rules import judge
from hub.serve import mcp_environment
from hub.tasks.worktrees import checkouts, lifecycle, steps
from schemas.errors import HubError
from schemas.policy import Rule
from schemas.tools import ToolCall
from tests.support import Say, Shell
from tests.support.folding import fold_names
from tests.worktrees.rig import LINES, files, worktree_task

pytestmark = pytest.mark.posix("what a Mac has")
COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


def verdict(workspace, tool, text, *rules):
    call = ToolCall(id="1", name=tool, **({"command": text} if tool == "execute" else {"paths": [text]}))
    return judge(call, access="edit", rules=list(rules), workspace=workspace).verdict


def test_every_spelling_of_a_path_gets_the_same_verdict(tmp_path, monkeypatch):
    app = tmp_path / "Code" / COMPOSED
    (app / ".git/hooks").mkdir(parents=True)
    (app / "docs").mkdir()
    (app / ".env").touch()
    (app / "Door").symlink_to(tmp_path)
    other = tmp_path / "code" / DECOMPOSED
    assert other.exists() or verdict(app, "write_file", f"{other}/new") == "ask"  # another folder, here
    fold_names(monkeypatch, tmp_path)
    secret = Rule(tool="read_file", match=f"{app}/.env", decision="deny")
    only_docs = Rule(tool="write_file", decision="deny", unless=["docs/"])
    for workspace, written in ((app, other), (other, app)):
        assert verdict(workspace, "write_file", f"{written}/new") == "allow"
        assert verdict(workspace, "execute", f"ls {written}/DOCS") == "allow"
        assert verdict(workspace, "write_file", f"{written}/DOCS/new", only_docs) == "allow"
        assert verdict(workspace, "write_file", f"{written}/.GIT/Hooks/pre-commit") == "ask"
        assert verdict(workspace, "write_file", f"{written}/door/new") == "ask"
        assert verdict(workspace, "read_file", f"{written}/.ENV", secret) == "deny"
        assert verdict(workspace, "execute", "cat .Env", secret) == "deny"


def test_two_names_that_the_file_system_tells_apart_stay_apart(tmp_path):
    for name in ("app", "APP"):
        (tmp_path / name).mkdir(exist_ok=True)
    assert len({on_disk(tmp_path / name) for name in ("app", "APP")}) == len(list(tmp_path.glob("[aA]??")))


@pytest.mark.slow
def test_a_rename_that_changes_only_the_case_is_accepted_and_undone(sandbox, inside, monkeypatch):
    inside()
    for name in ("same.txt", "edited.txt", "rewritten.txt", "src/a.py"):
        sandbox.write(name, name + LINES)
    sandbox.commit()
    task, path = worktree_task(sandbox.project)
    for old, new in (
        ("same.txt", "SAME.txt"),
        ("edited.txt", "Edited.txt"),
        ("rewritten.txt", "Rewritten.txt"),
    ):
        sandbox.git("mv", old, new, cwd=path)
    sandbox.git("mv", "src", "moved", cwd=path)
    sandbox.git("mv", "moved", "Src", cwd=path)
    sandbox.write(path / "Edited.txt", f"edited.txt{LINES}more\n")
    sandbox.write(path / "Rewritten.txt", "all new\n")
    sandbox.write(path / "Src/new.py", "new\n")
    before, after = files(sandbox.project), files(path)
    fold_names(monkeypatch, sandbox.project)
    fold_names(monkeypatch, path)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(steps.store, "save_worktree", lambda _: 1 / 0)
        lifecycle.accept(task)
    assert files(sandbox.project) == before
    lifecycle.accept(task)
    assert files(sandbox.project) == after
    lifecycle.undo(task)
    assert files(sandbox.project) == before and files(path) == after


@pytest.mark.slow
def test_a_new_file_does_not_replace_an_ignored_one_in_another_case(sandbox, inside, monkeypatch):
    inside()
    task, path = worktree_task(sandbox.project)
    sandbox.write(path / "NOTES", "the task's")
    sandbox.write(".gitignore", "notes\n")
    sandbox.write("notes", "mine")
    fold_names(monkeypatch, sandbox.project)
    with pytest.raises(HubError, match="work of yours in: notes"):
        lifecycle.accept(task)
    assert sandbox.read("notes") == "mine"


@pytest.mark.real_cli
def test_work_is_done_in_a_path_without_a_space(sandbox, model, inside, monkeypatch):
    del sandbox.env["AAHUB_HOME"]
    sandbox.env["XDG_DATA_HOME"] = str(sandbox.home / "Library/Application Support")
    sandbox.install("claude-code", model)
    monkeypatch.delenv("AAHUB_HOME")
    inside()
    with monkeypatch.context() as patch:  # where 0.1.0 made them
        patch.setattr(checkouts, "work_dir", data_dir)
        earlier, spaced = worktree_task(sandbox.project)
    sandbox.write(spaced / "earlier", "kept")
    model.script(Shell("pwd > where; ls ../../scratch >> where"), Say("Done."))
    task = (
        sandbox.aahub("run", "Go", "--agent", "claude", "--access", "full", "--worktree", "--json").ok().json
    )
    plain = Path(task["cwd"])
    assert " " in str(spaced) and plain.parent == sandbox.home / ".local/share/aahub/worktrees"
    for own, other in ((plain, spaced), (spaced, plain)):
        assert [verdict(own, "write_file", f"{each}/new") for each in (own, other)] == ["allow", "deny"]
    for task_id in (task["id"], earlier.id):
        sandbox.aahub("tasks", "accept", task_id).ok()
    assert sandbox.read("where").split() == [str(plain), task["id"]] and sandbox.read("earlier") == "kept"


def broken(_):
    raise SystemError("<built-in function proc_cmdline> returned a result with an exception set")


def test_a_process_that_psutil_cannot_read_is_passed_over(monkeypatch):
    monkeypatch.setattr(psutil.Process, "cmdline", broken)
    monkeypatch.setattr(psutil.Process, "environ", broken)
    assert not runs_with_session("gemini", "id")
    mcp_environment.restore_environment()


@pytest.mark.parametrize("environ", [broken, lambda _: {}])
def test_an_orphan_is_ended_though_its_environment_is_hidden(monkeypatch, environ):
    monkeypatch.setattr(psutil.Process, "environ", environ)
    tree = ProcessTree(variables=["MARK"], marker="ours")
    script = "read go; sleep 60 >&- & echo $!"
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    with (
        subprocess.Popen(["sh", "-c", script], **options) as shell,
        subprocess.Popen([sys.executable, "-c", "input()"], **options) as stranger,
    ):
        tree.add(shell.pid)
        tree.follow()
        orphan = psutil.Process(int(shell.communicate(b"\n")[0]))
        tree.end()
        assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE
        stranger.communicate(b"\n")
        assert stranger.returncode == 0


def test_the_mcp_server_looks_past_a_system_shell_for_its_variables(monkeypatch):
    shell, client = object(), object()
    shown = {shell: {}, client: {"HOME": os.environ["HOME"], "AAHUB_HOME": "/theirs"}}
    monkeypatch.setattr(mcp_environment, "_starters", lambda: [shell, client])
    monkeypatch.setattr(mcp_environment, "environment_of", shown.get)
    monkeypatch.delenv("AAHUB_HOME")
    mcp_environment.restore_environment()
    assert os.environ["AAHUB_HOME"] == "/theirs"


@pytest.mark.parametrize("hidden", [broken, lambda _: {}])
def test_a_pane_looks_past_a_system_shell_for_the_users_logins(monkeypatch, hidden):
    users = {"HOME": "/home", "CLAUDE_CONFIG_DIR": "/work"}
    shown = iter([lambda _: {"HOME": "/home", "CODEX_THREAD_ID": "1"}, hidden, lambda _: users])
    monkeypatch.setattr(psutil.Process, "environ", lambda process: next(shown)(process))
    monkeypatch.setattr(pane, "programs_above", lambda _: [psutil.Process()] * 2)
    assert pane._users_environment(os.getpid()) == users
