"""Moving work to another agent: which agent, and which of its sessions, takes it."""

from dataclasses import dataclass, replace
from pathlib import Path

from adapters.host.spelling import on_disk
from briefs.carry import last_brief_from, last_turn_told
from briefs.options import BriefOptions
from hub.agents.catalog import all_adapters, find_adapter
from hub.config.settings import load_settings
from hub.sessions.briefing import project_folder
from hub.sessions.handoff_files import follow_pointers
from hub.sessions.handoff_records import lineage, name_of, resumable_id
from hub.sessions.handover import Handover, prepare
from hub.sessions.projects import Project
from hub.sessions.task_accounts import session_environment
from hub.store import tasks
from schemas.brief import Brief
from schemas.errors import HubError
from schemas.task import Task
from schemas.text import one_line
from schemas.transcript import Transcript

_JUST_CLOSED = "A session can count as open for a minute after you quit."


@dataclass(frozen=True, slots=True)
class Continuation:
    """With `resume`, the brief holds only what happened since that session last had the work."""

    handover: Handover
    resume: str | None
    cwd: Path

    @property
    def brief(self) -> Brief:
        return self.handover.draft


def continuation(
    source: Transcript,
    target_agent: str | None,
    cwd: Path,
    options: BriefOptions | None = None,
    *,
    new: bool = False,
    ref: str | None = None,
    with_record: bool = True,
    stays: bool = False,
) -> Continuation:
    """How `target_agent` takes the work over: in the session that it came from, if there is one.

    The work goes on in the session's folder, unless that is gone or the work `stays` in `cwd`.
    """
    target = find_adapter(target_agent).id if target_agent else None
    options = replace(options or BriefOptions(), target=target)
    folder = cwd if stays else folder_to_go_on(source, cwd)
    goes_back = not new and source.agent != target and load_settings().keep_session_refs
    earlier = lineage(source) if goes_back else []
    own = [name for name in earlier if name.partition(":")[0] == target]
    warnings = _warnings(source, folder)
    resume = news = None
    if target and own:
        try:
            original = _resumable(own[0], folder, exactly_there=stays)
        except HubError as error:
            label = find_adapter(target).label
            warnings.append(f"A new {label} session is started, since {error.failure.message}")
        else:
            told = lineage(original)
            same = [name for name in own if resumable_id(name) == resumable_id(own[0])]
            before = [name for name in earlier[earlier.index(own[0]) :] if name in told]
            options = replace(options, known_to=(name_of(source), *same, *before))
            resume, folder = original.id, project_folder(original) or folder
            news = _since(source, original, same)
    handover = prepare(source, cwd, options, ref=ref, with_record=with_record, news=news)
    handover.draft.warnings += warnings
    return Continuation(handover, resume, folder)


def folder_to_go_on(source: Transcript, cwd: Path) -> Path:
    """The session's folder. Where that is gone, `cwd` if it is in the same project, else that project."""
    return project_folder(source) or Project(cwd).stand_in(source.cwd) or cwd


def _resumable(name: str, folder: Path, *, exactly_there: bool) -> Transcript:
    from hub.sessions.reading import read_session

    agent = name.partition(":")[0]
    try:
        original = read_session(f"{agent}:{resumable_id(name) or name.partition(':')[2]}", folder)
    except HubError:
        raise HubError(f"its earlier one, {name}, is no longer stored.", recovery="") from None
    if resumable_id(name_of(original)) != original.id:
        raise HubError(f"the task {original.id} left no session to resume.", recovery="")
    then, now = project_folder(original), on_disk(folder)
    overlaps = (now.is_relative_to(on_disk(then)), on_disk(then).is_relative_to(now)) if then else (False,)
    if not (all(overlaps) if exactly_there else any(overlaps)):
        raise HubError(f"its earlier one, {name}, worked in another folder.", recovery="")
    if _is_open(original):
        raise HubError(
            f"its earlier one, {name}, is still open. Close that to resume it. {_JUST_CLOSED}", recovery=""
        )
    return original


def _since(source: Transcript, original: Transcript, names: list[str]) -> Transcript:
    """`source` less the turns that `original` was told of when the work came back before."""
    source = follow_pointers(source)
    told = last_turn_told(follow_pointers(original).entries, name_of(source))
    if told is None:
        return source
    untold = next(
        (index for index, entry in enumerate(source.entries) if entry.turn > told), len(source.entries)
    )
    return replace(source, entries=source.entries[min(untold, last_brief_from(source.entries, names)) :])


def _is_open(transcript: Transcript) -> bool:
    native = next((each.native for each in all_adapters() if each.id == transcript.agent), None)
    return native is not None and native.is_open(
        transcript.id, session_environment(transcript.agent, transcript.id)
    )


def _warnings(source: Transcript, folder: Path) -> list[str]:
    """What to know before the work of `source` goes on in `folder`."""
    task = tasks.get(source.id)
    warnings = (_open_session_warning(source, task), _moved_warning(source, task, folder))
    return [warning for warning in warnings if warning]


def _moved_warning(source: Transcript, task: Task | None, folder: Path) -> str | None:
    if not source.cwd or project_folder(source) or (task and task.closed_worktree):
        return None
    return f"The session's folder, {one_line(source.cwd, 200)}, is not here. Work goes on in {folder}."


def _open_session_warning(transcript: Transcript, task: Task | None) -> str | None:
    if task and task.is_live:
        return (
            f"The task {task.id} is still {task.status}. Two agents would change the same files: cancel it "
            "first."
        )
    if _is_open(transcript):
        label = find_adapter(transcript.agent).label
        return (
            f"The session is still open in {label}. What it does from now on is not in the brief: close it, "
            f"or both may change the same files. {_JUST_CLOSED}"
        )
    return None
