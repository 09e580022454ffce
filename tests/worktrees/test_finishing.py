"""Accepting as a branch, as a commit, in parts and through a conflict, and taking each back."""

import pytest

from hub.store import tasks as store
from hub.tasks.worktrees import lifecycle
from hub.tasks.worktrees.lifecycle import diff, undo
from hub.work import finish
from schemas.errors import HubError
from tests.support import Say, Shell
from tests.worktrees.rig import LINES, files, git_state, worktree_task, worktree_task_of_first_release

pytestmark = pytest.mark.slow
MINE = LINES.replace("line 2\n", "MY unsaved idea\n")


def accept(task, *paths, **how):
    return finish.accept(task.id, finish.Acceptance(paths=paths, **how))


def with_work_of_the_user(box):
    box.write("a.txt", MINE)
    box.write("notes", "MY untracked notes\n")
    box.write("README.md", "MY staged words\n")
    box.git("add", "README.md")


def as_git_sees_it(box):
    return [
        box.git(*each) for each in (["ls-files", "-sv"], ["for-each-ref", "refs/heads"], ["status", "-s"])
    ]


@pytest.mark.parametrize("first_release", [False, True])
def test_a_branch_holds_the_task_s_work_alone(box, first_release):
    with_work_of_the_user(box)
    start = box.git("rev-parse", "HEAD")
    task, path = worktree_task_of_first_release(box) if first_release else worktree_task(box.project)
    box.write(path / "a.txt", MINE + "task\n")
    box.git("add", "-A", cwd=path)
    box.git("commit", "-qm", "Sweep all up", cwd=path)
    box.write(path / "src/new.py", "new\n")
    box.git("commit", "-qm", "Later", "--allow-empty", "--only")
    before, state, work = files(box.project, modes=True), git_state(box), files(path)

    outcome = accept(task, branch="fix/it", message="Fix it")
    assert box.git("rev-parse", "fix/it^") == start and "MY" not in box.git("log", "-p", "fix/it")
    assert box.git("show", "fix/it:a.txt") == LINES + "task\n" and not path.exists()
    shown = box.git("show", "--name-only", "--format=%s|%an", "fix/it").split("\n")
    assert shown == [f"Fix it|{box.git('log', '-1', '--format=%an').strip()}", "", "a.txt", "src/new.py", ""]
    assert outcome.task.worktree.commit == box.git("rev-parse", "fix/it").strip()
    assert files(box.project, modes=True) == before and git_state(box)[0] == state[0]

    undo(task)
    assert (
        git_state(box)[:2] == state[:2] and files(path) == work and files(box.project, modes=True) == before
    )


def test_the_agent_s_one_commit_gives_the_message(box):
    task, path = worktree_task(box.project)
    box.write(path / "a.txt", "task\n")
    box.git("commit", "-qam", "Shorten a\n\n# Why", "--cleanup=verbatim", cwd=path)
    accept(task, branch="fix")
    assert box.git("log", "-1", "--format=%B", "fix").strip() == "Shorten a\n\n# Why"


@pytest.mark.parametrize("how", [{"branch": "fix"}, {"commit": True}])
@pytest.mark.parametrize("name", ["a.txt", "notes", "log", ".env"])
def test_work_that_is_mixed_with_the_user_s_is_not_committed(box, how, name):
    box.write(".gitattributes", "log merge=union\n")
    box.write(".worktreeinclude", ".env\n")
    box.write("log", "old\n")
    box.commit()
    with_work_of_the_user(box)
    box.write("log", "old\nMY entry\n")
    box.write(".env", "MY key\n")
    task, path = worktree_task(box.project)
    text = (path / name).read_text()
    box.write(path / name, text if name == ".env" else text.replace("MY", "added\nMY, edited,"))
    box.git("add", "-f", name, cwd=path)
    before, state = files(box.project), git_state(box)
    with pytest.raises(HubError, match=f"not committed, in: {name}"):
        accept(task, **how)
    assert (files(box.project), git_state(box)) == (before, state)
    if name != ".env":
        box.commit()
        accept(task, **how)
        assert "edited" in box.git("show", f"{how.get('branch', 'HEAD')}:{name}")


@pytest.mark.parametrize(
    "name", ["main", "MAIN", "main/x", "a..b", "-x", "", "HEAD", "@{-1}", "v1", "origin/x"]
)
def test_a_branch_name_that_is_taken_or_invalid_changes_nothing(box, name):
    box.git("tag", "v1")
    box.git("update-ref", "refs/remotes/origin/x", "HEAD")
    task, path = worktree_task(box.project)
    box.write(path / "made", "x")
    state = git_state(box)
    with pytest.raises(HubError, match="branch"):
        accept(task, branch=name)
    assert git_state(box) == state


def test_a_branch_that_the_user_has_taken_up_is_not_undone(box):
    task, path = worktree_task(box.project)
    box.write(path / "made", "x")
    accept(task, branch="fix")
    box.git("switch", "-q", "fix")
    with pytest.raises(HubError, match="checked out"):
        undo(task)
    box.git("commit", "-qm", "More", "--allow-empty")
    box.git("switch", "-q", "main")
    with pytest.raises(HubError, match="changed since"):
        undo(task)
    box.git("branch", "-qD", "fix")
    undo(task)
    assert diff(task).files == ["made"]


@pytest.mark.parametrize("detached", [False, True])
def test_a_commit_leaves_staged_work_staged_and_the_rest_unstaged(box, detached):
    box.write("local.cfg", LINES)
    box.commit()
    if detached:
        box.git("switch", "-q", "--detach")
    box.write("a.txt", LINES.replace("line 9\n", "MY staged line\n"))
    box.git("add", "a.txt")
    box.write("a.txt", box.read("a.txt").replace("line 2\n", "MY unsaved idea\n"))
    box.write("local.cfg", "MY password\n" + LINES)
    box.git("update-index", "--assume-unchanged", "local.cfg")
    task, path = worktree_task(box.project)
    for name in ("a.txt", "local.cfg"):
        box.write(path / name, (path / name).read_text() + "task\n")
    box.write(path / "made", "x")
    (path / "gone").unlink()
    before, seen, work, head = (
        files(box.project),
        as_git_sees_it(box),
        files(path),
        box.git("rev-parse", "HEAD"),
    )

    accept(task, commit=True)
    assert files(box.project) == work and box.git("rev-parse", "HEAD^") == head
    assert "MY" not in box.git("show") and box.git("show", "HEAD:a.txt") == LINES + "task\n"
    assert box.git("status", "-s") == "MM a.txt\n"
    assert box.git("show", ":a.txt") == LINES.replace("line 9\n", "MY staged line\n") + "task\n"

    undo(task)
    assert (files(box.project), as_git_sees_it(box), box.git("rev-parse", "HEAD")) == (before, seen, head)


def test_a_commit_keeps_the_marks_in_the_index(box):
    box.write("far/away", "x\n")
    box.commit()
    box.git("sparse-checkout", "set", "src")
    box.write("planned", "MY plan\n")
    box.git("add", "--intent-to-add", "planned")
    box.git("update-index", "--skip-worktree", "a.txt")
    task, path = worktree_task(box.project)
    box.write(path / "src/old.py", "task\n")
    before = box.git("ls-files", "-v"), box.git("status", "-s")
    accept(task, commit=True)
    assert box.git("show", "--name-only", "--format=") == "src/old.py\n"
    assert (box.git("ls-files", "-v"), box.git("status", "-s")) == before


@pytest.mark.parametrize("obstacle", ["index.lock", "refs/heads/main.lock", "MERGE_HEAD"])
def test_a_commit_that_git_cannot_make_changes_nothing(box, obstacle):
    with_work_of_the_user(box)
    task, path = worktree_task(box.project)
    box.write(path / "made", "x")
    before, seen = files(box.project), as_git_sees_it(box)
    box.write(f".git/{obstacle}", box.git("rev-parse", "HEAD"))
    with pytest.raises(HubError, match=r"lock|merge"):
        accept(task, commit=True)
    (box.project / ".git" / obstacle).unlink()
    assert (files(box.project), as_git_sees_it(box), diff(task).files) == (before, seen, ["made"])


@pytest.mark.posix("a hook's mode")
@pytest.mark.parametrize("folder", [".git/hooks", ".husky"])
def test_a_commit_names_the_hooks_that_did_not_run(box, folder):
    task, path = worktree_task(box.project)
    box.write(path / "made", "x")
    assert accept(task, "made", commit=True).notes == []
    undo(task)
    box.write(f"{folder}/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    box.write(f"{folder}/commit-msg", "switched off")
    if folder == ".husky":
        box.git("config", "core.hooksPath", folder)
    assert "hooks did not run for this commit: pre-commit." in accept(task, branch="fix").notes[0]


def test_no_commit_without_a_name_and_no_undo_of_one_that_is_pushed(box, monkeypatch):
    task, path = worktree_task(box.project)
    box.write(path / "made", "x")
    with monkeypatch.context() as patch, pytest.raises(HubError, match="does not know your name"):
        patch.setenv("GIT_AUTHOR_NAME", "")
        accept(task, commit=True)
    accept(task, commit=True)
    box.git("update-ref", "refs/remotes/origin/main", "HEAD")
    with pytest.raises(HubError, match="has been pushed"):
        undo(task)
    assert box.git("show", "HEAD:made") == box.read("made") == "x"


def test_the_first_commit_of_a_repository(box):
    box.git("init", "-q", "-b", "main", new := box.root / "new")
    box.write(new / "notes", "MY notes")
    task, path = worktree_task(new)
    box.write(path / "made", "x")
    for how, name in (({"branch": "fix"}, "fix"), ({"commit": True}, "main")):
        accept(task, **how)
        assert box.git("log", "--name-only", "--format=", name, cwd=new) == "made\n"
        undo(task)
        assert box.git("for-each-ref", "refs/heads", cwd=new) == ""
    assert box.git("status", "-s", cwd=new) == "?? notes\n"


def test_parts_are_taken_one_by_one_and_undone_in_turn(box, monkeypatch):
    with_work_of_the_user(box)
    task, path = worktree_task(box.project)
    box.write(path / "a.txt", MINE + "task\n")
    box.git("mv", "src/old.py", "src/new.py", cwd=path)
    box.write(path / "app/[id].ts", "page\n")
    box.write(path / "image.bin", b"\0\1")
    stats = {each.path: (each.added_lines, each.renamed_from) for each in diff(task).stats}
    assert stats == {
        "a.txt": (1, None),
        "app/[id].ts": (1, None),
        "image.bin": (None, None),
        "src/new.py": (0, "src/old.py"),
    }
    with pytest.raises(HubError, match="no change left at `ap`"):
        accept(task, "a.txt", "ap")
    history = []

    def step(*paths, **how):
        history.append((files(box.project), as_git_sees_it(box), diff(task).files))
        accept(task, *paths, **how)

    step("./app/", commit=True)
    assert box.read("app/[id].ts") == "page\n" and box.read("a.txt") == MINE
    step("*.bin", branch="image")
    assert box.git("show", "--name-only", "--format=", "image") == "image.bin\n"
    monkeypatch.chdir(box.project / "src")
    step("new.py")
    assert diff(task).files == ["a.txt"] and not (box.project / "src/old.py").exists()
    box.git("gc", "-q", "--prune=now")
    step("a.txt")
    assert store.worktree(task.id).state == "accepted" and box.read("a.txt") == MINE + "task\n"
    assert not (box.project / "image.bin").exists()
    box.git("gc", "-q", "--prune=now")
    for expected in reversed(history):
        finish.undo("last")
        assert (files(box.project), as_git_sees_it(box), diff(task).files) == expected
    with pytest.raises(HubError, match="no accept or discard"):
        undo(task)


def in_conflict(box, task, path):
    box.write(path / "a.txt", LINES.replace("line 2\n", "the task's line\n"))
    box.write(path / "made", "x")
    box.write("a.txt", MINE)
    return task


def test_a_conflict_can_be_applied_with_markers(box):
    task = in_conflict(box, *worktree_task(box.project))
    before = files(box.project)
    terminal = box.terminal("tasks", "accept", "last")
    terminal.answer("leave it", "m")
    assert terminal.wait() == 0 and "Resolve the conflict markers in: a.txt" in terminal.text
    marked = "<<<<<<< the user's files\nMY unsaved idea\n=======\nthe task's line\n>>>>>>> the task's work\n"
    assert box.read("a.txt") == LINES.replace("line 2\n", marked) and box.read("made") == "x"
    undo(task)
    assert files(box.project) == before

    (box.project / "a.txt").unlink()
    with pytest.raises(finish.ConflictError, match=r"markers cannot show.*a\.txt"):
        accept(task, markers=True)
    accept(task, "made")
    assert diff(task).files == ["a.txt"]


def test_markers_that_the_agent_left_are_not_accepted(box):
    task = in_conflict(box, *worktree_task(box.project))
    for _ in range(2):
        assert lifecycle.merge_users_files(task) == (["a.txt"], [])
    with pytest.raises(finish.ConflictError, match="left conflict markers"):
        accept(task, branch="fix")


@pytest.mark.posix("a shell")
@pytest.mark.parametrize(
    ("is_committed", "command", "at_risk"),
    [
        (True, "echo 'new_name()' > cron.py", None),
        (True, "echo 'new_name()' > src/old.py", None),
        (False, "echo 'new_name()' > cron.py", "cron.py"),
        (True, "printf 'first\\ngone\\n' > gone", "gone"),
        (True, "git reset -q --hard && echo more >> gone", "a.txt, gone, src/old.py"),
        (True, "git clean -qf cron.py", "cron.py"),
        (True, "git checkout -q src/old.py && echo more >> src/old.py", "src/old.py"),
        (True, "echo 'from elsewhere' > src/old.py && git commit -qm Other src/old.py", "src/old.py"),
        (True, "grep -v MY a.txt > b && mv b a.txt", "a.txt"),
    ],
)
def test_after_a_hand_back_a_committed_line_may_be_rewritten_but_not_dropped(
    box, is_committed, command, at_risk
):
    task, path = worktree_task(box.project)
    in_conflict(box, task, path)
    box.write("cron.py", "old_name()\n")
    box.write("src/old.py", "old_name()\n")
    box.write("gone", "gone\nold_name()\n")
    if is_committed:
        box.commit()
    lifecycle.merge_users_files(task)
    box.run("sh", "-c", f"grep -v '^[<=>]' a.txt > b && mv b a.txt && {command}", cwd=path).ok()
    work = files(path)
    if at_risk:
        with pytest.raises(HubError, match=f"remove or revert work of yours in: {at_risk}\\.$"):
            accept(task)
    else:
        assert accept(task).notes == [f"The task edited lines of your commits, in: {command.split()[-1]}."]
        assert files(box.project) == work


@pytest.mark.real_cli
def test_a_conflict_is_handed_back_to_the_agent(box, model):
    box.install("claude-code", model)
    model.script(Shell("sed -i.bak 's/line 2$/THEIRS/' a.txt && rm a.txt.bak"), Say("Done."))
    first = box.aahub("run", "Edit a", "-a", "claude", "--worktree", "--auto-approve", "--json").ok().json
    box.write("a.txt", MINE)
    box.write("gone", "edited meanwhile\n")
    before = files(box.project)
    refused = box.aahub("tasks", "accept", "last")
    assert refused.code == 1 and "--hand-back" in refused.stderr and "--markers" in refused.stderr

    model.script(Shell("grep -v '^[<=>]' a.txt > b && mv b a.txt"), Say("Merged."))
    merged = box.aahub("tasks", "accept", "last", "--hand-back", "--json").ok().json
    assert merged["session_id"] == first["session_id"] and files(box.project) == before
    assert box.aahub("tasks").ok().stdout.count("Edit a") == 2
    assert box.aahub("tasks", "diff", "last", "--stat").ok().stdout.split()[3:6] == ["a.txt", "+1", "-0"]
    box.aahub("tasks", "accept", "last").ok()
    assert box.read("a.txt") == LINES.replace("line 2\n", "THEIRS\nMY unsaved idea\n")


@pytest.mark.real_cli
@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"])
def test_a_reply_after_an_accept_goes_on_in_the_project(agent, box, model):
    box.install(agent, model)
    model.script(Shell("echo one > made"), Say("FIRST-ANSWER"))
    first = box.aahub(
        "run", "THE-GOAL", "-a", agent, "--worktree", "--auto-approve", "--json", cwd="src"
    ).ok()
    box.aahub("tasks", "accept", "last").ok()
    for word in ("two", "three"):
        model.script(Shell(f"echo {word} >> made"), Say("Done."))
        reply = box.aahub("tasks", "reply", first.json["id"], "More", "--json").ok().json
        assert (reply["cwd"], reply["worktree"]) == (str(box.project / "src"), None)
        assert "THE-GOAL" in model.last.text and "FIRST-ANSWER" in model.last.text
    assert box.read("src/made") == "one\ntwo\nthree\n"
    assert (reply["session_id"] == first.json["session_id"]) == (agent in ("claude-code", "codex"))


@pytest.mark.real_cli
def test_accepting_a_comparison_s_winner_offers_to_discard_the_rest(box, model):
    box.install("claude-code", model)
    model.default = lambda request: Say("Done.") if request.tool_results else Shell("echo x > made")
    compared = box.aahub(
        "compare", "Make it\nsoon", "-a", "claude,claude,claude", "--auto-approve", "--json"
    ).ok()
    winner, *rest = (task["id"] for task in compared.json["tasks"])
    told = box.aahub("tasks", "accept", winner, "--branch", "won").ok().stderr
    assert f"aahub tasks discard {' '.join(rest)}" in told
    assert box.git("log", "-1", "--format=%s", "won") == "Make it\n"
    assert box.aahub("tasks", "discard", *rest, winner).code == 2
    assert [store.worktree(each).state for each in rest] == ["open"] * 2
    assert "is on the branch won" in box.aahub("tasks", "reply", winner, "Why?").ok().stderr

    box.aahub("tasks", "undo", winner).ok()
    terminal = box.terminal("tasks", "accept", winner, "--branch", "won")
    terminal.answer("Discard the rest", "y")
    assert terminal.wait() == 0 and [store.worktree(each).state for each in rest] == ["discarded"] * 2
    assert len(box.aahub("tasks", "discard", *rest, "--json", schema=False).ok().json["tasks"]) == 2
