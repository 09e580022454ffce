"""aahub's Python API, which docs/embedding.md describes, and the `aahub` command.

Each name is imported when it is first used, so importing this module costs next to nothing.
"""

import sys

__all__ = [
    "AgentStatus",
    "Approval",
    "Brief",
    "Decision",
    "Event",
    "HubError",
    "Question",
    "SessionSummary",
    "Task",
    "TaskRun",
    "Transcript",
    "build_brief",
    "cancel_task",
    "list_agents",
    "list_sessions",
    "read_session",
    "run_task",
]

TYPE_CHECKING = False  # type checkers go by the name, and `typing` is slow to import
if TYPE_CHECKING:
    from hub.serve.api import (
        AgentStatus,
        Approval,
        Brief,
        Decision,
        Event,
        HubError,
        Question,
        SessionSummary,
        Task,
        TaskRun,
        Transcript,
        build_brief,
        cancel_task,
        list_agents,
        list_sessions,
        read_session,
        run_task,
    )
else:  # hidden from type checkers, which would take any misspelt name for an attribute

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'aahub' has no attribute {name!r}")
        _require_own_packages()
        from hub.serve import api

        globals().update({each: getattr(api, each) for each in __all__})
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


def _require_own_packages() -> None:
    """Their names are common, and a program's own `schemas` comes first on its path."""
    from importlib.util import find_spec
    from pathlib import Path

    for package in ("hub", "adapters", "briefs", "schemas"):
        spec = find_spec(package)
        if spec and spec.origin and Path(spec.origin).resolve().parents[1] != Path(__file__).resolve().parent:
            raise ImportError(
                f"{spec.origin} hides aahub's own `{package}` package. Move it into a package of yours, "
                "or run the `aahub` command with --json instead."
            )


def _briefed_plainly(arguments: list[str]) -> bool:
    try:
        from hub.cli.plain_brief import try_plain_brief

        return try_plain_brief(arguments)
    except KeyboardInterrupt:
        sys.exit(130)


def main() -> None:
    """Answer what needs no command-line parser before that parser's slow import."""
    import atexit
    import gc
    import os

    # Imports make many objects and almost no garbage, so collect rarely, and not at all on the way out.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    match sys.argv[1:]:
        case ["--version"]:
            from hub.version import VERSION

            print(f"aahub {VERSION}")
        case ["hook", cli, *agent] if len(agent) < 2:
            from hub.hooks.main import main as hook

            atexit.register(os._exit, 0)  # to take the modules apart is a twentieth of its time
            hook(cli, *agent)
        case ["--internal", module, *arguments]:
            from importlib import import_module

            import_module(f"hub.{module}").main(*arguments)
        case ["brief", *arguments] if _briefed_plainly(arguments):
            pass
        case arguments:
            from hub.cli.main import run

            sys.exit(run(arguments))


if __name__ == "__main__":
    main()
