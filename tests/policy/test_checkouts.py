"""A rule means the same in every checkout of a repository, and in a child's folder."""

import shlex
from dataclasses import replace
from pathlib import Path

import anyio
import pytest

from hub.git import git
from hub.policy.rules import judge, may_read
from hub.store import tasks as store
from hub.tasks.ceiling import Ceiling
from hub.tasks.record import TaskRecord, new_task
from hub.tasks.workspace import open_worktree
from schemas.policy import Rule
from schemas.task import TaskSpec
from schemas.tools import ToolCall

pytestmark = pytest.mark.posix("links")


@pytest.fixture
def project():
    project = Path.home().resolve() / "my code/project"
    (project / "app/data").mkdir(parents=True)
    (project / "app/data/key").write_text("text\n")
    (Path.home() / "link").symlink_to(project)
    git(project, "init")
    git(project, "add", ".")
    git(project, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "First")
    return project


def worktree_task(cwd):
    spec = TaskSpec(prompt=[], cwd=str(cwd), agent="hub", access="edit", worktree=True)
    record = TaskRecord(new_task(spec), spec, owns_process=False)
    anyio.run(open_worktree, record)
    record.finish(None)
    return record.task


def worktree_of(cwd):
    return Path(worktree_task(cwd).cwd)


def users_worktree(project, path):
    git(project, "worktree", "add", "--detach", str(path))
    return path


def verdict(workspace, tool, subject, *rules, access="full"):
    more = {"command": subject} if tool == "execute" else {"paths": [str(subject)]}
    call = ToolCall(id="1", name=tool, **more)
    return judge(call, access=access, rules=list(rules), workspace=workspace).verdict


def rule(tool, match="*", decision="deny", **more):
    return Rule(tool=tool, match=str(match), decision=decision, **more)


@pytest.mark.parametrize(
    "make",
    [
        worktree_of,
        lambda project: worktree_of(worktree_of(project)),
        lambda project: users_worktree(project, project.parent / "feature"),
        lambda project: users_worktree(project, project / ".worktrees/feature"),
        lambda project: worktree_of(users_worktree(project, project.parent / "feature")),
    ],
    ids=["aahub's", "a child's", "the user's", "the user's, inside", "aahub's of the user's"],
)
@pytest.mark.slow
def test_a_path_rule_holds_in_every_checkout(project, make):
    top = make(project)
    for workspace in (top, top / "app"):
        for pattern in (
            *(project / "app/data/key", "~/my code/project/app/data/", "~/link/app/data/*"),
            *("~/*/project/app/data", "./app/data", "app/data/key", top / "app/data"),
        ):
            closed = rule("read_file", pattern)
            for checkout in (top, project, Path("~/link").expanduser()):
                key = checkout / "app/data/key"
                assert verdict(workspace, "read_file", key, closed) == "deny", (pattern, key)
                assert verdict(workspace, "execute", f"cat '{key}'", closed) == "deny"
                assert not may_read(key, rules=[closed], workspace=workspace)
                assert verdict(workspace, "read_file", checkout / "app/other", closed) == "allow"


def test_a_pattern_from_a_subfolder_or_out_of_the_project_means_what_it_did(project):
    workspace = worktree_of(project / "app")
    for pattern, path in (
        ("./data", project / "app/data/key"),
        ("../../shared", project.parent / "shared/a"),
    ):
        assert verdict(workspace, "edit_file", path, rule("edit_file", pattern)) == "deny"


def test_a_rule_for_a_whole_checkout_reaches_only_what_aahub_makes_from_it(project):
    feature = users_worktree(project, project.parent / "feature")
    for pattern in (project, project / "*"):
        closed = rule("edit_file", pattern)
        assert verdict(worktree_of(project), "edit_file", "a", closed) == "deny"
        assert verdict(feature, "edit_file", "a", closed) == "allow"
        assert verdict(worktree_of(feature), "edit_file", "a", closed) == "allow"
    assert verdict(worktree_of(feature), "edit_file", "a", rule("edit_file", feature)) == "deny"


def test_grants_and_exceptions_follow_into_the_worktree_but_not_back(project):
    top = worktree_of(project)
    only = rule("edit_file", unless=[f"{project}/app"])
    assert [verdict(top, "edit_file", path, only) for path in ("app/a", "b")] == ["allow", "deny"]
    assert (
        verdict(top, "edit_file", "app/a", rule("edit_file", "~/link/app", "allow"), access="ask") == "allow"
    )
    assert verdict(top, "edit_file", project / "a", rule("edit_file", "a", "allow"), access="edit") == "ask"
    for pattern in (f"'{project}/test.sh' *", "~/link/test.sh *"):
        allowed = rule("execute", pattern, "allow")
        assert verdict(top, "execute", f"{top}/test.sh -q", allowed, access="ask") == "allow"
        assert verdict(top, "execute", f"{top}2/test.sh -q", allowed, access="ask") == "ask"
    own = rule("execute", f"{top}/test.sh *", "allow")
    assert verdict(top, "execute", f"'{project}/test.sh'", own, access="ask") == "ask"


def test_a_command_rule_holds_in_every_checkout(project):
    top = worktree_of(project)
    quoted = shlex.quote(str(project))
    for pattern, caught, missed in [
        (f"rm '{project}/app/data/*'", f"rm -f {top}/app/data/key", f"rm {top}/app/other"),
        ("rm ~/link/app/data/*", "ls; rm app/data/key", "rm data/key"),
        (r"rm ~/my\ code/project/app/*", "rm ./app/a", "rm /app/a"),
        (f"{project}/scripts/*", "./scripts/deploy.sh now", "./test.sh"),
        (f"*{project}/app/data*", f"python x.py --from={top}/app/data", "python x.py app"),
        (f"rm -r {quoted}", f"rm -r {top}/", "rm -r app"),
        (f"rm {quoted}/*", f"rm {top}/a", "rm /tmp/a"),
        ("rm app/data/*", f"rm {quoted}/app/data/key", f"rm {quoted}2/app/data/key"),
        ("* > ~/link/app/log", f"ls > {top}/app/log", f"ls > {top}/log"),
        ("rm -rf ~/*", "rm -rf ~/a", "rm -rf app"),
    ]:
        found = [verdict(top, "execute", line, rule("execute", pattern)) for line in (caught, missed)]
        assert found == ["deny", "allow"], pattern
    assert verdict(top / "app", "execute", "rm data/key", rule("execute", "rm ~/link/app/data/*")) == "deny"


def test_a_rule_holds_after_the_repository_moved(project):
    task = worktree_task(project / "app")
    closed = rule("read_file", project / "app/data")
    moved = project.rename(project.with_name("renamed"))
    assert verdict(task.cwd, "read_file", "data/key", closed) == "deny"
    git(moved, "worktree", "repair")
    store.save(replace(task, worktree=replace(task.worktree, repository=str(moved))))
    for path in ("data/key", moved / "app/data/key"):
        assert verdict(task.cwd, "read_file", path, closed) == "deny"


@pytest.mark.parametrize(
    ("restriction", "folder", "path"),
    [
        (rule("*", "./data/key"), "data", "key"),
        (rule("edit_file", "./data"), "..", "app/data/key"),
        (rule("edit_file", "../shared"), "data", "../../shared/a"),
        (rule("edit_file", unless=["docs/"]), "data", "docs/a"),
    ],
)
def test_a_child_in_another_folder_keeps_its_parents_restrictions(project, restriction, folder, path):
    cwd = (project / "app" / folder).resolve()
    ceiling = Ceiling(rules=[restriction], workspace=project / "app")
    rules = ceiling.limit(TaskSpec(prompt=[], cwd=str(cwd))).rules
    assert verdict(cwd, "edit_file", path, *rules) == "deny"
    assert verdict(worktree_of(cwd), "edit_file", path, *rules) == "deny"
