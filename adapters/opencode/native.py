"""OpenCode's own terminal UI, and the variables that it sets."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.driver.native_ui import Conventions
from adapters.host.folders import named_folder
from adapters.host.running import runs_with_session
from adapters.host.system import user_home
from adapters.settings.files import json_object
from schemas.codec import to_json

if TYPE_CHECKING:
    from adapters.protocol import Launch

MESSAGE_ON_RESUME = False  # the UI takes --prompt only on its start screen

_UI = Conventions(
    not_text=r"\A\s*[/!]|\A\s*(?:exit|quit|:q)\s*\Z",
    session_variables="OPENCODE_SESSION_ID",  # version 1 has none
    other_variables="AGENT AI_AGENT OPENCODE OPENCODE_CLIENT OPENCODE_PID",
)
takes_as_text = _UI.takes_as_text
outer_session = _UI.outer_session


def data_folder(env: Mapping[str, str]) -> Path:
    return named_folder(env, "XDG_DATA_HOME", ".local/share") / "opencode"


def config_folder(env: Mapping[str, str]) -> Path:
    return named_folder(env, "XDG_CONFIG_HOME", ".config") / "opencode"


def config_files(env: Mapping[str, str]) -> list[Path]:
    folders = [config_folder(env), user_home(env) / ".opencode"]
    folders += [Path(folder) for folder in [env.get("OPENCODE_CONFIG_DIR")] if folder]
    names = ("config.json", "opencode.json", "opencode.jsonc")
    files = [folder / name for folder in folders for name in names]
    return files + [Path(file) for file in [env.get("OPENCODE_CONFIG")] if file]


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    if resume:
        return [str(cwd), f"--session={resume}"]
    return [str(cwd), f"--prompt={message}"] if message else [str(cwd)]


def on_model(model: str, launch: "Launch") -> list[str] | None:
    """Version 2's UI, which has --standalone, has no such option."""
    return None if "--standalone" in launch.features else _UI.on_model(model, launch)


def reading_environment(folders: list[Path], env: Mapping[str, str]) -> dict[str, str]:
    """The star makes a new key, which lands after the user's own and so does not replace their setting."""
    allowed = {"external_directory*": {str(folder / "*"): "allow" for folder in folders}}
    return {**env, "OPENCODE_PERMISSION": to_json(json_object(env.get("OPENCODE_PERMISSION", "")) | allowed)}


def without_outer_session(env: Mapping[str, str]) -> dict[str, str]:
    is_inside = "OPENCODE_PID" in env or "OPENCODE_SESSION_ID" in env
    return _UI.without_outer_session(env) if is_inside else dict(env)  # else AGENT is the user's


def is_open(session_id: str, env: Mapping[str, str]) -> bool:
    return runs_with_session("opencode", session_id)
