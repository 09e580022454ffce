"""An agent's question reaches the user wherever an approval would, and only the user answers it."""

import pytest

from schemas.policy import Option, Question
from tests.support import Call, Say

HASH = "Drop SHA-1 or keep it?"


def asking(*texts):
    options = [{"label": label, "description": f"{label} it for good"} for label in ("Drop", "Keep")]
    questions = [
        {"question": text, "header": "Hash", "options": options, "multiSelect": False} for text in texts
    ]
    return Call("AskUserQuestion", {"questions": questions})


@pytest.fixture
def start(sandbox, model):
    sandbox.install("claude-code", model)

    def start(*flags, questions=(HASH,)):
        model.script(asking(*questions), Say("Went on."))
        task = sandbox.aahub("run", "Tidy up", "-a", "claude", "--detach", "--json", *flags).ok().json
        return sandbox.waiting_task(task["id"])

    return start


def words_of_user(sandbox, reference):
    entries = sandbox.aahub("sessions", "show", reference, "--json").ok().json["entries"]
    return [(it["in_reply_to"], it["text"]) for it in entries if it["author"] == "human" and it["turn"]][1:]


@pytest.mark.real_cli
def test_only_the_user_answers_and_the_answer_stays_theirs(start, sandbox, model):
    task = start("--access", "read", questions=(HASH, "And MD5?"))
    assert task["status"] == "waiting" and task["pending"][0]["question"]["options"][1]["label"] == "Keep"
    shown = sandbox.aahub("tasks", "show", task["id"]).ok().stdout
    assert HASH in shown and "2. Keep" in shown and f"aahub tasks answer {task['id']}" in shown
    assert HASH in sandbox.aahub().ok().stdout
    for marker in ({"AAHUB_TASK": task["id"]}, {"CODEX_THREAD_ID": "some"}):
        refused = sandbox.aahub("tasks", "answer", task["id"], "Drop", "--json", env=marker)
        assert refused.json["error"]["class"] == "denied"
    assert sandbox.aahub("tasks", "answer", task["id"], " ").code

    sandbox.aahub("tasks", "answer", task["id"], "2").ok()
    left = sandbox.aahub("tasks", "approve", task["id"]).ok()  # as a program that knows only approvals would
    assert "decides for itself" in left.stdout
    ended = sandbox.aahub("tasks", "wait", task["id"], "--json").ok().json
    assert not ended["denied"] and any("And MD5?" in warning for warning in ended["warnings"])
    assert f'"{HASH}"="Keep"' in model.last.text and "Nobody can answer" in model.last.text
    for reference in (task["id"], f"claude-code:{ended['session_id']}"):
        assert words_of_user(sandbox, reference) == [(HASH, "Keep")]


@pytest.mark.real_cli
def test_at_the_timeout_the_agent_decides_for_itself(sandbox, model):
    sandbox.install("claude-code", model)
    model.script(asking(HASH), Say("Kept it."))
    task = (
        sandbox.aahub("run", "Tidy up", "-a", "claude", "-d", "--approval-timeout", "0.1", "--json").ok().json
    )
    ended = sandbox.aahub("tasks", "wait", task["id"], "--json").ok().json
    assert ended["result"] == "Kept it." and "Nobody can answer" in model.last.text


@pytest.mark.real_cli
@pytest.mark.parametrize("env", [{}, {"CODEX_THREAD_ID": "some"}], ids=["user", "agent"])
def test_on_a_terminal(sandbox, model, env):
    sandbox.install("claude-code", model)
    sandbox.env |= env
    model.script(asking(HASH), Say("Went on."))
    terminal = sandbox.terminal("run", "Tidy up", "-a", "claude")
    terminal.answer("your own words", "Keep it until June")
    assert terminal.wait() == 0 and "1. Drop" in terminal.text
    assert ("until June" in model.last.text) == (not env)


@pytest.mark.parametrize(
    ("labels", "multiple", "typed", "meant"),
    [
        (["Drop", "Keep"], False, " 2 ", "Keep"),
        (["Drop", "Keep"], False, "3", "3"),
        (["Drop", "Keep"], False, "1 2", "1 2"),
        (["Drop", "Keep"], True, "2, 1", "Keep, Drop"),
        (["Drop", "Keep"], True, ",", ","),
        (["Drop", "Keep"], False, "1, but later", "1, but later"),
        (["2 days", "7 days"], False, "2", "2"),
        ([], False, "1", "1"),
    ],
)
def test_a_number_picks_an_option_only_where_it_can_mean_nothing_else(labels, multiple, typed, meant):
    question = Question(text="?", options=[Option(label=label) for label in labels], multiple=multiple)
    assert question.meant_by(typed) == meant
