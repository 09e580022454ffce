"""Where hooks keep their files. Paths are text here, since every hook would pay for importing `pathlib`."""

import os

DATA_AT_SETUP = "AAHUB_DATA_AT_SETUP"
"""Set by the program that the plugins call, which spares each hook the search for the data folder."""


def data_folder() -> str:
    if home := os.environ.get("AAHUB_HOME"):
        return os.path.abspath(os.path.expanduser(home))
    if known := os.environ.get(DATA_AT_SETUP):
        return known
    from hub.config.paths import data_dir

    return str(data_dir())


def hook_file(*names: str) -> str:
    return os.path.join(data_folder(), "hooks", *names)


def last_run_file(agent: str) -> str:
    """Its time is when a hook last ran in that agent."""
    return hook_file("ran", agent)


def write_hook_file(path: str, text: str) -> None:
    """Whole or not at all, but without waiting for the disk: a hook can do without any of these."""
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with open(temporary := f"{path}.{os.getpid()}", "w", encoding="utf-8") as file:
        file.write(text)
    os.replace(temporary, path)
