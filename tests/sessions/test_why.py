"""What `why` says of a file, and what it leaves unknown."""

import pytest

from hub.sessions.index.why import file_history
from schemas.errors import HubError
from tests.sessions.records import REJECTION, assistant, result, store, use, user


def edit(path, output="ok", **how):
    return use("e", "Edit", file_path=str(path)), result("e", output, **how)


def ran(command, output=""):
    return use("b", "Bash", command=command), result("b", output)


def story(file, cwd, *fields):
    return [
        (session.id, *(getattr(change, field) for field in fields))
        for session in file_history(file, cwd).sessions
        for change in session.changes
    ]


def test_changes_come_newest_first_with_the_request(empty):
    file = empty / "src/signer.py"
    asked = "Make the signer retry on a timeout"
    store(
        "old",
        empty,
        user(asked),
        *edit(file),
        user("And log it"),
        assistant("Shall I?"),
        user("yes"),
        *edit(file),
    )
    store("sed", empty / "src", user("Rename"), *ran("sed -i s/a/b/ signer.py"), day=2)
    store("cut", empty, user("Again"), edit(file)[0], day=3)
    store("outside", empty.parent, user("Tidy", isSidechain=True), *edit(file), day=4)
    store("failed", empty, user("Go"), *edit(file, "No match", is_error=True))
    store("refused", empty, user("Go"), *edit(file, REJECTION, is_error=True))
    store("looked", empty, user("Go"), use("r", "Read", file_path=str(file)), *ran("cat src/signer.py"))
    store("namesake", empty, user("Go"), *edit(empty / "signer.py"), *edit(empty / "lib/src/signer.py"))
    assert story("signer.py", empty / "src", "turn", "request", "request_author", "evidence", "command") == [
        ("outside", 1, "Tidy", "delegator", "edit", None),
        ("cut", 1, "Again", "human", "unknown", None),
        ("sed", 1, "Rename", "human", "unknown", "sed -i s/a/b/ signer.py"),
        ("old", 3, f"{asked} […] yes", "human", "edit", None),
        ("old", 1, asked, "human", "edit", None),
    ]
    with pytest.raises(HubError, match="is a folder"):
        file_history(".", empty)


def test_a_commit_is_named_only_with_evidence(sandbox, inside):
    inside()
    project = sandbox.project

    def commit(name, subject):
        sandbox.write(name, subject)
        sandbox.git("add", name)
        sandbox.git("commit", "-m", subject)
        return sandbox.run("git", "rev-parse", "--short=7", "HEAD").stdout.strip()

    other, right = commit("other.py", "Other"), commit("a.py", "Right")
    works = {
        "second": [
            *ran("git commit -am Other", f"[main {other}] Other"),
            *ran("git commit", f"[main {right}] Right"),
        ],
        "rebased": ran("git commit a.py -m Right", "[main 1234abc] Right"),
        "quiet": ran("git commit -q -m 'Right'"),
        "lost": ran("git add a.py && git commit -m Lost", "[main 1234abc] Lost"),
        "unstaged": ran("git add data.py && git commit -m Lost", "[main 1234abc] Lost"),
        "none": [],
    }
    for name, work in works.items():
        store(name, project, user("Go"), *edit(project / "a.py"), *work)
    assert dict(story("a.py", project, "commit")) == {
        **dict.fromkeys(["second", "rebased", "quiet"], right),
        "lost": "1234abc",
        **dict.fromkeys(["unstaged", "none"]),
    }
    shown = sandbox.aahub("why", "a.py").ok().stdout
    assert f"turn 1, human: Go\n        commit: {right} Right" in shown and "commit: unknown" in shown
    assert "unknown" in sandbox.aahub("why", "other.py").ok().stderr


def test_an_edit_in_another_worktree_counts(sandbox, inside):
    inside()
    tree = sandbox.root / "tree"
    sandbox.git("worktree", "add", str(tree))
    store("there", tree, user("Go"), *edit(tree / "src/a.py"))
    store("unrelated", sandbox.tmp, user("Go"), *edit(sandbox.tmp / "src/a.py"))
    assert story("src/a.py", sandbox.project) == [("there",)]
    sandbox.git("worktree", "remove", str(tree))
    assert story("src/a.py", sandbox.project) == [("there",)]


def test_every_clis_edits_are_seen(project):
    sessions = file_history("calc.py", project).sessions
    assert {session.agent for session in sessions} == {"claude-code", "codex", "gemini", "opencode"}
    assert all(change.request for session in sessions for change in session.changes)
