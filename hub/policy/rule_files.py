"""Where the rules of `aahub rules` are kept, and whether a folder has any.

Every hook asks that, so this imports nothing that is slow.
"""

import os

from hub.config.folders import config_folder
from schemas.quick_json import loads

OWN_NAME = "rules.json"
SHARED_NAME = ".aahub/rules.toml"


def own_file() -> str:
    """The user's rules for all projects, and a copy of each shared rule that they trusted."""
    return os.path.join(config_folder(), OWN_NAME)


def has_rules(cwd: str, *, binding: bool = False) -> bool:
    """False only if there is no text to give in `cwd`, or with `binding`, nothing to deny."""
    if binding and shared_files(cwd):
        return True
    try:
        with open(own_file(), "rb") as file:
            entries = loads(file.read())["rules"]
        here = {None, *folders_over(cwd)}
        folders = {each.get("folder") for each in entries if each.get("deny") or not binding}
        return any(folder in here or (binding and is_below(folder, cwd)) for folder in folders)
    except FileNotFoundError:
        return False
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return True  # the full reader says what is wrong


def is_below(folder: str, cwd: str) -> bool:
    return os.path.realpath(cwd) in _upwards(folder)[1:]


def project_folder(cwd: str) -> str:
    """The main checkout of the repository that `cwd` is in. Outside one, `cwd`."""
    cwd = os.path.realpath(cwd)
    return _main_checkout(top) if (top := checkout_top(cwd)) else cwd


def folders_over(cwd: str) -> list[str]:
    """The folders whose rules hold in `cwd`: itself and all above it, and the same in the main checkout."""
    cwd = os.path.realpath(cwd)
    folders = _upwards(cwd)
    for top in filter(_is_top, _upwards(cwd)):  # more than one in a submodule
        folders += _upwards(_main_checkout(top) + cwd[len(top) :])
    return list(dict.fromkeys(folders))


def shared_files(cwd: str) -> list[str]:
    """The one of this checkout, and in a worktree, that of the main checkout."""
    tops = dict.fromkeys((checkout_top(cwd) or os.path.realpath(cwd), project_folder(cwd)))
    return [path for top in tops if os.path.isfile(path := os.path.join(top, SHARED_NAME))]


def checkout_top(cwd: str) -> str | None:
    return next(filter(_is_top, _upwards(os.path.realpath(cwd))), None)


def _upwards(folder: str) -> list[str]:
    folders = [folder]
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def _is_top(folder: str) -> bool:
    """A repository of dotfiles at home is no project."""
    is_repository = os.path.isfile(f"{folder}/.git/HEAD") or os.path.isfile(f"{folder}/.git")
    return is_repository and folder != os.path.realpath(os.path.expanduser("~"))


def _main_checkout(top: str) -> str:
    try:
        with open(f"{top}/.git", "rb") as file:
            link = os.fsdecode(file.readline(8_192)).removeprefix("gitdir:").strip()
        entries = os.path.dirname(os.path.realpath(os.path.join(top, link)))
    except (OSError, ValueError):
        return top
    common, name = os.path.split(entries)
    if name != "worktrees":
        return top
    return os.path.dirname(common) if os.path.basename(common) == ".git" else common  # else it is bare
