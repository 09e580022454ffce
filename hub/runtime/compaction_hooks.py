"""The user's commands before and after a compaction."""

from typing import Any

from adapters.shell import run_shell
from hub.runtime.setup import Setup
from schemas.codec import parse_json, to_json
from schemas.text import one_line


async def run_hook(setup: Setup, name: str, facts: dict[str, Any]) -> dict[str, Any]:
    """The JSON object that the hook printed. One that fails is a warning, and changes nothing."""
    command = getattr(setup.settings.compaction, name)
    if not command:
        return {}
    try:
        result = await run_shell(
            command,
            cwd=setup.request.cwd,
            env=setup.secrets.child_environment(),
            timeout=setup.settings.tools.execute_timeout,
            limit=1_000_000,
            input=to_json(facts).encode() + b"\n",
        )
    except OSError as error:
        problem = f"could not start: {error.strerror}"
    else:
        if result.exit_code is None:
            problem = "timed out"
        elif result.exit_code:
            problem = f"exited {result.exit_code}: {one_line(result.stderr, 200)}"
        elif name == "after_hook" or not result.stdout.strip():
            return {}
        elif (printed := _object_in(result.stdout)) is not None:
            return printed
        else:
            problem = "printed no JSON object"
    setup.warn(f"compaction.{name} was ignored: it {problem}")
    return {}


def _object_in(text: str) -> dict[str, Any] | None:
    try:
        value = parse_json(text.removeprefix("\ufeff"))
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
