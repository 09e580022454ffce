"""Which of a project's agent settings the user has agreed to: a file's content, at its place."""

import os
from pathlib import Path
from typing import Literal

from hub.policy.brought import BroughtFile, brought_files, project_folders, project_of
from hub.store.db import connect, transaction
from hub.task_marker import refuse_inside_a_task
from schemas.policy import ProjectFile, TrustReport
from schemas.text import well_formed


def untrusted_files(cwd: Path, *, agent: str | None = None) -> list[Path]:
    files = (file for file in brought_files(cwd) if agent in (None, file.agent))
    return [file.path for file in files if state_of(file) != "trusted"]


def state_of(file: BroughtFile) -> Literal["trusted", "new", "changed"]:
    rows = connect().execute("SELECT digest FROM trusted_files WHERE project = ? AND path = ?", _key(file))
    digests = {row["digest"] for row in rows}
    return "trusted" if file.digest in digests else "changed" if digests else "new"


def trust_report(cwd: Path) -> TrustReport:
    project, top = project_of(Path(cwd).resolve())
    files = [
        ProjectFile(
            path=Path(os.path.relpath(file.path, top)).as_posix(), agent=file.agent, state=state_of(file)
        )
        for file in brought_files(cwd)
    ]
    return TrustReport(
        project=str(project), trusted=all(file.state == "trusted" for file in files), files=files
    )


def grant(cwd: Path, files: list[BroughtFile] | None = None) -> None:
    """Trust `files` as they were when the user saw them, or else all that the project brings now."""
    refuse_inside_a_task("grant trust", error_class="untrusted")
    rows = [(*_key(file), file.digest) for file in (brought_files(cwd) if files is None else files)]
    with transaction() as connection:
        connection.executemany("INSERT OR IGNORE INTO trusted_files VALUES (?, ?, ?)", rows)


def revoke(cwd: Path) -> None:
    projects = {(well_formed(str(project_of(folder)[0])),) for folder in project_folders(cwd)}
    with transaction() as connection:
        connection.executemany("DELETE FROM trusted_files WHERE project = ?", projects)


def _key(file: BroughtFile) -> tuple[str, str]:
    return well_formed(str(file.project)), well_formed(file.name)
