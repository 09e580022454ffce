"""The config with which OpenCode starts, and what it must not load from a project."""

import re
from itertools import chain
from pathlib import Path

from adapters.host.folders import folders_to_top, repository_top
from adapters.host.system import user_home
from adapters.opencode.detect import is_second_version
from adapters.opencode.project import CONFIGS, PATTERNS
from adapters.protocol import AgentRequest
from adapters.settings.files import SIZE_LIMIT, json_object, read_text, size_of
from adapters.settings.restrictions import merged
from adapters.shapes import Json
from schemas.codec import to_json
from schemas.errors import HubError

_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_PLUGINS = re.compile(r'"plugins?"(?!\s*+:\s*+\[\s*+\])')


def variables(request: AgentRequest, config: Json) -> dict[str, str]:
    """The variables that give OpenCode `config`, on top of the user's own."""
    env = request.launch.env
    config = config | {"share": "disabled"}
    if request.access != "full" or not request.trusted:
        config |= {"formatter": False, "lsp": False}  # these start a project's programs unasked
    added = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}
    if not (request.trusted or is_second_version(request.launch.features, request.launch.version)):
        _refuse_plugins(request.cwd, user_home(env))
    if not request.trusted or _has_only_housekeeping_files(request.cwd):
        added |= {"OPENCODE_DISABLE_PROJECT_CONFIG": "1", "OPENCODE_CONFIG_PROJECT_DISABLE": "1"}
        config["instructions"] = _instructions(request.cwd)  # that switch drops these too
    own = json_object(env.get("OPENCODE_CONFIG_CONTENT", ""))
    if not request.trusted:
        own = merged(_trusted_config(request), own)
    return added | {"OPENCODE_CONFIG_CONTENT": to_json(merged(own, config))}


def settings_of_outer_repository(cwd: Path, home: Path) -> Path | None:
    """Version 2 looks above the project's top, such as a submodule's, where trust in it does not reach."""
    outer = (
        folder for folder in folders_to_top(cwd)[-1].parents if repository_top(folder) not in (None, home)
    )
    return next((path for folder in outer for pattern in PATTERNS for path in folder.glob(pattern)), None)


def _has_only_housekeeping_files(cwd: Path) -> bool:
    """Such a project needed no trust, yet OpenCode would install its `.opencode/package.json`."""
    folders = folders_to_top(cwd)
    shown = (path for folder in folders for pattern in PATTERNS for path in folder.glob(pattern))
    return any((folder / ".opencode").exists() for folder in folders) and not any(map(Path.is_file, shown))


def _refuse_plugins(cwd: Path, home: Path) -> None:
    """A plugin's top-level code runs whatever version 1 is told."""
    for folder in folders_to_top(cwd) if repository_top(cwd) else [cwd, *cwd.parents]:
        if folder == home:
            continue
        scripts = (
            path for name in ("plugin", "plugins") for path in (folder / ".opencode" / name).glob("*.[jt]s")
        )
        for path in chain(scripts, filter(_names_plugins, (folder / name for name in CONFIGS))):
            raise HubError(
                f"OpenCode would run the plugins of {path}, and this project is not trusted.",
                recovery="Review it with `aahub trust`, or use another agent.",
                error_class="untrusted",
            )


def _names_plugins(config: Path) -> bool:
    """Searched as text, so that nothing hides in what OpenCode's parser forgives and ours does not."""
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), read_text(config))
    return size_of(config) > SIZE_LIMIT or bool(_PLUGINS.search(text))


def _instructions(cwd: Path) -> list[str]:
    """As OpenCode does: every file with the first of the names that is used."""
    folders = folders_to_top(cwd)
    for name in _INSTRUCTIONS:
        if found := [str(folder / name) for folder in folders if size_of(folder / name)]:
            return found
    return []


def _trusted_config(request: AgentRequest) -> Json:
    """What OpenCode skips together with the files that are not trusted."""
    config: Json = {}
    for path in (path for path in request.trusted_files if any(map(path.match, CONFIGS))):
        # `{file:name}` starts at its config's folder, and in this copy at the task's.
        text = re.sub(r"\{file:(?![~/])", f"{{file:{path.parent.as_posix()}/", read_text(path))
        config = merged(config, json_object(text))
    return config
