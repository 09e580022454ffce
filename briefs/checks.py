"""Test, build and lint runs: how each went, and which failures still stand."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from briefs.clean import Cleaner, counted, plain_text
from briefs.paths import Paths, is_absolute
from briefs.shell import Check, CheckKind, read_command
from briefs.turns import History, Step
from schemas.tools import EDIT_TOOLS

_SAYS_FAILED = (
    r"(?m)\b[1-9]\d* (?:fail(?:ed|ing|ures?)?|errors?)\b|^\s*+(?:FAILED|FAIL|--- FAIL:|not ok|# fail [1-9])"
    r"|test result: FAILED|\berror(?: TS\d+|\[E\d+\]):|BUILD FAIL|ERROR task failed"
)
_NAMES_FAILURE = (
    r"^\W{0,6}(?:FAILED|FAIL\b|not ok|ERROR \S+\.\w)|^\s*[●✕✗×] |\.\.\. (?:FAILED|FAIL)$"
    r"|\S\.\w{1,5}[:(]\d+[:,]\d+\)?:? "
    r"|^error(?:\[\w+\])?:",
    r"(?:Error|Exception)\b|^E {2,}|panic|\b[1-9]\d* (?:failed|failing)|\S\.\w{1,5}:\d+: |(?i:expected)",
    r"(?i)\berror\b|\bfail|not found|cannot|denied",
)
_PROSE = (".md", ".txt", ".rst", ".png", ".gif", ".jpg", ".svg", ".mp4", ".log")


@dataclass(slots=True)
class Run:
    step: Step
    checks: tuple[Check, ...]
    verdict: Literal["passed", "failed", "unknown"]

    @property
    def kinds(self) -> set[CheckKind]:
        return {check.kind for check in self.checks}

    @property
    def hidden(self) -> str:
        return next((check.hidden for check in self.checks if check.hidden), "")

    @property
    def command(self) -> str:
        """As it was run, or only its checks if it is long."""
        whole = (self.step.call.command or "").replace(" 2>&1", "")
        return whole if len(whole) <= 110 else self.bare_command + " | …" * (self.hidden == "pipe")

    @property
    def bare_command(self) -> str:
        """What to run again, with nothing that hides the exit code."""
        whole = (self.step.call.command or "").replace(" 2>&1", "")
        if len(whole) <= 110 and self.hidden in ("", "pipe"):
            return whole.partition(" | ")[0]
        return " && ".join(check.text for check in self.checks)


@dataclass(slots=True)
class Change:
    count: int = 0
    turn: int = 0
    by_shell: bool = True


@dataclass(slots=True)
class Work:
    """`failing` are the failed runs that no later run made good. `edits` are the places of edits to code."""

    runs: list[Run] = field(default_factory=list)
    failing: list[Run] = field(default_factory=list)
    changes: dict[str, Change] = field(default_factory=dict)
    edits: list[int] = field(default_factory=list)
    git: list[tuple[Step, tuple[str, ...]]] = field(default_factory=list)

    def edits_after(self, index: int) -> int:
        return len(self.edits) - bisect_right(self.edits, index)

    def last_like(self, run: Run) -> Run:
        """The latest run that ran at least what this one did."""
        again = (
            each
            for each in reversed(self.runs)
            if all(any(_covers(new, old) for new in each.checks) for old in run.checks)
        )
        return next(again, run)

    def last_run(self, kind: CheckKind | None) -> Run | None:
        return next((run for run in reversed(self.runs) if kind is None or kind in run.kinds), None)


def read_work(history: History, paths: Paths) -> Work:
    work = Work()
    for step in history.steps:
        if step.call.name in EDIT_TOOLS and step.outcome == "ok":
            _note_changes(work, step, step.call.paths, paths)
        elif step.call.command and step.outcome in ("ok", "failed", "unknown"):
            purpose = read_command(step.call.command)
            if step.outcome == "ok":
                _note_changes(work, step, [path for path in purpose.written if paths.relative(path)], paths)
            if purpose.git and step.outcome != "failed" and paths.relative(purpose.folder) is not None:
                work.git.append((step, purpose.git))
            if purpose.checks:
                _note_run(work, Run(step, purpose.checks, _verdict(step, purpose.checks)))
    return work


def _note_changes(work: Work, step: Step, written: list[str], paths: Paths) -> None:
    for path in written:
        inside = paths.relative(path)
        change = work.changes[inside or path] = work.changes.pop(inside or path, Change())
        change.count, change.turn = change.count + 1, step.turn
        change.by_shell &= step.call.name not in EDIT_TOOLS
    project_known = any(not is_absolute(path) for path in islice(work.changes, 20))
    if any(not path.endswith(_PROSE) and (paths.relative(path) or not project_known) for path in written):
        work.edits.append(step.index)


def _verdict(step: Step, checks: tuple[Check, ...]) -> Literal["passed", "failed", "unknown"]:
    assert step.result
    if step.call.args.get("run_in_background"):
        return "unknown"
    if step.outcome == "unknown" or any(check.hidden for check in checks):
        return "failed" if re.search(_SAYS_FAILED, plain_text(step.result.excerpt)) else "unknown"
    return "failed" if step.outcome == "failed" or step.result.exit_code else "passed"


def _note_run(work: Work, run: Run) -> None:
    work.runs.append(run)
    standing = []
    for failed in work.failing[-20:]:
        left = tuple(check for check in failed.checks if not any(_covers(new, check) for new in run.checks))
        if run.verdict == "unknown" and not (_looks_passed(run) or _mended_since(failed, run, work)):
            left = failed.checks
        if left:
            standing.append(Run(failed.step, left, "failed"))
    work.failing = [*standing, run] if run.verdict == "failed" else standing


def _mended_since(failed: Run, run: Run, work: Work) -> bool:
    """The check was run again after an edit, and its output names no failure."""
    return bool(work.edits_after(failed.step.index) and run.step.result and run.step.result.excerpt.strip())


def _looks_passed(run: Run) -> bool:
    """Enough to stop calling an earlier failure current, though not to call this run a pass."""
    excerpt = run.step.result.excerpt if run.step.result else ""
    return bool(re.search(r"(?mi)\bpass(?:ed|ing)?\b|^ok\b|success|\b0 (?:issues|errors|fail)", excerpt))


def _covers(new: Check, old: Check) -> bool:
    """Whether `new` ran at least what `old` did."""
    if new.kind != old.kind:
        return False
    if new.runner == old.runner:
        return all(any(part.startswith(wider) for part in old.scope) for wider in new.scope) or (
            bool(old.scope) and old.scope <= new.scope
        )
    return new.kind == "test" and not new.scope and bool(old.scope) and ":" not in new.runner


def outcome(run: Run, clean: Cleaner) -> str:
    """Such as "`pytest -q` exited 1"."""
    command, result = clean.code(run.command), run.step.result
    if run.hidden or (run.verdict == "failed" and run.step.outcome == "unknown"):
        cause = f"the {run.hidden} hides its exit code" if run.hidden else "no exit code was recorded"
        if run.verdict == "failed":
            return f"{command} printed a failure ({cause})"
        return f"{command} has an unknown outcome: {cause}"
    if run.verdict == "unknown" or result is None:
        return f"{command} has an unknown outcome: no exit code was recorded"
    return f"{command} {run.verdict}" if result.exit_code is None else f"{command} exited {result.exit_code}"


def since(run: Run, work: Work) -> str:
    edits = work.edits_after(run.step.index)
    return f", before {counted(edits, 'later edit')}" if edits else ""


def failure_lines(run: Run, clean: Cleaner, limit: int = 3) -> list[str]:
    """The few lines of output that name what failed."""
    excerpt = clean.text(run.step.result.excerpt) if run.step.result else ""
    lines = list(dict.fromkeys(line.strip()[:200] for line in excerpt.split("\n")))
    lines = [line for line in lines if not line.lower().startswith(("exit code", "process exited"))]
    named: list[str] = []
    for tier, pattern in enumerate(_NAMES_FAILURE):
        if tier < 2 or not named:
            named += [
                line for line in lines if line not in named and len(line) > 5 and re.search(pattern, line)
            ]
    return sorted(named[:limit], key=lines.index)
