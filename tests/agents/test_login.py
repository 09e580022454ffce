import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.detection import Machine
from adapters.settings.files import json_object
from hub.agents.billing import payment_for
from hub.agents.catalog import find_adapter
from hub.agents.choose import choose_agent
from hub.agents.status import list_agents
from schemas.errors import HubError

SECRET = "value-of-a-secret"
CLAUDE_LOGIN = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": SECRET}}}
CHATGPT = {".codex/auth.json": {"OPENAI_API_KEY": None, "tokens": {"access_token": SECRET}}}
PROVIDER = {".codex/config.toml": '\ufeffmodel_provider = "x"\r\n[model_providers.x]\r\nenv_key = "X_KEY"'}
GOOGLE = {".gemini/oauth_creds.json": {"access_token": SECRET}}
OPENCODE_AUTH = ".local/share/opencode/auth.json"


def gemini_uses(method):
    auth = json.dumps({"selectedType": method})
    return {".gemini/settings.json": f'{{ // mine\n "security": {{"auth": {auth},}} }}'}


TWO_LOGINS = {OPENCODE_AUTH: {"github-copilot": {"type": "oauth"}, "openrouter": {"type": "api"}}}
LAST_USED = {".local/state/opencode/model.json": {"recent": [{"providerID": "github-copilot"}]}}
CASES = [
    ("codex", {"CODEX_HOME": "~/x"}, {"x/auth.json": {"OPENAI_API_KEY": SECRET}}, "missing", "unknown"),
    ("opencode", {}, TWO_LOGINS, "present", "unknown"),
    ("opencode", {"OPENAI_API_KEY": SECRET}, TWO_LOGINS | LAST_USED, "present", "subscription"),
    ("claude-code", {}, {}, "missing", "unknown"),
    (
        "claude-code",
        {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "ANTHROPIC_API_KEY": ""},
        {},
        "missing",
        "unknown",
    ),
    ("claude-code", {}, {".claude/.credentials.json": {"mcpOAuth": {"a": 1}}}, "missing", "unknown"),
    ("claude-code", {}, {".claude/.credentials.json": '{"claudeAi'}, "unknown", "unknown"),
    ("claude-code", {}, CLAUDE_LOGIN, "present", "subscription"),
    ("claude-code", {"ANTHROPIC_API_KEY": SECRET}, CLAUDE_LOGIN, "present", "api_key"),
    ("claude-code", {"CLAUDE_CODE_USE_BEDROCK": "1"}, {}, "present", "unknown"),
    (
        "claude-code",
        {},
        {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_VERTEX": 1}}},
        "present",
        "unknown",
    ),
    ("claude-code", {}, {".claude/settings.json": {"apiKeyHelper": "get-key"}}, "present", "api_key"),
    ("claude-code", {"CLAUDE_CONFIG_DIR": "/nowhere"}, CLAUDE_LOGIN, "missing", "unknown"),
    ("codex", {"OPENAI_API_KEY": SECRET}, {}, "missing", "unknown"),
    ("codex", {"CODEX_API_KEY": SECRET}, {}, "present", "api_key"),
    ("codex", {}, CHATGPT, "present", "subscription"),
    ("codex", {}, {".codex/auth.json": {"OPENAI_API_KEY": SECRET}}, "present", "api_key"),
    ("codex", {}, PROVIDER | CHATGPT, "missing", "unknown"),
    ("codex", {"X_KEY": SECRET}, PROVIDER, "present", "api_key"),
    ("codex", {}, {".codex/config.toml": 'model_provider = "ollama"'}, "present", "unknown"),
    ("codex", {}, {".codex/config.toml": 'cli_auth_credentials_store = "keyring"'}, "unknown", "unknown"),
    ("codex", {}, {".codex/config.toml": "model ="}, "unknown", "unknown"),
    ("gemini", {}, {}, "missing", "unknown"),
    ("gemini", {}, {".gemini/.env": f"export GEMINI_API_KEY={SECRET}\r\n"}, "present", "api_key"),
    ("gemini", {}, {".env": '# GEMINI_API_KEY=x\nGEMINI_API_KEY=""\n'}, "missing", "unknown"),
    ("gemini", {"GEMINI_API_KEY": SECRET}, gemini_uses("oauth-personal") | GOOGLE, "present", "subscription"),
    ("gemini", {}, gemini_uses("oauth-personal"), "missing", "unknown"),
    ("gemini", {}, gemini_uses("gemini-api-key"), "unknown", "unknown"),
    ("gemini", {"GOOGLE_CLOUD_PROJECT": "p"}, gemini_uses("vertex-ai"), "unknown", "unknown"),
    ("gemini", {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_API_KEY": SECRET}, {}, "present", "api_key"),
    ("opencode", {"GITHUB_TOKEN": SECRET}, {OPENCODE_AUTH: "{}"}, "missing", "unknown"),
    ("opencode", {"OPENROUTER_API_KEY": SECRET}, {}, "present", "api_key"),
    (
        "opencode",
        {},
        {OPENCODE_AUTH: {"openai": {"type": "oauth", "access": SECRET}}},
        "present",
        "subscription",
    ),
    (
        "opencode",
        {},
        {".config/opencode/opencode.jsonc": '/* */{"provider": {"x": {}}}'},
        "present",
        "unknown",
    ),
]


def arrange(computer, env, files):
    os.environ.update(env)
    for path, content in files.items():
        computer.write(path, content)


@pytest.mark.parametrize(("agent", "env", "files", "login", "billing"), CASES)
def test_login_and_billing_come_from_files_and_variables(
    computer, monkeypatch, agent, env, files, login, billing
):
    monkeypatch.setattr(sys, "platform", "linux")
    arrange(computer, env | {"GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(computer.root / "none")}, files)
    findings = find_adapter(agent).detect.examine(Machine(env=os.environ, cwd=computer.home))
    used = payment_for(agent, findings.credentials, None).credential
    assert (findings.login, used.billing if used else "unknown") == (login, billing)
    assert SECRET not in repr(findings)


@pytest.mark.parametrize("folder", ["", "work"])
def test_on_a_mac_the_account_shows_a_login_in_the_keychain(computer, monkeypatch, folder):
    computer.stand_in("claude-code")
    computer.ready("codex")
    if folder:
        os.environ["CLAUDE_CONFIG_DIR"] = str(computer.home / folder)
    list_agents(shown=True)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert (computer.status("claude").login, choose_agent(None).agent) == ("unknown", "codex")
    computer.write(computer.home / folder / ".claude.json", {"oauthAccount": {"accountUuid": "a"}})
    status = computer.status("claude")
    assert (status.state, status.login, status.billing) == ("selected", "present", "subscription")
    os.environ["ANTHROPIC_API_KEY"] = SECRET
    assert "both a subscription" in computer.status("claude").reason


@pytest.mark.parametrize(
    ("agent", "key", "files"),
    [
        ("claude-code", "ANTHROPIC_API_KEY", CLAUDE_LOGIN),
        ("codex", "CODEX_API_KEY", CHATGPT),
        ("gemini", "GEMINI_API_KEY", GOOGLE | {".gemini/.env": "GOOGLE_CLOUD_PROJECT=p"}),
        ("opencode", "ANTHROPIC_API_KEY", {OPENCODE_AUTH: {"anthropic": {"type": "oauth"}}}),
    ],
)
def test_with_both_the_user_chooses_once(computer, agent, key, files):
    computer.stand_in(agent)
    arrange(computer, {key: SECRET}, files)
    status = computer.status(agent, shown=True)
    assert (status.state, status.billing, status.is_default) == ("degraded", "api_key", False)
    with pytest.raises(HubError, match=f"would use {key}") as raised:
        choose_agent(agent)
    assert f"aahub agents billing {agent} subscription" in raised.value.failure.recovery

    asked = []
    launch = choose_agent(None, ask_billing=lambda question: asked.append(question) or "subscription")
    assert key not in launch.env and key not in choose_agent(agent, ask_billing=asked.append).env
    assert [question.would_use for question in asked] == [key]
    assert (computer.status(agent).state, computer.status(agent).billing) == ("selected", "subscription")


@pytest.mark.parametrize(
    ("env", "files", "is_served"),
    [
        ({}, GOOGLE, False),
        ({"GOOGLE_CLOUD_PROJECT": ""}, GOOGLE | gemini_uses("oauth-personal"), False),
        ({"GEMINI_API_KEY": SECRET}, GOOGLE | gemini_uses("oauth-personal"), False),
        ({"GEMINI_FORCE_ENCRYPTED_FILE_STORAGE": "true"}, gemini_uses("oauth-personal"), False),
        ({"GOOGLE_CLOUD_PROJECT": "p"}, GOOGLE, True),
        ({"GOOGLE_CLOUD_PROJECT_ID": "p"}, GOOGLE | gemini_uses("oauth-personal"), True),
        ({}, GOOGLE | {".gemini/.env": "GOOGLE_CLOUD_PROJECT=p"}, True),
        ({"GEMINI_API_KEY": SECRET}, GOOGLE, True),  # the key is then the only way to pay
    ],
)
def test_a_google_login_without_a_project_is_never_picked(computer, env, files, is_served):
    computer.stand_in("gemini")
    arrange(computer, env | {"GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(computer.root / "none")}, files)
    status = computer.status("gemini", shown=True)
    assert (status.state, status.is_default) == ("selected" if is_served else "degraded", is_served)
    assert choose_agent("gemini").agent == "gemini"
    if not is_served:
        with pytest.raises(HubError, match="personal logins") as raised:
            choose_agent(None)
        assert all(way in raised.value.failure.recovery for way in ("GEMINI_API_KEY", "Antigravity CLI"))


def test_a_choice_holds_when_the_other_way_is_all_that_is_left(computer):
    computer.stand_in("claude-code")
    computer.configure('agents.claude.billing = "subscription"')
    os.environ["ANTHROPIC_API_KEY"] = SECRET
    assert computer.status("claude").state == "blocked"
    assert "ANTHROPIC_API_KEY" not in choose_agent("claude").env


@pytest.mark.parametrize(
    ("choice", "files"),
    [("subscription", {".claude/settings.json": {"env": {"ANTHROPIC_API_KEY": SECRET}}}), ("api_key", {})],
)
def test_a_choice_that_cannot_be_held_stops_even_a_named_agent(computer, choice, files):
    computer.stand_in("claude-code")
    computer.configure(f'agents.claude.billing = "{choice}"')
    arrange(computer, {}, CLAUDE_LOGIN | files)
    with pytest.raises(HubError, match="but it would use"):
        choose_agent("claude")


def test_holding_opencode_to_a_subscription_never_sends_work_to_the_free_model(computer):
    computer.stand_in("opencode")
    computer.configure('agents.opencode.billing = "subscription"')
    os.environ["OPENAI_API_KEY"] = SECRET
    with pytest.raises(HubError, match="no such login"):
        choose_agent("opencode")


@given(st.dictionaries(st.text(), st.text('/*,}]"\\ x') | st.lists(st.integers(0, 9)), min_size=1))
def test_comments_and_trailing_commas_change_no_value(data):
    body = json.dumps(data, indent=1).removesuffix("}")
    assert json_object(f'// a "quote\n{body}, /* , }} */ }} // end') == data


@given(st.text('{}[]"/*\\,:a\n'))
def test_any_text_gives_an_object(text):
    assert isinstance(json_object(text), dict)
