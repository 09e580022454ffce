"""The environment that the installed service gets, and what the agents would lack in it."""

import os
import re
import subprocess
from pathlib import Path

from briefs.redact import redact
from hub.config.accounts import current_variables
from hub.config.paths import data_dir
from hub.config.secrets import is_secret_name
from hub.internal import aahub_command
from hub.schedules.guarded_folders import guarded_folder_warnings
from hub.schedules.manage import list_schedules
from hub.schedules.service_file import read_env_file, user_env_file
from hub.store import schedules as store
from schemas.agents import AgentList, AgentStatus
from schemas.codec import from_json

_CARRIED = re.compile(
    r"PATH|LANG|LC_ALL|AAHUB_SYSTEM_BIN_DIRS|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(HTTPS?|ALL|NO)_PROXY"
    r"|\w+_CA_(BUNDLE|CERTIFICATE)|GIT_SSL_CA(INFO|PATH)|NODE_USE_(SYSTEM_CA|ENV_PROXY)"
    r"|\w+_(HOME|CONFIG_DIR|BASE_URL)|OLLAMA_HOST|LLAMA_ARG_(HOST|PORT)",
    re.IGNORECASE,
)
_FROM_THE_MANAGER = re.compile(
    r"HOME|USER|LOGNAME|SHELL|TMPDIR|XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS"
    r"|SYSTEMROOT|COMSPEC|PATHEXT|USERPROFILE|USERNAME|(LOCAL)?APPDATA|PROGRAMFILES|TEMP|TMP",
    re.IGNORECASE,
)


def carried_variables() -> dict[str, str]:
    """Where programs and their settings are. Never a secret: a service's definition is a plain file."""
    carried = {
        name: value
        for name, value in sorted(os.environ.items())
        if _CARRIED.fullmatch(name) and value.isprintable() and not _is_secret(name, value)
    }
    for kept in current_variables().values():  # for the schedules that keep none of their own
        carried |= {name: value for name, value in kept.items() if value and value.isprintable()}
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute() and folder.isprintable()]
    carried["PATH"] = os.pathsep.join(dict.fromkeys(folders))
    if carried.get("AAHUB_HOME"):
        carried["AAHUB_HOME"] = str(data_dir())
    return carried


def _withheld_warnings(user_variables: dict[str, str]) -> list[str]:
    return [
        f"{name} holds a secret, so the service will not get it. If it needs it, put it in {user_env_file()}."
        for name, value in sorted(os.environ.items())
        if _CARRIED.fullmatch(name) and _is_secret(name, value) and name not in user_variables
    ]


def _is_secret(name: str, value: str) -> bool:
    is_url = name.upper().endswith(("_URL", "_PROXY"))
    return is_secret_name(name) or (is_url and ("@" in value or redact(value) != value))


def service_warnings() -> list[str]:
    user_variables = read_env_file(user_env_file())
    guarded = [each for one in list_schedules() if one.enabled for each in guarded_folder_warnings(one)]
    return guarded + _withheld_warnings(user_variables) + _agent_warnings(user_variables)


def _agent_warnings(user_variables: dict[str, str]) -> list[str]:
    """Ask for the agents' state as the service would see it, then as this shell does."""
    given = {name: value for name, value in os.environ.items() if _FROM_THE_MANAGER.fullmatch(name)}
    try:
        there = _agents_in(given | carried_variables() | user_variables)
        here = _agents_in(dict(os.environ))
    except (OSError, ValueError, subprocess.SubprocessError):
        return ["The agents could not be checked in the service's environment. Run `aahub doctor`."]
    wanted = _agents_of_schedules()
    warnings = [_warning(status, here.get(key, status), key in wanted) for key, status in there.items()]
    return [warning for warning in warnings if warning]


def _agents_in(env: dict[str, str]) -> dict[str, AgentStatus]:
    command = aahub_command("agents", "--refresh", "--json")
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=120, check=False
    )
    return {status.id: status for status in from_json(AgentList, done.stdout).agents}


def _agents_of_schedules() -> set[str | None]:
    wanted: set[str | None] = set()
    for row in store.load_all():
        if row.enabled and row.spec:
            wanted |= {
                row.spec.agent,
                *(name.partition(":")[0] for name in row.spec.fallback),
                (row.watch_config.agent or "").partition(":")[0] or None if row.watch_config else None,
            }
    return wanted


def _is_usable(status: AgentStatus) -> bool:
    return status.is_usable and status.login != "missing"


def _warning(there: AgentStatus, here: AgentStatus, is_wanted: bool) -> str | None:
    if _is_usable(there):
        if "unknown" not in (there.billing, here.billing) and there.billing != here.billing:
            return f"{there.label} would bill by {there.billing} in the service, not by {here.billing}."
        return None
    if not _is_usable(here):
        reason = f"{there.reason or ''} {there.recovery or ''}".strip()
        return f"A schedule uses {there.label}, which is not usable. {reason}" if is_wanted else None
    if here.binary_path and not there.binary_path:
        return (
            f"{there.label}'s binary would not be found by the service. "
            f"Run `aahub agents set-path {there.id} {here.binary_path}`."
        )
    return (
        f"{there.label}'s login would be missing in the service, which does not get this shell's keys. "
        f"Put its key as NAME=VALUE in {user_env_file()} (mode 600), or use a login that the agent stores."
    )
