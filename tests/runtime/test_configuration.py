import json
import socket
import sys
from pathlib import Path

import pytest

from hub.agents.status import list_agents
from hub.config.providers import choose_model
from hub.config.settings import load_settings, validate
from schemas.errors import HubError
from schemas.policy import Decision, Rule
from tests.support import Call, Shell

APPROVE = Decision(decision="approve")
SERVER = str(Path(__file__).with_name("mcp_server.py"))


def write(key, value):
    return Call("config_write", {"key": key, "value": value})


def test_config_read_shows_no_url_key_or_command(hub, model, sandbox):
    hub.set("mcp_servers.off", {"command": "/opt/private/server", "enabled": False})
    (shown,) = hub.results(Call("config_read"), access="read")
    assert json.loads(shown)["model"] == "local:scripted" and json.loads(shown)["mcp_servers"] == ["off"]
    assert not any(
        text in shown for text in (model.url, "LOCAL_KEY", sandbox.env["LOCAL_KEY"], "/opt/private")
    )


def test_config_write_asks_even_with_full_access_and_applies_at_once(hub, model):
    model.script(write("model", "local:other"))
    assert hub.run().error.class_ == "denied" and load_settings().model == "local:scripted"
    hub.results(
        write("model", "local:other"), write("thinking", "high"), answers=[APPROVE] * 2, model="local:x"
    )
    assert [request.model for request in model.requests[-3:]] == ["x", "other", "other"]
    assert "Model: other" in model.last.system and load_settings().thinking == "high"


def test_config_write_also_switches_a_role_that_has_its_own_model(hub, model):
    hub.set("roles.default.model", "local:own")
    hub.results(write("model", "local:other"), answers=[APPROVE])
    assert [request.model for request in model.requests] == ["own", "other"]


def test_config_write_cannot_touch_what_is_the_users(hub, sandbox):
    before = hub.config.read_bytes()
    calls = [
        write("providers.local.base_url", "http://127.0.0.1:9/v1"),
        write("providers.local.api_key_env", "OTHER"),
        write("agents.codex.path", "/bin/sh"),
        write("compaction.before_hook", "sh"),
        write("tools.virtual_paths", "false"),
        write("mcp_servers.x.command", "sh"),
        write("mcp_servers.x", {"url": "http://127.0.0.1:9", "token_env": "LOCAL_KEY"}),
        write("mcp_servers.x", {"command": "sh", "pass_env": ["LOCAL_KEY"]}),
        write("mcp_servers.x", {"url": "http://me:hunter2hunter2@127.0.0.1:9"}),
        write("mcp_servers.x", {"command": "server", "args": [sandbox.env["LOCAL_KEY"]]}),
        write("model", "nowhere:x"),
        write("thinking", "very"),
    ]
    results = hub.results(calls, answers=[APPROVE])
    assert all(result.startswith("Error:") for result in results) and not hub.asked
    assert hub.config.read_bytes() == before


def test_an_edit_applies_on_the_next_call_and_a_broken_one_does_not(hub, model):
    def then(change, step):
        return lambda request: (change(), step)[1]

    model.script(
        then(lambda: hub.set("model", "local:second"), Shell("true")),
        then(lambda: hub.set("model", "unknown:third"), Shell("echo 1")),
        then(lambda: hub.config.write_text("model = ", encoding="utf-8"), Shell("echo 2")),
        Shell("echo 3"),
    )
    task = hub.run()
    assert [request.model for request in model.requests] == ["scripted", *["second"] * 4]
    assert task.status == "succeeded" and sum("last good" in warning for warning in task.warnings) == 2


def test_the_agent_is_blocked_without_a_model_or_its_key(hub, monkeypatch):
    def status():
        return next(agent for agent in list_agents() if agent.id == "hub")

    assert status().state in ("available", "selected")
    monkeypatch.delenv("LOCAL_KEY")
    assert status().state == "blocked" and "LOCAL_KEY" in status().recovery
    hub.config.unlink()
    assert status().state == "blocked" and "config set model" in status().recovery


def test_models_are_resolved_by_provider():
    settings = validate(
        {"model": "ollama:qwen3:8b", "providers": {"ollama": {"context_window": 4096}, "x": {}}}
    )
    choice = choose_model(settings)
    assert (choice.name, choice.api, choice.settings.context_window) == ("qwen3:8b", "openai-chat", 4096)
    assert str(choose_model(settings, "phi")) == "ollama:phi" and choice.find_key() is None
    with pytest.raises(HubError, match="needs both"):
        choose_model(settings, "x:y")


@pytest.mark.slow
def test_an_added_stdio_server_works_under_the_policy_and_may_crash(hub, model, monkeypatch):
    monkeypatch.setenv("SUMS_TOKEN", "dummy-sums-token")
    add = Call("mcp__sums__add", {"a": 2, "b": 3})
    _, rejected, added, crashed = hub.results(
        write("mcp_servers.sums", json.dumps({"command": sys.executable, "args": [SERVER]})),
        add,
        add,
        Call("mcp__sums__crash"),
        access="ask",
        answers=[APPROVE, Decision(decision="reject"), APPROVE],
        rules=[Rule(tool="mcp__sums__crash", decision="allow")],
    )
    assert (
        "mcp__sums__add" not in model.requests[0].tool_names
        and "mcp__sums__add" in model.requests[1].tool_names
    )
    assert rejected.startswith("Rejected") and added == "5; token: False; key: False" and "failed" in crashed
    hub.set("mcp_servers.sums.pass_env", ["SUMS_TOKEN"])
    assert hub.results(add) == ["5; token: True; key: False"]
    assert "full stop." in hub.results(Call("mcp__sums__greet"))[0]  # its output schema would backtrack


@pytest.mark.slow
def test_an_http_server_gets_its_token_and_a_bad_server_is_a_warning(hub, sandbox, monkeypatch):
    monkeypatch.setenv("SUMS_TOKEN", "dummy-sums-token")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        sandbox.start(sys.executable, SERVER, descriptor, "dummy-sums-token", pass_fds=[descriptor])
    servers = {
        "web": {"url": url, "token_env": "SUMS_TOKEN"},
        "open": {"url": url},
        "gone": {"command": "no-such"},
    }
    hub.set("mcp_servers", servers)
    monkeypatch.setenv("HTTP_PROXY", "127.0.0.1:1")  # not for a server on this machine
    assert hub.results(Call("mcp__web__add", {"a": 1, "b": 1}))[0].startswith("2;")
    warned = sorted(
        notice.text.split()[3] for notice in hub.of_type("notice") if "cannot be used" in notice.text
    )
    assert warned == ["gone", "open"]


def test_a_slow_server_is_named_while_it_is_waited_for(hub, monkeypatch):
    monkeypatch.setattr("hub.runtime.tools.mcp.NOTICE_SECONDS", 0.1)
    monkeypatch.setattr("hub.runtime.tools.mcp.START_SECONDS", 1)
    hub.set("mcp_servers.mute", {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]})
    hub.run()
    said = [notice.text for notice in hub.of_type("notice") if "server mute" in notice.text]
    assert said[0].startswith("Waiting for") and "did not start in 1 s" in said[1]
