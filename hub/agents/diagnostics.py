"""A bug report, built from an allow-list. Stderr is its only free text, and is scrubbed."""

import getpass
import platform
import re
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

from briefs.redact import redact
from hub.agents.catalog import listed_adapters
from hub.agents.inspecting import inspect
from hub.agents.status import statuses_of
from hub.config.secrets import without_secrets
from hub.failures import despite_storage
from hub.store.db import connect
from hub.version import VERSION
from schemas.agents import AgentReport, Diagnostics, SessionReport, TaskReport
from schemas.errors import HubError
from schemas.task import Task
from schemas.text import fenced, head_and_tail, printable
from schemas.transcript import Transcript

_EVENTS_SHOWN = 60
# The messages of other classes quote the user's commands or the model's words.
_FROM_THE_CLI = ("crashed", "lost", "auth", "quota", "network", "agent_error", "not_installed")
_WORD = r"""[^\s"'`<>()\[\],;]"""
_PRIVATE = {
    "<url>": rf"\b(?!file:)[a-z][a-z0-9+]{{1,15}}://{_WORD}++",
    "<path>": rf"""(?<=["'`])(?:~?/|[a-z]:\\)[^"'`\n]++(?=["'`])|(?<!{_WORD})(?={_WORD}*?[/\\]\w){_WORD}++""",
    "<email>": r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++",
    "<host>": r"\b\d{1,3}(?:\.\d{1,3}){3}\b|(?<![\w.-])(?:[\w-]++\.)+"
    r"(?:com|net|org|io|ai|dev|app|cloud|edu|gov|local|lan|corp|internal|example|(?!js|ts|py|rs|md|sh)[a-z]{2})\b",
}


def diagnose(
    *,
    share_paths: bool = False,
    task: TaskReport | None = None,
    session: SessionReport | None = None,
    warn: Callable[[str], None] = lambda text: None,
    has_unreadable_sessions: Callable[[str], bool],
) -> Diagnostics:
    """It also works with broken settings or a broken database, which is when it is needed most."""
    report = Diagnostics(
        aahub_version=VERSION,
        os=f"{platform.system()} {_os_version()} {platform.machine()}",
        python=platform.python_version(),
        agents=[],
        task=task,
        session=session,
    )

    def note_storage_fault(text: str) -> None:
        report.error_class = "storage"
        warn(text)

    try:
        report.agents = despite_storage(lambda: _agent_reports(share_paths), note_storage_fault)
        for agent in report.agents:
            agent.unreadable_sessions = has_unreadable_sessions(agent.id)
    except HubError as error:
        report.error_class = error.failure.class_
    except (sqlite3.Error, OSError):
        report.error_class = "storage"
    report.markdown = _markdown(report)
    return report


def task_report(task: Task, event_types: Iterable[str], *, share_paths: bool = False) -> TaskReport:
    runs = [(kind, sum(1 for _ in group)) for kind, group in groupby(event_types)]
    events = [kind if count == 1 else f"{kind} x{count}" for kind, count in runs]
    if len(events) > _EVENTS_SHOWN:
        events[10 : 10 - _EVENTS_SHOWN] = [f"({len(events) - _EVENTS_SHOWN} more)"]
    stderr = None
    if task.error and task.error.class_ in _FROM_THE_CLI:
        stderr = head_and_tail(without_secrets(printable(task.error.message)), 4000)
        stderr = stderr if share_paths else anonymous(stderr, task.cwd)
    return TaskReport(
        agent=task.agent,
        status=task.status,
        access=task.access,
        error_class=task.error.class_ if task.error else None,
        events=events,
        stderr=stderr,
    )


def session_report(transcript: Transcript) -> SessionReport:
    """A type or a version comes from the file, so one that does not look like a name is withheld."""
    unknown: dict[str, int] = {}
    for kind, count in transcript.unknown_records.items():
        name = kind if _is_name(kind) and len(unknown) < 50 else "(other)"
        unknown[name] = unknown.get(name, 0) + count
    return SessionReport(
        agent=transcript.agent,
        version=transcript.version if _is_name(transcript.version or "") else None,
        entries=len(transcript.entries),
        warnings=len(transcript.warnings),
        unknown_records=unknown,
    )


def anonymous(text: str, *folders: str) -> str:
    """`text` without paths, addresses, and the names of this user and this machine."""
    for folder in sorted({*folders, str(Path.home())}, key=len, reverse=True):
        if len(folder) > 1:  # first, as they may hold spaces
            text = text.replace(folder, "/folder")
    for mask, pattern in _PRIVATE.items():
        text = re.sub(pattern, mask, text, flags=re.IGNORECASE)
    names = {platform.node(): "<host>", platform.node().partition(".")[0]: "<host>"}
    with suppress(OSError, KeyError):
        names[getpass.getuser()] = "<user>"
    for name, mask in (names | {Path.home().name: "<user>"}).items():
        if name:
            text = re.sub(rf"(?<![a-z0-9<]){re.escape(name)}(?![a-z0-9>])", mask, text, flags=re.IGNORECASE)
    return text


def _is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[\w$][\w$.:-]{0,39}(?:/[\w$.:-]{1,40}){0,2}", text)) and redact(text) == text


def _os_version() -> str:
    """The rest of a kernel's release can name the machine that built it."""
    return platform.mac_ver()[0] or re.split(r"[^\d.]", platform.release())[0]


def _agent_reports(share_paths: bool) -> list[AgentReport]:
    agents = inspect(listed_adapters(), retry_failed=True)
    return [
        AgentReport(
            id=status.id,
            state=status.state,
            version=status.version,
            binary=(status.binary_path if share_paths else agent.located.path.name)
            if agent.located
            else None,
            connection_modes=status.connection_modes,
            capabilities=status.capabilities,
            hooks=status.hooks.state if status.hooks else None,
            last_error_class=agent.problems[0].error_class if agent.is_blocked else _last_error(status.id),
        )
        for agent, status in zip(agents, statuses_of(agents), strict=True)
    ]


def _last_error(agent: str) -> str | None:
    query = "SELECT json_extract(task, '$.error.class') FROM tasks WHERE agent = ? AND status = 'failed'"
    row = connect().execute(f"{query} ORDER BY rowid DESC LIMIT 1", (agent,)).fetchone()
    return row[0] if row else None


def _markdown(report: Diagnostics) -> str:
    lines = [
        "## aahub diagnostics",
        "",
        f"aahub {report.aahub_version}, Python {report.python}, {report.os}",
        "",
    ]
    if not report.agents:
        lines.append(f"The agents could not be listed: error class `{report.error_class}`.")
    else:
        lines += ["aahub's database cannot be used.", ""] if report.error_class else []
        lines += [
            "| Agent | State | Version | Binary | Modes | Capabilities | Last error | Hooks |",
            "| --- " * 8 + "|",
        ]
    for agent in report.agents:
        can = ", ".join(name for name, has in asdict(agent.capabilities).items() if has)
        cells = (agent.id, agent.state, agent.version, agent.binary, ", ".join(agent.connection_modes))
        lines.append(f"| {' | '.join(map(_cell, (*cells, can, agent.last_error_class, agent.hooks)))} |")
    for name in (agent.id for agent in report.agents if agent.unreadable_sessions):
        what = f"Some sessions of {name} cannot be read, or have a format that aahub does not recognise."
        lines += ["", f"{what} `aahub sessions --agent {name}` says more."]
    if task := report.task:
        lines += ["", "### Task", "", f"- Agent: {task.agent}, with `{task.access}` access"]
        lines += [f"- Status: {task.status}", f"- Error class: {task.error_class or 'none'}"]
        lines.append(f"- Events: {', '.join(task.events) or 'none'}")
        if task.stderr:
            lines += ["", fenced(task.stderr, "text")]
    if session := report.session:
        unknown = ", ".join(f"`{kind}` x{count}" for kind, count in session.unknown_records.items())
        lines += ["", "### Session", "", f"- Agent: {session.agent} {session.version or ''}".rstrip()]
        lines.append(f"- Entries: {session.entries}; warnings: {session.warnings}")
        lines.append(f"- Record types that were not understood: {unknown or 'none'}")
    return "\n".join(lines) + "\n"


def _cell(text: str | None) -> str:
    return re.sub(r"([\\|`<*\[])", r"\\\1", " ".join(printable(text or "-").split()))
