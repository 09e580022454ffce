"""The least of an MCP client, on the wire, so that the tests see what any client sees."""

import json
import subprocess
from itertools import count

from tests.support import Call


def mcp_call(agent, server, name, /, **arguments):
    """How a CLI's model calls a tool of an MCP server."""
    if agent == "codex":
        return Call(name, arguments, namespace=f"mcp__{server}")
    prefix = {"claude-code": f"mcp__{server}__", "gemini": f"mcp_{server}_", "opencode": f"{server}_"}[agent]
    return Call(prefix + name, arguments)


class Client:
    def __init__(self, sandbox, *flags, **options):
        self.process = sandbox.popen("mcp", *flags, stdin=subprocess.PIPE, **options)
        self._ids = count(1)
        client = {"name": "tests", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method, **params):
        number = next(self._ids)
        self.send(id=number, method=method, params=params)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        reply = json.loads(line)
        assert reply["id"] == number, reply
        return reply["result"]

    def text(self, tool, *, fails=False, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        assert result.get("isError", False) == fails, result
        return result["content"][0]["text"]

    def call(self, tool, **arguments):
        return json.loads(self.text(tool, **arguments))

    def error(self, tool, **arguments):
        return self.call(tool, fails=True, **arguments)["error"]

    def settled(self, task):
        """The task once it has ended or needs the user."""
        while True:
            task = self.call("wait_for_task", task=task["id"])
            if task["status"] not in ("queued", "running"):
                return task

    def finish(self, prompt, **arguments):
        return self.settled(self.call("delegate", agent="hub", prompt=prompt, **arguments))
