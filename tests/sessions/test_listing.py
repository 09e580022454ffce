import os
import shutil

import pytest

from adapters.claude_code import sessions as claude_code
from hub.sessions import listing, refs
from hub.sessions.listing import list_sessions
from hub.sessions.reading import read_session
from hub.store import db
from schemas.errors import HubError
from tests.sessions.records import assistant, chained, said, tree, user, write_lines

SECRET = "ghp_" + "aB3dE6gH9" * 4


def store(home, session_id, cwd, *records, day=1):
    stamped = [
        {**record, "timestamp": f"2030-01-{day:02}T00:00:00Z"} for record in records or [user("Hello.")]
    ]
    return write_lines(home / f".claude/projects/p/{session_id}.jsonl", chained(*stamped, cwd=str(cwd)))


def ids(*args, **options):
    return [row.id[:13] for row in list_sessions(*args, **options)]


def test_all_four_are_listed_newest_first_and_reading_changes_nothing(project, home):
    before = {name: tree(home / name) for name in (".claude", ".codex", ".gemini", ".local/share/opencode")}
    rows = list_sessions(project, subagents=True)
    assert (len(rows), len(list_sessions(project))) == (17, 13)
    assert [row.updated_at for row in rows] == sorted((row.updated_at for row in rows), reverse=True)
    for row in rows:
        transcript = read_session(f"{row.agent}:{row.id}", project)
        assert (transcript.id, transcript.title, transcript.cwd) == (row.id, row.title, row.cwd)
    assert list_sessions(project, subagents=True) == rows
    assert {name: tree(home / name) for name in before} == before


def test_each_clis_home_variable_is_honoured(project, home, tmp_path):
    expected = ids(project)
    moved = shutil.move(home, tmp_path / "moved")
    os.environ |= {
        "AAHUB_HOME": str(tmp_path / "hub"),
        "CLAUDE_CONFIG_DIR": f"{moved}/.claude",
        "CODEX_HOME": f"{moved}/.codex",
        "GEMINI_CLI_HOME": str(moved),
        "XDG_DATA_HOME": f"{moved}/.local/share",
    }
    assert ids(project) == expected


def test_a_project_is_its_subfolders_and_worktrees_but_not_a_repository_inside(sandbox, home):
    root = sandbox.project
    sandbox.git("worktree", "add", "-q", str(sandbox.root / "other"))
    (root / "src").mkdir()
    (root / "vendor/.git").mkdir(parents=True)
    folders = {"root": root, "src": root / "src", "other": sandbox.root / "other"}
    for name, folder in {**folders, "vendor": root / "vendor", "lookalike": f"{root}-2"}.items():
        store(home, name, folder)
    for folder in folders.values():
        assert set(ids(folder)) == set(folders)
    assert len(ids(root, everywhere=True)) == 5


def test_outside_git_a_session_at_home_belongs_to_no_folder_below(home):
    store(home, "at-home", home)
    store(home, "notes", home / "notes")
    assert (ids(home / "notes/2030"), ids(home)) == (["notes"], ["at-home"])


def test_search_looks_at_what_was_said(project, home):
    store(home, "chinese", project, user("Hi."), assistant('好的，"不要改" it is.'))
    assert ids(project, search="NEVER  delete") == ["eb36ab80-5eab"]
    assert ids(project, search='"不要改"') == ["chinese"]
    assert ids(project, search="Rewrite it in Rust") == ids(project, search="four spaces") == []
    assert ids(project, search="all tests pass", agent="codex", limit=1) == ["01a2ac23-28c9"]


def test_the_cache_spares_unchanged_files_and_holds_no_secret(home, tmp_path, monkeypatch):
    file = store(home, "one", tmp_path, user(f"{'deploy ' * 9}with {SECRET}\x1b[2J now"))
    title = list_sessions(tmp_path)[0].title
    assert title.startswith("deploy") and "ghp_a" not in title
    assert "ghp_a" not in read_session("one", tmp_path).title
    assert [row["title"] for row in db.connect().execute("SELECT title FROM session_cache")] == [title]
    with monkeypatch.context() as patched:
        patched.delattr(claude_code, "summarise")
        assert ids(tmp_path) == ["one"]
    store(home, "one", tmp_path, user("/model"), {"type": "custom-title", "customTitle": "Renamed"})
    assert list_sessions(tmp_path)[0].title == "Renamed"
    file.unlink()
    assert ids(tmp_path) == db.connect().execute("SELECT * FROM session_cache").fetchall() == []


def test_files_without_a_conversation_are_not_listed(home, tmp_path):
    store(home, "cleared", tmp_path, user("<command-name>/clear</command-name>"))
    (home / ".claude/projects/p/empty.jsonl").touch()
    (home / ".claude/projects/p/folder.jsonl").mkdir()
    assert ids(tmp_path, everywhere=True) == []


def test_those_of_tasks_can_come_last_in_the_room_that_is_left(home, tmp_path, monkeypatch):
    for day, name in enumerate(("mine-old", "task-1", "mine-new", "task-2", "task-3"), 1):
        store(home, name, tmp_path, day=day)
    monkeypatch.setattr(listing, "tasks_session_test", lambda agent: lambda name: name.startswith("task"))
    in_order = ["mine-new", "mine-old", "task-3", "task-2", "task-1"]
    for limit in (1, 2, 3, None):
        assert ids(tmp_path, tasks="last", limit=limit) == in_order[:limit]


def test_with_no_ref_it_is_the_caller_or_else_the_newest_of_the_users_own(project, home, monkeypatch):
    store(home, "mine", project, day=1)
    store(home, "of-a-task", project, day=2)
    store(home, "agent-1", project, user("Survey.", isSidechain=True), day=3)
    store(home, "elsewhere", "/elsewhere", day=4)
    monkeypatch.setattr(refs, "is_tasks_session", lambda *session: session == ("claude-code", "of-a-task"))
    told = []
    assert read_session(None, project, on_choice=told.append).id == "mine"
    os.environ["CLAUDE_CODE_SESSION_ID"] = "elsewhere"
    assert read_session(None, project, on_choice=told.append).id == "elsewhere"
    assert told == [
        "Using claude-code:mine, this project's newest session of your own "
        "(a task's is newer: see `aahub tasks`): Hello.",
        "Using claude-code:elsewhere, the session that called aahub: Hello.",
    ]


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        ("codex", "01a2ac23"),
        ("claude", "428025d0"),
        ("claude:eb3", "eb36ab80"),
        ("EB36", "eb36ab80"),
        ("gemini:539aaa0e-62", "539aaa0e"),
    ],
)
def test_refs(project, ref, expected):
    (project / "codex").write_text("A file with an agent's name.", encoding="utf-8")
    assert read_session(ref, project).id[:8] == expected


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("01a2", "ambiguous: it matches codex:01a2ac23"),
        ("codex:eb36", "no session"),
        ("missing.jsonl", "no session, task or file"),
        ("x" * 5000, "no session"),
        ("%", "no session"),
        ("", "empty"),
        (".", "it is a folder"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_ref_is_explained(project, ref, message):
    with pytest.raises(HubError, match=message) as caught:
        read_session(ref, project)
    assert caught.value.failure.exit_code == 2


def test_the_example_ships_with_the_package(tmp_path):
    assert said(read_session("example", tmp_path))
