"""The user's `notify_command`, run when a task or a session needs them. It is told in variables, as text."""

import logging
import os
import subprocess
import threading
from collections.abc import Callable

from adapters.host import system
from hub.config.paths import private_dir
from hub.config.secrets import without_secrets
from hub.config.settings import load_settings
from hub.store import tasks as store
from hub.task_marker import MARKERS
from schemas.errors import HubError
from schemas.task import Task
from schemas.text import one_line


def notify(task: Task) -> int | None:
    """Start the command and return its pid."""
    return _start(lambda: _variables(task) if _is_news(task) else None)


def notify_of_session(agent: str, session_id: str, text: str) -> None:
    """It waits in its own screen."""
    _start(lambda: _told(agent, "waiting", text, session=f"{agent}:{session_id}"))


def _start(news: Callable[[], dict[str, str] | None]) -> int | None:
    try:
        command = load_settings().notify_command
        if not (command and (variables := news())):
            return None
        arguments = system.shell_arguments(command)
        process = subprocess.Popen(
            arguments,
            shell=isinstance(arguments, str),
            env={name: value for name, value in os.environ.items() if name not in MARKERS} | variables,
            cwd=private_dir(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **system.own_group(),
        )
    except (HubError, OSError) as error:
        logging.getLogger("aahub").debug("no notification: %s", error)
        return None
    threading.Thread(target=process.wait, daemon=True).start()
    return process.pid


def _is_news(task: Task) -> bool:
    """A chat has its user. A child's end is its parent's news, and a check's is its watch's."""
    kind = store.kind_of(task.id)
    return kind != "chat" and (task.status == "waiting" or not (task.parent or kind == "check"))


def _variables(task: Task) -> dict[str, str]:
    if task.pending:
        last = task.pending[-1]
        summary = f"asks: {last.question.text}" if last.question else f"asks to run: {last.tool_call.summary}"
    else:
        summary = task.error.message if task.error else task.result or "finished"
    return _told(task.agent, task.status, summary, task=task.id)


def _told(agent: str, status: str, text: str, *, task: str = "", session: str = "") -> dict[str, str]:
    return {
        "AAHUB_NOTIFY_TASK": task,
        "AAHUB_NOTIFY_SESSION": session,
        "AAHUB_NOTIFY_AGENT": agent,
        "AAHUB_NOTIFY_STATUS": status,
        "AAHUB_NOTIFY_TEXT": one_line(without_secrets(text), 200),
    }
