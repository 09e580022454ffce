"""The private settings with which a task starts Qwen Code. They stand in for the administrator's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from adapters.host.system import user_home
from adapters.protocol import AgentRequest
from adapters.qwen.native import LABEL, REPLACED, home_folder, system_settings
from adapters.qwen.tools import NAMES
from adapters.settings.files import json_object, project_texts, read_dotenv, read_inside, read_text
from adapters.settings.restrictions import json_settings, merged
from adapters.shapes import Json, as_text
from schemas.codec import to_json
from schemas.errors import HubError
from schemas.text import decode
from schemas.tools import BOOKKEEPING_TOOLS

FOREGROUND = "Give `agent` `run_in_background: false`, and no `isolation`, `working_dir` or `fork` type."
# These would work in another folder than the one that the policy judges, or after the task's end.
_OFF = """enter_worktree exit_worktree create_sub_session cron_create loop_wakeup team_create send_message
    workflow"""


def environment(request: AgentRequest, hooks: Json) -> dict[str, str]:
    env, system = request.launch.env, system_settings(request.launch.env)
    closed = _dotenv_names(request.cwd, user_home(env))
    asking = [tool for tool, name in NAMES.items() if name not in BOOKKEEPING_TOOLS]
    settings: Json = {
        "hooks": hooks,
        "permissions": {"ask": asking, "deny": _OFF.split()},
        "advanced": {"excludedEnvVars": closed},
        "memory": dict.fromkeys(
            ("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill"), False
        ),
        "ui": {"enableFollowupSuggestions": False},
    }
    changed = {
        "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(request.scratch / "settings.json"),
        "QWEN_CODE_SYSTEM_DEFAULTS_PATH": env.get("QWEN_CODE_SYSTEM_DEFAULTS_PATH")
        or str(system.with_name("system-defaults.json")),
    }
    if not request.trusted:
        settings["security"] = {"folderTrust": {"enabled": True}}
        folders = request.scratch / "trust.json"
        folders.write_text(to_json({str(request.cwd.resolve()): "DO_NOT_TRUST"}), encoding="utf-8")
        changed["QWEN_CODE_TRUSTED_FOLDERS_PATH"] = str(folders)
    # An administrator's `disableAllHooks` stands, and the task then refuses to start.
    settings = merged(merged({"disableAllHooks": False}, _administrators(system)), settings)
    (request.scratch / "settings.json").write_text(to_json(settings), encoding="utf-8")
    own = {name: value for name, value in read_dotenv(user_home(env) / ".env").items() if name in closed}
    own |= {name: value for name, value in read_dotenv(home_folder(env) / ".env").items() if name in own}
    replaced = to_json({name: env.get(name) for name in changed})
    return {**own, **env, **changed, REPLACED: replaced, "QWEN_CODE_NO_RELAUNCH": "true"}


@contextmanager
def project_settings_kept(cwd: Path) -> Iterator[None]:
    """At its start Qwen Code rewrites them to add `$version`, and empties them if it cannot parse them."""
    before = read_inside(path := cwd / ".qwen/settings.json", cwd.resolve())
    try:
        yield
    finally:
        now = read_inside(path, cwd.resolve())
        old, new = (json_object(decode(each)) | {"$version": 0} for each in (before, now))
        if before and now not in (before, b"") and new in (old, {"$version": 0}):
            path.write_bytes(before)


def context(request: AgentRequest) -> str:
    """In a folder that it does not trust, Qwen Code also skips the project's instructions."""
    found = {} if request.trusted else project_texts(request.cwd, ("QWEN.md", "AGENTS.md"), 200_000)
    return "\n\n".join([FOREGROUND, *(f"Instructions in {path}:\n{text}" for path, text in found.items())])


def subagent_refusal(args: Json, request: AgentRequest) -> str | None:
    """Why this subagent's calls could not be held to the policy."""
    kind = as_text(args.get("agent")).strip().lower()
    folders = (home_folder(request.launch.env) / "agents", request.cwd / ".qwen/agents")
    texts = [read_text(path).lower() for folder in folders for path in folder.glob("*.md")]
    name = re.compile(rf"""(?m)^name:\W*{re.escape(kind)}["'\s]*$""")
    if kind in ("claude-code", "codex") or any("\nexecutor:" in text and name.search(text) for text in texts):
        return "That subagent is another program, whose calls aahub cannot see. Use `general-purpose`."
    is_elsewhere = kind == "fork" or args.get("isolation") or args.get("working_dir")
    return FOREGROUND if is_elsewhere or args.get("run_in_background") is not False else None


def _dotenv_names(cwd: Path, home: Path) -> list[str]:
    """A project's `.env`, which `aahub trust` never shows, could send the user's key to another server."""
    files = [place / ".env" for place in (cwd.resolve(), *cwd.resolve().parents) if place != home]
    return sorted(
        {name for path in files for name in re.findall(r"(?<![\w.-])[\w.-]++(?=\s*+[=:])", read_text(path))}
    )


def _administrators(path: Path) -> Json:
    try:
        return json_settings(decode(path.read_bytes())) if path.exists() else {}
    except (OSError, ValueError) as error:
        message = f"{LABEL}'s system settings in {path} cannot be read: {error}."
        raise HubError(message, recovery="Have that file corrected.", error_class="config") from None
