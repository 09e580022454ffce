import base64
import getpass
import json
import platform
import re

import pytest

from hub.agents.diagnostics import anonymous
from tests.support import Shell

pytestmark = pytest.mark.slow


def test_a_machine_with_no_agent_is_told_what_to_do(sandbox):
    assert "aahub brief example" in sandbox.aahub().ok().stdout
    listed = sandbox.aahub("agents").ok().stdout
    assert "npm install -g @openai/codex" in listed
    assert re.search(r"codex +not found", listed) and re.search(r"hub +blocked", listed)
    assert re.search(r"Recovery +Install it", sandbox.aahub("agents", "show", "claude").ok().stdout)
    mistyped = sandbox.aahub("agents", "show", "gemni", "--json")
    assert mistyped.code == 2 and "`gemini`" in mistyped.json["error"]["recovery"]
    assert sandbox.aahub("agents", "set-path", "codex", "README.md").code == 2
    assert sandbox.aahub("config", "set", "default_agent", "codex").code == 3
    assert sandbox.aahub("agents", "disable", "codex", "--json").ok().json["state"] == "disabled"


@pytest.mark.real_cli
def test_bare_aahub_shows_a_task_that_waits(sandbox, model):
    sandbox.install("claude-code", model)
    model.script(Shell("touch made"))
    task = sandbox.aahub("run", "Go", "--agent", "claude", "--detach", "--json").ok().json
    sandbox.waiting_task(task["id"])
    assert f"{task['id']}  claude-code asks: touch made" in sandbox.aahub().ok().stdout
    sandbox.aahub("tasks", "cancel", task["id"])


def test_doctor_holds_no_name_path_or_secret(sandbox):
    crash = f'echo "Error: {getpass.getuser()} on {platform.node()} lost $HOME/x with $MY_TOKEN" >&2; exit 9'
    sandbox.program("crasher", crash)
    sandbox.write(sandbox.aahub_home / "config.toml", '[agents.mine]\ncommand = "crasher"')
    sandbox.env["MY_TOKEN"] = "words-of-a-token"
    task = sandbox.aahub("run", "Private prompt", "--agent", "mine", "--json").json

    result = sandbox.aahub("doctor", "--task", task["id"], "--json").ok()
    assert "lost <path> with [REDACTED]" in result.json["markdown"]
    assert result.json["task"]["events"][-1] == "error"
    mine = next(agent for agent in result.json["agents"] if agent["id"] == "mine")
    assert (mine["binary"], mine["last_error_class"]) == ("crasher", "crashed")
    for private in (
        str(sandbox.root),
        f"{getpass.getuser()} on",
        f"on {platform.node()}",
        "words-of",
        "Private",
    ):
        assert private not in result.stdout

    shared = sandbox.aahub("doctor", "--task", "last", "--share-paths").ok().stdout
    assert (
        f"{sandbox.home}/x" in shared and str(sandbox.bin / "crasher") in shared and "words-of" not in shared
    )


def test_doctor_names_unknown_records_and_no_text(sandbox):
    said = {"role": "user", "content": "Private words"}
    records = [
        {
            "type": "user",
            "uuid": "1",
            "parentUuid": None,
            "sessionId": "s",
            "cwd": "/private",
            "message": said,
        },
        *[{"type": "hologram", "text": "Private"}] * 2,
        {"type": "Private words as a type"},
    ]
    file = sandbox.write("session.jsonl", "\n".join(map(json.dumps, records)))
    shown = sandbox.aahub("doctor", "--session", file).ok().stdout
    assert "`hologram` x2" in shown and "private" not in shown.lower()


def test_doctor_works_with_broken_settings(sandbox):
    sandbox.write(sandbox.aahub_home / "config.toml", "oops")
    assert sandbox.aahub("doctor", "--json").ok().json["error_class"] == "config"


def test_copy_takes_the_clipboard_then_the_terminal_then_a_file(sandbox):
    piped = sandbox.aahub("doctor", "--copy").ok()
    assert "saved to the file" in piped.stderr and sandbox.read(piped.stderr.split()[-1]) == piped.stdout

    terminal = sandbox.terminal("doctor", "--copy")
    assert terminal.wait() == 0 and "OSC 52" in terminal.text
    assert base64.b64decode(re.search("\x1b]52;c;(.*?)\x07", terminal.raw)[1]).decode() == piped.stdout

    sandbox.program("xclip", 'case "$*" in *-o*) cat "$HOME/clip";; *) cat > "$HOME/clip";; esac')
    assert (
        "Copied to the clipboard" in sandbox.aahub("doctor", "--copy", env={"DISPLAY": ":none"}).ok().stderr
    )
    assert sandbox.read(sandbox.home / "clip") == piped.stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("open '/Users/Ann Lee/app/x.js' failed", "open '<path>' failed"),
        (r"at main (C:\Users\ann\x.js:1:2)", "at main (<path>)"),
        ("at file:///home/ann/x.js and src/plan.py", "at <path> and <path>"),
        ("POST https://llm.acme.com/v1 gave 401", "POST <url> gave 401"),
        ("ENOTFOUND proxy.acme.de, 10.0.0.7:80, ann@acme.com", "ENOTFOUND <host>, <host>:80, <email>"),
        ("Node.js v20.1.0 exited 1", "Node.js v20.1.0 exited 1"),
    ],
)
def test_stderr_is_made_anonymous(text, expected):
    assert anonymous(text) == expected
