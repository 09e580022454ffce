"""The folders that macOS keeps from a background service until the user allows it."""

import sys
from pathlib import Path

from adapters.host.spelling import on_disk
from hub.schedules.checks.file import locate
from schemas.schedule import Schedule

_GUARDED = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")


def guarded_folder_warnings(schedule: Schedule) -> list[str]:
    if sys.platform != "darwin":
        return []
    watch = schedule.watch_config
    paths = [Path(schedule.cwd)]
    if watch and watch.kind == "file":
        paths.append(locate(watch.target, schedule.cwd))
    return [
        f"The schedule {schedule.id} needs ~/{name}, which macOS keeps from the service. Move the folder, or "
        f"give {on_disk(sys.executable)} Full Disk Access in System Settings, under Privacy & Security."
        for name in _GUARDED
        if any(on_disk(path).is_relative_to(on_disk(Path.home() / name)) for path in paths)
    ]
