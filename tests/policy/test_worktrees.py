import shutil
import sys
from pathlib import Path

import pytest

from hub.tasks import worktrees
from hub.tasks.trees import uncommitted_diff
from hub.tasks.worktrees import (
    accept_worktree,
    after_setup,
    create_worktree,
    discard_worktree,
    has_unaccepted_work,
    workspace_in,
    worktree_diff,
)
from schemas.errors import HubError

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def box(sandbox, inside):
    inside()
    sandbox.write("a.txt", LINES)
    sandbox.write("src/old.py", "print('old')\n")
    sandbox.write("gone", "gone\n")
    sandbox.write(".gitignore", ".env\nbuild/\n")
    sandbox.commit()
    return sandbox


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if ".git" not in path.relative_to(folder).parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def git_state(box):
    return (box.project / ".git/index").read_bytes(), box.git("for-each-ref"), box.git("worktree", "list")


def test_it_starts_from_what_the_user_sees_and_all_work_comes_back(box):
    box.write("a.txt", "stashed")
    box.git("stash", "-q")
    box.write("staged", "1")
    box.git("add", "staged")
    box.write("staged", "2")
    box.write("src/untracked ü", "u")
    box.write(".env", "KEY=1")
    box.write("build/out", "o")
    box.write(".worktreeinclude", "# secrets\r\n.env \r\n".encode("utf-16"))
    (box.project / "README.md").unlink()
    box.program("hook", f"touch {box.project}/hooked").rename(box.project / ".git/hooks/post-checkout")
    state = git_state(box)

    worktree = create_worktree(box.project / "src", "t1")
    path = Path(worktree.path)
    assert workspace_in(worktree, box.project / "src") == path / "src"
    assert files(path) == {name: data for name, data in files(box.project).items() if name != "build/out"}
    assert not has_unaccepted_work(worktree) and not (box.project / "hooked").exists()

    box.git("mv", "src/old.py", "src/new.py", cwd=path)
    box.git("commit", "-qm", "Rename", cwd=path)
    box.write(path / "image.bin", b"\0\xff\x01")
    box.write(path / "a.txt", LINES + "more\n").chmod(0o755)
    (path / "gone").unlink()
    box.write(path / "gone/now a folder", "x\n")
    expected = files(path) | {"build/out": b"o"}
    box.write(path / ".opencode/.gitignore", "node_modules")
    diff = worktree_diff(worktree)
    assert diff.files == ["a.txt", "gone", "gone/now a folder", "image.bin", "src/new.py", "src/old.py"]
    assert (diff.insertions, diff.deletions) == (2, 1) and "rename to src/new.py" in diff.text
    assert box.run("git", "apply", "--check", input=diff.patch).ok() and has_unaccepted_work(worktree)

    accepted = accept_worktree(worktree)
    assert files(box.project) == expected and (box.project / "a.txt").stat().st_mode & 0o100
    assert git_state(box) == state and not path.exists() and not has_unaccepted_work(accepted)
    with pytest.raises(HubError, match="already accepted"):
        accept_worktree(accepted)


def test_it_merges_where_the_user_has_moved_on(box):
    worktree = create_worktree(box.project, "t1")
    box.write(Path(worktree.path, "a.txt"), LINES.replace("line 1\n", "task\n"))
    box.git("mv", "a.txt", "b.txt")
    box.commit()
    box.write("b.txt", LINES.replace("line 18\n", "user\n"))
    box.git("gc", "-q", "--prune=now")
    accept_worktree(worktree)
    assert box.read("b.txt") == LINES.replace("line 1\n", "task\n").replace("line 18\n", "user\n")


@pytest.mark.parametrize("name", ["a.txt", "new", ".env", "build/x"])
def test_a_conflict_refuses_the_whole(box, name):
    worktree = create_worktree(box.project, "t1")
    for each in (name, "0-first", ".gitignore"):
        box.write(Path(worktree.path, each), "task\n")
    box.write(name, "user\n")
    before = files(box.project)
    with pytest.raises(HubError, match=f"Nothing was applied.*{name}"):
        accept_worktree(worktree)
    assert files(box.project) == before and has_unaccepted_work(worktree)


def test_a_failure_halfway_is_undone(box, monkeypatch):
    worktree = create_worktree(box.project, "t1")
    for name in ("a.txt", "new/file"):
        box.write(Path(worktree.path, name), "task\n")
    Path(worktree.path, "gone").unlink()
    box.write("untracked", "mine")
    before, real = files(box.project), worktrees.git

    def fails_after_writing(cwd, *args, **options):
        output = real(cwd, *args, **options)
        if args[:3] == ("read-tree", "-m", "-u"):
            raise OSError("No space left on device")
        return output

    monkeypatch.setattr(worktrees, "git", fails_after_writing)
    with pytest.raises(OSError):
        accept_worktree(worktree)
    assert files(box.project) == before and has_unaccepted_work(worktree)


def test_a_git_without_merge_tree_still_merges_different_files(box):
    real = (box.bin / "git").resolve()
    box.program("git", f'case "$*" in *merge-tree*) exit 129;; esac; exec {real} "$@"')
    first, second = (create_worktree(box.project, name) for name in ("t1", "t2"))
    box.write(Path(first.path, "a.txt"), "first")
    box.write(Path(second.path, "a.txt"), "second")
    box.write("gone", "user")
    accept_worktree(first)
    with pytest.raises(HubError, match=r"conflicts.*a\.txt"):
        accept_worktree(second)
    assert (box.read("a.txt"), box.read("gone")) == ("first", "user")


def test_a_repository_with_no_commit_and_no_identity(box, monkeypatch):
    shutil.rmtree(box.project / ".git")
    box.git("init", "-q")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.delenv(f"GIT_{role}_EMAIL")
    assert "a.txt" in uncommitted_diff(box.project).files
    worktree = create_worktree(box.project, "t1")
    box.write(Path(worktree.path, "a.txt"), "task")
    accept_worktree(worktree)
    assert box.read("a.txt") == "task" and box.git("for-each-ref") == ""


def test_setup_and_housekeeping_are_not_work_but_a_nested_repository_is(box):
    box.write("opencode.json", '{"model": "a"}')
    worktree = create_worktree(box.project, "t1")
    box.write(Path(worktree.path, "generated"), "by setup")
    worktree = after_setup(worktree)
    box.write(
        Path(worktree.path, "opencode.json"),
        '{\n  "$schema": "https://opencode.ai/config.json","model": "a"}',
    )
    assert not has_unaccepted_work(worktree)
    box.write(Path(worktree.path, "app/main.rs"), "fn main() {}")
    box.git("init", "-q", "app", cwd=worktree.path)
    accept_worktree(worktree)
    assert box.read("app/main.rs") == "fn main() {}" and not (box.project / "generated").exists()


def test_work_inside_a_submodule_is_never_dropped(box):
    box.write("lib/a", "")
    for arguments in (("init", "-q"), ("add", "a"), ("commit", "-qm", "Start")):
        box.git(*arguments, cwd="lib")
    box.commit()
    worktree = create_worktree(box.project, "t1")
    assert not has_unaccepted_work(worktree)
    box.write(Path(worktree.path, "lib/new"), "task")
    assert has_unaccepted_work(worktree)
    with pytest.raises(HubError, match="submodules: lib"):
        accept_worktree(worktree)


@pytest.mark.parametrize("deleted_by_hand", [False, True])
def test_discard_leaves_no_trace(box, deleted_by_hand):
    state = git_state(box)
    worktree = create_worktree(box.project, "t1")
    box.write(Path(worktree.path, "new"), "task")
    if deleted_by_hand:
        shutil.rmtree(worktree.path)
    assert discard_worktree(worktree).state == "discarded"
    assert git_state(box) == state and not Path(worktree.path).exists()


def test_work_whose_repository_has_moved_is_kept(box):
    worktree = create_worktree(box.project, "t1")
    box.project.rename(box.root / "moved")
    assert has_unaccepted_work(worktree)
    with pytest.raises(HubError, match="lost its repository"):
        worktree_diff(worktree)


def test_outside_git_it_says_so(box):
    with pytest.raises(HubError, match="needs a git repository"):
        create_worktree(box.home, "t1")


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
    assert uncommitted_diff(box.project, "main").files == ["committed", "untracked"]
    with pytest.raises(HubError, match="is not a commit"):
        uncommitted_diff(box.project, "--output=x")


def test_a_file_that_the_task_only_untracked_is_not_deleted(box):
    worktree = create_worktree(box.project, "t1")
    box.git("rm", "-q", "--cached", "a.txt", cwd=worktree.path)
    box.write(Path(worktree.path, ".gitignore"), "a.txt\n")
    accept_worktree(worktree)
    assert (box.read("a.txt"), box.read(".gitignore")) == (LINES, "a.txt\n")


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_edits_that_git_is_told_to_overlook_count_but_are_not_reviewed(box, mark):
    box.git("update-index", mark, "a.txt")
    box.write("a.txt", "mine\n")
    assert uncommitted_diff(box.project).files == []
    before = git_state(box)
    worktree = create_worktree(box.project, "t1")
    path = Path(worktree.path, "a.txt")
    box.write(path, box.read(path) + "task\n")
    accept_worktree(worktree)
    assert (box.read("a.txt"), git_state(box)) == ("mine\ntask\n", before)


def test_work_outside_a_sparse_checkout_comes_back(box):
    box.write("far/left-out", "x\n")
    box.commit()
    box.git("sparse-checkout", "set", "--cone", "--sparse-index", "src")
    worktree = create_worktree(box.project, "t1")
    box.write(Path(worktree.path, "far/new"), "new\n")
    assert worktree_diff(worktree).files == ["far/new"]
    accept_worktree(worktree)
    assert files(box.project / "far") == {"new": b"new\n"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_a_private_file_stays_private(box):
    (box.project / "a.txt").chmod(0o600)
    worktree = create_worktree(box.project, "t1")
    box.write(Path(worktree.path, "a.txt"), "task\n")
    accept_worktree(worktree)
    assert (box.read("a.txt"), (box.project / "a.txt").stat().st_mode & 0o777) == ("task\n", 0o600)
