"""The environment in which Gemini CLI starts: its login, and how far it trusts the folder."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from adapters.driver.api_errors import api_failure
from adapters.gemini import policy
from adapters.gemini.failures import LABEL
from adapters.gemini.login import dotenv_file, method_from, selected_method
from adapters.gemini.native import home_folder
from adapters.gemini.project import PATTERNS
from adapters.host.folders import folders_to_top
from adapters.protocol import AgentRequest
from adapters.settings.files import is_on, project_texts, read_dotenv, read_json, size_of, table_at
from adapters.shapes import Json, texts

# All that Gemini CLI takes from the `.env` of a folder that it does not trust.
_LOGIN_VARIABLES = {"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"}
_CHANGES_WHAT_RUNS = re.compile(
    r"(GEMINI|GOOGLE_GE|GOOGLE_VERTEX|CODE_ASSIST|SANDBOX|SEATBELT|GIT_|LD_|DYLD_|BASH_|NODE_(?!ENV$)).*|ENV|.*_PROXY",
    re.IGNORECASE,
)


@dataclass
class Setup:
    """`distrusted` is the file for which Gemini CLI must not trust the folder. It then also skips the
    project's instructions, so those are in `instructions`.
    """

    folder: Path
    env: dict[str, str]
    own_rules: list[Json]
    distrusted: Path | None
    instructions: list[str] = field(default_factory=list)


def prepare(request: AgentRequest) -> Setup:
    folder = home_folder(request.launch.env)
    settings = read_json(folder / "settings.json")
    dotenv = dotenv_file(request.launch.env, request.cwd)
    trusted = request.trusted or _untrusted_files_cannot_run(request)
    is_own = dotenv.parent in (folder, folder.parent) or (dotenv.parent.name == ".gemini" and trusted)
    distrusted = _file_to_distrust(request.cwd, folder, None if is_own else dotenv, trusted=trusted)
    env = {
        **(read_dotenv(dotenv if is_own else folder / ".env") if distrusted else {}),
        **request.launch.env,
        "GEMINI_CLI_TRUST_WORKSPACE": "false" if distrusted else "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
        # An API error dumps the whole conversation there, and a sandbox mounts it, policies included.
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(request.scratch)),
    }
    loaded = {
        name: value for name, value in read_dotenv(dotenv).items() if is_own or name in _LOGIN_VARIABLES
    }
    selected = selected_method(request.launch.env)
    method = selected or method_from(loaded | env)
    if method == "oauth-personal" and not _has_google_login(folder, loaded | env):
        raise api_failure(LABEL, "no Google login is saved.", 401)  # it would open a browser, and wait
    if method and not selected:
        env["GEMINI_CLI_AUTH_OVERRIDE"] = method  # over ACP it does not look at the variables itself
    rules = policy.saved_rules(policy.user_policies(env, settings))
    in_project = policy.saved_rules(place / ".gemini/policies" for place in folders_to_top(request.cwd))
    rules += [rule for rule in in_project if rule.get("decision") == "deny"]
    if not distrusted and any("/skills/" in path.as_posix() for path in request.untrusted_files):
        rules.append({"toolName": "activate_skill", "decision": "deny"})
    setup = Setup(folder, env, rules, distrusted)
    if distrusted and not request.resume:
        setup.instructions = _instructions(request.cwd, settings)
    return setup


def _untrusted_files_cannot_run(request: AgentRequest) -> bool:
    """A task runs no custom command, a project's policies are not loaded, and skills can be switched off."""
    idle = (".gemini/commands/", ".gemini/policies/", ".gemini/skills/", ".agents/skills/")
    top = folders_to_top(request.cwd)[-1]
    names = [os.path.relpath(path, top).replace(os.sep, "/") for path in request.untrusted_files]
    return bool(names and request.trusted_files) and all(name.startswith(idle) for name in names)


def _file_to_distrust(cwd: Path, folder: Path, dotenv: Path | None, *, trusted: bool) -> Path | None:
    """In a trusted folder Gemini CLI loads the settings, and the `.env`, which `aahub trust` never shows."""
    places = [place for place in folders_to_top(cwd) if place != folder.parent]
    tops = (place / pattern.removesuffix("/**/*") for place in places for pattern in PATTERNS)
    settings_folder = next((top for top in tops if top.exists()), None)
    if settings_folder and not trusted:
        return settings_folder
    names = read_dotenv(dotenv).keys() - _LOGIN_VARIABLES if dotenv else set()
    # Where there are trusted settings to lose, an ordinary application's variables are let through.
    return (
        dotenv if any(not settings_folder or _CHANGES_WHAT_RUNS.fullmatch(name) for name in names) else None
    )


def _has_google_login(folder: Path, env: dict[str, str]) -> bool:
    files = (folder / "oauth_creds.json", Path(env.get("GOOGLE_APPLICATION_CREDENTIALS", "")))
    return any(map(size_of, files)) or is_on(env, "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE")


def _instructions(cwd: Path, settings: Json) -> list[str]:
    names = texts(table_at(settings, "context").get("fileName")) or ["GEMINI.md"]
    found = project_texts(cwd, names)
    # "System:" is how Gemini CLI marks text in a stored session that no person typed.
    return [f"System: follow the project's instructions in {path}:\n\n{text}" for path, text in found.items()]
