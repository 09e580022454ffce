"""A session belongs to its project whatever became of the folder that it ran in."""

import shutil

import pytest

from hub.sessions.handoff import continuation
from hub.sessions.index.search import search_sessions
from hub.sessions.listing import list_sessions
from hub.sessions.reading import read_session
from hub.sessions.typed_rules import suggest_rules
from tests.sessions.records import user
from tests.sessions.test_listing import ids, store


@pytest.fixture
def side(sandbox):
    """A worktree of the project, on a branch of its own."""
    sandbox.git("worktree", "add", "-q", "-b", "csv-export", str(sandbox.root / "side"))
    return sandbox.root / "side"


@pytest.fixture
def stranger(sandbox):
    sandbox.git("init", "-q", str(sandbox.root / "stranger"))
    return sandbox.root / "stranger"


def test_a_deleted_subfolder_and_a_worktree_that_git_still_or_no_longer_lists(sandbox, home, side, stranger):
    store(home, "subfolder", sandbox.project / "gone/deep")
    store(home, "of-claude", sandbox.project / ".claude/worktrees/gone")
    store(home, "deleted", side / "src")
    shutil.rmtree(side)
    sandbox.git("worktree", "add", "-q", "--detach", str(sandbox.root / "forgotten"))
    shutil.rmtree(sandbox.project / ".git/worktrees/forgotten")
    store(home, "pruned", sandbox.root / "forgotten")
    store(home, "unrelated", sandbox.root / "never-there")
    assert set(ids(sandbox.project)) == {"subfolder", "of-claude", "deleted", "pruned"}
    assert ids(stranger) == []


def test_what_was_once_seen_is_known_after_a_removal_a_move_and_a_lost_link(sandbox, home, side, stranger):
    (link := sandbox.root / "link").symlink_to(sandbox.project)
    folders = {"top": sandbox.project, "side": side / "src", "linked": link}
    for name, folder in folders.items():
        store(home, name, folder)
    ids(sandbox.project)
    sandbox.git("worktree", "remove", str(side))
    link.unlink()
    assert set(ids(sandbox.project)) == set(folders)
    assert continuation(read_session("side", stranger), None, stranger).cwd == sandbox.project
    copy = shutil.copytree(sandbox.project, sandbox.root / "copy")
    moved = sandbox.project.rename(sandbox.root / "moved")
    assert set(ids(moved)) == set(folders)
    assert ids(stranger) == ids(copy) == []
    assert continuation(read_session(None, moved), None, moved).cwd == moved


def test_a_branch_tells_an_unseen_worktree_unless_its_name_is_common(sandbox, home, side, stranger):
    store(home, "own-branch", side, user("Hello.", gitBranch="csv-export"))
    for branch in ("main", "master", "another-branch"):
        store(home, branch, sandbox.root / f"gone-{branch}", user("Hello.", gitBranch=branch))
    store(home, "still-there", stranger, user("Hello.", gitBranch="csv-export"))
    sandbox.git("-C", str(side), "commit", "-q", "--allow-empty", "-m", "Export")
    sandbox.git("merge", "-q", "csv-export")
    sandbox.git("worktree", "remove", str(side))
    sandbox.git("branch", "-d", "csv-export")
    assert ids(stranger) == ["still-there"]
    assert read_session(None, sandbox.project).id == "own-branch" and ids(sandbox.project) == ["own-branch"]


@pytest.mark.parametrize(
    "find",
    [
        lambda project: search_sessions("pnpm", project),
        lambda project: suggest_rules(project, everywhere=False, warn=print),
    ],
    ids=["search", "rules suggest"],
)
def test_an_unseen_worktrees_session_counts_before_any_listing(sandbox, home, side, find):
    store(home, "own-branch", side, user("Always use pnpm, never npm.", gitBranch="csv-export"))
    sandbox.git("worktree", "remove", str(side))
    assert len(find(sandbox.project)) == 1


@pytest.mark.real_cli
def test_each_clis_own_record_tells_an_unseen_worktree(sandbox, model, inside, side, stranger):
    agents = {"claude-code", "codex", "opencode"}
    for agent in agents:
        sandbox.install(agent, model)
        sandbox.bare(agent, "Hello.", cwd=side).ok()
    sandbox.git("worktree", "remove", "--force", str(side))
    inside()
    for agent in agents:  # each by its own evidence
        assert list_sessions(stranger) == []
        sandbox.sql("DELETE FROM checkouts")
        assert [row.cwd for row in list_sessions(sandbox.project, agent=agent)] == [str(side)], agent


@pytest.mark.real_cli
def test_a_tasks_session_outlasts_its_worktree_and_its_row(sandbox, model):
    sandbox.install("claude-code", model)
    task = sandbox.aahub("run", "Look.", "--agent", "claude", "--worktree", "--json").ok().json
    assert task["worktree"]["empty"]
    sandbox.sql("DELETE FROM tasks")
    assert [row["id"] for row in sandbox.aahub("sessions", "--json").ok().json["sessions"]] == [
        task["session_id"]
    ]
