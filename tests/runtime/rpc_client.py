"""A client of the RPC server, with both in this process."""

import asyncio
import json
import threading
from unittest.mock import patch

import anyio

from hub.serve import rpc
from hub.tasks.runner import run_task
from schemas.codec import to_json
from schemas.task import TaskSpec
from tests.support.contract import validate


class Client:
    def __init__(self):
        self.lines = asyncio.Queue()
        self.output = []
        self._seen = 0

    def send(self, name, **fields):
        self.lines.put_nowait(json.dumps({"type": f"session.{name}", **fields}).encode())

    async def until(self, kind):
        with anyio.fail_after(60):
            while True:
                for line in self.output[self._seen :]:
                    self._seen += 1
                    if line["type"] == kind:
                        return line
                await anyio.sleep(0.01)


def talk(sandbox, script, **flags):
    """The exit code and the output, once `script` has ended the input."""
    client = Client()

    async def lines():
        while line := await client.lines.get():
            yield line

    async def run():
        spec = TaskSpec(prompt=[], cwd=str(sandbox.project), agent="hub", kind="chat", **flags)
        server = rpc.RpcServer(
            spec, lambda value: client.output.append(json.loads(to_json(value))), threading.Event()
        )
        async with anyio.create_task_group() as group:
            group.start_soon(server.serve, lines())
            await script(client)
            client.lines.put_nowait(b"")
        return server.exit_code

    def run_beside_pytest(spec, **options):
        """A server ends every child of its process, and here that process is pytest."""
        return run_task(spec, **options | {"owns_process": False})

    with patch("hub.work.chat.run_task", run_beside_pytest):
        code = anyio.run(run)
    for line in client.output:
        validate(line, "RpcOutput")
    return code, client.output
