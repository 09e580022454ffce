"""A brief of a session, with what the disk knows about its project."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from adapters.registry import CLIS, Adapter
from briefs.build import build, build_goal_and_rules
from briefs.options import BriefOptions, Workspace
from hub.config.paths import expanded
from hub.policy.rule_files import has_rules
from hub.sessions.git_state import git_state
from hub.sessions.handoff_files import follow_pointers
from hub.sessions.instruction_files import unloaded_files
from hub.sessions.long_messages import shortened
from schemas.brief import Brief
from schemas.errors import HubError
from schemas.rules import KeptRule
from schemas.transcript import Entry, Transcript

_SHORTEST_SECRET = 12
_TASK_ID = "t[0-9a-f]{10}"


def make_brief(
    ref: str | None,
    cwd: Path,
    options: BriefOptions | None = None,
    *,
    on_choice: Callable[[str], None] = lambda sentence: None,
) -> Brief:
    """`on_choice` is told which session was picked, where `ref` leaves that open."""
    from hub.sessions.reading import read_session

    return brief_of(read_session(ref, cwd, on_choice=on_choice), cwd, options, ref=ref)


def brief_of(
    transcript: Transcript,
    cwd: Path,
    options: BriefOptions | None = None,
    *,
    ref: str | None = None,
    is_stored: bool = True,
) -> Brief:
    """`ref` is how the user named the session. A file can be found again only by that name."""
    options = options or BriefOptions()
    target = _adapter(options.target) if options.target else None
    workspace = replace(_workspace(transcript, target, with_git=True), is_stored=is_stored)
    workspace = replace(workspace, kept_rules=_kept_rules(transcript, cwd))
    if ref == "example":
        workspace = replace(workspace, ref=ref, kept_rules=())
    elif ref and os.path.isfile(path := cwd / expanded(ref)):  # noqa: PTH113  # never raises
        reader = (options.is_delivered and project_folder(transcript)) or cwd
        name = str(path) if options.keep_paths else _as_seen_from(reader, path)
        workspace = replace(workspace, ref=name, is_stored=is_stored and name is not None)
    elif re.fullmatch(_TASK_ID, transcript.id):  # a task is named without its agent
        workspace = replace(workspace, ref=transcript.id)
    transcript = transcript if options.known_to else _with_earlier_turns(transcript, cwd)
    return build(
        _readable(transcript, cwd), workspace, replace(options, target=target.id if target else None)
    )


def goal_and_rules(transcript: Transcript, cwd: Path) -> Brief:
    """A brief of the user's words alone, with none of the author's conclusions."""
    workspace = replace(_workspace(transcript, None, with_git=False), kept_rules=_kept_rules(transcript, cwd))
    transcript = _readable(_with_earlier_turns(transcript, cwd), cwd)
    return build_goal_and_rules(transcript, workspace, BriefOptions())


def _readable(transcript: Transcript, cwd: Path) -> Transcript:
    return replace(shortened(follow_pointers(transcript)), cwd=transcript.cwd or str(cwd))


def _kept_rules(transcript: Transcript, cwd: Path) -> tuple[KeptRule, ...]:
    if not has_rules(folder := str(project_folder(transcript) or cwd)):
        return ()
    from hub.policy.kept_rules import rules_in, told

    return tuple(told(rules_in(folder)))


def _with_earlier_turns(transcript: Transcript, cwd: Path) -> Transcript:
    """A task that resumed a session was told only the news. The goal and rules are in that session."""
    if not re.fullmatch(_TASK_ID, transcript.id):
        return transcript
    from hub.sessions.handoff_records import came_back_at
    from hub.sessions.reading import read_session
    from hub.store import tasks

    task = tasks.get(transcript.id)
    if not task or not (moment := came_back_at(task)):
        return transcript
    try:
        session = read_session(f"{task.agent}:{task.session_id}", project_folder(transcript) or cwd)
    except HubError:
        warning = "The session that this task resumed is no longer stored, so its goal and rules are missing."
        return replace(transcript, warnings=[*transcript.warnings, warning])
    before = list(takewhile(lambda entry: not entry.at or entry.at < moment, session.entries))
    session = shortened(follow_pointers(replace(session, entries=before, finished=None)))
    brief = build(session, _workspace(session, None, with_git=False), BriefOptions(keep_paths=True))
    return replace(transcript, entries=[Entry(author="harness", text=brief.markdown), *transcript.entries])


def project_folder(transcript: Transcript) -> Path | None:
    """The folder that the session worked in, if it is on this machine."""
    folder = Path(transcript.cwd or "")
    return folder if folder.is_absolute() and os.path.isdir(folder) else None  # noqa: PTH112  # never raises


def _as_seen_from(folder: Path, file: Path) -> str | None:
    """A name for the file that works in `folder`, if there is one that spells out no absolute path."""
    folder, file, home = folder.resolve(), file.parent.resolve() / file.name, Path.home().resolve()
    if file.is_relative_to(home) and not (file.is_relative_to(folder) and folder.is_relative_to(home)):
        return f"~/{file.relative_to(home).as_posix()}"
    if file.parts[:2] != folder.parts[:2]:
        return None
    name = Path(os.path.relpath(file, folder)).as_posix()
    return name if "." in name and not name.startswith("-") else f"./{name}"


def _adapter(name: str) -> Adapter:
    name = name.partition(":")[0]  # a brief is the same for each of an agent's models
    if known := next((adapter for adapter in CLIS if name in (adapter.id, *adapter.aliases)), None):
        return known
    from hub.agents.catalog import find_adapter

    return find_adapter(name)


def _cli_or_account(agent: str) -> Adapter | None:
    with suppress(HubError):
        if (adapter := _adapter(agent)).like or adapter in CLIS:
            return adapter
    return None


def environment_secrets() -> tuple[str, ...]:
    """Only long ones: a short value such as `postgres` is also a word that the next agent needs."""
    from hub.config.secrets import known_secrets

    return tuple(secret for secret in known_secrets() if len(secret) >= _SHORTEST_SECRET)


def _workspace(transcript: Transcript, target: Adapter | None, *, with_git: bool) -> Workspace:
    folder = project_folder(transcript)
    source = _cli_or_account(transcript.agent)
    return Workspace(
        now=_now(),
        source_label=source.label if source else None,
        target_label=target.label if target else None,
        target_has_ui=bool(target and target.native),
        folder_found=folder is not None,
        git=git_state(folder) if folder and with_git else None,
        unloaded_files=unloaded_files(folder, target) if folder else (),
        known_secrets=environment_secrets(),
    )


def _now() -> float:
    fixed = os.environ.get("SOURCE_DATE_EPOCH", "").strip()
    if fixed and not (fixed.isascii() and fixed.isdigit() and len(fixed) <= 11):
        raise HubError(
            "SOURCE_DATE_EPOCH is not a time.", recovery="Set it to whole seconds since 1970, or unset it."
        )
    return int(fixed) if fixed else time.time()
