"""The built-in agent's questions, images and effort, and the programs that drive it."""

import asyncio
import json

import pytest

import aahub
from hub.sessions.reading import read_session
from schemas.policy import NOBODY_ANSWERS, Decision
from tests.runtime.rpc_client import talk
from tests.support import Call, Shell
from tests.support.images import PNG, PNG_BASE64

HASH = "Drop SHA-1 or keep it?"
ASKING = Call("ask_user", {"question": HASH, "options": ["Drop", "Keep"]})


def test_its_answer_is_the_users_and_it_cannot_ask_nobody(hub, model, sandbox):
    hub.run()
    assert "ask_user" not in model.last.tools
    model.script(ASKING, "Kept.")
    task = hub.run(answers=[Decision(decision="approve", answer="2")])
    assert model.last.tool_results == ["The user answers: Keep"]
    entries = read_session(f"hub:{task.session_id}", sandbox.project).entries
    assert [(it.author, it.in_reply_to, it.text) for it in entries if it.kind == "answer"] == [
        ("human", HASH, "Keep")
    ]


def test_an_image_stays_in_the_thread_and_a_model_without_eyes_is_refused(hub, model, sandbox):
    (shot := sandbox.root / "shot.png").write_bytes(PNG)
    sandbox.write("CLAUDE.md", "Use tabs.")
    assert hub.run(images=[str(shot)]).error.class_ == "unsupported" and not model.requests
    hub.set("providers.local.images", True)
    task = hub.run(images=[str(shot)], effort="high")
    assert model.last.body["reasoning_effort"] == "high" and "instructions in CLAUDE.md" in model.last.system
    hub.run("And now?", resume=task.session_id)
    assert json.dumps(model.last.body).count(PNG_BASE64) == 1 and "reasoning_effort" not in model.last.body


def test_over_rpc_only_a_session_that_wants_questions_gets_them(hub, model, sandbox):
    model.script("Plain.", ASKING, Call("ask_user", {"question": "And MD5?"}), "Kept.")

    async def script(client):
        client.send("start", prompt="Go")
        await client.until("done")
        client.send("start", prompt="Go", questions=True)
        assert (await client.until("interrupt"))["question"]["text"] == HASH
        client.send("answer", text=" ")
        assert "empty" in (await client.until("notice"))["text"]
        client.send("answer", text="Keep it until June")
        assert (await client.until("decision"))["answer"] == "Keep it until June"
        await client.until("interrupt")
        client.send("decide", decision="approve")

    assert talk(sandbox, script)[0] == 0
    assert "ask_user" not in model.requests[0].tools
    assert model.last.tool_results == ["The user answers: Keep it until June", NOBODY_ANSWERS]


@pytest.mark.parametrize("caller", ["user", "agent"])
def test_the_api_keeps_questions_apart_from_approvals(hub, model, monkeypatch, caller):
    if caller == "agent":
        monkeypatch.setenv("CODEX_THREAD_ID", "some")

    async def run(**callbacks):
        async with aahub.run_task("Go", agent="hub:local:other", **callbacks) as running:
            return await running.wait()

    asyncio.run(run(decide=lambda approval: True))
    assert "ask_user" not in model.last.tools and model.last.model == "other"
    model.script(ASKING, Shell("touch made"), "Kept.")
    task = asyncio.run(run(answer=lambda question: question.options[1].label))
    assert model.last.tool_results[0] == ("The user answers: Keep" if caller == "user" else NOBODY_ANSWERS)
    assert task.error.class_ == "denied"
