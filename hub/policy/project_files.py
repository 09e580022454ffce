"""Finds the settings, hooks and plugins that a project brings, and tells their contents apart."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from adapters.host.folders import is_repository_top
from hub.config.agent_names import installed_adapters
from hub.config.paths import own_dirs
from hub.policy import globs
from hub.policy.checkouts import main_checkout
from hub.policy.places import real_path
from schemas.errors import HubError
from schemas.ids import BUILT_IN

MAX_FILES = 5_000
MAX_FILE_BYTES = 50_000_000
OWN_FOLDER = ".aahub"
CONFIG_NAME = f"{OWN_FOLDER}/config.toml"

_SCHEMA_LINE = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*\{\s*(?:"\$schema"\s*:\s*"https?://[\w./-]*"\s*,?\s*)?')


@dataclass(frozen=True, slots=True)
class HashedFile:
    """Trust is stored under `project` and `name`, which a repository and its worktrees share."""

    path: Path
    project: Path
    name: str
    agent: str
    digest: str


def project_folders(cwd: Path) -> list[Path]:
    """Where agents look for a project's settings: `cwd` and upwards, to the repository's top.

    The home folder holds the user's own settings, so it is never one of them.
    """
    home = real_path(Path.home())
    ceilings = {Path(each) for each in os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)}
    cwd = real_path(Path(cwd).absolute())
    folders: list[Path] = []
    for folder in (cwd, *cwd.parents):
        if folder == home or (folders and folder in ceilings):
            break
        folders.append(folder)
        if is_repository_top(folder):
            break
    return folders


def project_of(folder: Path) -> tuple[Path, Path]:
    """The project that a folder belongs to, and the top of the checkout that it is in."""
    top = (project_folders(folder) or [folder])[-1]
    return (main_checkout(top), top) if is_repository_top(top) else (folder, folder)


def checkout_folders(cwd: Path) -> list[Path]:
    """The project's folders and, in a worktree, those of the main checkout, which has the ignored files."""
    folders = project_folders(cwd)
    main, top = project_of(folders[0]) if folders else (cwd, cwd)
    return folders if main == top else [*(main / each.relative_to(top) for each in folders), *folders]


def files_needing_trust(cwd: Path, cli: str | None = None) -> list[HashedFile]:
    """All, or those that `cli` loads. A file that several load is listed under the first of them."""
    adapters, patterns = installed_adapters(), [(BUILT_IN, OWN_FOLDER)]
    patterns += [(each.id, name) for each in adapters if each.project for name in each.project.PATTERNS]
    found: dict[Path, HashedFile] = {}
    shared = [(each.id, name) for each in adapters for name in each.from_main_checkout]
    own_folders = project_folders(cwd)
    for folder in reversed(checkout_folders(cwd)):
        for agent, pattern in patterns if folder in own_folders else shared:
            for path in matching_files(folder, pattern) if cli in (None, agent) else ():
                if path not in found:
                    found[path] = describe(path, folder, agent, read_content(path))
                if len(found) > MAX_FILES:
                    raise HubError(
                        f"{folder} brings over {MAX_FILES:,} files of agent settings, too many to check.",
                        recovery=f"Move what is not settings out of {pattern}.",
                        error_class="untrusted",
                    )
    return list(found.values())


def describe(path: Path, folder: Path, agent: str, content: bytes) -> HashedFile:
    project, top = project_of(folder)
    digest = hashlib.sha256(essence(path.name, content)).hexdigest()
    return HashedFile(path, project, path.relative_to(top).as_posix(), agent, digest)


def read_content(path: Path) -> bytes:
    """Empty for a device, a broken link, or a file that the agents could not read either."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError:
        return b""
    if len(content) > MAX_FILE_BYTES:
        raise HubError(
            f"{path} is over {MAX_FILE_BYTES:,} bytes, too large to check as agent settings.",
            recovery="Move it out of the agent's settings folder.",
            error_class="untrusted",
        )
    return content


def essence(name: str, content: bytes) -> bytes:
    """Settings without what changes by itself: the `$schema` that a CLI adds, a checkout's line endings."""
    if name.endswith((".json", ".jsonc")):
        content = _SCHEMA_LINE.sub(b"{", content)
    return content.replace(b"\r\n", b"\n") if name.endswith((".json", ".jsonc", ".toml", ".md")) else content


def is_housekeeping(name: str) -> bool:
    """Whether a CLI writes this file, named with slashes from any folder above it, for itself."""
    patterns = (glob for each in installed_adapters() if each.project for glob in each.project.HOUSEKEEPING)
    return any(
        pattern.partition("/")[0].strip("*") in name
        and (globs.matches(f"**/{pattern}", name) or globs.matches(f"**/{pattern}/*", name))
        for pattern in patterns
    )


def matching_files(folder: Path, pattern: str) -> Iterator[Path]:
    pattern = pattern.removesuffix("/**/*").removesuffix("/**")
    for match in [folder / pattern] if globs.literal(pattern) else sorted(folder.glob(pattern)):
        if os.path.lexists(match) and not _is_users_own(match):
            yield from _files_in(match, folder) if os.path.isdir(match) else [match]  # noqa: PTH112


def _is_users_own(path: Path) -> bool:
    """AAHUB_HOME can be a folder in a project."""
    return any(own in (path, path.parent) for own in map(real_path, own_dirs()))


def _files_in(top: Path, folder: Path) -> Iterator[Path]:
    """Links are followed, as the agents follow them, but each folder once."""
    seen = set()
    for current, subfolders, files in os.walk(top, followlinks=True):
        here, real = Path(current), os.path.realpath(current)
        if real in seen or is_housekeeping(f"{here.relative_to(folder).as_posix()}/"):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
        for path in (here / name for name in sorted(files) if name != ".DS_Store"):
            if not is_housekeeping(path.relative_to(folder).as_posix()):
                yield path
