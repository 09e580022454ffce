"""A later version of each CLI, which answers in a way that aahub does not know."""

import sys

import pytest

from tests.adapters.task_driver import drive
from tests.support import clis

NO_METHOD = """
for line in sys.stdin:
    error = {"code": -32601, "message": "Method not found"}
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line).get("id"), "error": error}), flush=True)
"""
LATER_ACP = NO_METHOD.replace('"error": error', '"result": {"protocolVersion": 7}')
OTHER_LINES = """print(json.dumps({"kind": "hello"}), flush=True); sys.stdin.readline()"""
OTHER_ROUTES = """
from http.server import HTTPServer, SimpleHTTPRequestHandler
server = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
url = f"http://127.0.0.1:{server.server_port}"
print(json.dumps({"url": url}) if "--stdio" in sys.argv else f"listening on {url}", flush=True)
server.serve_forever()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "version", "script"),
    [
        ("claude-code", None, OTHER_LINES),
        ("codex", None, NO_METHOD),
        ("gemini", None, NO_METHOD),
        ("gemini", None, LATER_ACP),
        ("opencode", "1.99.0", OTHER_ROUTES),
        ("opencode", "3.0.0", OTHER_ROUTES),
        ("opencode", "3.0.0", OTHER_LINES),
    ],
    ids=lambda value: value if value and len(value) < 20 else "",
)
def test_it_is_said_to_be_unknown(sandbox, agent, version, script):
    sandbox.program(clis.COMMANDS[agent], f"#!{sys.executable}\nimport json, sys\n{script}")
    failure = drive(sandbox, agent, launch={"version": version}).failure
    assert "a protocol that aahub does not recognise" in failure.message
