"""What makes a watch valid, and running its check."""

from dataclasses import replace
from importlib import import_module
from typing import get_args

from hub.schedules.checks.probe import Observation, Probe, check_failed
from hub.schedules.typed_times import format_span, parse_span
from schemas.errors import HubError
from schemas.schedule import Compare, Method, Timing, WatchConfig, WatchState
from schemas.text import one_line, well_formed

MINIMUM_INTERVAL = {"http": 60, "agent": 60, "file": 10, "command": 10}
DEFAULT_TIMEOUT = {"http": 30, "agent": 300, "file": 60, "command": 30}
MAX_TIMEOUT = 3_600
MAX_LENGTH = 8_000


def checked_watch(typed: WatchConfig, timing: Timing) -> WatchConfig:
    """The watch in its stored spelling, or a HubError that says what is wrong with it."""
    if typed.kind not in MINIMUM_INTERVAL:
        raise HubError(f"There is no {typed.kind!r} watch.", recovery="Use http, file, command or agent.")
    config = replace(
        typed,
        target=well_formed(typed.target.strip() if typed.kind == "http" else typed.target),
        select=typed.select and well_formed(typed.select),
        compare=_compare(typed.compare),
        method=_method(typed.method),
    )
    _check_timing(config, timing)
    _check_target(config)
    _check_comparison(config)
    if config.timeout is not None and not 0 < config.timeout <= MAX_TIMEOUT:
        raise HubError("The check's timeout is out of range.", recovery=f"Give up to {MAX_TIMEOUT} seconds.")
    if config.agent and config.kind != "agent":
        raise HubError("--watch-with names who answers a --watch-agent question.", recovery="Leave it out.")
    return config


def _compare(name: str) -> Compare:
    word = name.strip().lower()
    for known in get_args(Compare):
        if known == ("hash" if word == "bodyhash" else word):
            return known  # type: ignore[no-any-return]
    raise HubError(f"There is no comparison named {name!r}.", recovery="Use hash, status, jsonpath or regex.")


def _method(name: str) -> Method:
    if name.strip().upper() not in get_args(Method):
        raise HubError(f"A watch cannot send {name!r}: it only reads.", recovery="Use GET or HEAD.")
    return "HEAD" if name.strip().upper() == "HEAD" else "GET"


def _check_timing(config: WatchConfig, timing: Timing) -> None:
    if timing.kind == "at":
        raise HubError(
            "A watch must repeat: its first check only stores a baseline.",
            recovery="Use --every, --daily, --weekly or --cron in place of --at.",
        )
    minimum = MINIMUM_INTERVAL[config.kind]  # the other timings are whole minutes apart
    if timing.kind == "every" and parse_span(timing.value) < minimum:
        raise HubError(
            f"Every {timing.value} is too often: the minimum for {config.kind} watches is {minimum} seconds.",
            recovery=f"Use --every {format_span(minimum)} or longer.",
        )


def _check_target(config: WatchConfig) -> None:
    if not config.target.strip() or "\0" in config.target:
        raise HubError(f"--watch-{config.kind} is empty or holds a NUL.", recovery="Say what to watch.")
    if max(len(config.target), len(config.select or "")) > MAX_LENGTH:
        raise HubError(
            f"What is watched or selected is over {MAX_LENGTH:,} characters.", recovery="Shorten it."
        )
    if config.kind == "http":
        from hub.schedules.checks.http import check_url

        check_url(config.target)
    elif config.kind == "file":
        from hub.schedules.checks.file import check_pattern

        check_pattern(config.target)


def _check_comparison(config: WatchConfig) -> None:
    from hub.schedules.checks.selection import compile_jsonpath, compile_regex

    if config.method == "HEAD" and (config.kind, config.compare) != ("http", "status"):
        raise HubError(
            "HEAD gets no body, so it only serves an HTTP watch that compares the status.",
            recovery="Use --compare status, or --method GET.",
        )
    if config.kind == "agent" and config.compare != "hash":
        raise HubError("An agent itself says whether something changed.", recovery="Leave out --compare.")
    compile_expression = {"jsonpath": compile_jsonpath, "regex": compile_regex}.get(config.compare)
    if compile_expression and config.select:
        compile_expression(config.select)
    elif compile_expression:
        raise HubError(f"--compare {config.compare} needs an expression.", recovery="Give it with --select.")
    elif config.select is not None:
        raise HubError(
            f"--select has no effect with --compare {config.compare}.",
            recovery="Add --compare jsonpath or --compare regex.",
        )


def same_subject(first: WatchConfig | None, second: WatchConfig | None) -> bool:
    """Whether a baseline taken under one still holds under the other."""
    if first is None or second is None:
        return first is second
    return replace(first, timeout=None, agent=None) == replace(second, timeout=None, agent=None)


async def observe(probe: Probe) -> Observation:
    import anyio

    check = import_module(f"hub.schedules.checks.{probe.config.kind}")
    with anyio.move_on_after(probe.timeout):
        observation: Observation = await check.observe(probe)
        return observation
    raise check_failed(
        f"The check timed out after {probe.timeout:g} s.", "If it needs longer, raise --watch-timeout."
    )


def state_line(config: WatchConfig | None, state: WatchState) -> str:
    """A command that always fails never changes, so its exit code is shown."""
    summary = one_line(state.summary or "", 200)
    if config and config.kind == "http":
        return summary or f"HTTP {state.status}"
    if state.status is None or (summary and state.status == 0):
        return summary
    return f"exit {state.status}: {summary}".removesuffix(": ")
