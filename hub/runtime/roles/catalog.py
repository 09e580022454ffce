"""Every role: the built-in ones, overridden by the user's, overridden by a trusted project's."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from hub.config.files import read_user_file
from hub.config.keys import nearest
from hub.config.paths import config_dir
from hub.config.runtime_settings import RuntimeSettings
from hub.policy.project import trusted_text
from hub.policy.project_files import OWN_FOLDER, project_folders
from hub.runtime.roles.role import DEFAULT, SIZE_LIMIT, Role, parse_role
from schemas.errors import HubError, usage_error
from schemas.ids import BUILT_IN
from schemas.text import one_line

_NAME_LINE = re.compile(r"^name\s*:\W*([\w-]+)", re.MULTILINE | re.IGNORECASE)


class Roles:
    """The roles as their files are now. A broken file disables its role, so that no wider one stands in."""

    def __init__(self, cwd: Path, settings: RuntimeSettings) -> None:
        self._settings = settings
        self._found: dict[str, Role | HubError] = dict(_built_in())
        self._untrusted: dict[str, Path] = {}
        self._add(config_dir() / "roles", None)
        for project in reversed(project_folders(cwd)):
            if project / OWN_FOLDER != config_dir():
                self._add(project / OWN_FOLDER / "roles", project)

    def __contains__(self, name: str) -> bool:
        return name in self._found or name in self._untrusted

    @property
    def usable(self) -> list[Role]:
        return [self.find(name) for name, role in self._found.items() if isinstance(role, Role)]

    @property
    def problems(self) -> list[str]:
        broken = [str(role) for role in self._found.values() if isinstance(role, HubError)]
        unknown = [name for name in self._settings.roles if name not in self]
        return broken + [f"The settings have [roles.{name}], but there is no such role." for name in unknown]

    @property
    def ignored(self) -> list[str]:
        return [f"{path} is ignored until you run `aahub trust`." for path in self._untrusted.values()]

    def find(self, name: str) -> Role:
        """The role of that name, with the user's settings for it applied."""
        name = name.strip().lower()
        role = self._found.get(name)
        if isinstance(role, HubError):
            raise role
        if role is None:
            raise self._unknown(name)
        own = self._settings.roles.get(name)
        return role.model_copy(update=own.model_dump(exclude_none=True)) if own else role

    def _unknown(self, name: str) -> HubError:
        if name in self._untrusted:
            message = f"The role {name} is in {self._untrusted[name]}, which is not trusted as it is now."
            return HubError(message, recovery="Run `aahub trust`.", error_class="untrusted")
        meant = nearest(name, self._found)
        recovery = f"Did you mean {meant}?" if meant else f"The roles are: {', '.join(self._found)}."
        return usage_error(f"There is no role `{one_line(name)}`.", recovery)

    def _add(self, folder: Path, project: Path | None) -> None:
        here: dict[str, Path] = {}
        for path in _files(folder):
            text = None
            try:
                if project is None:
                    text = read_user_file(path, what="role file", limit=SIZE_LIMIT)
                elif (text := trusted_text(path, project)) is None:
                    self._untrusted[path.stem.lower()] = path
                    continue
                role = parse_role(text, path)
            except HubError as error:
                named = _NAME_LINE.search(text or "")
                self._found[(named[1] if named else path.stem).lower()] = error
                continue
            self._found[role.name] = role
            if here.setdefault(role.name, path) != path:
                message = f"{here[role.name]} and {path.name} both define the role {role.name}."
                self._found[role.name] = HubError(message, recovery="Rename one.", error_class="config")


def primary_role(name: str | None, cwd: Path, settings: RuntimeSettings) -> Role:
    """A role for the built-in agent to take."""
    role = Roles(cwd, settings).find(name or DEFAULT)
    if role.agent not in (None, BUILT_IN):
        raise usage_error(
            f"The role {role.name} runs on {role.agent}, so it can only be a subagent.",
            f"Have the orchestrator start it, or use `aahub run --agent {role.agent}`.",
        )
    return role


@cache
def _built_in() -> dict[str, Role]:
    files = _files(Path(__file__).parent)
    return {path.stem: parse_role(path.read_text(encoding="utf-8"), path) for path in files}


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("*.[mM][dD]")):
        if path.is_file() and not path.name.startswith(".") and path.stem.lower() != "readme":
            yield path
