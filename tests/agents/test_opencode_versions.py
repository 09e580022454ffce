"""Both major versions of OpenCode are one agent, each with its own advice, logins and rules."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from adapters.detection import Machine
from adapters.opencode import detect, restrictions

HELPS = {1: "Commands:\n  opencode serve\n  opencode run\n\n--port", 2: "FLAGS\n  --standalone"}


@pytest.mark.parametrize(
    ("version", "advice", "modes"),
    [
        ("1.19.5", None, ["server", "json-stream"]),
        ("1.2.0", "npm install -g opencode-ai", ["server", "json-stream"]),
        ("2.2.5", None, ["server"]),
        ("2.0.1", "npm install -g @opencode/cli", ["server"]),
    ],
)
def test_the_advice_keeps_to_the_installed_major_version(sandbox, version, advice, modes):
    script = f"case $1 in --version) echo opencode v{version};; *) echo '{HELPS[int(version[0])]}';; esac"
    sandbox.program("opencode", script)
    sandbox.env["OPENROUTER_API_KEY"] = "dummy"
    (agent,) = (it for it in sandbox.aahub("agents", "--json").ok().json["agents"] if it["id"] == "opencode")

    assert (agent["version"], agent["recovery"]) == (version, advice and f"Update it: {advice}")
    assert [mode for mode in agent["connection_modes"] if mode not in ("cli", "brief-only")] == modes


def test_version_2_takes_its_logins_from_its_database_once_it_has_one(tmp_path):
    def sources(*features):
        machine = Machine(env={"HOME": str(tmp_path)}, cwd=tmp_path, features=frozenset(features))
        return [(each.billing, each.source) for each in detect.examine(machine).credentials]

    (data := tmp_path / ".local/share/opencode").mkdir(parents=True)
    (data / "auth.json").write_text('{"groq": {"type": "api", "key": "dummy"}}')
    assert sources("--standalone") == [("api_key", "the saved groq login")]

    with closing(sqlite3.connect(data / "opencode.db")) as db, db:
        db.executescript((Path(__file__).parents[1] / "sessions/stored/opencode2/opencode.sql").read_text())
        for name in ("openai", "mcp_0123"):
            row = (name, name, '{"type": "oauth", "access": "dummy"}')
            db.execute("INSERT INTO credential VALUES (?, ?, '', ?, NULL, NULL, 1, 0, 0)", row)
    assert sources("--standalone") == [("subscription", "the saved openai login")]
    assert sources("serve") == [("api_key", "the saved groq login")]


def test_version_2s_rules_are_restrictions_too():
    def rule(action, resource, effect="deny"):
        return {"action": action, "resource": resource, "effect": effect}

    config = {
        "permissions": [rule("shell", "git *"), rule("shell", "git log", "allow"), rule("browser", "*")],
        "agents": {"build": {"permissions": [rule("edit", "*.lock", "ask"), rule("subagent", "*")]}},
        "policies": [rule("tool.use", "read:*.pem"), rule("provider.use", "*")],
    }
    found = restrictions.rules_in(Path("opencode.json"), json.dumps(config))
    assert [(each.tool, each.match, each.decision, each.unless) for each in found] == [
        ("execute", "git *", "deny", ["git log"]),
        ("edit_file", "*.lock", "ask", []),
        ("subagent", "*", "deny", []),
        ("read_file", "*.pem", "deny", []),
    ]
