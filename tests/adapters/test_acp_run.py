"""An ACP agent that aahub knows only by its command. OpenCode stands in for one."""

import json

import pytest

from tests.support import Shell, Write


def add_agent(sandbox, *command):
    sandbox.write(sandbox.aahub_home / "config.toml", f"[agents.other]\ncommand = {json.dumps(command)}\n")


@pytest.mark.real_cli
def test_what_it_asks_is_decided_and_the_rest_is_reported(sandbox, model):
    sandbox.install("opencode", model)
    sandbox.env["OPENCODE_PERMISSION"] = '{"bash": "ask"}'
    add_agent(sandbox, "opencode", "acp")
    model.script(Write("unasked", "x"), Shell("ls; exit 3"), Shell("touch refused"), "Again.")
    options = ["--agent", "other", "--model", "local/scripted", "--allow", "exit *"]
    events = sandbox.aahub("run", "/init", *options, "--mode", "json").events
    reply = sandbox.aahub("tasks", "reply", "last", "Go on", "--json").ok().json

    results = [event["tool_result"] for event in events if event["type"] == "tool_result"]
    endings = [(result["outcome"], result["exit_code"]) for result in results]
    assert endings == [("ok", None), ("failed", 3), ("rejected", None)]
    assert events[-1]["error"]["class"] == "denied"
    assert any("unasked` without asking" in event["text"] for event in events if event["type"] == "notice")
    assert sandbox.git("status", "--short") == "?? unasked\n"
    assert reply["result"] == "Again."
    assert model.last.texts("user") == ["Task: /init", "Go on"]


@pytest.mark.slow
@pytest.mark.parametrize("limit", [("--access", "read"), ("--permission-policy", "policy.json")])
def test_a_limit_that_it_may_ignore_is_refused(sandbox, limit):
    sandbox.write("policy.json", '{"rules": [{"tool": "execute", "match": "rm *", "decision": "deny"}]}')
    add_agent(sandbox, str(sandbox.program("other", "touch started")))
    task = sandbox.aahub("run", "Go", "--agent", "other", *limit, "--json").json

    assert task["error"]["class"] == "unsupported"
    assert not (sandbox.project / "started").exists()


@pytest.mark.slow
def test_a_command_that_does_not_speak_acp_shows_its_output(sandbox):
    sandbox.program("other", "echo hello; echo 'unknown flag --acp' >&2; exit 2")
    add_agent(sandbox, "other", "--acp")
    error = sandbox.aahub("run", "Go", "--agent", "other", "--json").json["error"]

    assert error["class"] == "crashed" and "unknown flag --acp" in error["message"]
