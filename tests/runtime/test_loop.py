import base64
import json

import anyio
import pytest

from hub.runtime import connection
from schemas.errors import HubError
from schemas.task import PromptPart
from tests.support import Call, Cut, Fail, Hang, Quota, Read, Reply, Say, Shell, Think, Usage, Wait, Write

PNG = b"\x89PNG\r\n\x1a\n" + b"\0" * 40


def said(text):
    return [PromptPart("human", text)]


@pytest.fixture
def waits(monkeypatch):
    """The retry policy's pauses, which are skipped."""
    seconds = []

    class Clock:
        to_thread = anyio.to_thread

        async def sleep(self, wait):
            seconds.append(wait)

    monkeypatch.setattr(connection, "anyio", Clock())
    return seconds


def test_a_turn_streams_thinks_calls_tools_and_counts_cached_tokens(api, hub, model, sandbox):
    model.script(
        [Think("Let me see."), Say("Writing."), Write("a.txt", "héllo\n"), Shell("cat a.txt")],
        Reply(Say("All done.", pieces=3), usage=Usage(input=20, output=5, cache_read=300)),
    )
    task = hub.run("Make a.txt")
    assert (task.status, task.result, task.changed_files) == ("succeeded", "All done.", ["a.txt"])
    assert sandbox.read("a.txt") == "héllo\n"
    assert "Created a.txt" in model.last.tool_results[0] and "llo" in model.last.tool_results[1]
    assert (task.usage.input_tokens, task.usage.cache_read_tokens) == (420, 300)
    tokens = hub.of_type("token")
    assert "".join(token.text for token in tokens if token.thinking) == "Let me see."
    assert [token.text for token in tokens[-3:]] == ["All", " do", "ne."]
    assert model.last.key == sandbox.env["LOCAL_KEY"]
    for fact in ("scripted", "provider: local", "200000", "Access level: full"):
        assert model.last.system.count(fact) == 1


@pytest.mark.slow
def test_a_thread_goes_on_under_another_api(api, hub, model):
    model.script([Think("Hm."), Shell("echo marker")], "First.")
    first = hub.run()
    hub.use("anthropic" if api != "anthropic" else "google")
    assert hub.run("Again", resume=first.session_id).status == "succeeded"
    assert "marker" in model.last.tool_results[0] and "First." in model.last.texts("assistant")


def test_images_reach_only_a_model_that_takes_them(api, hub, model, sandbox):
    sandbox.write("logo.png", PNG)
    encoded = base64.b64encode(PNG).decode()
    for takes in (True, False):
        hub.set("providers.local.images", takes)
        results = hub.results(Read("logo.png"))
        assert (encoded in json.dumps(model.last.body)) == takes
    assert "not set to take images" in results[0]


def test_retry_after_is_honoured_and_a_cut_stream_is_retried(api, hub, model, waits):
    model.script(Fail(429, {"retry-after": "7"}), Fail(503), Cut(), "Whole.")
    assert hub.run().result == "Whole."
    assert len(model.requests) == 4 and waits[0] == 7 and len(waits) == 3
    assert [event.text for event in hub.of_type("message")] == ["Whole."]


def test_a_stream_that_ends_cleanly_but_early_is_no_answer(api, hub, model, waits):
    model.script(Cut(clean=True), "Whole.")
    assert hub.run().result == "Whole."


@pytest.mark.parametrize(
    ("step", "error_class", "requests"),
    [(Fail(401), "auth", 1), (Quota(), "quota", 1), (Fail(500, times=99), "agent_error", 5)],
)
def test_failures_have_their_class(api, hub, model, waits, step, error_class, requests):
    model.script(step)
    assert hub.run().error.class_ == error_class
    assert len(model.requests) == requests


def test_a_server_that_is_down_is_named(hub, model, waits):
    model.close()
    error = hub.run().error
    assert error.class_ == "network" and model.url in error.recovery


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Model .* is deprecated")
def test_anthropic_gets_cache_marks_and_the_thinking_level(hub, model):
    hub.use("anthropic")
    hub.set("model", "local:claude-sonnet-4-5")
    hub.set("thinking", "high")
    hub.run()
    assert "cache_control" in json.dumps(model.last.body["system"])
    assert model.last.body["thinking"]["type"] == "enabled"


def test_a_local_model_gets_the_thinking_level(hub, model):
    hub.set("thinking", "low")
    hub.run()
    assert model.last.body["reasoning_effort"] == "low"


def test_a_provider_without_a_key_never_gets_a_vendors(api, hub, model, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "vendor-dummy-key")
    hub.set("providers.local", {"api": api, "base_url": model.base_url(api)})
    assert hub.run().status == "succeeded"
    assert "vendor-dummy-key" not in str(model.last.headers)


def test_mistakes_go_back_as_short_corrections(hub, sandbox):
    results = hub.results(
        Call("read_file", '{"path": '),
        Call("read_file", "[1]"),
        Call("read_file", {"limit": 1}),
        Call("teleport"),
        *[Shell("echo x >> log")] * 4,
        Reply(Write("half.txt", "cut o"), truncated=True),
    )
    assert "not a valid JSON" in results[0] and "not a valid JSON" in results[1]
    assert "path: Field required" in results[2]
    assert "Unknown tool 'teleport'" in results[3] and "read_file" in results[3]
    assert "Repeated call" in results[6] and "Repeated call" in results[7]
    assert sandbox.read("log") == "x\nx\n"
    assert "output limit" in results[8] and not (sandbox.project / "half.txt").exists()
    assert max(map(len, results)) < 250


def test_a_repeated_call_is_noticed_though_its_tool_restates_it(hub, sandbox):
    results = hub.results(*[Call("glob", {"pattern": f"{sandbox.project}/*.md"})] * 3)
    assert "Repeated call" in results[2]


def test_an_answer_in_another_form_is_the_servers_fault(hub, monkeypatch, waits):
    import httpx2

    async def answer(self, request):
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=b"data: [1]\n\n")

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", answer)
    error = hub.run().error
    assert "not in the form of openai-chat" in error.message and "base_url" in error.recovery


def test_a_call_whose_result_changes_may_be_repeated(hub):
    assert hub.results(*[Shell("echo x >> log; wc -l < log")] * 4)[-1].strip().startswith("4")


def test_reused_call_ids_are_made_unique(hub, model):
    hub.results(Call("ls", id="0"), Call("glob", {"pattern": "*"}, id="0"))
    ids = [message["tool_call_id"] for message in model.last.body["messages"] if message["role"] == "tool"]
    assert len(set(ids)) == 2


def test_the_step_limit_ends_a_runaway(hub, model):
    hub.set("max_steps", 6)
    model.default = Call("ls")
    assert hub.run().error.class_ == "step_limit"
    assert len(model.requests) == 6


def test_an_empty_reply_is_asked_about_then_given_up_on(hub, model):
    model.script(Think("Hm."), "There.")
    assert hub.run().result == "There."
    model.default = Say(" ")
    assert hub.run().error.class_ == "bad_output"


def test_an_answer_that_is_cut_off_is_finished_or_fails(hub, model):
    model.script(Reply("The answer ", truncated=True), "is 42.")
    assert hub.run().result == "The answer is 42."
    model.default = Reply("More", truncated=True)
    assert "length limit" in hub.run().error.message


def test_steering_joins_the_turn_and_an_abort_leaves_the_chat_usable(hub, model):
    wait, hang = Wait(), Hang("Half")
    model.script(wait, "First.", "Steered.", hang, "Back.")

    async def meanwhile(step, act):
        await anyio.to_thread.run_sync(step.reached.wait, 60)
        act()

    async def drive(conversation):
        async with anyio.create_task_group() as group:
            group.start_soon(meanwhile, wait, lambda: (conversation.steer(said("Also this")), wait.release()))
            assert await conversation.send(said("One")) == "Steered."
            group.start_soon(meanwhile, hang, conversation.abort)
            assert await conversation.send(said("Two")) is None
        assert await conversation.send(said("Three")) == "Back."

    hub.chat(drive)
    assert model.last.user_text.count("Also this") == 1 and "interrupted" in model.last.user_text


def test_a_prompt_that_cannot_fit_is_refused_and_not_stored(hub, model):
    hub.use(window=4_000)

    async def drive(conversation):
        with pytest.raises(HubError, match="has room for"):
            await conversation.send(said("word " * 5_000))
        assert await conversation.send(said("Short")) == "Done."

    hub.chat(drive)
    assert [request.user_text for request in model.requests] == ["Short"]


def test_agents_md_is_read_from_the_root_down_and_a_long_one_is_cut(hub, model, sandbox):
    sandbox.write("AGENTS.md", "\ufeffUse tabs.\r\nRun make.\r\n")
    hub.run()
    assert "AGENTS.md:\nUse tabs.\nRun make." in model.last.system
    hub.use(window=8_000)
    sandbox.write("app/AGENTS.md", "Inner rule. " * 2_000)
    sandbox.project /= "app"
    task = hub.run()
    assert "Inner rule." in model.last.system and len(model.last.system) < 6_000
    assert any("too long" in warning for warning in task.warnings)
