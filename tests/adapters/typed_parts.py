"""Has mypy check each built-in adapter's modules, which the registry loads by name, against the protocols."""

from typing import TYPE_CHECKING, NamedTuple

from adapters.detection import Detector
from adapters.hooks.plugins import Installer
from adapters.protocol import (
    AllowedReader,
    NativeUI,
    ProjectConfig,
    ReadsByOption,
    ReadsByVariable,
    RestrictionReader,
    Runner,
)
from adapters.stored import FileReader, OrderedReader, OriginReader, SessionReader

if TYPE_CHECKING:
    from adapters.hooks.moments import Hooks


class Parts(NamedTuple):
    detect: Detector
    runner: Runner
    sessions: SessionReader | None = None
    file_reader: FileReader | None = None
    project: ProjectConfig | None = None
    restrictions: RestrictionReader | None = None
    native: NativeUI | None = None
    reading_access: ReadsByOption | ReadsByVariable | None = None
    ordered_reader: OrderedReader | None = None


def claude_code() -> Parts:
    from adapters.claude_code import detect, native, project, restrictions, run, sessions

    return Parts(detect, run, sessions, sessions, project, restrictions, native, native)


def codex() -> Parts:
    from adapters.codex import detect, native, project, restrictions, run, sessions

    return Parts(detect, run, sessions, sessions, project, restrictions, native)


def copilot() -> Parts:
    from adapters.copilot import detect, native, project, restrictions, run, sessions

    return Parts(detect, run, sessions, sessions, project, restrictions, native, native)


def gemini() -> Parts:
    from adapters.gemini import detect, native, project, restrictions, run, sessions

    return Parts(detect, run, sessions, sessions, project, restrictions, native, native)


def opencode() -> Parts:
    from adapters.opencode import detect, native, project, restrictions, run, sessions

    return Parts(detect, run, sessions, sessions, project, restrictions, native, native)


def pi() -> Parts:
    from adapters.pi import detect, native, project, run, sessions

    return Parts(detect, run, sessions, sessions, project, native=native)


def qwen() -> Parts:
    from adapters.qwen import detect, native, project, restrictions, run, sessions

    return Parts(detect, run, sessions, sessions, project, restrictions, native, native)


def hub() -> Parts:
    from hub.agents import builtin
    from hub.runtime import agent
    from hub.sessions import threads

    return Parts(builtin, agent, threads, ordered_reader=threads)


def added_by_command() -> Parts:
    from adapters.acp import run
    from hub.agents import added

    return Parts(added, run)


def plugins() -> "list[tuple[Hooks, Installer]]":
    from adapters.claude_code import hooks as claude_hooks
    from adapters.claude_code import plugin as claude_plugin
    from adapters.codex import hooks as codex_hooks
    from adapters.codex import plugin as codex_plugin
    from adapters.gemini import hooks as gemini_hooks
    from adapters.gemini import plugin as gemini_plugin
    from adapters.opencode import hooks, plugin

    return [
        (claude_hooks, claude_plugin),
        (codex_hooks, codex_plugin),
        (gemini_hooks, gemini_plugin),
        (hooks, plugin),
    ]


def allow_rules() -> list[AllowedReader]:
    from adapters.claude_code import allowed as claude_code
    from adapters.codex import allowed as codex
    from adapters.gemini import allowed as gemini
    from adapters.opencode import allowed as opencode

    return [claude_code, codex, gemini, opencode]


def origins() -> list[OriginReader]:
    from adapters.claude_code import origin as claude_code
    from adapters.codex import origin as codex
    from adapters.copilot import origin as copilot
    from adapters.opencode import origin as opencode

    return [claude_code, codex, copilot, opencode]
