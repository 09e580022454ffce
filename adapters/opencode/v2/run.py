"""Starts a private OpenCode 2 server for a task. The user's background service is never touched."""

import secrets
import tempfile
from dataclasses import replace
from pathlib import Path

from adapters.driver.start import watch_start
from adapters.driver.turn import start_cli
from adapters.endings import unknown_protocol
from adapters.host.system import user_home
from adapters.opencode import server
from adapters.opencode.events import LABEL
from adapters.opencode.setup import settings_of_outer_repository, variables
from adapters.opencode.v2.turn import Turn
from adapters.protocol import AgentRequest, Emit, Outcome, WorkingFolder
from adapters.shapes import as_text
from schemas.codec import to_json
from schemas.events import Notice

_ARGUMENTS = ("serve", "--stdio", "--hostname", "127.0.0.1", "--port", "0")
_PLUGIN = Path(__file__).with_name("plugin")
_RESTORE = "AAHUB_OPENCODE_RESTORE"


async def run(request: AgentRequest, emit: Emit) -> Outcome:
    env, password = request.launch.env, secrets.token_urlsafe()
    temporary = Path(env.get("TMPDIR") or tempfile.gettempdir()).resolve() / "opencode"
    request.on_working_folder(WorkingFolder(temporary, for_notes=True, shared=True))
    # It would otherwise interrupt a turn that waits long for an approval.
    config = {"plugins": [str(_PLUGIN)], "experimental": {"location_idle_timeout": False}}
    if request.trusted and (outer := settings_of_outer_repository(request.cwd, user_home(env))):
        text = f"{LABEL} would also load {outer}, of another repository, so it gets no project's settings."
        emit(Notice(text=text, level="warning"))
        request = replace(request, trusted=False)
    added = variables(request, config) | {"OPENCODE_PASSWORD": password}
    added[_RESTORE] = to_json({name: env.get(name) for name in (*added, _RESTORE)})
    async with (
        start_cli(request, LABEL, _ARGUMENTS, env | added) as child,
        watch_start(child, emit, waits_for="its plugins and MCP servers", long=True) as emit,
    ):
        import httpx2  # noqa: F401 - while the server starts

        if (greeting := await child.read_json()) is None:
            raise await child.crashed()
        if not (address := as_text(greeting.get("url"))).startswith("http://127.0.0.1:"):
            raise unknown_protocol(LABEL, "its server gave no address")
        place = {"location[directory]": str(request.cwd)}
        async with server.open_server(child, f"{address}/api", password, place) as connection:
            return await Turn(connection, request, emit).run()
