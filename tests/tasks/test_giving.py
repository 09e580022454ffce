"""A task's images, model and effort, and the instruction files that it is pointed to."""

import json
import os

import pytest

from hub.agents.catalog import find_adapter
from hub.sessions.instruction_files import pointer_for
from hub.tasks import images
from hub.tasks.admission import admit
from hub.tasks.ceiling import Ceiling
from hub.tasks.compare import with_models
from schemas.errors import HubError
from schemas.policy import Rule
from schemas.task import PromptPart, TaskSpec
from tests.support import Quota, Say, Wait
from tests.support.images import PNG, PNG_BASE64


@pytest.fixture
def shot(sandbox):
    (path := sandbox.root / "screen shot.jpg").write_bytes(PNG)
    return path


def images_in(request):
    return json.dumps(request.body).count(PNG_BASE64)


@pytest.mark.real_cli
def test_an_image_outlives_its_file_through_a_retry_and_a_fallback(sandbox, model, shot):
    sandbox.install("claude-code", model)
    sandbox.install("codex", model)
    sandbox.write("CLAUDE.md", "Use tabs.")
    first = model.script(pause := Wait(), Say("Tried."), Quota(), api="anthropic")
    flags = ["--check", "test -e mended", "--retries", "1", "--fallback", "codex:gpt-5.5", "--effort", "LOW"]
    task = (
        sandbox.aahub("run", "Mend it", "-a", "claude:sonnet", "--image", shot, "-d", *flags)
        .ok()
        .stdout.strip()
    )
    shot.unlink()
    model.script(lambda _: sandbox.write("mended", "") and Say("Mended."), api="openai-responses")
    pause.release()
    assert sandbox.aahub("tasks", "wait", task, "--json").ok().json["agent"] == "codex"
    assert [images_in(request) for request in first.requests[:2]] == [1, 1]
    assert "sonnet" in first.requests[0].model and "does not load" not in first.requests[0].text
    assert (model.last.model, model.last.body["reasoning"]["effort"]) == ("gpt-5.5", "low")
    assert json.dumps(model.last.body).count("data:image/png") == 1
    assert model.last.user_text.count("instructions in") == 1

    sandbox.aahub("tasks", "reply", task, "And this?", input=PNG).ok()
    assert json.dumps(model.last.body).count("data:image/png") == 2 and "IHDR" not in model.last.text
    assert model.last.model == "gpt-5.5"


@pytest.mark.real_cli
def test_a_replys_fallback_on_another_model_gets_the_earlier_image(sandbox, model, shot):
    sandbox.install("claude-code", model)
    model.script("Seen.")
    sandbox.aahub("run", "Look", "-a", "claude:opus", "--image", shot, "--fallback", "claude:haiku").ok()
    model.default = lambda request: Quota() if "opus" in request.model else Say("Mended.")
    assert sandbox.aahub("tasks", "reply", "last", "Mend it", "--json").ok().json["result"] == "Mended."
    assert "haiku" in model.last.model and images_in(model.last) == 1


@pytest.mark.real_cli
def test_compare_gives_each_agent_its_own_model_and_defaults(sandbox, model, shot):
    sandbox.install("claude-code", model)
    sandbox.install("codex", model)
    sandbox.write("CLAUDE.md", "Use tabs.")
    sandbox.write(
        sandbox.aahub_home / "config.toml", '[agents.codex]\nmodel = "gpt-6-luna"\neffort = "high"\n'
    )
    models = ["--model", "haiku", "--model", "gpt-5.5"]
    sandbox.aahub("compare", "Look", "-a", "claude", "-a", "codex", *models, "--image", shot).ok()
    claude, codex = (
        next(it for it in model.requests if it.client == name) for name in ("claude-code", "codex")
    )
    assert "haiku" in claude.model and images_in(claude) == 1
    assert (codex.model, codex.body["reasoning"]["effort"]) == ("gpt-5.5", "high")
    assert "instructions in CLAUDE.md" in codex.user_text
    task = sandbox.aahub("run", "Look", "-a", "codex", "--json").ok().json
    assert model.last.model == "gpt-6-luna"
    entries = sandbox.aahub("sessions", "show", f"codex:{task['session_id']}", "--json").json["entries"]
    assert [it["text"] for it in entries if it["author"] == "human"] == ["Look"]


@pytest.mark.parametrize(
    ("agents", "models", "paired"),
    [
        ("a b", "x", "a:x b:x"),
        ("a b", "x y", "a:x b:y"),
        ("a:z b", "x", "a:z b:x"),
        ("a b c", "x y", None),
        ("a:x b:y", "z", None),
    ],
)
def test_models_pair_with_agents_or_are_refused(agents, models, paired):
    if paired:
        assert with_models(agents.split(), models.split()) == paired.split()
    else:
        with pytest.raises(HubError):
            with_models(agents.split(), models.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "piped", "says"),
    [
        (["Go", "--image", "absent.png"], None, "cannot be read"),
        (["Go", "--image", "README.md"], None, "not a PNG"),
        (["-"], PNG, "where the prompt belongs"),
        (["Go"], b"%PDF-1.7\n\xe2\xe3\x00\xff\x01", "neither text"),
        (["Go", "--effort", "hard"], None, "low, medium, high"),
        (["Go", "-a", "hub:local:a", "--model", "local:b"], None, "Two models"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_given_is_refused_before_there_is_a_task(sandbox, model, arguments, piped, says):
    sandbox.install("hub", model)
    refused = sandbox.aahub("run", "-a", "hub", *arguments, input=piped)
    assert refused.code and says in refused.stderr and "Traceback" not in refused.stderr
    assert "Task t" not in refused.stderr and not model.requests


def test_an_agent_attaches_only_what_it_may_read(sandbox, model, inside, shot):
    sandbox.install("hub", model)
    inside()
    (own := sandbox.project / "own.png").write_bytes(PNG)
    ceiling = Ceiling(access="edit", workspace=sandbox.project)

    def attach(path):
        spec = TaskSpec(prompt=[PromptPart("delegator", "Look")], cwd=".", agent="hub", images=[str(path)])
        return admit(spec, ceiling)[1].images

    assert images.is_kept(attach(own)[0])
    with pytest.raises(HubError, match="may not read"):
        attach(shot)


def test_prune_keeps_the_images_that_a_task_has_or_is_about_to_have(sandbox, model, inside):
    from hub.store import tasks as store
    from hub.tasks.pruning import prune
    from hub.tasks.record import TaskRecord

    sandbox.install("hub", model)
    inside()
    used, unused, fresh = (images.keep_image(PNG + bytes([n]), "") for n in range(3))
    spec = TaskSpec(prompt=[PromptPart("human", "Look")], cwd=".", agent="hub", images=[used])
    record = TaskRecord(*admit(spec, Ceiling()), owns_process=False)
    for path in (used, unused):
        os.utime(path, (0, 0))
    prune()
    record.finish(None)
    assert store.images_in_use() == {used}
    assert [os.path.exists(path) for path in (used, unused, fresh)] == [True, False, True]  # noqa: PTH110


@pytest.mark.parametrize(
    ("files", "rules", "named"),
    [
        ({"CLAUDE.md": "Tabs.", "GEMINI.md": "Short lines."}, [], "CLAUDE.md, GEMINI.md"),
        ({"CLAUDE.md": "@AGENTS.md\n", "GEMINI.md": "Tabs.", "AGENTS.md": "Tabs."}, [], None),
        ({"CLAUDE.md": "Tabs."}, [Rule(tool="read_file", match="CLAUDE.md", decision="ask")], None),
    ],
)
def test_an_agent_is_pointed_to_what_is_new_to_it_and_open(sandbox, inside, files, rules, named):
    inside()
    for name, text in files.items():
        sandbox.write(name, text)
    pointer = pointer_for(find_adapter("codex"), sandbox.project, "ask", rules)
    assert f"in {named}, which" in pointer if named else not pointer
