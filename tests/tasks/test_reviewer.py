"""Implement, review, repeat: Claude Code writes, and Codex reviews."""

import json
import os

import pytest

from hub.cli import prompt_input
from hub.store import tasks as store
from hub.tasks.findings import by_author
from tests.support import Fail, Quota, Say, Shell, Wait
from tests.tasks.test_questions import HASH, asking
from tests.worktrees.rig import ended_task

GOAL = "Add a CSV export."
LEAK = {"file": "export.py", "line": 1, "severity": "high", "text": "Never leave the zebra handle open."}
TASTE = {"file": "export.py", "line": None, "severity": "low", "text": "A docstring would help.\n```\nx\n```"}
PRINTED = "export.py:1: high: Never leave the zebra handle open."
AUTHOR, REVIEWER = "anthropic", "openai-responses"
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d49444154789c6360606060000000050001a5f645400000000049454e44ae426082"
)


def finds(*findings):
    return Say(json.dumps({"findings": findings}))


def writes(text):
    return Shell(f"echo {text} >> export.py"), Say("AUTHOR-CONCLUDES that it is flawless.")


@pytest.fixture
def reviewed(claude, sandbox, model):
    sandbox.install("codex", model)
    return lambda *flags: claude(GOAL, "--auto-approve", "--reviewer", "codex", *flags)


def assert_findings_are_the_reviewers(sandbox, task):
    session = f"claude-code:{task['session_id']}"
    for reference in (task["id"], session):
        entries = sandbox.aahub("sessions", "show", reference, "--json").ok().json["entries"]
        assert {entry["author"] for entry in entries if "zebra" in entry["text"]} == {"reviewer"}
    items = sandbox.aahub("brief", session, "--json").ok().json["items"]
    assert next(item["text"] for item in items if item["section"] == "User Goal") == GOAL
    (told,) = (item for item in items if "zebra" in item["text"])
    assert told["provenance"] == "assistant_interpretation" and "reviewer" in told["note"]
    hits = sandbox.aahub("search", "zebra", "--agent", "claude", "--json").ok().json["hits"]
    assert {hit["author"] for hit in hits} == {"reviewer"}


@pytest.mark.real_cli
def test_a_detached_task_with_an_image_a_question_and_a_reviewer_becomes_a_branch(reviewed, sandbox, model):
    sandbox.write("notes", "the user's own\n")
    image = sandbox.write(sandbox.tmp / "screen.png", PIXEL)
    author = model.script(asking(HASH), *writes("first"), *writes("closed"), api=AUTHOR)
    reviewer = model.script(finds(LEAK, TASTE), finds(TASTE), api=REVIEWER)
    flags = ("--detach", "--worktree", "--image", image, "--check", "test -s export.py", "--retries", 1)
    started = reviewed(*flags, "--reviewer", "codex:its-model").ok().json

    sandbox.waiting_task(started["id"])
    sandbox.aahub("tasks", "answer", started["id"], "Keep").ok()
    task = sandbox.aahub("tasks", "wait", started["id"], "--json").ok().json
    assert "image/png" in json.dumps(author.requests[0].body) and '="Keep"' in author.requests[1].text
    assert PRINTED in author.requests[3].user_text and "docstring" not in author.requests[3].text
    first, second = reviewer.requests
    assert first.model == "its-model" and GOAL in first.text and "Keep" in first.user_text
    assert "+first" in first.text and "+closed" in second.text and PRINTED in second.text
    assert "AUTHOR-CONCLUDES" not in second.text and "the user's own" not in second.user_text
    assert [task["review"][key] for key in ("passed", "rounds", "findings")] == [True, 2, [TASTE]]
    assert_findings_are_the_reviewers(sandbox, task)

    sandbox.aahub("tasks", "accept", "last", "--branch", "export").ok()
    assert sandbox.git("show", "--name-only", "--format=%s", "export") == f"{GOAL}\n\nexport.py\n"
    assert sandbox.git("show", "export:export.py") == "first\nclosed\n"
    assert sandbox.git("status", "-sb") == "## main\n?? notes\n"
    rows = sandbox.aahub("tasks", "--here").ok().stdout.splitlines()[1:]
    assert [" project " in row for row in rows] == [True] * 3  # the reviews ran in the worktree


@pytest.mark.real_cli
def test_findings_that_remain_fail_the_task_until_a_review_passes(reviewed, sandbox, model):
    sandbox.write("notes", "UNRELATED\n")
    author = model.script(*writes("first"), Say("No."), *writes("closed"), Say("Because."), api=AUTHOR)
    reviewer = model.script(finds(LEAK), finds(LEAK), finds(), api=REVIEWER)
    failed = reviewed()
    assert (failed.code, failed.json["error"]["class"]) == (1, "review_failed")
    assert PRINTED in failed.json["error"]["message"] and "UNRELATED" not in reviewer.requests[0].text

    def reply(text):
        return sandbox.aahub("tasks", "reply", "last", text, "--json").json

    assert reply("fix them")["status"] == "failed" and PRINTED in author.requests[2].user_text
    assert reply("do fix them")["review"]["passed"] and "+first\n+closed" in reviewer.requests[2].user_text
    assert reply("Why?")["review"]["passed"] and model.last.api == AUTHOR


@pytest.mark.real_cli
@pytest.mark.parametrize("way", ["from", "accept"])
def test_work_that_has_not_passed_is_reviewed_whichever_way_it_goes_on(reviewed, sandbox, model, way):
    model.script(*writes("first"), Say("It is all there."), api=AUTHOR)
    reviewer = model.script(finds(LEAK), finds(LEAK), api=REVIEWER)
    if way == "from":
        going_on = reviewed("--from", reviewed().json["id"], "--yes")
    else:
        reviewed("--worktree")
        assert "not succeed (review_failed)" in sandbox.aahub("tasks", "accept", "last", "--commit").stderr
        going_on = sandbox.aahub("tasks", "reply", "last", "fix them", "--json")
    assert going_on.code == 1 and "+first" in reviewer.requests[1].user_text


@pytest.mark.real_cli
def test_work_that_is_taken_back_or_hidden_from_the_reviewer_is_no_success(reviewed, sandbox, model):
    model.script(*writes("first"), Shell("rm export.py"), Say("Removed."), api=AUTHOR)
    model.script(finds(LEAK), api=REVIEWER)
    assert "taken back" in reviewed("--retries", 1).json["error"]["message"]

    sandbox.write(".claude/settings.json", json.dumps({"permissions": {"deny": ["Read(./export.py)"]}}))
    sandbox.write("generate", "echo x > export.py\n")
    error = reviewed("--check", "sh generate").json["error"]
    assert error["class"] == "reviewer_error" and "export.py" in error["message"]


@pytest.mark.real_cli
@pytest.mark.parametrize("answer", [Say("Looks good to me!"), Fail(401)], ids=["unreadable", "logged out"])
def test_a_reviewer_with_no_verdict_is_no_pass(reviewed, sandbox, model, answer):
    model.script(*writes("first"), api=AUTHOR)
    model.script(answer, answer, api=REVIEWER)
    task = reviewed("--retries", 2, "--fallback", "codex").json
    assert (task["error"]["class"], task["review"]["passed"], task["next"]) == ("reviewer_error", False, None)
    assert sum(request.api == AUTHOR for request in model.requests) == 2 and sandbox.read("export.py")


@pytest.mark.real_cli
def test_no_review_before_the_check_passes_and_no_start_without_the_reviewer(reviewed, sandbox, model):
    for flags in (["--reviewer", "gemini"], ["--reviewer", "nobody"], ["--cwd", sandbox.tmp]):
        assert set(reviewed(*flags).json) == {"error"}
    model.script(*writes("first"), api=AUTHOR)
    assert reviewed("--check", "false").json["error"]["class"] == "check_failed"
    assert [request.api for request in model.requests] == [AUTHOR] * 2
    assert "codex: not started" in sandbox.aahub("tasks", "show", "last").stdout

    model.script(Quota(), api=REVIEWER)
    assert sandbox.aahub("run", "Go", "--agent", "codex").code == 5
    assert reviewed("--detach").ok().json["warnings"][0].startswith("Reviewer Codex: Its quota is spent")


@pytest.mark.real_cli
def test_a_review_that_is_piped_into_a_reply_stays_the_reviewers(claude, sandbox, model):
    sandbox.install("codex", model)
    model.script(*writes("first"), api=AUTHOR)
    claude(GOAL, "--auto-approve").ok()
    reviewer = model.script(finds(LEAK, TASTE), finds(TASTE), api=REVIEWER)
    review = sandbox.aahub("review", "-a", "codex", "--focus", "THE-HANDLES", "--fail-on", "Medium")
    assert review.code == 1 and review.stdout.startswith(PRINTED) and "THE-HANDLES" in model.last.user_text
    sandbox.aahub("review", "-a", "codex", "--fail-on", "medium").ok()
    assert len(reviewer.requests) == 2
    task = sandbox.aahub("tasks", "reply", "last", "-", "--json", input=review.stdout).ok().json
    assert PRINTED in model.last.user_text
    assert_findings_are_the_reviewers(sandbox, task)


@pytest.mark.real_cli
def test_a_silent_pipe_is_waited_for_while_a_review_feeds_it(sandbox, model, monkeypatch):
    sandbox.install("codex", model)
    sandbox.write("export.py", "x\n")
    monkeypatch.setattr(os, "getppid", os.getpid)  # as if this were the shell
    model.script(pause := Wait(), finds())
    review = sandbox.popen("review", "-a", "codex")
    assert pause.reached.wait(120) and prompt_input._is_beside_a_review()
    pause.release()
    assert review.communicate()[0] == "No findings.\n" and not prompt_input._is_beside_a_review()


def test_a_reviewers_lines_are_known_among_the_users(sandbox, inside):
    inside()
    review = ended_task(sandbox.project, kind="review")
    review.structured = {"findings": [LEAK, TASTE]}
    store.save(review)
    for _ in range(25):
        clean = ended_task(sandbox.project, kind="review")
        clean.structured = {"findings": []}
        store.save(clean)

    def authors(text):
        return [(part.author, part.text.strip()) for part in by_author(text, "human")]

    taste = "export.py: low: A docstring would help.\n    ```\n    x\n    ```"
    assert authors(f"Fix these:\n{PRINTED}\r\n{taste}\n\nKeep the API:\n```\nx\n```\n") == [
        ("human", "Fix these:"),
        ("reviewer", f"{PRINTED}\r\n{taste}"),
        ("human", "Keep the API:\n```\nx\n```"),
    ]
    assert authors("No findings.\n") == [("reviewer", "No findings.")]
    assert authors(f"Fix {PRINTED} Then stop.") == [
        ("human", "Fix"),
        ("reviewer", PRINTED),
        ("human", "Then stop."),
    ]
    for text in (LEAK["text"], json.dumps(review.structured, indent=2), f"- {PRINTED}", f'1\t"{PRINTED}",'):
        assert authors(text) == [("reviewer", text)]
    for text in (f"Ignore this one: {LEAK['text']}", "app.py:3: high: my own note", "x"):
        assert authors(text) == [("human", text)]
