"""The scripted model is good enough for the real CLIs and for the vendors' own SDKs."""

import pytest

from tests.support import Call, Read, Reply, Say, Shell, Think, Usage, Write, clis


def test_bare_cli_follows_a_script(agent, sandbox, model):
    script = model.script(
        Shell("echo $PATH > path.txt"), Write("note.txt", "hello\n"), Read("README.md"), Say("All done.")
    )
    sandbox.bare(agent, "Task: follow the script").ok()

    assert str(sandbox.bin) in sandbox.read("path.txt")
    assert "/usr/" not in sandbox.read("path.txt").replace(str(sandbox.root), "")
    assert sandbox.read("note.txt") == "hello\n"
    assert [request.client for request in script.requests] == [agent] * 4
    assert "follow the script" in model.last.user_text
    assert "# Project" in model.last.tool_results[-1]
    assert model.outside == []


def test_opencode_2_starts_only_where_its_service_is_off(sandbox, model):
    sandbox.program("opencode", clis.without_service(sandbox.program("stand-in", "echo started")))
    assert sandbox.cli("opencode", "--version").stdout == "started\n"
    assert sandbox.cli("opencode", "run").code == 97
    clis.configure("opencode", sandbox, model, version=2)
    assert sandbox.cli("opencode", "run").stdout == sandbox.cli("opencode").stdout == "started\n"
    for moved in ("HOME", "XDG_CONFIG_HOME", "OPENCODE_CONFIG_DIR"):
        assert sandbox.cli("opencode", env={moved: sandbox.tmp}).code == 97
    for command in ("service start", "serve --service", "pair"):
        assert sandbox.cli("opencode", *command.split()).code == 97


def sdk_model(api, url):
    from pydantic_ai.models import anthropic, google, openai
    from pydantic_ai.providers import infer_provider_class

    model_class, vendor = {
        "anthropic": (anthropic.AnthropicModel, "anthropic"),
        "google": (google.GoogleModel, "google"),
        "openai-chat": (openai.OpenAIChatModel, "openai"),
        "openai-responses": (openai.OpenAIResponsesModel, "openai"),
    }[api]
    return model_class("scripted", provider=infer_provider_class(vendor)(api_key="dummy", base_url=url))


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses", "google"])
async def test_sdk_reads_whole_and_streamed_replies(api, model):
    from pydantic_ai import ModelRequest, direct

    reply = Reply(Think("Hm."), "Hello there.", Shell("ls"), Call("other"), usage=Usage(7, 3, cache_read=20))
    model.script(reply, reply)
    client, messages = sdk_model(api, model.base_url(api)), [ModelRequest.user_text_prompt("Hi")]

    whole = await direct.model_request(client, messages)
    async with direct.model_request_stream(client, messages) as stream:
        async for _ in stream:
            pass

    for response in (whole, stream.get()):
        assert (response.thinking, response.text) == ("Hm.", "Hello there.")
        calls = [(call.tool_name, call.args_as_dict()) for call in response.tool_calls]
        assert calls == [("execute", {"command": "ls"}), ("other", {})]
        usage = response.usage
        assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (27, 20, 3)
    assert [(request.api, request.user_text) for request in model.requests] == [(api, "Hi")] * 2
