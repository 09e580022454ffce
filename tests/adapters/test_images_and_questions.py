"""Each way to reach a CLI passes an image, an effort and a question on, or says that it cannot."""

import json

import anyio
import pytest

from adapters.acp.forms import fill_in
from adapters.protocol import AttachedImage
from schemas.policy import NOBODY_ANSWERS
from tests.adapters.task_driver import drive
from tests.support import Call, Say, Wait, clis
from tests.support.images import PNG, PNG_BASE64

HASH = "Drop SHA-1 or keep it?"
OPTIONS = [{"label": label, "description": f"{label} it"} for label in ("Drop", "Keep")]
QUESTIONS = [
    {"id": "sha", "header": "Hash", "question": HASH, "options": OPTIONS},
    {"id": "md5", "header": "Hash", "question": "And MD5?", "options": OPTIONS},
]


class User:
    """Answers the first question of a call, and leaves the others."""

    def __init__(self, before=None):
        self.asked, self._before = [], before

    async def __call__(self, call, questions):
        self.asked += [(it.text, [option.label for option in it.options]) for it in questions]
        while self._before and not self._before():
            await anyio.sleep(0.02)
        return ["Keep it until June", *[None] * (len(questions) - 1)]


@pytest.fixture
def images(sandbox):
    (path := sandbox.root / "shot.png").write_bytes(PNG)
    return [AttachedImage(path)]


def answers_in(sandbox, agent, seen):
    entries = sandbox.aahub("sessions", "show", f"{agent}:{seen.session}", "--json").ok().json["entries"]
    return [(it["author"], it["in_reply_to"], it["text"]) for it in entries if it["kind"] == "answer"]


def add_model_that_sees(sandbox):
    providers = json.loads(sandbox.read(sandbox.home / clis.SETTINGS["opencode"]))["provider"]
    providers["local"]["models"] |= {
        "sees": {"modalities": {"input": ["text", "image"], "output": ["text"]}, "reasoning": True},
        "blind": {"modalities": {"input": ["text"], "output": ["text"]}},
    }
    clis.change_settings(sandbox, "opencode", provider=providers)


@pytest.mark.real_cli
def test_claude_code(sandbox, model, images):
    sandbox.install("claude-code", model)
    drive(sandbox, "claude-code", images=images, effort="low").ok()
    assert PNG_BASE64 in json.dumps(model.last.body) and model.last.body["output_config"]["effort"] == "low"


@pytest.mark.real_cli
def test_codex(sandbox, model, images):
    sandbox.install("codex", model)
    model.script(Call("request_user_input", {"questions": QUESTIONS}), Say("Kept."))
    seen = drive(sandbox, "codex", images=images, effort="xhigh", model="gpt-5.5", ask=(user := User())).ok()
    assert user.asked[0] == (HASH, ["Drop", "Keep"]) and "And MD5?" in seen.notices("warning")
    assert "until June" in model.last.tool_results[0] and NOBODY_ANSWERS in model.last.tool_results[0]
    assert (
        "data:image/png" in json.dumps(model.last.body) and model.last.body["reasoning"]["effort"] == "xhigh"
    )
    assert answers_in(sandbox, "codex", seen) == [("human", HASH, "Keep it until June")]
    assert "development" not in seen.notices("info")

    options = {
        "access": "full",
        "launch": {"connection": "json-stream"},
        "model": "gpt-5.5",
        "images": images,
    }
    assert "cannot wait for an answer" in drive(sandbox, "codex", ask=user, **options).ok().notices("info")
    assert json.dumps(model.last.body).count("data:image/png") == 1
    drive(sandbox, "codex", resume=seen.session, effort="low", **options).ok()
    assert json.dumps(model.last.body).count("data:image/png") == 2
    assert model.last.body["reasoning"]["effort"] == "low"


@pytest.mark.real_cli
@pytest.mark.parametrize("when", ["during the turn", "after it"])
def test_codex_gets_the_answer_to_a_question_that_it_did_not_wait_for(sandbox, model, when):
    sandbox.install("codex", model, default_model=True)
    asking = Call("request_user_input_async", {"questions": [{"title": HASH, "options": ["Drop", "Keep"]}]})
    model.script(asking, pause := Wait(), Say("Dropped it for now."), Say("Kept it after all."))
    if when == "after it":
        pause.release()
        user = User(before=lambda: len(model.requests) == 2 and not sandbox.processes())
    else:
        user = User(before=pause.reached.is_set)

    async def ask(call, questions):
        answers = await user(call, questions)
        pause.release()
        return answers

    seen = drive(sandbox, "codex", ask=ask).ok()
    assert user.asked == [(HASH, ["Drop", "Keep"])] and seen.outcome.result == "Kept it after all."
    assert answers_in(sandbox, "codex", seen) == [("human", HASH, "Keep it until June")]


@pytest.mark.real_cli
def test_gemini(sandbox, model, images):
    sandbox.install("gemini", model)
    assert "cannot wait for an answer" in drive(sandbox, "gemini", images=images, ask=User()).ok().notices(
        "info"
    )
    assert PNG_BASE64 in json.dumps(model.last.body)
    refused = drive(sandbox, "gemini", images=images, access="full", launch={"connection": "json-stream"})
    assert refused.failure.class_ == "unsupported"


@pytest.mark.real_cli
@pytest.mark.parametrize("version", [1, 2])
def test_opencode(sandbox, model, images, version):
    sandbox.install("opencode", model, version=version)
    add_model_that_sees(sandbox)
    refused = drive(sandbox, "opencode", images=images, model="local/blind")
    assert refused.failure.class_ == "unsupported" and not model.requests

    model.script(Call("question", {"questions": [QUESTIONS[0], QUESTIONS[1] | {"multiple": True}]}), "Kept.")
    user = User()
    seen = drive(
        sandbox, "opencode", images=images, effort="high", model="local/sees", ask=user, access="read"
    ).ok()
    assert user.asked[0] == (HASH, ["Drop", "Keep"]) and "And MD5?" in seen.notices("warning")
    assert "until June" in model.last.tool_results[0] and NOBODY_ANSWERS in model.last.tool_results[0]
    assert "data:image/png" in json.dumps(model.last.body) and model.last.body["reasoning_effort"] == "high"
    assert answers_in(sandbox, "opencode", seen) == [("human", HASH, "Keep it until June")]


@pytest.mark.real_cli
def test_an_acp_agent(sandbox, model, images):
    sandbox.install("opencode", model)
    add_model_that_sees(sandbox)
    sandbox.write(sandbox.aahub_home / "config.toml", '[agents.other]\ncommand = "opencode acp"\n')
    sandbox.aahub("run", "Look", "-a", "other:local/sees", "--image", images[0].path, "--effort", "low").ok()
    assert "data:image/png" in json.dumps(model.last.body) and model.last.body["reasoning_effort"] == "low"


CHOICE = {"type": "string", "oneOf": [{"const": "d", "title": "Drop"}, {"const": "k", "title": "Keep"}]}


@pytest.mark.parametrize(
    ("fields", "answer", "content"),
    [
        ({"q": CHOICE}, "keep", {"q": "k"}),
        ({"q": CHOICE}, "Later", None),
        ({"q": CHOICE, "q_custom": {"type": "string"}}, "Later", {"q_custom": "Later"}),
        ({"q": {"type": "array", "items": {"enum": ["a", "b"]}}}, "b, a", {"q": ["b", "a"]}),
        ({"q": {"type": "boolean"}}, "No", {"q": False}),
        ({"q": {"type": "integer"}}, "12", {"q": 12}),
        ({"q": {"type": "string"}}, None, None),
    ],
)
def test_an_acp_form_gets_only_what_its_fields_can_hold(fields, answer, content):
    class Request:
        async def ask(self, call, questions):
            assert [question.text for question in questions] == [HASH]
            return [answer]

    notices = []
    form = {"mode": "form", "message": HASH, "requestedSchema": {"properties": fields}}
    response = anyio.run(fill_in, form, Request(), notices.append, "other")
    assert response == ({"action": "accept", "content": content} if content else {"action": "decline"})
    assert bool(notices) == (content is None)
