"""What to know of a schedule that was just saved, since nobody is there when it fires."""

from pathlib import Path

from hub.schedules.checks.file import is_missing, locate
from hub.schedules.guarded_folders import guarded_folder_warnings
from hub.work.choosing import choose
from hub.work.person import Person
from schemas.errors import HubError
from schemas.schedule import Schedule


def warnings_for(saved: Schedule, person: Person) -> list[str]:
    watch, warnings = saved.watch_config, guarded_folder_warnings(saved)
    if saved.access != "read" and not saved.worktree:
        warnings.append(
            f"Its tasks can change {saved.cwd} while you work there. "
            f"To keep them apart: aahub schedule edit {saved.id} --worktree"
        )
    if watch and watch.kind == "file" and is_missing(watch.target, saved.cwd):
        warnings.append(f"{locate(watch.target, saved.cwd)} does not exist. Its appearing will be a change.")
    agents = {"task": saved.agent} | (
        {"check": watch.agent.partition(":")[0]} if watch and watch.agent else {}
    )
    for work, agent in agents.items():
        try:
            choose(agent, Path(saved.cwd), person, kept=saved.variables)
        except HubError as error:
            warnings.append(f"Its {work} could not start now. {error} {error.failure.recovery}")
    return warnings
