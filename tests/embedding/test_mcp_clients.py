"""Each real CLI as the client, registered by the very line that the docs give."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import tomlkit

from adapters.settings.restrictions import merged
from tests.embedding.docs import blocks
from tests.embedding.mcp_client import mcp_call
from tests.support import Call, Say, Shell, Wait, Write, clis
from tests.support.hooks import set_up


def register(sandbox, agent):
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    (line,) = (line for line in lines if line.startswith(f"{clis.COMMANDS[agent]} mcp add"))
    if agent == "gemini":
        line = line.replace("--scope user", "--scope user -e 'LOCAL_KEY=$LOCAL_KEY'")
    sandbox.cli(agent, *shlex.split(line)[1:]).ok()


def tool(agent, name, /, **arguments):
    return mcp_call(agent, "aahub", name, **arguments)


def last_report(request):
    text = request.tool_results[-1]
    report = re.search(r'{\s*"id"', text)
    assert report, text
    return json.JSONDecoder().raw_decode(text, report.start())[0]


@pytest.mark.real_cli
def test_claude_code_has_codex_write_a_file(sandbox, model):
    sandbox.install("claude-code", model)
    sandbox.install("codex", model)
    register(sandbox, "claude-code")

    def wait_or_answer(request):
        task = last_report(request)
        if task["status"] in ("queued", "running"):
            return tool("claude-code", "wait_for_task", task=task["id"])
        return Say(f"{task['agent']} {task['status']}: {task['result']} {task['changed_files']}")

    model.script(
        Call("ToolSearch", {"query": "aahub"}),
        tool("claude-code", "delegate", agent="codex", prompt="Write hello.txt", brief="current"),
        *[wait_or_answer] * 6,
        api="anthropic",
    )
    codex = model.script(Write("hello.txt", "from Codex\n"), Say("Written."), api="openai-responses")
    result = sandbox.bare(
        "claude-code", "Have Codex greet us. Never use emoji.", "--allowedTools", "mcp__aahub"
    )

    assert result.ok().events[-1]["result"] == "codex succeeded: Written. ['hello.txt']"
    assert sandbox.read("hello.txt") == "from Codex\n"
    assert "Never use emoji." in codex.requests[0].user_text


@pytest.mark.real_cli
@pytest.mark.parametrize("agent", ["codex", "gemini", "opencode"])
def test_a_task_outlives_the_cli_that_delegated_it(agent, sandbox, model):
    sandbox.install(agent, model)
    sandbox.install("hub", model, api="anthropic")
    register(sandbox, agent)
    if agent == "codex":
        config = sandbox.home / ".codex/config.toml"
        (extra,) = blocks("toml")[:1]
        extra = extra.replace("ANTHROPIC_API_KEY", "LOCAL_KEY")
        extra += "required = true\n"  # or on a busy machine Codex may not wait for the server
        sandbox.write(config, config.read_text(encoding="utf-8").replace("[mcp_servers.aahub]\n", extra))
    pause = Wait()
    model.script(pause, Write("made.txt", "made\n"), Say("Made."), api="anthropic")
    delegate = tool(agent, "delegate", agent="hub", prompt="Make it")
    is_late = agent == "opencode" and clis.OPENCODE_VERSION == 2

    def once_offered(request):
        """OpenCode 2 does not wait for its servers, and names their tools in a later message."""
        if any("(no output)" not in result for result in request.tool_results):
            return Say("Sent.")
        return Shell("sleep 0.5") if is_late and "tools.aahub." not in request.text else delegate

    caller = model.script(*[once_offered] * (100 if is_late else 2), api=clis.APIS[agent])

    sandbox.bare(agent, "Delegate it").ok()
    pause.release()
    task = sandbox.aahub("tasks", "wait", last_report(caller.requests[-1])["id"], "--json").ok().json
    assert (task["access"], task["changed_files"]) == ("edit", ["made.txt"])


@pytest.mark.real_cli
def test_after_setup_codex_s_own_model_finds_the_tools_and_delegates(sandbox, model):
    sandbox.install("codex", model, default_model=True)
    sandbox.install("hub", model)
    own = sandbox.aahub_home / "config.toml"  # Codex gives its servers no keys
    sandbox.write(own, sandbox.read(own).replace('api_key_env = "LOCAL_KEY"\n', ""))
    set_up(sandbox, "codex")
    page = (Path(__file__).parents[2] / "docs/setup.md").read_text(encoding="utf-8")
    (advised,) = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    config = sandbox.home / clis.SETTINGS["codex"]
    sandbox.write(config, tomlkit.dumps(merged(*map(tomllib.loads, (sandbox.read(config), advised)))))
    look = Call("exec", "text(ALL_TOOLS.map(tool => tool.name))", free_text=True)
    delegate = tool("codex", "delegate", agent="hub", prompt="Say hello")
    caller = model.script(look, delegate, Say("Sent."), api="openai-responses")
    model.script(Say("Hello."), api="openai-chat")

    sandbox.bare("codex", "Have the built-in agent say hello").ok()
    first, looked, _ = caller.requests
    assert "mcp__aahub: Delegate work" in first.text and "mcp__aahub__delegate" in looked.tool_results[0]
    task = sandbox.aahub("tasks", "wait", "last", "--json").ok().json
    assert (task["result"], task["cwd"]) == ("Hello.", str(sandbox.project))
