"""Whenever `accept`, `discard` or `undo` is stopped, no byte is lost and the next command sets it right."""

import shutil
import signal
import sys
from pathlib import Path

import pytest

from hub.store import tasks as store
from hub.tasks.worktrees import lifecycle
from schemas.errors import HubError
from tests.faults.seeds import cases, chance, long_only
from tests.worktrees.rig import LINES, files, worktree_task

pytestmark = [pytest.mark.slow, pytest.mark.posix("signals and a shell")]
KILLED = Path(__file__).parents[1] / "faults/killed.py"
NAMES = ["a.txt", "gone", "src/old.py", "src/new.py", "notes/today", "build/out", ".env"]
AGENT_COMMANDS = [
    "git stash",
    "git stash -u",
    "git stash pop",
    "git reset --hard",
    "git reset --hard HEAD~",
    "git reset --soft HEAD~",
    "git clean -fdx",
    "git checkout .",
    "git switch -c fix other",
    "git switch --detach other",
    "git add -A; git commit -m Work",
    "git commit -a --amend -m Again",
    "git commit -am Work; git rebase other || git rebase --abort",
    "git mv a.txt b.txt",
    "rm -r src; echo file > src",
]


def killed(box, steps, *arguments):
    """Whether it was killed, that many steps after it wrote its journal."""
    return box.run(sys.executable, KILLED, "closings", steps, "tasks", *arguments).code == -signal.SIGKILL


def state_of(task):
    return store.worktree(task.id).state


def edit(random, folder, who):
    for name in random.sample(NAMES, random.randint(1, 3)):
        path = folder / name
        if path.parent.is_file():
            continue
        path.parent.mkdir(exist_ok=True)
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        lines.insert(random.randint(0, len(lines)), f"{who}{random.getrandbits(40):x}\n")
        path.write_text("".join(lines))
        match random.randrange(8):
            case 0:
                path.unlink()
            case 1:
                path.chmod(random.choice([0o600, 0o755]))


@pytest.mark.parametrize("seed", cases(range(8), range(200)))
def test_no_byte_is_ever_lost(box, seed):
    random = chance(f"worktrees {seed}")
    box.git("switch", "-qc", "other")
    box.write("on other", "other\n")
    box.commit()
    box.git("switch", "-q", "main")
    edit(random, box.project, "user")
    task, path = worktree_task(box.project)
    for command in random.choices(AGENT_COMMANDS, k=random.randint(0, 3)):
        edit(random, path, "task")
        box.run("sh", "-c", command, cwd=path)
    box.write(path / "made", "task\n")
    if random.random() < 0.5:
        edit(random, box.project, "user")
    before, work, index = (
        files(box.project, modes=True),
        files(path),
        (box.project / ".git/index").read_bytes(),
    )

    action = random.choice(
        [["accept"], ["accept"], ["accept", "--keep-mine"], ["accept", "--overwrite"], ["discard"]]
    )
    killed(box, random.randrange(30), action[0], task.id, *action[1:])
    lifecycle.finish_interrupted()
    if state_of(task) != "open":
        after = files(box.project)
        assert ("made" in after) == (action[0] == "accept") and not path.exists()
        if "--overwrite" not in action:
            own = {line for data, _ in before.values() for line in data.split() if line.startswith(b"user")}
            assert own <= {line for data in after.values() for line in data.split()}
        box.git("reflog", "expire", "--expire=now", "--all")
        box.git("gc", "-q", "--prune=now")
        killed(box, random.randrange(30), "undo", task.id)
        lifecycle.finish_interrupted()
        if state_of(task) != "open":
            lifecycle.undo(task)
    assert files(box.project, modes=True) == before and files(path) == work
    assert (box.project / ".git/index").read_bytes() == index and not any(
        box.aahub_home.glob("closings/*.json")
    )


def changed_everywhere(box):
    box.write("mine", "mine")
    task, path = worktree_task(box.project)
    box.write(path / "a.txt", LINES + "task\n")
    shutil.rmtree(path / "src")
    box.write(path / "src", "now a file")
    box.write(path / "z/new", "task")
    work = files(path)
    box.write(path / "build/out", "ignored")
    return task, path, work


@long_only
@pytest.mark.timeout(3_600)
def test_a_kill_at_every_step(box):
    task, path, work = changed_everywhere(box)
    before, whole = files(box.project), files(path)
    for steps in range(70):
        for command, expected in (("accept", work), ("undo", before), ("discard", before), ("undo", before)):
            killed(box, steps, command, "last")
            was_stopped = any(box.aahub_home.glob("closings/*.json")) or (state_of(task) == "open") != (
                command == "undo"
            )
            if was_stopped:
                box.aahub("tasks", command, "last").ok()
            assert files(box.project) == expected, (command, steps)
        assert files(path) == whole, steps


FORMS = [
    ["--branch", "fix"],
    ["--commit"],
    ["a.txt", "z"],
    ["src", "z", "--commit"],
    ["z", "--branch", "fix"],
]


@pytest.mark.parametrize("seed", cases(range(5), range(150)))
def test_each_form_of_accept_is_whole_or_absent_after_a_kill(box, seed):
    random, form = chance(f"forms {seed}"), FORMS[seed % len(FORMS)]
    box.write("gone", "staged\n")
    box.git("add", "gone")
    task, path, _ = changed_everywhere(box)

    def state():
        refs = ("for-each-ref", "--format=%(refname) %(tree)", "refs/heads")
        work = lifecycle.diff(task).files if state_of(task) == "open" else None
        return files(box.project), box.git("ls-files", "-s"), box.git(*refs), work, files(path)

    before = state()
    box.aahub("tasks", "accept", task.id, *form).ok()
    after = state()
    killed(box, random.randrange(45), "undo", task.id)
    lifecycle.finish_interrupted()
    if state() == after:
        lifecycle.undo(task)
    assert state() == before != after
    killed(box, random.randrange(40), "accept", task.id, *form)
    lifecycle.finish_interrupted()
    assert state() in (before, after)


def test_a_killed_accept_keeps_a_commit_that_the_user_has_built_on(box):
    task, _, _ = changed_everywhere(box)
    box.run(sys.executable, KILLED, "json_set", 0, "tasks", "accept", "last", "--commit")
    assert state_of(task) == "open"
    box.write("a.txt", "mine now\n")
    box.commit()
    assert "is now finished" in box.aahub("tasks").ok().stderr
    assert box.git("status", "-s") == "" and box.read("z/new") == "task"


def test_a_killed_hand_back_is_finished(box):
    task, path, _ = changed_everywhere(box)
    box.write("a.txt", LINES + "user\n")
    box.write("y/later", "user")
    task.session_id = "a-session"
    store.save(task)
    landmark = f"os.rename {path}/y/.aahub-partial"
    assert box.run(sys.executable, KILLED, landmark, 0, "tasks", "accept", "last", "--hand-back").code < 0
    assert "is now finished" in box.aahub("tasks").ok().stderr
    assert "y/later" in files(path) and "y/later" not in lifecycle.diff(task).files


def killed_halfway(box):
    """With a.txt written and z/new not yet."""
    landmark = f"os.rename {box.project}/z/.aahub-partial"
    assert box.run(sys.executable, KILLED, landmark, 0, "tasks", "accept", "last").code == -signal.SIGKILL
    assert box.read("a.txt").endswith("task\n") and not (box.project / "z/new").exists()


def test_any_next_command_finishes_a_killed_accept(box):
    task, _, work = changed_everywhere(box)
    killed_halfway(box)
    assert "was interrupted, and is now finished" in box.aahub("sessions").ok().stderr
    assert files(box.project) == work and state_of(task) == "accepted"


def test_a_killed_accept_is_finished_before_that_of_another_task(box):
    other, path = worktree_task(box.project)
    box.write(path / "a.txt", "other\n" + LINES)
    _, _, work = changed_everywhere(box)
    killed_halfway(box)
    assert "is now finished" in box.aahub("tasks", "accept", other.id).ok().stderr
    assert files(box.project) == work | {"a.txt": b"other\n" + work["a.txt"]}


@pytest.mark.parametrize("meanwhile", ["an editor makes the folder again", "the repository is renamed"])
def test_a_killed_accept_is_finished_whatever_has_moved(box, meanwhile):
    _, path, work = changed_everywhere(box)
    killed_halfway(box)
    project = box.project
    if "editor" in meanwhile:
        box.write(path / ".idea/workspace.xml", "")
    else:
        project = project.rename(box.root / "moved")
    assert "is now finished" in box.aahub("tasks", cwd=project).ok().stderr and files(project) == work


def test_accepting_last_again_means_the_same_task(box):
    older, path = worktree_task(box.project)
    box.write(path / "older", "x")
    task, _, work = changed_everywhere(box)
    box.run(sys.executable, KILLED, "json_set", 2, "tasks", "accept", "last")
    assert state_of(task) == "accepted"
    again = box.aahub("tasks", "accept", "last").ok()
    assert f"{task.id} is now in your files" in again.stdout and "build/out" in again.stderr
    assert files(box.project) == work and state_of(older) == "open"


def test_a_killed_accept_is_rolled_back_around_an_edit_made_since(box):
    task, path, work = changed_everywhere(box)
    before = files(box.project)
    killed_halfway(box)
    box.write("z/new", "user")
    assert "is rolled back" in box.aahub("tasks").ok().stderr
    assert files(box.project) == before | {"z/new": b"user"}
    assert files(path) == work | {"build/out": b"ignored"}
    with pytest.raises(HubError, match=r"conflicts.*z/new"):
        lifecycle.accept(task)


@pytest.mark.parametrize("name", ["SIGHUP", "SIGINT"])
def test_a_signal_waits_until_all_files_are_written(box, name):
    task, path = worktree_task(box.project)
    for number in range(300):
        box.write(path / f"many/{number:03}", str(number))
    work = files(path)
    process = box.popen("tasks", "accept", task.id)
    while not (box.project / "many").exists() and process.poll() is None:
        pass
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate()[1] and files(box.project) == work
    box.aahub("tasks").ok()
    assert state_of(task) == "accepted" and not any(box.aahub_home.glob("worktrees*/*/checkout"))


def test_started_twice_at_once_it_is_done_once(box):
    task, _, work = changed_everywhere(box)
    processes = [box.popen("tasks", "accept", task.id) for _ in range(2)]
    assert sorted(process.wait() for process in processes) == [0, 2] and files(box.project) == work
