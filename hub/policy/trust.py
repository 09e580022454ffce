"""Which of a project's agent settings the user has agreed to: a file's content, at its place."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from adapters.host.spelling import on_disk
from hub.config.accounts import cli_of
from hub.config.agent_names import RESERVED
from hub.config.settings import load_settings
from hub.policy.project_files import HashedFile, files_needing_trust, project_folders, project_of
from hub.policy.restrictions import Restriction, present, removed
from hub.store.db import connect, transaction
from hub.task_marker import calling_tasks, refuse_inside_a_task
from schemas.policy import ProjectFile, TrustReport
from schemas.text import well_formed


def untrusted_files(cwd: Path, *, agent: str | None = None) -> list[Path]:
    return by_trust(cwd, agent=agent)[1]


def by_trust(cwd: Path, *, agent: str | None = None) -> tuple[list[Path], list[Path]]:
    """The files that are trusted, and those that are not."""
    trusted: list[Path] = []
    untrusted: list[Path] = []
    if agent and agent not in RESERVED and load_settings().agent(agent).command:
        return [], []  # an ACP agent with the id of a CLI: it cannot be told to leave files out
    for file in files_needing_trust(cwd, cli_of(agent) if agent else None):
        (trusted if state_of(file) == "trusted" else untrusted).append(file.path)
    return trusted, untrusted


def state_of(file: HashedFile) -> Literal["trusted", "new", "changed"]:
    rows = connect().execute("SELECT digest FROM trusted_files WHERE project = ? AND path = ?", _key(file))
    digests = {row["digest"] for row in rows}
    return "trusted" if file.digest in digests else "changed" if digests else "new"


def trust_report(cwd: Path) -> TrustReport:
    project, top = project_of(on_disk(cwd))
    files = [
        ProjectFile(
            path=Path(os.path.relpath(file.path, top)).as_posix(), agent=file.agent, state=state_of(file)
        )
        for file in files_needing_trust(cwd)
    ]
    return TrustReport(
        project=str(project), trusted=all(file.state == "trusted" for file in files), files=files
    )


def grant(cwd: Path, files: list[HashedFile] | None = None, lifted: Sequence[Restriction] = ()) -> None:
    """Trust `files` as they were when the user saw them, or else all that the project brings now.

    Their deny and ask rules then outlast them, until they are `lifted`.
    """
    refuse_inside_a_task("grant trust", error_class="untrusted")
    if files is None:
        files, lifted = files_needing_trust(cwd), removed(cwd)
    keys = {_key(file) for file in files}
    kept = [each.row for each in present(cwd) if (each.project, each.source) in keys]
    with transaction() as connection:
        rows = [(*_key(file), file.digest) for file in files]
        connection.executemany("INSERT OR IGNORE INTO trusted_files VALUES (?, ?, ?)", rows)
        connection.executemany(
            "DELETE FROM trusted_restrictions WHERE (project, folder, source, agent, rule) = (?, ?, ?, ?, ?)",
            [each.row for each in lifted],
        )
        connection.executemany("INSERT OR IGNORE INTO trusted_restrictions VALUES (?, ?, ?, ?, ?)", kept)


def revoke(cwd: Path) -> None:
    projects = {(well_formed(str(project_of(folder)[0])),) for folder in project_folders(cwd)}
    with transaction() as connection:
        connection.executemany("DELETE FROM trusted_files WHERE project = ?", projects)
        if not calling_tasks():  # to lift a restriction is not for an agent
            connection.executemany("DELETE FROM trusted_restrictions WHERE project = ?", projects)


def _key(file: HashedFile) -> tuple[str, str]:
    return well_formed(str(file.project)), well_formed(file.name)
