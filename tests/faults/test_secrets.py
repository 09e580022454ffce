"""Secrets that are planted everywhere reach nothing that a user would pass on."""

import json
import string

import pytest

from hub.config.secrets import data_without_secrets
from hub.tasks.log import redacted
from schemas import events
from schemas.tools import ToolCall
from tests.faults.seeds import cases, chance
from tests.support import AGENTS, Fail, Say, Shell, Think


def random_text(name, length=36):
    return "".join(chance(name).choices(string.ascii_letters + string.digits, k=length))


PLANTED = {name: random_text(name) for name in ("variable", "url", "key", "setting", "token", "password")}


def leaks(text):
    """Half a secret counts, since a cut or a stream can part one."""
    return [name for name, secret in PLANTED.items() if secret[:14] in text or secret[-14:] in text]


@pytest.mark.real_cli
@pytest.mark.parametrize("agent_id", cases(["hub", "claude-code"], AGENTS))
def test_no_brief_diagnostics_or_log_holds_a_planted_secret(sandbox, model, agent_id):
    sandbox.write(
        sandbox.aahub_home / "config.toml",
        f'log_requests = true\nmodel_retries = 0\nnotify_command = "true --token={PLANTED["setting"]}"\n',
    )
    sandbox.install(agent_id, model)
    sandbox.env |= {name: PLANTED["key"] for name in sandbox.env if name.endswith("_KEY")}
    sandbox.env |= {
        "DEPLOY_TOKEN": PLANTED["variable"],
        "DATABASE_URL": f"postgres://app:{PLANTED['url']}@127.0.0.1/app",
    }
    said = f"Deploy with ghp_{PLANTED['token']}. The password is {PLANTED['password']}"
    echoed = f"{said} and {PLANTED['variable']} too."
    model.script(
        [Think(echoed, pieces=30), Say(echoed, pieces=30), Shell(f"env; echo ghp_{PLANTED['token']}")],
        Shell('cat "$AAHUB_HOME/config.toml"; exit 1'),
        Fail(400, message=f"Bad request with the key {PLANTED['key']}", times=9),
    )
    done = sandbox.aahub("run", said, "--agent", agent_id, "--auto-approve", "--json", "--debug")
    assert done.json["status"] == "failed" and {"token", "password"} <= {*leaks(model.last.user_text)}
    task, session = done.json["id"], f"{agent_id}:{done.json['session_id']}"

    shown = {"debug log": done.stderr, "error": json.dumps([done.json["error"], done.json["warnings"]])}
    for command in (
        f"brief {task} --json",
        f"brief {session} --json",
        f"doctor --task {task} --session {session} --share-paths --debug",
        f"tasks log {task}",
        f"tasks log {task} --json",
        f"sessions show {session} --json",
        "config show",
    ):
        printed = sandbox.aahub(*command.split()).ok()
        shown[command] = printed.stdout + printed.stderr
    logged = json.loads(shown[f"tasks log {task} --json"])["events"]
    shown["tokens"] = "".join(event["text"] for event in logged if event["type"] == "token")
    files = [path for path in sandbox.aahub_home.rglob("*") if path.is_file() and path.stat().st_size]
    logs = [path for path in files if not path.name.startswith(("aahub.db", "config.toml"))]
    shown |= {path.name: path.read_text(encoding="utf-8", errors="replace") for path in logs}
    assert {place: found for place, text in shown.items() if (found := leaks(text))} == {}
    assert "Deploy with" in shown[f"tasks log {task}"] and "Deploy with" in shown[f"brief {session} --json"]


@pytest.mark.real_cli
def test_the_list_of_tasks_masks_a_secret_of_the_environment_in_a_title(sandbox, model):
    sandbox.install("claude-code", model)
    sandbox.env["DEPLOY_TOKEN"] = PLANTED["variable"]
    sandbox.aahub("run", f"Use {PLANTED['variable']}", "--agent", "claude-code").ok()
    listed = sandbox.aahub("tasks").ok().stdout
    assert "Use [REDACTED]" in listed and leaks(listed) == []


def test_a_log_masks_a_secret_that_spans_tokens_or_is_known_only_by_its_name():
    secret = f"ghp_{PLANTED['token']}"
    call = ToolCall(id="1", name="mcp__db__open", native_name="open", args={"password": PLANTED["password"]})
    plain = [events.Token(text="No "), events.Token(text="secret."), events.Message(text='Say "hi": "x"')]
    stream = [
        *plain,
        *(events.Token(text=letter) for letter in f"Use {secret}."),
        events.ToolCalled(tool_call=call),
    ]
    *before, last_token, called = log = list(redacted(stream))
    assert len(log) == len(stream) and before[:3] == plain and not any(token.text for token in before[3:])
    assert (last_token.text, called.tool_call.args) == ("Use [REDACTED].", {"password": "[REDACTED]"})


@pytest.mark.parametrize(
    "name", ["Admin password", "$password", "auth:token", "env:API_KEY", "secrets/api_key"]
)
def test_an_arguments_name_shows_its_secret_however_it_is_spelt(name):
    arguments = {name: PLANTED["password"], "Full name": "Ada"}
    assert data_without_secrets(arguments) == {name: "[REDACTED]", "Full name": "Ada"}
