import base64
import json
import time
from datetime import datetime

import pytest

from tests.support import AGENTS, Quota, clis

pytestmark = pytest.mark.real_cli


def snapshot(*folders):
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def by_id(sandbox, *args, **options):
    return {
        agent["id"]: agent
        for agent in sandbox.aahub("agents", "--json", *args, **options).ok().json["agents"]
    }


def test_all_four_are_found_under_a_bare_path_and_nothing_outside_changes(sandbox, model):
    nvm = sandbox.home / ".nvm/versions/node/v22.0.0/bin"
    nvm.mkdir(parents=True)
    for agent in AGENTS:
        sandbox.install(agent, model)
    for name in ("node", *clis.COMMANDS.values()):
        (sandbox.bin / name).rename(nvm / name)
    before = snapshot(sandbox.home, sandbox.tmp, sandbox.project)

    agents = by_id(sandbox)

    assert snapshot(sandbox.home, sandbox.tmp, sandbox.project) == before
    assert (model.requests, model.outside, sandbox.processes()) == ([], [], [])
    assert [agents[agent]["state"] for agent in AGENTS] == ["selected", "available", "available", "available"]
    pinned = json.loads((clis.BIN.parents[1] / "package.json").read_text(encoding="utf-8"))
    versions = {*pinned.get("dependencies", {}).values(), *pinned.get("devDependencies", {}).values()}
    assert {agents[agent]["version"] for agent in AGENTS} <= versions
    assert all(all(agents[agent]["capabilities"].values()) for agent in AGENTS)
    assert clis.DUMMY_KEY not in json.dumps(agents)
    assert sandbox.aahub("run", "Hello", "--agent", "codex", "--json").ok().json["result"] == "Done."


def test_a_fresh_home_stays_empty_and_no_agent_is_picked(sandbox, model):
    for agent in AGENTS:
        clis.put_on_path(sandbox, agent)
    sandbox.env["HTTPS_PROXY"] = model.url
    agents = by_id(sandbox)
    assert [*sandbox.home.iterdir(), *sandbox.tmp.iterdir()] == []
    assert [agents[agent]["state"] for agent in ("codex", "gemini", "opencode")] == [
        "blocked",
        "blocked",
        "degraded",
    ]


def test_a_first_run_names_the_way_on_and_a_terminal_asks(sandbox, model):
    sandbox.install("claude-code", model)
    refused = sandbox.aahub("run", "Hello")
    assert refused.code == 3 and "--agent claude-code" in refused.stderr and not model.requests
    terminal = sandbox.terminal("run", "Hello")
    terminal.answer("Use Claude Code?", "y")
    assert terminal.wait() == 0, terminal.text
    assert sandbox.aahub("run", "Hello", "--json").ok().json["agent"] == "claude-code"


def test_a_lock_out_is_read_from_the_clis_own_sessions(sandbox, model):
    sandbox.install("claude-code", model, subscription=True)
    sandbox.install("codex", model)
    resets_at = int(time.time()) + 7200
    model.script(Quota(resets_at=resets_at))
    for agent in ("claude-code", "codex"):
        sandbox.bare(agent, "Hello")
    asked = len(model.requests)
    agents = by_id(sandbox)
    for agent in (agents["claude-code"], agents["codex"]):
        assert (agent["state"], agent["is_default"], agent["limits"]["spent"]) == ("degraded", False, True)
        assert datetime.fromisoformat(agent["limits"]["resets_at"]).timestamp() == resets_at
    assert sandbox.aahub("run", "Hello").code == 3
    assert len(model.requests) == asked


def test_claude_code_is_paid_for_the_way_that_the_user_chose(sandbox, model):
    sandbox.install("claude-code", model)
    login = {
        "accessToken": "plan-token",
        "expiresAt": (time.time() + 86_400) * 1000,
        "scopes": ["user:inference"],
    }
    sandbox.write(sandbox.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    sandbox.bare("claude-code", "Hello").ok()
    assert model.last.key == clis.DUMMY_KEY  # the hazard: by itself it takes the key
    asked = len(model.requests)

    refused = sandbox.aahub("run", "Hello", "--agent", "claude")
    assert refused.code == 3 and "would use ANTHROPIC_API_KEY" in refused.stderr
    assert len(model.requests) == asked

    terminal = sandbox.terminal("run", "Hello", "--agent", "claude")
    terminal.answer("always use?", "1")
    assert terminal.wait() == 0, terminal.text
    sandbox.aahub("run", "Hello", "--agent", "claude").ok()
    assert {request.key for request in model.requests[asked:]} == {"plan-token"}

    sandbox.aahub("agents", "billing", "claude", "api_key").ok()
    sandbox.aahub("run", "Hello", "--agent", "claude").ok()
    assert model.last.key == clis.DUMMY_KEY


def test_codex_is_paid_for_the_way_that_the_user_chose(sandbox, model):
    sandbox.install("codex", model)
    config = sandbox.home / ".codex/config.toml"
    text = sandbox.read(config).replace('env_key = "LOCAL_KEY"', "requires_openai_auth = true")
    sandbox.write(config, f'chatgpt_base_url = "{model.url}/backend-api/"\n{text}')
    claims = json.dumps({"https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}).encode()
    tokens = {
        "id_token": f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln",
        "access_token": "plan-token",
        "refresh_token": "none",
        "account_id": "account",
    }
    login = {
        "auth_mode": "chatgpt",
        "tokens": tokens,
        "last_refresh": datetime.now().astimezone().isoformat(),
    }
    sandbox.write(sandbox.home / ".codex/auth.json", json.dumps(login))
    sandbox.env["CODEX_API_KEY"] = "stray-key"
    sandbox.bare("codex", "Hello").ok()
    assert model.last.key == "stray-key"

    assert sandbox.aahub("run", "Hello", "--agent", "codex").code == 3
    for choice, access, key in (("subscription", "read", "plan-token"), ("api_key", "full", "stray-key")):
        sandbox.aahub("agents", "billing", "codex", choice).ok()
        sandbox.aahub("run", "Hello", "--agent", "codex", "--access", access).ok()
        assert model.last.key == key


def test_opencode_takes_the_credential_that_is_reported(sandbox, model):
    sandbox.install("opencode", model)
    del sandbox.env["OPENCODE_MODELS_PATH"]  # the catalogue names each vendor's variable
    provider = {"options": {"baseURL": f"{model.url}/v1"}, "models": {"scripted": {}}}
    config = {
        "model": "anthropic/scripted",
        "enabled_providers": ["anthropic"],
        "provider": {"anthropic": provider},
    }
    sandbox.write(sandbox.home / ".config/opencode/opencode.json", json.dumps(config))
    login = {
        "type": "oauth",
        "access": "plan-token",
        "refresh": "none",
        "expires": int(time.time() + 86_400) * 1000,
    }
    sandbox.write(sandbox.home / ".local/share/opencode/auth.json", json.dumps({"anthropic": login}))
    sandbox.env["ANTHROPIC_API_KEY"] = "stray-key"
    assert "would use ANTHROPIC_API_KEY" in sandbox.aahub("run", "Hello", "--agent", "opencode").stderr

    sandbox.aahub("agents", "billing", "opencode", "api_key").ok()
    sandbox.aahub("run", "Hello", "--agent", "opencode").ok()
    assert model.last.key == "stray-key"
    asked = len(model.requests)
    sandbox.aahub("agents", "billing", "opencode", "subscription").ok()
    sandbox.aahub("run", "Hello", "--agent", "opencode")
    assert "stray-key" not in {request.key for request in model.requests[asked:]}
