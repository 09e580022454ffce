"""Work comes back whole, the user's own stays, and both can be undone."""

import shutil
from datetime import timedelta

import pytest

from hub.store import tasks as store
from hub.tasks.pruning import prune
from hub.tasks.record import TaskRecord, new_task
from hub.tasks.worktrees import checkouts, swap
from hub.tasks.worktrees.accepting import Acceptance
from hub.tasks.worktrees.lifecycle import accept, clear_if_empty, diff, discard, holds_work, undo
from schemas.errors import HubError
from schemas.task import TaskSpec
from tests.worktrees.rig import LINES, files, git_state, worktree_task, worktree_task_of_first_release

pytestmark = pytest.mark.slow
MINE = LINES.replace("line 2\n", "my unsaved idea\n")
posix = pytest.mark.posix("a shell, modes and links")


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
    state, before = git_state(box), files(box.project, modes=True)

    task, path = worktree_task(box.project / "src")
    assert files(path) == {name: data for name, data in files(box.project).items() if name != "build/out"}
    assert not holds_work(task.worktree) and not (box.project / "hooked").exists()

    box.git("mv", "src/old.py", "src/new.py", cwd=path)
    box.git("commit", "-qm", "Rename", cwd=path)
    box.write(path / "image.bin", b"\0\xff\x01")
    box.write(path / "a.txt", LINES + "more\n").chmod(0o755)
    (path / "gone").unlink()
    box.write(path / "gone/now a folder", "x\n")
    work = files(path)
    box.write(path / ".opencode/.gitignore", "node_modules")
    found = diff(task)
    assert found.files == ["a.txt", "gone", "gone/now a folder", "image.bin", "src/new.py", "src/old.py"]
    assert (found.added_lines, found.removed_lines) == (2, 1) and "rename to src/new.py" in found.patch
    assert box.run("git", "apply", "--check", input=found.patch).ok() and holds_work(task.worktree)

    assert accept(task).notes == []
    assert files(box.project) == work | {"build/out": b"o"} and (box.project / "a.txt").stat().st_mode & 0o100
    assert git_state(box) == state and not path.exists()
    with pytest.raises(HubError, match="already accepted"):
        accept(task)

    box.git("gc", "-q", "--prune=now")
    undo(task)
    assert files(box.project, modes=True) == before and files(path) == work and diff(task) == found
    assert box.git("log", "-1", "--format=%s", cwd=path) == "Rename\n"


@pytest.mark.parametrize("how", [("origin", "HEAD:refs/heads/fix"), ("--mirror", "origin")])
def test_a_push_takes_none_of_the_user_s_uncommitted_work_along(box, how):
    remote = box.root / "remote.git"
    box.git("init", "-q", "--bare", remote)
    box.git("remote", "add", "origin", remote)
    box.write("diary", "PRIVATE")
    box.git("update-index", "--skip-worktree", "gone")
    box.write("gone", "PRIVATE")
    closed, path = worktree_task(box.project)
    box.write(path / "other", "x")
    accept(closed)
    _, path = worktree_task(box.project)
    box.write(path / "a.txt", "task")
    box.git("commit", "-qam", "Fix", cwd=path)
    box.git("branch", "fix", cwd=path)
    box.git("push", "-q", *how, cwd=path)
    sent = box.git("cat-file", "--batch-all-objects", "--batch", cwd=remote)
    assert "Fix" in sent and "PRIVATE" not in sent and "diary" not in sent


def test_it_merges_where_the_user_has_moved_on(box):
    box.write("untracked", "u")
    task, path = worktree_task(box.project)
    box.write(path / "a.txt", LINES.replace("line 1\n", "task\n"))
    box.git("mv", "a.txt", "b.txt")
    (box.project / "untracked").unlink()
    box.commit()
    box.write("b.txt", LINES.replace("line 18\n", "user\n"))
    box.git("gc", "-q", "--prune=now")
    accept(task)
    assert box.read("b.txt") == LINES.replace("line 1\n", "task\n").replace("line 18\n", "user\n")
    assert not (box.project / "untracked").exists()


@pytest.mark.parametrize("name", ["a.txt", "new", ".env", "build/x"])
def test_a_conflict_refuses_the_whole(box, name):
    task, path = worktree_task(box.project)
    for each in (name, "0-first", ".gitignore"):
        box.write(path / each, "task\n")
    box.write(name, "user\n")
    before = files(box.project)
    with pytest.raises(HubError, match=f"Nothing was applied.*{name}"):
        accept(task)
    assert files(box.project) == before and holds_work(task.worktree)


@posix
@pytest.mark.parametrize(
    ("make", "command", "at_risk"),
    [
        (worktree_task, "git checkout -qb fix main", None),
        (worktree_task, "git stash -qu && git stash pop -q", None),
        (worktree_task, "git stash -q", "a.txt, gone"),
        (worktree_task, "git stash -qu", "a.txt, gone, notes"),
        (worktree_task, "git reset -q --hard", "a.txt, gone"),
        (worktree_task, "git clean -qfd", "notes"),
        (worktree_task, "echo other > notes", "notes"),
        (worktree_task, "git checkout -qfb fix main~ && git clean -qfd", "a.txt, committed, gone, notes"),
        (worktree_task_of_first_release, "true", None),
        (worktree_task_of_first_release, "git checkout -qb fix main", "a.txt, gone, notes"),
    ],
)
def test_what_the_user_had_is_never_taken_back_unasked(box, make, command, at_risk):
    box.write("committed", "on the user's branch")
    box.commit()
    box.write("a.txt", MINE)
    box.write("notes", "call the bank\n")
    (box.project / "gone").unlink()
    before = files(box.project)
    task, path = make(box.project if make is worktree_task else box)
    box.run("sh", "-c", f"{command} && echo task >> a.txt && git commit -qm Fix a.txt", cwd=path).ok()
    if at_risk:
        with pytest.raises(HubError, match=f"remove or revert work of yours in: {at_risk}\\.$"):
            accept(task)
        assert files(box.project) == before
        work = files(path)
        assert accept(task, Acceptance(mine="overwrite")).notes == [
            f"Overwrote your own changes to: {at_risk}."
        ]
        assert files(box.project) == work
        undo(task)
    accept(task, Acceptance(mine="keep" if at_risk else None))
    assert files(box.project) == before | {"a.txt": f"{MINE}task\n".encode()}


@posix
@pytest.mark.parametrize(
    ("command", "is_asked"),
    [
        ("sed -i.bak 's/unsaved idea/unsaved plan/' a.txt", False),
        ("mv draft.py final.py", False),
        ("sed -i.bak 's/return 1/return 2/; /^import/d' draft.py", False),
        ("git add -A && git commit -qm All && git commit -q --amend -m Again && echo x > new", False),
        ("git checkout -q a.txt && sed -i.bak 's/line 2$/fixed elsewhere/' a.txt", True),
        ("echo 'import os' > draft.py", True),
        ("printf '\\0new' > logo.png", True),
        ("chmod -x src/old.py && echo more >> src/old.py", True),
    ],
)
def test_building_on_the_user_s_work_is_told_from_dropping_it(box, command, is_asked):
    box.write("a.txt", MINE)
    box.write("draft.py", "import os\n\ndef total(rows, limit):\n    return 1\n")
    box.write("logo.png", b"\0mine")
    (box.project / "src/old.py").chmod(0o755)
    task, path = worktree_task(box.project)
    box.run("sh", "-c", command, cwd=path).ok()
    work = files(path)
    if is_asked:
        with pytest.raises(HubError, match="remove or revert"):
            accept(task)
    accept(task, Acceptance(mine="overwrite" if is_asked else None))
    assert files(box.project) == work


@pytest.mark.parametrize(
    ("mine", "theirs", "added_at_end", "outcome"),
    [
        ("line True\n", "line 2\n", "return True\n", "refused"),
        ("line 2\nimport os\n", "line 2\n", "import sys\n", "refused"),
        ("", "line 2\n", "task\n", "refused"),
        ("one a\ntwo b\nthree c\n", "one a\nthree c\n", "", "named"),
        ("total = sum(rows)\n", "total = math.fsum(rows)\n", "", "named"),
        ("total = sum(rows)\n", "", "    total = sum(rows)\n", "quiet"),
        ("total = sum(rows)\n", "total = sum(rows)\nprint(total)\n", "", "quiet"),
    ],
)
def test_no_line_of_the_user_s_goes_without_a_word(box, mine, theirs, added_at_end, outcome):
    box.write("a.txt", LINES.replace("line 2\n", mine))
    task, path = worktree_task(box.project)
    box.write(path / "a.txt", LINES.replace("line 2\n", theirs) + added_at_end)
    if outcome == "refused":
        with pytest.raises(HubError, match=r"remove or revert work of yours in: a\.txt"):
            accept(task)
    else:
        named = ["The task edited lines that you had not committed, in: a.txt."]
        assert accept(task).notes == (named if outcome == "named" else [])


@pytest.mark.parametrize("renamed", ["before the task", "after it"])
def test_a_rename_does_not_hide_a_revert(box, renamed):
    if renamed == "after it":
        box.write("a.txt", MINE)
        task, path = worktree_task(box.project)
    (box.project / "a.txt").rename(box.project / "b.txt")
    if renamed == "before the task":
        task, path = worktree_task(box.project)
    box.git("stash", "-qu", cwd=path)
    box.write(path / "new", "task")
    before = files(box.project)
    with pytest.raises(HubError, match=r"remove or revert work of yours in: b\.txt"):
        accept(task)
    accept(task, Acceptance(mine="keep"))
    assert files(box.project) == before | {"new": b"task"}


def test_rewritten_history_does_not_hide_a_revert(box):
    box.write("a.txt", MINE)
    task, path = worktree_task(box.project)
    box.write(path / "a.txt", LINES + "task\n")
    box.git("commit", "-qa", "--amend", "-m", "Again", cwd=path)
    with pytest.raises(HubError, match=r"remove or revert work of yours in: a\.txt"):
        accept(task)
    accept(task, Acceptance(mine="keep"))
    assert box.read("a.txt") == MINE + "task\n"


def test_keeping_mine_claims_nothing_where_nothing_is_left(box):
    task, path = worktree_task(box.project)
    box.write(path / ".env", "task")
    box.write(".env", "mine")
    assert "nothing was applied" in accept(task, Acceptance(mine="keep", with_ignored=True)).summary


@posix
def test_the_task_s_files_arrive_byte_for_byte_whatever_the_filters(box):
    store_in = f"cat > {box.tmp}/large; echo pointer"
    box.git("config", "filter.lfs.clean", store_in)
    box.git("config", "filter.lfs.smudge", f"cat > /dev/null; cat {box.tmp}/large")
    box.git("config", "filter.strip.clean", "grep -v output")
    box.write(".gitattributes", "notebook filter=strip\n")
    box.commit()
    task, path = worktree_task(box.project)
    box.write(path / ".gitattributes", "notebook filter=strip\n*.psd filter=lfs\n")
    box.write(path / "art.psd", "pixels")
    box.write(path / "notebook", "cell\noutput\n")
    work = files(path)
    accept(task)
    assert files(box.project) == work


@posix
def test_ignored_work_in_a_read_only_folder_is_kept(box):
    task, path = worktree_task(box.project)
    box.write(path / "new", "task")
    box.write(path / "build/module/go.mod", "module").parent.chmod(0o555)
    work = files(path)
    for close in (accept, discard):
        close(task)
        undo(task)
        assert files(path) == work


def test_a_task_that_was_started_in_its_folder_keeps_a_worktree(box):
    task, path = worktree_task(box.project)
    spec = TaskSpec(prompt=[], cwd=str(path / "src"), agent="hub", access="edit")
    delegated = TaskRecord(new_task(spec), spec, owns_process=False)
    assert not clear_if_empty(task).empty
    with pytest.raises(HubError, match=f"{delegated.task.id} is still queued"):
        discard(task)
    delegated.finish(None)
    assert clear_if_empty(task).empty


def test_ignored_work_is_named_kept_and_taken_on_request(box):
    box.write(".worktreeinclude", ".env\n")
    box.write(".env", "KEY=mine")
    task, path = worktree_task(box.project)
    box.write(path / "src/__pycache__/old.pyc", "cache")
    box.write(path / "build/cache/CACHEDIR.TAG", "")
    box.write(".env", "KEY=newer")
    assert not holds_work(task.worktree)
    box.write(path / "build/report.md", "report")
    with pytest.raises(HubError, match=r"only work is in files that git ignores: build/report\.md"):
        accept(task)

    box.write(path / "new", "x")
    box.write(path / ".env", "KEY=task")
    assert diff(task).left_out == ["files that git ignores: .env, build/report.md"]
    _, note = accept(task).notes
    kept = box.root / note.partition(" are in ")[2]
    assert files(kept) == {".env": b"KEY=task", "build/report.md": b"report"}
    assert not (box.project / "build").exists()

    undo(task)
    with pytest.raises(HubError, match=r"work of yours in: \.env"):
        accept(task, Acceptance(with_ignored=True))
    accept(task, Acceptance(with_ignored=True, mine="keep"))
    assert (box.read("build/report.md"), box.read(".env")) == ("report", "KEY=newer")


@pytest.mark.parametrize("branch", [("--detach",), ("-b", "fix")])
def test_a_commit_that_the_agent_switched_away_from_is_work(box, branch):
    box.git("config", "core.logAllRefUpdates", "false")
    task, path = worktree_task(box.project)
    box.git("checkout", "-q", *branch, cwd=path)
    box.git("rm", "-q", "gone", cwd=path)
    box.git("commit", "-qm", "Remove", cwd=path)
    commit = box.git("rev-parse", "HEAD", cwd=path).strip()
    box.git("checkout", "-q", "--detach", "main", cwd=path)
    assert not clear_if_empty(task).empty
    with pytest.raises(HubError, match=f"commits that are not checked out: {commit[:10]}"):
        accept(task)
    discard(task)
    box.git("gc", "-q", "--prune=now")
    undo(task)
    assert box.git("log", "-1", "--format=%s", commit) == "Remove\n" and holds_work(task.worktree)


def test_a_failure_halfway_is_undone(box, monkeypatch):
    task, path = worktree_task(box.project)
    for name in ("a.txt", "new/file", "z"):
        box.write(path / name, "task\n")
    (path / "gone").unlink()
    box.write("untracked", "mine")
    before, real = files(box.project), swap._put

    def fills_the_disk(source, root, name):
        if name == "z":
            raise OSError("No space left on device")
        real(source, root, name)

    monkeypatch.setattr(swap, "_put", fills_the_disk)
    with pytest.raises(OSError):
        accept(task)
    assert files(box.project) == before and not (box.project / "new").exists()
    assert diff(task).files == ["a.txt", "gone", "new/file", "z"]


def test_undo_keeps_later_edits_or_refuses_whole(box):
    task, path = worktree_task(box.project)
    box.write(path / "a.txt", LINES.replace("line 1\n", "task\n"))
    box.write(path / "new/file", "task\n")
    accept(task)
    box.write("a.txt", box.read("a.txt") + "later\n")
    box.write("new/file", "task\nlater\n")
    before = files(box.project)
    with pytest.raises(HubError, match=r"Nothing was undone.*: new/file\.$"):
        undo(task)
    assert files(box.project) == before and not path.exists()
    box.write("new/file", "task\n")
    undo(task)
    assert box.read("a.txt") == LINES + "later\n" and not (box.project / "new").exists()
    with pytest.raises(HubError, match="no accept or discard to undo"):
        undo(task)


@posix
def test_the_bytes_that_a_filter_drops_are_in_the_worktree_and_come_back(box):
    box.git("config", "filter.strip.clean", "grep -v output")
    box.write(".gitattributes", "notebook filter=strip\ndos text\n")
    box.write("notebook", "cell\noutput\n")
    box.write("dos", "one\r\n")
    box.commit()
    before = files(box.project)
    task, path = worktree_task(box.project)
    assert files(path) == before and box.git("status", "-s", cwd=path) == ""
    for name in ("notebook", "dos"):
        box.write(path / name, before[name] + b"task\r\n")
    work = files(path)
    accept(task)
    assert files(box.project) == work
    undo(task)
    assert (files(box.project), files(path)) == (before, work)


@posix
def test_modes_stay(box):
    modes = {"a.txt": 0o600, "gone": 0o664, "src/old.py": 0o640, "README.md": 0o444}
    for name, mode in modes.items():
        (box.project / name).chmod(mode)
    task, path = worktree_task(box.project)
    box.write(path / "a.txt", "task\n")
    box.write(path / "README.md", "task\n")
    (path / "gone").chmod(0o755)
    (path / "src/old.py").rename(path / "new.py")
    box.write(path / "key", "secret").chmod(0o600)
    accept(task)
    now = {name: mode & 0o777 for name, (_, mode) in files(box.project, modes=True).items()}
    del now[".gitignore"]
    assert now == {"a.txt": 0o600, "gone": 0o775, "new.py": 0o640, "README.md": 0o444, "key": 0o600}


@posix
def test_links_and_folders_change_places_and_nothing_is_written_through_a_link(box):
    outside = box.write(box.root / "outside/file", "outside").parent
    (box.project / "link").symlink_to(outside)
    box.commit()
    before = files(box.project)
    task, path = worktree_task(box.project)
    (path / "link").unlink()
    box.write(path / "link/file", "task")
    shutil.rmtree(path / "src")
    (path / "src").symlink_to(outside)
    work = files(path)
    box.write("src/__pycache__/old.pyc", "")
    with pytest.raises(HubError, match=r"in the way.*: src\.$"):
        accept(task)
    shutil.rmtree(box.project / "src/__pycache__")
    accept(task)
    assert files(box.project) == work
    undo(task)
    assert files(box.project) == before and files(outside) == {"file": b"outside"}


def test_setup_and_housekeeping_are_not_work_but_a_nested_repository_is(box):
    box.write("opencode.json", '{"model": "a"}')
    task, path = worktree_task(box.project)
    box.write(path / "generated", "by setup")
    box.write(path / "build/out", "by setup")
    store.save_worktree(worktree := checkouts.after_setup(task.worktree))
    box.write(path / "opencode.json", '{\n  "$schema": "https://opencode.ai/config.json","model": "a"}')
    assert not holds_work(worktree)
    box.write(path / "app/main.rs", "fn main() {}")
    box.git("init", "-q", "app", cwd=path)
    assert "ignores: app/.git." in accept(task).notes[0]
    assert box.read("app/main.rs") == "fn main() {}" and not (box.project / "generated").exists()
    undo(task)
    assert (path / "app/.git/HEAD").exists()


def test_a_file_that_the_task_only_untracked_is_not_deleted(box):
    task, path = worktree_task(box.project)
    box.git("rm", "-q", "--cached", "a.txt", cwd=path)
    box.write(path / ".gitignore", "a.txt\n")
    accept(task)
    assert (box.read("a.txt"), box.read(".gitignore")) == (LINES, "a.txt\n")


@pytest.mark.parametrize("deleted_by_hand", [False, True])
def test_a_discard_can_be_undone_until_prune_which_leaves_no_trace(box, deleted_by_hand):
    state = git_state(box), box.git("for-each-ref")
    task, path = worktree_task(box.project)
    box.write(path / "new", "task")
    box.write(path / "build/out", "task")
    work = files(path)
    if deleted_by_hand:
        shutil.rmtree(path)
    assert discard(task).task.worktree.state == "discarded" and not path.exists()
    undo(task)
    assert files(path) == ({} if deleted_by_hand else work)
    assert len(prune().kept_for_their_work) == (not deleted_by_hand)
    if not deleted_by_hand:
        discard(task)
        box.sql("UPDATE tasks SET task = json_set(task, '$.ended_at', '2020-01-01T00:00:00Z')")
        assert prune(timedelta(days=1)).removed == []
        assert len(prune().removed) == 1
    assert (git_state(box), box.git("for-each-ref")) == state
    assert list(box.aahub_home.glob("worktrees*/*")) == []
