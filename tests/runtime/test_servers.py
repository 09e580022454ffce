"""Local servers: finding them, their windows, their cuts and refusals."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.config.providers import choose_model
from hub.config.settings import Settings
from hub.runtime.thinking import ThoughtStream, split_thought
from schemas.errors import HubError
from schemas.events import Token
from tests.runtime.growth import assert_only_grows
from tests.runtime.test_loop import said
from tests.support import Call, Fail, ModelServer, Read, Reply, Say, Think, Usage, Write

WORDS = "the quick brown fox jumps over a lazy dog again\n"


def loaded(window):
    return {"/api/ps": (200, {"models": [{"name": "qwen3:latest", "context_length": window}]})}


def props(window):
    return {"/props": (200, {"default_generation_settings": {"n_ctx": window}, "total_slots": 4})}


def on_paper(**shown):
    facts = {"model_info": {"qwen3.context_length": 40_960}}
    return {"/api/ps": (200, {"models": [{"name": "qwen3:latest"}]}), "/api/show": (200, facts | shown)}


def serve(hub, provider, pages=None, **settings):
    hub.model.pages = pages or {}
    hub.set("model", f"{provider}:qwen3")
    hub.set("providers", {provider: {"api": "openai-chat", "base_url": f"{hub.model.url}/v1", **settings}})


def window_of(hub):
    return hub.of_type("token_usage")[-1].context_window


@pytest.mark.slow
def test_with_no_model_those_of_the_local_servers_are_offered(sandbox, model):
    assert "PROVIDER:NAME" in sandbox.aahub("chat", "-p", "Hi").stderr
    listed = [
        {"name": "embedder:latest", "capabilities": ["embedding"]},
        {"name": "large:cloud", "remote_host": "https://example.com"},
        {"name": "\x1b[2Jodd"},
        {"name": "qwen3:latest"},
    ]
    with ModelServer() as ollama:
        ollama.pages = {
            "/api/tags": (200, {"models": listed}),
            "/api/show": (200, {"capabilities": ["tools"]}),
        }
        sandbox.env |= {"OLLAMA_HOST": ollama.url, "LLAMA_ARG_PORT": model.url.rpartition(":")[2]}
        error = sandbox.aahub("chat", "-p", "Hi", "--json").json["error"]
        assert (
            error["class"] == "no_agent"
            and "have ollama:qwen3:latest, llamacpp:scripted." in error["message"]
        )
        assert "aahub config set model ollama:qwen3:latest" in error["recovery"]
        terminal = sandbox.terminal("chat", "-p", "Hi")
        terminal.answer("Which model?", "3")
        terminal.answer("from 1 to 2", "2")
        terminal.answer("from now on?", "")
        assert terminal.wait() == 0 and model.last.model == "scripted" and "warning" not in terminal.text
    assert 'model = "llamacpp:scripted"' in sandbox.read(sandbox.aahub_home / "config.toml")


def test_a_task_that_names_its_model_is_not_warned_of_the_settings(hub, model):
    hub.config.write_text(hub.config.read_text().replace('model = "local:scripted"', ""))
    task = hub.run(model="local:scripted")
    assert (task.error, task.warnings) == (None, [])
    os.environ["LLAMA_ARG_PORT"] = model.url.rpartition(":")[2]
    assert "llamacpp:scripted" in hub.run().error.message


@pytest.mark.parametrize(
    ("variables", "address"),
    [
        ({"OLLAMA_HOST": ""}, "http://127.0.0.1:11434/v1"),
        ({"OLLAMA_HOST": "0.0.0.0"}, "http://127.0.0.1:11434/v1"),
        ({"OLLAMA_HOST": ' ":1234" '}, "http://127.0.0.1:1234/v1"),
        ({"OLLAMA_HOST": "::"}, "http://[::1]:11434/v1"),
        ({"OLLAMA_HOST": "https://gpu.lan/ollama/"}, "https://gpu.lan:443/ollama/v1"),
        ({"OLLAMA_HOST": "gpu:port"}, None),
        ({"LLAMA_ARG_HOST": "", "LLAMA_ARG_PORT": ""}, "http://127.0.0.1:8080/v1"),
        ({"LLAMA_ARG_HOST": "gpu", "LLAMA_ARG_PORT": "81"}, "http://gpu:81/v1"),
        ({"LLAMA_ARG_HOST": "/run/llama.sock"}, None),
        ({"LLAMA_ARG_PORT": "99999"}, None),
    ],
)
def test_a_server_is_where_its_own_variables_put_it(variables, address):
    os.environ.update(variables)
    name = "ollama:x" if "OLLAMA_HOST" in variables else "llamacpp:x"
    if address:
        assert choose_model(Settings(), name).settings.base_url == address
    else:
        with pytest.raises(HubError, match=next(iter(variables))):
            choose_model(Settings(), name)


@pytest.mark.parametrize(
    ("provider", "pages", "configured", "window", "warning"),
    [
        ("ollama", loaded(4_096), None, 4_096, "OLLAMA_CONTEXT_LENGTH"),
        ("ollama", loaded(4_096), 4_096, 4_096, None),
        ("ollama", loaded(8_192), 32_768, 8_192, "8192 tokens, not 32768"),
        ("ollama", loaded(65_536), 20_000, 20_000, None),
        ("ollama", on_paper(), None, 4_096, "only 4,096"),
        ("ollama", on_paper(parameters="stop   x\nnum_ctx   65536"), None, 40_960, None),
        ("ollama", on_paper(remote_host="https://example.com"), None, 40_960, None),
        ("llamacpp", props(4_096), None, 4_096, "-c 32768"),
        ("llamacpp", {"/props": (200, "<html>")}, None, 16_384, None),
        ("mine", props(65_536), None, 65_536, None),
        ("mine", loaded(32_768), None, 32_768, None),
    ],
)
def test_the_window_is_asked_of_the_server(hub, provider, pages, configured, window, warning):
    serve(hub, provider, pages, **({"context_window": configured} if configured else {}))
    task = hub.run()
    assert task.error is None and window_of(hub) == window and f"{window} tokens" in hub.model.last.system
    assert [warning in text for text in task.warnings] == ([True] if warning else [])


def test_a_small_window_carries_work_and_a_restart_with_more_is_noticed(hub, model, sandbox):
    serve(hub, "ollama", loaded(4_096))
    for number in range(8):
        sandbox.write(f"{number}.txt", WORDS * 200)
    model.aside(lambda request: not request.tools, "## Goal\nRead.\n## Progress\nSome.")
    model.script(*(Read(f"{number}.txt") for number in range(8)), Write("out", "x"), "Read them.")

    async def drive(conversation):
        assert await conversation.send(said("Read all")) == "Read them." and sandbox.read("out") == "x"
        assert max(event.context_tokens or 0 for event in hub.of_type("token_usage")) < 4_096
        with pytest.raises(HubError) as refused:
            await conversation.send(said(WORDS * 400))
        assert "OLLAMA_CONTEXT_LENGTH" in refused.value.failure.recovery
        model.pages = loaded(32_768)
        assert await conversation.send(said(WORDS * 400)) and window_of(hub) == 32_768

    hub.chat(drive)
    assert hub.of_type("compaction")


def size_of(request):
    return 900 + sum(len(text.split()) + 4 for _, text in request.messages)


def read_files(hub, sandbox, usage, content=WORDS * 80, lead=()):
    """Read eight files through a server that counts a request as `usage` says."""
    serve(hub, "ollama")
    done = set()

    def answer(request):
        counts = usage(request)
        if not request.tools or request.body.get("max_tokens") == 1:
            return Reply("## Goal\nRead.\n## Progress\nSome.", usage=counts)
        if counts.prompt == 4_090:
            return Reply(Write("blind", "x"), usage=counts)
        done.add(name := sandbox.write(f"{len(done)}.txt", content).name)
        return Reply(*lead, Read(name) if len(done) <= 8 else "Done.", usage=counts)

    hub.model.default = answer
    return hub.run()


def test_a_silent_cut_is_noticed_and_its_answer_is_not_acted_on(hub, sandbox):
    task = read_files(hub, sandbox, lambda request: Usage(input=min(size_of(request), 4_090)))
    assert task.error is None and window_of(hub) == 4_096 and "4096 tokens, not 16384" in task.warnings[0]
    assert hub.of_type("compaction") and not (sandbox.project / "blind").exists()


def test_a_request_that_is_cut_and_cannot_shrink_fails_with_the_fix(hub, model):
    serve(hub, "ollama")
    model.default = Reply(Write("blind", "x"), usage=Usage(input=2_048))
    task = hub.run(WORDS * 400)
    assert task.error.class_ == "context_overflow" and "OLLAMA_CONTEXT_LENGTH" in task.error.recovery
    assert not task.changed_files and len(model.requests) == 2


@pytest.mark.parametrize("counts", ["with its cache", "cache apart", "without its cache"])
def test_a_cache_is_not_taken_for_a_cut(hub, sandbox, counts):
    cached = [0]

    def usage(request):
        old, cached[0] = min(cached[0], size_of(request) - 1), size_of(request)
        new = Usage(input=cached[0] - old, cache_read=0 if counts == "without its cache" else old)
        if counts == "cache apart":
            new.input -= old
        return new

    task = read_files(hub, sandbox, usage, content="a b c d e f g h i j\n" * 110)
    assert (task.error, task.warnings, window_of(hub)) == (None, [], 16_384)
    assert sum(request.body.get("max_tokens") == 1 for request in hub.model.requests) <= 1


def test_a_local_server_of_any_name_gets_the_limit_that_ollama_heeds(hub, model):
    serve(hub, "mine", max_output_tokens=500)
    assert hub.run().error is None and model.last.body["max_tokens"] == 500


def test_dropped_thinking_and_text_of_few_tokens_are_not_taken_for_a_cut(hub, model, sandbox):
    serve(hub, "llamacpp")
    sandbox.write("ruled", "=" * 6_000)
    model.script(
        Reply(Think(WORDS * 100), Read("ruled"), usage=Usage(input=1_200)),
        Reply("One.", usage=Usage(input=2_300)),
        Reply("Two.", usage=Usage(input=1_320)),
    )

    async def drive(conversation):
        assert [await conversation.send(said(text)) for text in ("Go", "Again")] == ["One.", "Two."]

    assert not hub.chat(drive).warnings and len(model.requests) == 3


@pytest.mark.parametrize(
    ("provider", "status", "refusal", "fix"),
    [
        ("llamacpp", 500, "tools param requires --jinja flag", "with --jinja"),
        ("llamacpp", 500, "Jinja Exception: roles must alternate", "--chat-template-file"),
        ("llamacpp", 400, "model 'qwen3' not found", "/v1/models"),
        ("ollama", 400, "registry.ollama.ai/library/qwen3:latest does not support tools", "takes tools"),
        ("ollama", 404, "model 'qwen3' not found", "ollama pull qwen3"),
        ("ollama", 500, "model requires more system memory (9 GiB) than is available", "smaller model"),
    ],
)
def test_a_known_refusal_gets_its_fix_and_no_retry(hub, model, provider, status, refusal, fix):
    serve(hub, provider)
    model.default = Fail(status, message=refusal)
    assert fix in hub.run().error.recovery and len(model.requests) == 1


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, message='"qwen3" does not support thinking'),
        Fail(500, message="Jinja Exception: Unexpected reasoning effort high. Supported types are xhigh"),
    ],
)
def test_an_unknown_level_of_thinking_is_left_out(hub, model, refusal):
    serve(hub, "ollama")
    model.script(refusal, Call("ls"), "Done.")
    task = hub.run(effort="high")
    assert [request.body.get("reasoning_effort") for request in model.requests] == ["high", None, None]
    assert task.error is None and "thinking auto" in task.warnings[0]


def shown(events, *, thinking):
    """What a client holds that drops a message's tokens at a retry."""
    text = ""
    for event in events:
        if event.type == "notice" and event.level == "retry":
            text = ""
        elif event.type == "token" and event.thinking == thinking:
            text += event.text
    return text


def test_a_reply_with_only_a_closing_tag_is_split(hub, model):
    model.script(
        [Say("I should look.\n</think>\n\n", pieces=9), Call("ls")],
        Say('Maybe {"name": "ls"}? No.</think>It is empty.', pieces=20),
    )
    thread = (task := hub.run()).session_id
    assert task.result == shown(hub.events, thinking=False) == "It is empty."
    assert shown(hub.events, thinking=True) == 'I should look.\nMaybe {"name": "ls"}? No.'
    assert len(hub.of_type("notice")) == 1
    hub.run("Again", resume=thread)
    assert_only_grows(model.requests)
    assert "<think>\nI should look.\n</think>" in model.last.text


@pytest.mark.parametrize(
    "text",
    [
        "Strip the </think> tag.",
        "It ends at `x</think>`.",
        'Split at "</think>".',
        "Like so:\n```\n</think>\n```",
        "It is <think>a</think> b.",
        "<tool_call><function=write_file><parameter=content>\n</think>\n",
    ],
)
def test_a_tag_that_is_spoken_of_stays(text):
    assert split_thought(text) is None


@given(
    st.lists(st.sampled_from(["</think>", "</th", "ink>", "<", "a", " ", "\n", "`", "```"])), st.booleans()
)
def test_the_stream_shows_the_answer_that_is_stored(pieces, is_expected):
    events = []
    stream = ThoughtStream(events.append, is_expected=is_expected)
    for piece in pieces:
        stream.take(Token(text=piece))
    stream.end()
    text = "".join(pieces)
    assert shown(events, thinking=False).strip() == (split_thought(text) or ("", text))[1].strip()
