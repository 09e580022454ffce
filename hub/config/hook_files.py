"""Where hooks keep their files. Paths are text here, since every hook would pay for importing `pathlib`."""

import os

from hub.config.folders import data_folder


def hook_file(*names: str) -> str:
    return os.path.join(data_folder(), "hooks", *names)


def session_file(folder: str, agent: str, session_id: str) -> str:
    """The id comes from a hook's payload, and may hold anything."""
    name = "".join(each if each.isalnum() else "-" for each in f"{agent}-{session_id}")
    return hook_file(folder, name[:200])


def last_run_file(agent: str) -> str:
    """Its time is when a hook last ran in that agent."""
    return hook_file("ran", agent)


def write_hook_file(path: str, data: bytes) -> None:
    """Whole or not at all, but without waiting for the disk: a hook can do without any of these."""
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with open(temporary := f"{path}.{os.getpid()}", "wb") as file:
        file.write(data)
    os.replace(temporary, path)
