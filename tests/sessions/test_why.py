"""What `why` says of a file, and what it leaves unknown."""

import pytest

from hub.sessions.index.why import file_history
from schemas.errors import HubError
from tests.sessions.records import REJECTION, assistant, result, store, use, user


def edit(path, output="ok", **how):
    return use("e", "Edit", file_path=str(path)), result("e", output, **how)


WHEN = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-03-02T12:00:30Z")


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
    sandbox.env |= WHEN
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
        "elsewhere": ran("cd ../other && git add -A && git commit -m Lost", "[main 1234abc] Lost"),
        "below": ran("cd docs && git add a.py && git commit -m Lost", "[main 1234abc] Lost"),
        "none": [],
    }
    for name, work in works.items():
        store(name, project, user("Go"), *edit(project / "a.py"), *work, day=2)
    store("namesake", project, user("Go"), *edit(project / "a.py"), *works["quiet"], day=1)
    for untracked in (project / ".env", sandbox.tmp / "notes"):
        everything = ran("git add -A && git commit -m Lost", "[main 1234abc] Lost")
        store("untracked", untracked.parent, user("Go"), *edit(untracked), *everything)
        assert story(str(untracked), project, "commit") == [("untracked", None)]
    assert dict(story("a.py", project, "commit")) == {
        **dict.fromkeys(["second", "rebased", "quiet"], right),
        "lost": "1234abc",
        **dict.fromkeys(["unstaged", "elsewhere", "below", "namesake", "none"]),
    }
    shown = sandbox.aahub("why", "a.py").ok().stdout
    assert f"turn 1, human: Go\n        commit: {right} Right" in shown and "commit: unknown" in shown
    assert "unknown" in sandbox.aahub("why", "other.py").ok().stderr


@pytest.mark.parametrize("place", ["tree", "project/.claude/worktrees/fix"])
def test_an_edit_in_another_worktree_counts(sandbox, inside, place):
    inside()
    project, tree = sandbox.project, sandbox.root / place
    sandbox.write("src/a.py", "")
    sandbox.commit()
    sandbox.git("worktree", "add", str(tree))
    store("there", tree / "src", user("Go"), *edit(tree / "src/a.py"), day=2)
    store("reached", project, user("Go"), *edit(tree / "src/a.py"))
    store("unrelated", sandbox.tmp, user("Go"), *edit(sandbox.tmp / "src/a.py"))
    store("subfolder", project / "gone", user("Go"), *edit(project / "gone/src/a.py"))
    assert story("src/a.py", project) == [("there",), ("reached",)]
    sandbox.git("worktree", "remove", str(tree))
    assert story("src/a.py", project)[0] == ("there",) and ("subfolder",) not in story("src/a.py", project)
    assert story("a.py", project) == []


def test_it_follows_a_rename_but_no_copy_and_no_later_file_of_the_old_name(sandbox, inside):
    sandbox.env |= WHEN
    inside()
    project, old = sandbox.project, sandbox.write("öld name.py", "print(1)\n")
    sandbox.commit()
    sandbox.git("mv", old.name, "new.py")
    sandbox.commit()
    sandbox.write("copy.py", "print(1)\n")
    sandbox.commit()
    store("before", project, user("Go"), *edit(old))
    store("reused", project, user("Go"), *edit(old), day=3)
    assert story("new.py", project, "earlier_name") == [("before", str(old))]
    assert story("copy.py", project) == []
    assert f"then named: {old}" in sandbox.aahub("why", "new.py").stdout


def test_a_subagents_change_has_the_users_request_and_a_short_request_is_not_cut_off(sandbox, inside):
    inside()
    project, file = sandbox.project, sandbox.project / "a.py"

    def at(minute):
        return {"timestamp": f"2026-03-01T12:0{minute}:00Z"}

    asked = "Make the signer retry on a timeout"
    later = user("Tell me more. " * 50, **at(3)), assistant("No."), user("Fix the typo", **at(4))
    store("s", project, user(asked, **at(1)), assistant("Yes."), *later, *edit(file))
    prompt = user("Add a retry loop", isSidechain=True, agentId="a", **at(2))
    store("s/subagents/agent-a", project, prompt, *({**each, **at(5)} for each in edit(file)))
    shown = sandbox.aahub("why", "a.py").ok().stdout
    assert f"delegator: Add a retry loop\n        for your request: {asked}\n" in shown
    assert "[…] Fix the typo\n" in shown


def test_every_clis_edits_are_seen(project):
    sessions = file_history("calc.py", project).sessions
    assert {session.agent for session in sessions} == {"claude-code", "codex", "gemini", "opencode"}
    assert all(change.request for session in sessions for change in session.changes)
