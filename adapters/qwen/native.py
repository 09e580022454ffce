"""Qwen Code's own terminal UI, its folders, and the variables that it sets."""

import sys
from collections.abc import Mapping
from pathlib import Path

from adapters.driver.native_ui import Conventions
from adapters.host.folders import expanded
from adapters.host.running import runs_with_session
from adapters.settings.files import json_object

LABEL = "Qwen Code"
MESSAGE_ON_RESUME = True
REPLACED = "AAHUB_QWEN_REPLACED"
"""A variable that holds, as JSON, the user's values of those that a task has replaced."""

_SYSTEM_FOLDERS = {"darwin": "/Library/Application Support/QwenCode", "win32": "C:/ProgramData/qwen-code"}
_UI = Conventions(
    not_text=r"\A\s*[/!?]|@",
    session_variables="QWEN_CODE_SESSION_ID",
    other_variables=f"""QWEN_CODE QWEN_CODE_PROJECT_DIR QWEN_CODE_MODEL QWEN_CODE_MODEL_IDENTITY
        QWEN_CODE_AGENT_ID QWEN_CODE_PROMPT_ID QWEN_CODE_NO_RELAUNCH {REPLACED}""",
)
takes_as_text = _UI.takes_as_text
on_model = _UI.on_model
outer_session = _UI.outer_session


def without_outer_session(env: Mapping[str, str]) -> dict[str, str]:
    own = json_object(env.get(REPLACED, ""))
    restored = {name: own.get(name, value) for name, value in _UI.without_outer_session(env).items()}
    return {name: value for name, value in restored.items() if isinstance(value, str)}


def home_folder(env: Mapping[str, str], variable: str = "QWEN_HOME") -> Path:
    return expanded(env.get(variable) or env.get("QWEN_HOME") or "~/.qwen", env)


def system_settings(env: Mapping[str, str]) -> Path:
    usual = f"{_SYSTEM_FOLDERS.get(sys.platform, '/etc/qwen-code')}/settings.json"
    return Path(env.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or usual)


def arguments(*, cwd: Path, message: str | None, resume: str | None) -> list[str]:
    return [f"--resume={resume}"] * bool(resume) + [f"--prompt-interactive={message}"] * bool(message)


def may_read(folder: Path) -> list[str]:
    return [f"--include-directories={folder}"]


def is_open(session_id: str, env: Mapping[str, str]) -> bool:
    return runs_with_session("qwen", session_id)
