"""Finding a CLI, and the `node` that it needs, also under the bare PATH of cron or a desktop app."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from adapters.detection import Program
from adapters.host.system import WINDOWS, user_home
from adapters.settings.files import read_json, read_text

_USER_PLACES = (
    *("~/.local/bin", "~/bin", "$NPM_CONFIG_PREFIX/bin", "$npm_config_prefix/bin"),
    *("~/.npm-global/bin", "~/.npm-packages/bin", "~/.npm/bin"),
    *("$NVM_BIN", "$NVM_DIR/versions/node/*/bin", "~/.nvm/versions/node/*/bin"),
    "~/.config/nvm/versions/node/*/bin",
    *(
        f"{root}/{below}"
        for root in ("$FNM_DIR", "~/.local/share/fnm", "~/.fnm", "~/Library/Application Support/fnm")
        for below in ("aliases/default/bin", "node-versions/*/installation/bin")
    ),
    *("$VOLTA_HOME/bin", "~/.volta/bin", "$BUN_INSTALL/bin", "~/.bun/bin"),
    *("$PNPM_HOME", "$PNPM_HOME/bin", "~/.local/share/pnpm", "~/.local/share/pnpm/bin", "~/Library/pnpm"),
    *("~/.yarn/bin", "~/.local/share/mise/installs/node/*/bin", "~/.asdf/installs/nodejs/*/bin"),
    *("~/.local/share/mise/shims", "~/.nix-profile/bin", "~/.linuxbrew/bin"),
)
_WINDOWS_USER_PLACES = (
    *("~/.local/bin", "$APPDATA/npm", "$NPM_CONFIG_PREFIX", "$NVM_SYMLINK", "$NVM_HOME/*"),
    *("$APPDATA/fnm/aliases/default", "$APPDATA/fnm/node-versions/*/installation", "$LOCALAPPDATA/Volta/bin"),
    *("~/.bun/bin", "$PNPM_HOME", "$LOCALAPPDATA/pnpm", "~/scoop/shims"),
    "$LOCALAPPDATA/Microsoft/WinGet/Links",
)
_SYSTEM_PLACES = (
    *("/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin", "/opt/local/bin"),
    *("/usr/bin", "/snap/bin", "/run/current-system/sw/bin"),
)
_WINDOWS_SYSTEM_PLACES = ("$PROGRAMFILES/nodejs", "$PROGRAMDATA/chocolatey/bin")
_SHIM_TARGET = re.compile(r'"%(?:~dp0|dp0%)\\?([^"%]+)"\s+%\*')


@dataclass(kw_only=True)
class Located:
    """`command` starts the program with no shell between, wherever that can be done."""

    path: Path
    command: list[str]
    search_path: str
    target: Path
    node: Path | None = None
    shadowed: list[Path] = field(default_factory=list)


def locate(program: Program, env: Mapping[str, str], configured: str | None = None) -> Located | None:
    """By the configured path alone if there is one, else on PATH, else in the usual places."""
    on_path = _path_folders(env)
    folders = _folders(program, env)
    if configured is None and any(separator in program.name for separator in {"/", os.sep}):
        configured = program.name
    copies = _copies(Path(program.name).name, folders)
    path = configured_program(configured, env) if configured else next(iter(copies), None)
    if path is None:
        return None
    target = (shim_target(path) if WINDOWS else None) or path.resolve()
    search_path = env.get("PATH") or os.defpath
    node, own_node = _first("node", on_path), _own_node(path, target)
    # Where the user's PATH finds both, they work as in the user's shell. Otherwise its `node` may be too old.
    if own_node and own_node != node and not (node and path.parent in on_path):
        node, search_path = own_node, f"{own_node.parent}{os.pathsep}{search_path}"
    elif node is None and (node := _first("node", folders)):
        search_path += f"{os.pathsep}{node.parent}"
    command = [str(path)]
    if WINDOWS and target.suffix.lower() == ".exe":
        command = [str(target)]
    elif WINDOWS and node and target.suffix.lower() not in (".cmd", ".bat"):
        command = [str(node), str(target)]
    return Located(
        path=path,
        command=[*command, *program.arguments],
        search_path=search_path,
        target=target,
        node=node,
        shadowed=[copy for copy in copies if copy.resolve() != path.resolve()],
    )


def broken_copy(program: Program, env: Mapping[str, str], configured: str | None = None) -> Path | None:
    """Where `locate` found nothing: a file that may not be run, or a link that leads nowhere."""
    if configured or Path(program.name).name != program.name:
        paths = [_configured_path(configured or program.name, env)]
    else:
        paths = [folder / program.name for folder in _folders(program, env)]
    return next((file for path in paths for file in _spellings(path) if _is_broken(file)), None)


def configured_program(text: str, env: Mapping[str, str]) -> Path | None:
    return next(filter(_is_program, _spellings(_configured_path(text, env))), None)


def shim_target(path: Path) -> Path | None:
    """What a `.cmd` shim of npm, pnpm or yarn starts: run directly, it keeps cmd.exe out."""
    if path.suffix.lower() not in (".cmd", ".bat"):
        return None
    targets = _SHIM_TARGET.findall(read_text(path))
    files = (path.parent / target.replace("\\", "/") for target in targets)
    return next((file.resolve() for file in files if file.is_file()), None)


def passes_through_shell(command: list[str]) -> bool:
    """Whether cmd.exe would read the arguments, so that no user's text may be among them."""
    return bool(command) and command[0].lower().endswith((".cmd", ".bat"))


def package_version(located: Located, package: str | None) -> str | None:
    """The version in the npm package that holds the program, which saves starting it."""
    for folder in located.target.parents[:3] if package else ():
        match read_json(folder / "package.json"):
            case {"name": name, "version": str(version)} if name == package:
                return version
    return None


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d{1,9}", version)[:3])


def _configured_path(text: str, env: Mapping[str, str]) -> Path:
    """A relative path starts in the home folder: never in a project, which could bring its own program."""
    return user_home(env) / (_substitute(text, env) or text)


def _folders(program: Program, env: Mapping[str, str]) -> list[Path]:
    return [*_path_folders(env), *_expand_all(program.places, env), *_usual_places(env)]


def _own_node(path: Path, target: Path) -> Path | None:
    """The `node` that the program was installed with: beside it, or in the prefix that holds its package."""
    prefixes = [folder.parent / "bin" for folder in target.parents if folder.name == "lib"]
    return _first("node", [path.parent, *prefixes])


def _first(name: str, folders: Iterable[Path]) -> Path | None:
    return next((path for folder in folders for path in _spellings(folder / name) if _is_program(path)), None)


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and (WINDOWS or os.access(path, os.X_OK))  # noqa: PTH113 - never raises


def _is_broken(path: Path) -> bool:
    return os.path.lexists(path) and not (os.path.isdir(path) or _is_program(path))  # noqa: PTH112


def _spellings(path: Path) -> list[Path]:
    if not WINDOWS or path.suffix.lower() in (".exe", ".cmd", ".bat"):
        return [path]
    return [Path(f"{path}{suffix}") for suffix in (".exe", ".cmd", ".bat")]


def _copies(name: str, folders: Iterable[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for folder in folders:
        for path in filter(_is_program, _spellings(folder / name)):
            found.setdefault(path.resolve(), path)
    return list(found.values())


def _path_folders(env: Mapping[str, str]) -> list[Path]:
    """A relative entry is left out: it would let the current project supply the program."""
    folders = (Path(entry.strip('"')) for entry in env.get("PATH", "").split(os.pathsep))
    return [folder for folder in folders if folder.is_absolute()]


def _usual_places(env: Mapping[str, str]) -> list[Path]:
    system = env.get("AAHUB_SYSTEM_BIN_DIRS")
    return _expand_all(
        [
            *_npm_prefix(env),
            *(_WINDOWS_USER_PLACES if WINDOWS else _USER_PLACES),
            *((_WINDOWS_SYSTEM_PLACES if WINDOWS else _SYSTEM_PLACES) if system is None else ()),
            *filter(None, (system or "").split(os.pathsep)),
        ],
        env,
    )


def _npm_prefix(env: Mapping[str, str]) -> list[str]:
    prefixes = re.findall(r"(?m)^\s*prefix\s*=\s*\"?([^\"\r\n]+)", read_text(user_home(env) / ".npmrc"))
    return [prefix.strip() + ("" if WINDOWS else "/bin") for prefix in prefixes]


def _substitute(place: str, env: Mapping[str, str]) -> str | None:
    """None if it names a variable that is not set."""
    if place == "~" or place.startswith(("~/", "~\\")):
        return f"{user_home(env)}{place[1:]}"
    if variable := re.match(r"\$\{?(\w+)\}?|%(\w+)%", place):
        value = env.get(variable[1] or variable[2])
        return value + place[variable.end() :] if value else None
    return place


def _expand_all(places: Iterable[str], env: Mapping[str, str]) -> list[Path]:
    return [folder for place in places for folder in _expand(place, env) if folder.is_absolute()]


def _expand(place: str, env: Mapping[str, str]) -> Iterator[Path]:
    """A `*` stands for a Node version: the newest comes first."""
    before, star, after = place.partition("/*")
    if (start := _substitute(before, env)) is None:
        return
    if not star:
        yield Path(start)
    elif os.path.isdir(start):  # noqa: PTH112 - never raises
        for version in sorted(Path(start).glob("*"), key=lambda found: version_key(found.name), reverse=True):
            yield version / after.lstrip("/")
