"""The slips of an ordinary day: each is taken as it was meant, or refused with the way out."""

import shlex
import shutil

import pytest

from tests.support import Fail, Write

pytestmark = pytest.mark.slow
RUN = "run Go --agent hub"
NO_HOME = "~no-such-projects/app"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"{RUN} --cwd {NO_HOME}", NO_HOME),
        (f"{RUN} --schema {NO_HOME}", NO_HOME),
        (f"{RUN} --yes --brief {NO_HOME}", NO_HOME),
        (f"{RUN} --yes --from {NO_HOME}", NO_HOME),
        (f"schedule add Go --agent hub --access read --every 1h --cwd {NO_HOME}", NO_HOME),
        (f"config import {NO_HOME}", NO_HOME),
        (f"chat threads --cwd {NO_HOME}", NO_HOME),
        ("config export -o .", "Give -o a file"),
        ("sessions --agent codex show", "`aahub sessions show` has no --agent"),
        ("run fix the tests", "in quotes"),
        ("run Go --agent ''", "--agent is empty"),
        ("run Go --access write", "'--access': 'write' is not one of"),
        ("approve t123", "`aahub tasks approve`"),
        ("tasks t123", "`aahub tasks show TASK`"),
        ("tasks prune --older-than 2h", "whole days"),
        ("tasks prune --older-than 36501", "up to 36,500"),
    ],
)
def test_a_slip_is_bad_input(sandbox, model, command, words):
    sandbox.install("hub", model)
    done = sandbox.aahub(*shlex.split(command))
    assert done.code == 2 and words in done.stderr, done


def test_a_flag_before_a_subcommand_counts(sandbox, model):
    sandbox.install("hub", model)
    other = sandbox.write("../other/a.txt", "a").parent.resolve()
    here = sandbox.aahub("chat", "-p", "Here", "--json").ok().json["session_id"]
    sandbox.aahub("chat", "-p", "There", "--cwd", other).ok()
    sandbox.aahub("chat", "--cwd", other, "delete", "hub").ok()
    left = sandbox.aahub("chat", "--json", "threads", "--all", schema=False).ok().json["threads"]
    assert [thread["id"] for thread in left] == [here]

    sandbox.aahub("trust", "--cwd", other, "defaults", "--access", "edit").ok()
    assert (other / ".aahub/config.toml").exists() and not (sandbox.project / ".aahub").exists()
    assert sandbox.aahub("schedule", "--json", "list", schema=False).ok().json["schedules"] == []


def test_an_empty_allow_clears_a_projects_list(sandbox):
    sandbox.aahub("trust", "defaults", "--allow", "pnpm *").ok()
    sandbox.aahub("trust", "defaults", "--allow", "", "--allow", "make *").ok()
    assert sandbox.read(".aahub/config.toml") == 'allow = ["make *"]\n'


@pytest.mark.posix("removing the current folder")
def test_a_current_folder_that_was_removed_is_named(sandbox):
    done = sandbox.run("sh", "-c", "mkdir gone; cd gone; rmdir ../gone; aahub sessions")
    assert done.code == 2 and "The current folder no longer exists" in done.stderr, done


def test_work_whose_folder_is_gone_never_moves_silently(sandbox, model):
    sandbox.install("hub", model)
    gone = sandbox.write("../gone/a.txt", "a").parent.resolve()
    task = sandbox.aahub(*RUN.split(), "--cwd", gone, "--json").ok().json
    shutil.rmtree(gone)
    go_on = ("run", "--agent", "hub", "--yes", "--from")
    for command in (("tasks", "reply", task["id"], "More"), (*go_on, task["id"])):
        done = sandbox.aahub(*command)
        assert done.code == 2 and f"--from {task['id']} --cwd DIR" in done.stderr, done
    assert sandbox.aahub(*go_on, f"hub:{task['session_id']}").ok().stderr.count(f"{gone}, is not here") == 1


def test_accepted_work_cannot_be_discarded(sandbox, model):
    sandbox.install("hub", model)
    model.script(Write("made.txt", "made"))
    sandbox.aahub(*RUN.split(), "--worktree", "--access", "edit").ok()
    sandbox.aahub("tasks", "accept", "last").ok()
    done = sandbox.aahub("tasks", "discard", "last")
    assert done.code == 2 and "already accepted" in done.stderr and sandbox.read("made.txt") == "made"
    assert "is not here" not in sandbox.aahub(*RUN.split(), "--from", "last", "--yes").ok().stderr
    assert sandbox.aahub("tasks", "prune", "--older-than", "7d", "--json").ok().json["tasks"] == []


def test_a_fallback_that_cannot_work_is_a_warning_at_the_start(sandbox, model):
    sandbox.install("hub", model)
    assert (
        "The fallback `codex` cannot be used"
        in sandbox.aahub(*RUN.split(), "--fallback", "codex").ok().stderr
    )


def test_an_unknown_fallback_is_one_error(sandbox, model):
    sandbox.install("hub", model)
    done = sandbox.aahub(*RUN.split(), "--fallback", "nope")
    assert done.code == 2 and done.stderr.count("There is no agent") == 1, done


def test_a_review_that_cannot_log_in_points_to_another_review(sandbox, model):
    sandbox.install("hub", model)
    sandbox.write("new.py", "x = 1\n")
    model.script(Fail(401))
    error = sandbox.aahub("review", "--agent", "hub", "--json").json["error"]
    assert error["class"] == "auth" and error["recovery"].endswith("`aahub review` with another --agent.")
