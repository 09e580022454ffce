"""Repositories as people really have them."""

import os
import shutil

import pytest

from hub.tasks.review import find_subject
from hub.tasks.uncommitted import fitted, fork_point, uncommitted_diff
from hub.tasks.worktrees import checkouts
from hub.tasks.worktrees.accepting import Acceptance
from hub.tasks.worktrees.lifecycle import accept, clear_if_empty, diff, discard, holds_work, make_ready, undo
from schemas.errors import HubError
from tests.worktrees.rig import files, git_state, worktree_task

pytestmark = pytest.mark.slow
LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def submodule(box):
    library = box.write(box.root / "library/a", "one\n").parent
    for arguments in (("init", "-q"), ("add", "a"), ("commit", "-qm", "Start")):
        box.git(*arguments, cwd=library)
    box.git(*LOCAL, "submodule", "add", library, "lib")
    box.commit()


def test_a_git_without_merge_tree_still_merges_different_files(box):
    real = (box.bin / "git").resolve()
    box.program("git", f'case "$*" in *merge-tree*) exit 129;; esac; exec {real} "$@"')
    (first, one), (second, other) = (worktree_task(box.project) for _ in range(2))
    box.write(one / "a.txt", "first")
    box.write(other / "a.txt", "second")
    box.write("gone", "user")
    accept(first)
    with pytest.raises(HubError, match=r"conflicts.*a\.txt"):
        accept(second)
    assert (box.read("a.txt"), box.read("gone")) == ("first", "user")


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_a_repository_with_no_commit_and_no_identity(box, monkeypatch, hashes):
    shutil.rmtree(box.project / ".git")
    box.git("init", "-q", f"--object-format={hashes}")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.delenv(f"GIT_{role}_EMAIL")
    assert "a.txt" in uncommitted_diff(box.project).files
    task, path = worktree_task(box.project)
    box.write(path / "a.txt", box.read("a.txt") + "task")
    box.write(path / ".opencode/.gitignore", "node_modules")
    accept(task)
    assert box.read("a.txt").endswith("19\ntask") and box.git("branch") == ""


@pytest.mark.parametrize("layout", ["linked", "shallow", "bare"])
def test_the_user_s_checkout_may_be_linked_or_shallow(box, layout):
    folder = box.root / "other checkout"
    if layout == "shallow":
        box.git("clone", "-q", "--depth=1", box.project.as_uri(), folder)
    else:
        box.git("clone", "-q", "--bare", box.project, box.root / "bare.git")
        box.git(
            "worktree", "add", "--detach", folder, cwd=box.root / "bare.git" if layout == "bare" else None
        )
    box.write(folder / "mine", "mine")
    task, path = worktree_task(folder)
    box.write(path / "new", "task")
    work = files(path)
    accept(task)
    assert files(folder) == work and not (box.project / "new").exists()
    undo(task)
    assert diff(task).files == ["new"]


@pytest.mark.skipif(os.name == "nt" or os.uname().sysname == "Darwin", reason="names are Unicode there")
def test_any_file_name_is_text(box):
    names = [os.fsdecode(b"latin-\xe9"), "-rf", "new\nline", ":(glob)*", "build/" + os.fsdecode(b"\xff")]
    task, path = worktree_task(box.project)
    for name in names:
        box.write(path / name, "task")
    work = files(path)
    discard(task)
    undo(task)
    accept(task, Acceptance(with_ignored=True))
    assert files(box.project) == work


def test_work_inside_a_submodule_is_named_and_kept(box, submodule):
    task, path = worktree_task(box.project)
    assert checkouts.not_brought(task.worktree) == ["lib"]
    box.git(*LOCAL, "submodule", "update", "--init", cwd=path)
    assert not holds_work(task.worktree) and checkouts.not_brought(task.worktree) == []
    box.write(path / "lib/a", "task")
    box.git("commit", "-qam", "Inside", cwd=path / "lib")
    with pytest.raises(HubError, match="only work is in changes to submodules: lib"):
        accept(task)
    box.write(path / "new", "task")
    assert accept(task).notes[0].startswith("Left out changes to submodules: lib.")
    assert (box.read("new"), box.read("lib/a")) == ("task", "one\n")
    undo(task)
    assert box.read(path / "lib/a") == "task"
    assert box.git("log", "-1", "--format=%s", cwd=path / "lib") == "Inside\n"


def test_a_renamed_repository_is_found_from_inside_it(box):
    box.write("mine", "mine")
    task, path = worktree_task(box.project)
    box.write(path / "new", "task")
    moved = box.project.rename(box.root / "moved")
    os.chdir(box.root)
    assert holds_work(task.worktree)
    with pytest.raises(HubError, match="lost its repository"):
        diff(task)
    box.aahub("tasks", "discard", task.id, cwd=box.root).ok()
    box.aahub("tasks", "undo", task.id, cwd=box.root).ok()
    assert box.aahub("tasks", "accept", "last", "--json", cwd=moved).ok().json["id"] == task.id
    assert box.read(moved / "new") == "task"
    moved = moved.rename(box.root / "moved again")
    box.aahub("tasks", "undo", task.id, cwd=moved).ok()
    assert not (moved / "new").exists() and box.read(path / "new") == "task"


@pytest.mark.parametrize("has_work", [False, True])
def test_a_reply_follows_a_renamed_repository_or_says_why_not(box, has_work):
    box.write("mine", "mine")
    task, path = worktree_task(box.project)
    if has_work:
        box.write(path / "new", "task")
    clear_if_empty(task)
    box.git("gc", "-q", "--prune=now")
    moved = box.project.rename(box.root / "moved")
    os.chdir(box.root)
    with pytest.raises(HubError, match="repository") as refusal:
        make_ready(task)
    assert "in its new folder" in refusal.value.failure.recovery
    os.chdir(moved)
    assert make_ready(task).repository == str(moved) and "?? mine" in box.git("status", "-s", cwd=path)


def test_outside_git_it_says_so(box):
    with pytest.raises(HubError, match="needs a git repository"):
        worktree_task(box.home)


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_edits_that_git_is_told_to_overlook_count_but_are_not_reviewed(box, mark):
    box.git("update-index", mark, "a.txt")
    box.write("a.txt", "mine\n")
    assert uncommitted_diff(box.project).files == []
    before = git_state(box)
    task, path = worktree_task(box.project)
    box.write(path / "new", "task")
    shown = "".join(part.text for part in find_subject(task.id, box.project, None).spec.prompt)
    assert "b/new" in shown and "a.txt" not in shown
    box.write(path / "a.txt", box.read(path / "a.txt") + "task\n")
    accept(task)
    assert (box.read("a.txt"), git_state(box)) == ("mine\ntask\n", before)


def test_work_outside_a_sparse_checkout_comes_back(box):
    box.write("far/left-out", "x\n")
    box.commit()
    box.git("sparse-checkout", "set", "--cone", "--sparse-index", "src")
    box.write("far/mine", "mine\n")
    task, path = worktree_task(box.project)
    box.write(path / "far/new", "new\n")
    assert diff(task).files == ["far/new"]
    accept(task)
    assert files(box.project / "far") == {"new": b"new\n", "mine": b"mine\n"}


def test_the_diff_for_a_review(box):
    box.git("checkout", "-qb", "feature")
    box.write("committed", "1\n")
    box.commit()
    box.git("checkout", "-q", "main")
    box.write("later on main", "1\n")
    box.commit()
    box.git("checkout", "-q", "feature")
    box.write("untracked", "2\n")
    box.write(".env", "KEY=1")
    assert uncommitted_diff(box.project / "src").files == ["untracked"]
    assert uncommitted_diff(box.project, fork_point(box.project, "main")).files == ["committed", "untracked"]
    with pytest.raises(HubError, match="is not a commit"):
        fork_point(box.project, "--output=x")


def test_a_review_sees_into_submodules_and_inner_repositories(box, submodule):
    box.write("lib/a", "committed inside\n")
    box.git("commit", "-qam", "Inside", cwd="lib")
    box.write("lib/b", "edited inside\n")
    box.write("lib/secret", "SECRET\n")
    box.write("app/main.rs", "fn main() {}\n")
    box.git("init", "-q", "app")
    found = uncommitted_diff(box.project, shows=lambda path: path.name != "secret")
    assert (sorted(found.files), found.withheld) == (["app/main.rs", "lib", "lib/a", "lib/b"], ["lib/secret"])
    assert "+++ b/lib/b\n@@ -0,0 +1 @@\n+edited inside" in found.text and "+committed inside" in found.text
    assert "SECRET" not in found.text


def test_a_long_diff_loses_lock_files_first_and_never_a_small_change(box):
    for name in ("a/package-lock.json", "uv.lock", "data.csv"):
        box.write(name, f"{name} row\n" * 5_000)
    box.write("z.py", "the_real_line = 1\n")
    text, cut = fitted(uncommitted_diff(box.project).text, 10_000)
    assert cut == ["a/package-lock.json", "data.csv", "uv.lock"] and 9_000 < len(text) <= 10_000
    assert "+the_real_line = 1" in text and "+data.csv row" in text and "lock" not in text
