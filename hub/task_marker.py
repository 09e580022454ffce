"""How a process knows that a task started it: all that a task starts carries its id."""

import os

MARKERS = ("AAHUB_TASK", "GEMINI_CLI_AAHUB_TASK")
"""Both hold the ids of a task's ancestors and its own. Gemini CLI can drop the first from its shell."""


def calling_tasks() -> tuple[str, ...]:
    """The ids of the tasks that this process runs inside, the outermost first."""
    marker = next(filter(None, map(os.environ.get, MARKERS)), "")
    return tuple(filter(None, marker.split(",")))


def refuse_inside_a_task(action: str, *, error_class: str = "denied") -> None:
    """For what only the user may do: an agent must not answer its own requests."""
    if tasks := calling_tasks():
        from schemas.errors import HubError  # late, since every hook loads this module

        raise HubError(
            f"Only the user can {action}, and this command was started by the task {tasks[-1]}.",
            recovery="Run it from your own terminal.",
            error_class=error_class,
        )
