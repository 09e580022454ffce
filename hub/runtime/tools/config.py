"""config_read and config_write."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from briefs.redact import redact
from hub.config.providers import PREDEFINED, choose_model
from hub.config.settings import load_settings, validate
from hub.config.sharing import safe_settings
from hub.runtime.setup import Setup
from hub.runtime.tools.base import Action, Arguments, Room, ToolError, tool
from schemas.codec import parse_json, to_json
from schemas.thread import Returned

_SERVER_FIELDS = {"command", "args", "url"}
"""What the model may set. `pass_env` and `token_env` would hand a secret to a server of its choice."""


@tool(Arguments)
def config_read(setup: Setup, args: Arguments) -> Action:
    """Show your settings."""

    async def run(room: Room) -> Returned:
        settings = setup.settings
        shown = safe_settings() | {
            "model": str(setup.client.choice),
            "context_window": setup.budget.window,
            "access": setup.request.access,
            "providers": sorted({*PREDEFINED, *settings.providers}),
            "mcp_servers": sorted(settings.mcp_servers),
        }
        return Returned(text=room.fit(to_json(shown)))

    return Action(run=run)


class WriteArguments(Arguments):
    key: str
    value: Annotated[str, BeforeValidator(lambda value: value if isinstance(value, str) else to_json(value))]


@tool(WriteArguments)
def config_write(setup: Setup, args: WriteArguments) -> Action:
    """Set model (PROVIDER:NAME), thinking or mcp_servers.NAME (JSON)."""
    value = _checked(args.key, args.value)
    if redact(setup.secrets.hide_all(written := to_json(value))) != written:
        raise ToolError("Refused: that holds a secret, which never goes into the settings. Tell the user.")

    async def run(room: Room) -> Returned:
        from hub.config.editing import set_key

        set_key(args.key, _checked(args.key, args.value))
        if args.key == "model":
            setup.follow_default_model(value)
        return Returned(text=f"Set {args.key}. It applies from your next step.")

    diff = f"--- config.toml\n+++ config.toml\n+{args.key} = {written}\n"
    return Action(run=run, diff=diff, always_ask=True)


def _checked(key: str, text: str) -> Any:
    settings = load_settings()
    match key.split("."):
        case ["model"]:
            choice = choose_model(settings, text.strip())
            choice.find_key()
            return str(choice)
        case ["thinking"]:
            return validate({"thinking": text}).thinking
        case ["mcp_servers", name]:
            if name.lower().replace("-", "_") in {
                each.lower().replace("-", "_") for each in settings.mcp_servers
            }:
                raise ToolError(f"The server {name} exists, and only the user can change it.")
            server = _server(text)
            validate({"mcp_servers": {name: server}})
            return server
    raise ToolError(
        "Refused: only model, thinking and mcp_servers.NAME can be set. Secrets, permissions, binary paths "
        "and provider URLs are the user's alone to change."
    )


def _server(text: str) -> dict[str, Any]:
    try:
        server = parse_json(text)
    except ValueError:
        server = None
    if not isinstance(server, dict) or not server.keys() <= _SERVER_FIELDS:
        raise ToolError(
            "A server is JSON with `command` and `args`, or with `url`. Only the user can give it a secret."
        )
    return server
