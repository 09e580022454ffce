"""Where aahub's own folders are. Every hook asks, so this imports nothing that Python has not loaded."""

import os
import sys

DATA_VARIABLE = "AAHUB_DATA_DIR"
"""Set by aahub for an agent whose account moves XDG_DATA_HOME."""


def config_folder() -> str:
    return _folder("XDG_CONFIG_HOME", "~/.config")


def data_folder() -> str:
    if (pinned := os.environ.get(DATA_VARIABLE)) and not os.environ.get("AAHUB_HOME"):
        return pinned
    return _folder("XDG_DATA_HOME", "~/.local/share")


def _folder(variable: str, default: str) -> str:
    if home := os.path.expanduser(os.environ.get("AAHUB_HOME", "")):
        return home if os.path.isabs(home) else os.path.join(os.getcwd(), home)
    if sys.platform in ("linux", "darwin"):  # the usual cases, without the slow import below
        usual = default if sys.platform == "linux" else "~/Library/Application Support"
        base = os.environ.get(variable) or os.path.expanduser(usual)
        if base.startswith("/") and os.environ.get("HOME"):
            return os.path.join(base, "aahub")
    import platformdirs

    find = platformdirs.user_config_dir if variable == "XDG_CONFIG_HOME" else platformdirs.user_data_dir
    return find("aahub", appauthor=False)


def may_be_set(setting: str) -> bool:
    """Whether `config.toml` has this name in it. To parse the file would take longer than a whole hook."""
    try:
        path = os.path.join(config_folder(), "config.toml")
        if not os.path.isfile(path):  # a pipe would block
            return False
        with open(path, "rb") as file:
            text = file.read(1 << 20)
    except OSError:
        return False
    # The settings take a name in any letter case, with - for _, and in UTF-16.
    return setting.replace("_", "").encode() in text.lower().translate(None, b"\0_-")
