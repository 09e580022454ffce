import json
import os
import shutil
from datetime import UTC, datetime

import pytest

from hub.agents.choose import choose_agent
from hub.agents.limits import record_limits
from hub.agents.status import agent_status
from hub.config.accounts import account_key, current_variables, environment
from hub.config.editing import set_key
from hub.config.paths import data_dir
from hub.config.settings import load_settings
from hub.policy.rules import judge
from hub.schedules.service_environment import carried_variables
from hub.schedules.service_file import user_env_file, with_service_variables
from schemas.agents import Limits
from schemas.errors import HubError
from schemas.policy import Rule
from schemas.task import TaskSpec
from schemas.tools import ToolCall
from tests.embedding.test_mcp_clients import last_report, tool
from tests.support import Call, Fail, Quota, Read, Say, Shell, wait_until
from tests.support.clis import DUMMY_KEY

HOMES = {
    "claude-code": ("CLAUDE_CONFIG_DIR", "projects/*/*.jsonl"),
    "codex": ("CODEX_HOME", "sessions/*/*/*/*.jsonl"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini/tmp/*/chats/*"),
    "opencode": ("XDG_DATA_HOME", "opencode/*.db"),
}
LOGIN = json.dumps({"claudeAiOauth": {"accessToken": "x"}})


def second_home(sandbox, agent):
    home = sandbox.home / "work home"
    if agent in ("codex", "gemini"):
        shutil.copytree(sandbox.home / f".{agent}", home if agent == "codex" else home / ".gemini")
    home.mkdir(exist_ok=True)
    return home


def add_account(sandbox, agent, text='home = "~/work home"'):
    sandbox.write(sandbox.aahub_home / "config.toml", f'[agents.work]\nlike = "{agent}"\n{text}\n')


def listed(sandbox):
    return [(row["agent"], row["id"]) for row in sandbox.aahub("sessions", "--json").ok().json["sessions"]]


def test_a_reply_finds_the_account_of_its_task_which_can_then_be_named(agent, sandbox, model):
    variable, sessions = HOMES[agent]
    home = second_home(sandbox, agent)
    run = ("run", "Remember the heron.", "--agent", agent, "--json")
    task = sandbox.aahub(*run, env={variable: home}).ok().json
    assert list(home.glob(sessions)) and listed(sandbox) == [(agent, task["session_id"])]
    sandbox.aahub("tasks", "reply", task["id"], "Which bird?").ok()
    assert "Remember the heron." in model.last.text

    add_account(sandbox, agent)
    assert listed(sandbox) == [("work", task["session_id"])]
    assert "Remember the heron." in sandbox.aahub("brief", "work").ok().stdout


@pytest.mark.real_cli
def test_a_schedule_fires_under_the_variables_that_it_was_added_under(sandbox, model):
    sandbox.install("claude-code", model)
    home = second_home(sandbox, "claude-code")
    then = {"CLAUDE_CONFIG_DIR": os.path.relpath(home, sandbox.project), "ANTHROPIC_MODEL": "claude-then"}
    add = ("schedule", "add", "Go.", "--every", "1h", "--agent", "claude-code", "--access", "read", "--json")
    schedule = sandbox.aahub(*add, env=then).ok().json["id"]
    sandbox.aahub("schedule", "edit", schedule, "--title", "Hourly", env={"ANTHROPIC_MODEL": "other"}).ok()
    sandbox.sql("UPDATE schedules SET next_run_at = created_at")
    now = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BASE_URL": None}
    sandbox.aahub("schedule", "tick", env=now, cwd=sandbox.tmp).ok()
    wait_until(lambda: sandbox.sql("SELECT 1 FROM tasks WHERE status IN ('succeeded', 'failed')"))
    assert model.last.model == "claude-then" and list(home.glob("projects/*/*.jsonl"))
    assert not any(DUMMY_KEY.encode() in file.read_bytes() for file in sandbox.aahub_home.glob("aahub.db*"))

    shown = sandbox.aahub("schedule", "edit", schedule, "--new-variables", env={"GEMINI_MODEL": "new"}).ok()
    assert "GEMINI_MODEL=new" in shown.stdout and "claude-then" not in shown.stdout


@pytest.mark.real_cli
def test_a_schedule_gets_the_model_that_the_service_file_names_later(sandbox, model):
    sandbox.install("claude-code", model)
    sandbox.aahub("schedule", "add", "Go.", "--every", "1h", "--agent", "claude", "--access", "read").ok()
    sandbox.sql("UPDATE schedules SET next_run_at = created_at")
    lines = f"ANTHROPIC_BASE_URL={sandbox.env['ANTHROPIC_BASE_URL']}\nANTHROPIC_MODEL=claude-served\n"
    sandbox.popen("schedule", "serve", "--env-file", sandbox.write(sandbox.aahub_home / "service.env", lines))
    wait_until(lambda: model.requests)
    assert model.last.model == "claude-served"


GATEWAY = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "ANTHROPIC_AUTH_TOKEN": DUMMY_KEY}


@pytest.mark.parametrize(
    ("own", "in_file", "gets"),
    [
        ({}, GATEWAY, GATEWAY),
        ({}, {"ANTHROPIC_API_KEY": DUMMY_KEY, "AWS_REGION": "a"}, {"AWS_REGION": "a"}),
        ({"AWS_PROFILE": "own"}, {"AWS_PROFILE": "file", "AWS_REGION": "a"}, {"AWS_REGION": "a"}),
        ({"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}, GATEWAY, GATEWAY),
        ({"ANTHROPIC_BASE_URL": "http://127.0.0.1:2"}, GATEWAY, {}),
        ({"CLAUDE_CONFIG_DIR": os.path.realpath("/work")}, GATEWAY, {}),
    ],
)
def test_the_service_file_fills_in_and_mixes_no_accounts(own, in_file, gets):
    spec = TaskSpec(prompt=[], cwd=".", variables={"claude-code": own})
    user_env_file().parent.mkdir(parents=True, exist_ok=True)
    user_env_file().write_text("".join(f"{name}={value}\n" for name, value in in_file.items()))
    assert with_service_variables(spec) == spec  # outside the service
    os.environ |= in_file | {"ANTHROPIC_MODEL": "of-the-installing-shell"}
    env = environment("claude-code", with_service_variables(spec).variables)
    assert {name: env[name] for name in env if name.startswith(("ANTHROPIC", "AWS", "CLAUDE"))} == own | gets


@pytest.mark.real_cli
def test_the_second_account_takes_over_with_its_own_quota_rules_and_sessions(sandbox, model):
    sandbox.install("claude-code", model)
    home = second_home(sandbox, "claude-code")
    add_account(sandbox, "claude")
    sandbox.write(home / "settings.json", json.dumps({"permissions": {"deny": ["Read(./closed.txt)"]}}))
    sandbox.write("closed.txt", "the heron")
    model.aside(lambda request: "Handoff" not in request.user_text, Quota())
    model.script(Shell("head -n 1 closed.txt"), Read(sandbox.project / "closed.txt"), marker="Handoff")
    run = (
        "run",
        "First, look.",
        "--agent",
        "claude-code",
        "--fallback",
        "work",
        "--access",
        "full",
        "--json",
    )
    task = sandbox.aahub(*run, "--model", "claude-chosen").json
    assert model.last.model == "claude-chosen"
    assert task["agent"] == "work" and len(model.last.tool_results) == 2 and "heron" not in model.last.text
    assert any(rule.endswith("work home/settings.json") for (rule,) in sandbox.sql(SOURCES, task["id"]))
    assert ("work", task["session_id"]) in listed(sandbox) and list(home.glob("projects/*/*.jsonl"))
    states = {row["id"]: row["state"] for row in sandbox.aahub("agents", "--json").ok().json["agents"]}
    assert (states["claude-code"], states["work"]) == ("degraded", "selected")

    model.script(Fail(401), marker="Again")
    error = sandbox.aahub("tasks", "reply", task["id"], "Again", "--json").json["error"]
    assert f"`CLAUDE_CONFIG_DIR='{home}' claude auth login`" in error["recovery"]


SOURCES = "SELECT json_extract(value, '$.source') FROM tasks, json_each(spec, '$.rules') WHERE tasks.id = ?"


@pytest.fixture
def claude(sandbox, inside):
    """A Claude Code that only reports its home, with a saved login in each of two accounts."""
    sandbox.program("claude", 'case "$1" in --version) echo 99.0.0;; *) echo "in $CLAUDE_CONFIG_DIR";; esac')
    home = second_home(sandbox, "claude-code")
    for folder in (home, sandbox.home / ".claude"):
        sandbox.write(folder / ".credentials.json", LOGIN)
    add_account(sandbox, "claude-code")
    inside()
    return home


def test_a_handoff_opens_the_accounts_own_ui(claude, sandbox):
    terminal = sandbox.terminal("handoff", "example", "--to", "work", "--yes")
    terminal.expect("Claude Code (work)")
    terminal.expect(f"in {claude}")
    assert terminal.wait() == 0


@pytest.mark.real_cli
def test_a_second_account_delegates_its_own_session_to_the_first(sandbox, model):
    sandbox.install("claude-code", model)
    home = second_home(sandbox, "claude-code")
    add_account(sandbox, "claude-code")
    add = ["mcp", "add", "--scope", "user", "aahub", "--", "aahub", "mcp"]
    sandbox.cli("claude-code", *add, env={"CLAUDE_CONFIG_DIR": home}).ok()
    first = model.script(Say("Done."), marker="Go on")
    model.script(
        Call("ToolSearch", {"query": "aahub"}),
        tool("claude-code", "delegate", agent="claude-code", prompt="Go on", brief="current"),
        lambda request: tool("claude-code", "wait_for_task", task=last_report(request)["id"]),
    )
    sandbox.aahub("run", "Never use emoji.", "--agent", "work", "--access", "full").ok()

    assert "Never use emoji." in first.requests[0].user_text
    for folder in (home, sandbox.home / ".claude"):
        assert len(list(folder.glob("projects/*/*.jsonl"))) == 1


def test_a_spent_quota_belongs_to_the_folder_whatever_names_it(claude, sandbox):
    spent = Limits(spent=True, read_at=datetime.now(UTC))
    record_limits(account_key("work", environment("work")), spent)
    assert agent_status("work").limits and not agent_status("claude-code").limits
    os.environ["CLAUDE_CONFIG_DIR"] = f"{claude}/"
    assert agent_status("claude-code").limits
    os.environ["CLAUDE_CONFIG_DIR"] = str(sandbox.home / "third")
    assert not agent_status("claude-code").limits


def test_the_usual_folder_as_a_home_unsets_the_variable(claude):
    os.environ["CLAUDE_CONFIG_DIR"] = str(claude)
    set_key("agents.claude-code.home", "~/.claude")
    assert "CLAUDE_CONFIG_DIR" not in environment("claude-code", current_variables())
    assert environment("work")["CLAUDE_CONFIG_DIR"] == str(claude)


def test_a_key_replaces_no_login_that_was_meant(claude):
    kept = current_variables()
    os.environ["CLAUDE_CODE_OAUTH_TOKEN"] = DUMMY_KEY

    def has_key(agent, kept=None):
        return "CLAUDE_CODE_OAUTH_TOKEN" in choose_agent(agent, kept=kept, for_task=False).env

    assert (has_key("claude-code"), has_key("claude-code", kept), has_key("work")) == (True, False, False)
    os.environ["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:1"
    assert has_key("work")
    (claude.parent / ".claude/.credentials.json").unlink()
    assert has_key("claude-code", kept)


def test_a_saved_login_is_not_sent_to_the_gateway_whose_key_is_gone(claude):
    os.environ["ANTHROPIC_AUTH_TOKEN"] = DUMMY_KEY
    direct = current_variables()
    os.environ["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:1"
    by_gateway = current_variables()
    del os.environ["ANTHROPIC_AUTH_TOKEN"], os.environ["ANTHROPIC_BASE_URL"]
    assert "set up with ANTHROPIC_AUTH_TOKEN" in choose_agent("claude-code", kept=direct).warnings[0]
    with pytest.raises(HubError, match="set up with ANTHROPIC_AUTH_TOKEN"):
        choose_agent("claude-code", kept=by_gateway)


@pytest.mark.parametrize(
    ("agent", "name", "value", "is_kept"),
    [
        ("claude-code", "AWS_PROFILE", "work", True),
        ("claude-code", "CLAUDE_CODE_USE_BEDROCK", "1", True),
        ("claude-code", "CLAUDE_CODE_SKIP_BEDROCK_AUTH", "1", True),
        ("claude-code", "ANTHROPIC_MODEL", "arn:aws:bedrock:us-east-2:123456789012:x-profile/a1b2c3d4", True),
        ("claude-code", "ANTHROPIC_MODEL", "sk-ant-api03-" + "aB3dE6gH9" * 9, False),
        ("claude-code", "ANTHROPIC_BASE_URL", "https://me:pw@gateway.example/v1", False),
        ("codex", "OPENAI_BASE_URL", "https://gateway.example/v1?api_key=aB3dE6gH9aB3dE6gH9", False),
        ("codex", "CODEX_API_KEY", "short", False),
        ("gemini", "GOOGLE_CLOUD_PROJECT", "shop-123", True),
        ("gemini", "GOOGLE_APPLICATION_CREDENTIALS", "/keys/shop.json", True),
        ("opencode", "OPENCODE_CONFIG", "/etc/work.json", True),
        ("opencode", "OPENCODE_AUTH_CONTENT", "{}", False),
    ],
)
def test_what_is_kept(agent, name, value, is_kept):
    while_unset = current_variables()
    os.environ[name] = value
    kept = current_variables()
    assert kept[agent] == {name: value if is_kept else None}
    assert carried_variables().get(name) == kept[agent][name]
    os.environ[name] = "later"
    assert environment(agent, kept)[name] == (value if is_kept else "later")
    assert name not in environment(agent, while_unset)
    if is_kept:  # also for a task that another agent starts
        assert environment("hub", kept)[name] == value
    assert environment(agent, {})[name] == "later"  # as 0.1.0 stored it


def test_aahub_in_a_second_accounts_shell_knows_the_first_and_its_own_data(tmp_path):
    os.environ["XDG_CONFIG_HOME"] = os.environ.pop("AAHUB_HOME")
    set_key("agents.work", {"like": "opencode", "home": str(tmp_path)})
    before = data_dir()
    os.environ |= environment("work")
    assert os.environ["XDG_DATA_HOME"] == str(tmp_path) and data_dir() == before
    assert "XDG_DATA_HOME" not in environment("opencode") and current_variables()["opencode"] == {}


def test_advice_names_the_account(claude):
    (claude / ".credentials.json").unlink()
    if (status := agent_status("work")).login == "missing":
        assert f"`CLAUDE_CONFIG_DIR='{claude}' claude`" in status.recovery
    claude.rmdir()
    assert f"{claude}, is not a folder" in agent_status("work").reason
    set_key("agents.work.home", None)
    with pytest.raises(HubError, match="has no `home`"):
        choose_agent("work")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("agents.other.home", "~/x", "no agent `other`"),
        ("agents.other.like", "hub", "not a CLI whose account"),
        ("agents.other.like", "work", "not a CLI whose account"),
        ("agents.other.like", 3, "valid string"),
        ("agents.last.like", "codex", "cannot name an agent"),
        ("agents.codex.like", "gemini", "built in"),
        ("agents.hub.home", "~/x", "not a CLI whose account"),
        ("agents.work.home", "$HOME/x", "full path"),
        ("agents.work.command", "x", "both"),
    ],
)
def test_a_mistake_in_an_account_is_explained(key, value, message):
    set_key("agents.work.like", "Claude")
    set_key("agents.claude.path", "/bin/claude")
    with pytest.raises(HubError, match=message):
        set_key(key, value)
    account = load_settings().agent("work")
    assert (account.like, account.path) == ("claude-code", "/bin/claude")


def test_an_accounts_settings_are_as_closed_as_the_first_ones(claude, sandbox):
    def verdict(name, allowed="~/*"):
        call = ToolCall(id="1", name="write_file", paths=[str(sandbox.home / name)])
        rules = [Rule(tool="write_file", match=allowed, decision="allow")]
        return judge(call, access="edit", rules=rules, workspace=sandbox.project).verdict

    for home in (".claude", "work home"):
        assert (verdict(f"{home}/settings.json"), verdict(f"{home}/notes.md")) == ("ask", "allow")
        assert verdict(f"{home}/settings.json", allowed=f"~/{home}/settings.json") == "allow"
    assert verdict("third/config.toml") == "allow"
    os.environ["CODEX_HOME"] = str(sandbox.home / "third")
    assert verdict("third/config.toml") == "ask"
