import os
import shutil

import pytest

from hub.git import git
from hub.tasks import changes
from hub.tasks.changes import changed_since, snapshot


@pytest.fixture(params=["git", "no commit", "plain folder"])
def box(request, sandbox, inside):
    inside()
    for name in ("clean", "gone", "dirty", "src/a.py", "opencode.json"):
        sandbox.write(name, "{}")
    if request.param == "git":
        sandbox.commit()
    else:
        shutil.rmtree(sandbox.project / ".git")
    if request.param == "no commit":
        sandbox.git("init", "-q")
    return sandbox


def test_only_what_changed_during_the_task_counts(box):
    for name in ("dirty", "untracked", "again", "rewritten"):
        box.write(name, "before")
    before = snapshot(box.project)
    assert changed_since(before) == []
    box.write("again", "BEFORE")
    box.write("rewritten", "before")
    box.write('new dir/ü "x".txt', "")
    box.write("opencode.json", '{\n  "$schema": "https://opencode.ai/config.json",}')
    box.write(".opencode/.gitignore", "node_modules")
    (box.project / "gone").unlink()
    (box.project / "src/a.py").chmod(0o755)
    os.utime(box.project / "clean")
    assert changed_since(before) == ["again", "gone", 'new dir/ü "x".txt', "src/a.py"]


def test_commits_count_but_committing_old_work_does_not(box):
    box.git("init", "-q")
    box.write("dirty", "before")
    before = snapshot(box.project)
    box.git("add", "-A")
    box.git("mv", "gone", "moved")
    box.write("clean", "committed, then undone")
    box.write("opencode.json", '{"model": "b"}')
    box.commit()
    box.write("clean", "{}")
    assert changed_since(before) == ["gone", "moved", "opencode.json"]


def test_undoing_the_users_work_counts_and_paths_are_from_the_folder(sandbox, inside):
    inside()
    sandbox.write("README.md", "mine")
    sandbox.write("src/.gitignore", "*.log\n")
    before = snapshot(sandbox.project / "src")
    sandbox.git("checkout", "README.md")
    sandbox.write("src/a.log", "")
    sandbox.write("src/a", "")
    assert changed_since(before) == ["../README.md", "a"]


def test_nested_repositories_and_ignored_folders_are_watched(sandbox, inside):
    inside()
    sandbox.write(".gitignore", "scratch/\n")
    for name in ("scratch/old", "inner/old"):
        sandbox.write(name, "")
    sandbox.git("init", "-q", "inner")
    whole, ignored = snapshot(sandbox.project), snapshot(sandbox.project / "scratch")
    for name in ("scratch/new", "inner/new"):
        sandbox.write(name, "")
    assert (changed_since(whole), changed_since(ignored)) == (["inner/new"], ["new"])


def test_a_large_plain_folder_says_so_and_invents_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "MAX_WALKED_FILES", 3)
    for name in "abcde":
        (tmp_path / name).touch()
    before = snapshot(tmp_path)
    (tmp_path / "a").unlink()
    assert changed_since(before) == ["a"] and "over 3 files" in before.warnings[0]


def test_git_runs_none_of_the_repositorys_programs_and_leaves_its_index(sandbox, inside):
    inside()
    marker = sandbox.root / "ran"
    program = sandbox.program("noisy", f"touch {marker}")
    sandbox.write("touched", "")
    sandbox.commit()
    for key in ("core.fsmonitor", "diff.external"):
        sandbox.git("config", key, program)
    os.utime(sandbox.project / "touched", (1, 1))
    index = (sandbox.project / ".git/index").read_bytes()
    before = snapshot(sandbox.project)
    sandbox.write("README.md", "new")
    assert changed_since(before) == ["README.md"]
    assert "+new" in git(sandbox.project, "diff")
    assert not marker.exists() and (sandbox.project / ".git/index").read_bytes() == index
