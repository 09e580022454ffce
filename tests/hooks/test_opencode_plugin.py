"""OpenCode's plugin when aahub misbehaves. Node plays OpenCode, so that each fault is quick to try."""

import json

import pytest

from adapters.hooks.plugins import Site
from adapters.opencode import plugin
from tests.support import clis

pytestmark = pytest.mark.skipif(not clis.NODE, reason="needs Node")

TURN = """
import plugin from "./aahub.mjs"
const client = { session: { get: async () => ({ data: {} }) } }
const hooks = await plugin.server({ client, directory: "." })
const sessionID = "s1", system = ["Own"]
await hooks["chat.message"]({ sessionID }, { message: {}, parts: [{ type: "text", text: "Go" }] })
await hooks["experimental.chat.system.transform"]({ sessionID }, { system })
const args = { content: "x".repeat(1e6) }
const call = hooks["tool.execute.before"]({ sessionID, tool: "write" }, { args })
console.log(JSON.stringify([system, await call.then(() => "ran", (error) => error.message)]))
"""


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("""echo '{"system": "Rule", "refusal": "No"}'""", [["Own\n\nRule"], "No"]),
        (None, [["Own"], "ran"]),
        ("echo 'Usage: aahub'; exit 2", [["Own"], "ran"]),
        ("exec sleep 600", [["Own"], "ran"]),
    ],
    ids=["works", "is gone", "fails", "hangs"],
)
def test_only_an_answer_changes_anything(sandbox, monkeypatch, script, expected):
    program = str(sandbox.program("hook", script) if script else sandbox.bin / "gone")
    if script and "sleep" in script:
        for name in ("HOOK_SECONDS", "PROMPT_SECONDS"):
            monkeypatch.setattr(plugin, name, 0.1)
    site = Site(env=sandbox.env, aahub=program, hook=[program], accounts={}, folder=sandbox.tmp, skill="")
    files = plugin.plugin(site).files
    sandbox.write("aahub.mjs", next(text for path, text in files.items() if path.name == "aahub.js"))
    assert json.loads(sandbox.run("node", sandbox.write("turn.mjs", TURN)).ok().stdout) == expected
