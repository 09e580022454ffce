"""A project's own defaults for tasks, in `.aahub/config.toml`. What they grant needs trust."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hub.config.files import write_atomically
from hub.config.paths import config_file
from hub.policy.policy_file import allow_rule, closest, parse_rules
from hub.policy.project_files import CONFIG_NAME, describe, project_folders, project_of, read_content
from hub.policy.trust import grant, state_of
from hub.task_marker import refuse_inside_a_task
from schemas.errors import HubError
from schemas.ids import BUILT_IN
from schemas.policy import ACCESS_LEVELS, Access, Rule, lower_access
from schemas.text import decode

HIGHEST_ACCESS: Access = "edit"

_KEYS = ("agent", "access", "allow", "rules", "check", "setup")


@dataclass(slots=True, kw_only=True)
class ProjectDefaults:
    """`rules` holds the file's `allow` patterns too. `setup` runs first in a new worktree."""

    agent: str | None = None
    access: Access | None = None
    rules: list[Rule] = field(default_factory=list)
    check: str | None = None
    setup: str | None = None
    warnings: list[str] = field(default_factory=list)


def project_defaults(cwd: Path) -> ProjectDefaults:
    """From the nearest such file, upwards to the repository's top."""
    folder = _nearest(cwd)
    if folder is None:
        return ProjectDefaults()
    path = folder / CONFIG_NAME
    text = trusted_text(path, folder)
    if text is None:
        warning = f"{path} is ignored, but for what it restricts, until you trust it: run `aahub trust`."
        return ProjectDefaults(access="read" if _asks_for_read(path) else None, warnings=[warning])
    return _parse(text, path)


def trusted_text(path: Path, folder: Path) -> str | None:
    """The text of a file in `folder`'s `.aahub/`, read once, or None if that content is not trusted."""
    content = read_content(path)
    if state_of(describe(path, folder, BUILT_IN, content)) != "trusted":
        return None
    return decode(content).replace("\r\n", "\n")


def save_defaults(cwd: Path, values: dict[str, str], allow: list[str]) -> Path:
    """Set these keys, add to `allow`, and trust the result. An empty value clears its key. Comments stay."""
    import tomlkit

    refuse_inside_a_task("grant trust", error_class="untrusted")
    folders = project_folders(cwd)
    if not folders:
        raise HubError(
            "The home folder is not a project.", recovery="Use `aahub config set` for your own defaults."
        )
    folder = _nearest(cwd) or project_of(folders[0])[1]
    path = folder / CONFIG_NAME
    text = trusted_text(path, folder) if os.path.lexists(path) else ""
    if text is None:
        recovery = "Look at it with `aahub trust` first."
        raise HubError(f"{path} is not trusted as it is now.", recovery=recovery, error_class="untrusted")
    if not path.resolve().is_relative_to(folder):
        recovery = "Replace the link with a folder."
        raise HubError(f"{path} leads out of the project.", recovery=recovery, error_class="untrusted")
    if values.get("access", "").lower() == "full":
        raise HubError(
            "A project cannot make full access its default.", recovery="Pass `--access full` to a run."
        )
    present = _toml(text, path)
    document = tomlkit.parse(text)
    for key, value in values.items():
        if value:
            document[key] = value
        else:
            document.pop(key, None)
    if allow:
        kept = [] if "" in allow else _allow_patterns(present, path)
        document["allow"] = list(dict.fromkeys(filter(None, [*kept, *allow])))
    text = tomlkit.dumps(document)
    _parse(text, path)
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, text, new_mode=0o666)
    grant(cwd, [describe(path, folder, BUILT_IN, text.encode())])
    return path


def _asks_for_read(path: Path) -> bool:
    try:
        return str(_toml(decode(read_content(path)), path).get("access")).strip().lower() == "read"
    except HubError:
        return False


def _nearest(cwd: Path) -> Path | None:
    found = (folder for folder in project_folders(cwd) if os.path.lexists(folder / CONFIG_NAME))
    return next((folder for folder in found if folder / CONFIG_NAME != config_file()), None)


def _toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return {key.lower(): value for key, value in tomllib.loads(text).items()}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise _invalid(path, f"is not valid TOML: {error}") from None


def _parse(text: str, path: Path) -> ProjectDefaults:
    data = _toml(text, path)
    for key in data:
        if key not in _KEYS:  # a mistyped `rules` would drop its denials
            meant = closest(key, _KEYS)
            hint = f"did you mean {meant!r}?" if meant else f"the keys are {', '.join(_KEYS)}"
            raise _invalid(path, f"has the unknown key {key!r} ({hint})")
        if key not in ("allow", "rules") and not isinstance(data[key], str):
            raise _invalid(path, f"needs text in quotes for {key!r}")
    agent, colon, model = data.get("agent", "").strip().partition(":")
    defaults = ProjectDefaults(
        agent=agent.lower() + colon + model or None,
        rules=[*map(allow_rule, _allow_patterns(data, path)), *parse_rules(data.get("rules", []), str(path))],
        check=data.get("check") or None,
        setup=data.get("setup") or None,
    )
    if "access" in data:
        access = next((level for level in ACCESS_LEVELS if level == data["access"].strip().lower()), None)
        if access is None:
            raise _invalid(path, f"cannot have the access level {data['access']!r}: use read, ask or edit")
        defaults.access = lower_access(access, HIGHEST_ACCESS)
        if defaults.access != access:
            defaults.warnings.append(
                f"{path} asks for full access, which only you can give; it counts as edit."
            )
    return defaults


def _allow_patterns(data: dict[str, Any], path: Path) -> list[str]:
    allow = data.get("allow", [])
    patterns = allow if isinstance(allow, list) else [allow]
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise _invalid(path, "needs a list of patterns for 'allow', such as [\"pnpm *\"]")
    return patterns


def _invalid(path: Path, problem: str) -> HubError:
    return HubError(
        f"{path} {problem}.", recovery="Correct it, then run `aahub trust`.", error_class="config"
    )
