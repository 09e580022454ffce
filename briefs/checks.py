"""Test, build and lint runs: how each went, and what was changed since."""

from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import islice

from briefs.clean import Cleaner
from briefs.outputs import Verdict, verdict_of
from briefs.paths import Paths, is_absolute
from briefs.shell import Check, read_command
from briefs.turns import History, Step
from schemas.tools import EDIT_TOOLS

_PROSE = (".md", ".txt", ".rst", ".png", ".gif", ".jpg", ".svg", ".mp4", ".log")
_MOST_SHOWN = 5


@dataclass(slots=True)
class Run:
    step: Step
    checks: tuple[Check, ...]

    @property
    def hidden(self) -> str:
        """Why its exit code tells nothing, if it does not."""
        if hider := next((check.hidden for check in self.checks if check.hidden), ""):
            return f"the {hider} hides its exit code"
        args = self.step.call.args
        in_background = args.get("run_in_background") or args.get("background")
        return "no exit code was recorded" if in_background or self.step.outcome == "unknown" else ""

    @property
    def verdict(self) -> Verdict:
        if self.hidden:
            return verdict_of(self.step.output)
        return "failed" if self.step.failed else "passed"

    @property
    def command(self) -> str:
        """As it was run, or only its checks if it is long."""
        whole = self.step.call.command or ""
        return whole if len(whole) <= 160 else " … ".join(check.text for check in self.checks)

    def outcome(self, clean: Cleaner) -> str:
        """Such as "`pytest -q` exited 1"."""
        command, code = clean.code(self.command, 200), self.step.exit_code
        if not self.hidden:
            return f"{command} exited {code}" if code else f"{command} {self.verdict}"
        if self.verdict == "unknown":
            return f"{command} has an unknown outcome: {self.hidden}"
        return f"{command} {self.verdict}, by its output"


@dataclass(slots=True)
class Work:
    """`changes` has the step that last changed each file. `edits` are the places of edits to code."""

    runs: list[Run] = field(default_factory=list)
    changes: dict[str, Step] = field(default_factory=dict)
    edits: list[int] = field(default_factory=list)
    git: list[tuple[Step, tuple[str, ...]]] = field(default_factory=list)

    def edits_after(self, index: int) -> int:
        return len(self.edits) - bisect_right(self.edits, index)

    def latest_runs(self) -> list[Run]:
        """The last few runs that no later one repeated, and the last of each kind, oldest first."""
        latest: list[Run] = []
        for run in reversed(self.runs[-200:]):
            # A failure stays unless the code changed or a later run has a known outcome.
            stands = run.verdict == "failed" and not self.edits_after(run.step.index)
            later = [each for each in latest if not stands or each.verdict != "unknown"]
            new = {old.kind for old in run.checks if not any(_covers(each, old) for each in later)}
            is_near = run.step.turn >= self.runs[-1].step.turn - 1 and len(latest) < _MOST_SHOWN
            if (new and is_near) or new - {check.kind for each in latest for check in each.checks}:
                latest.append(run)
        return latest[::-1]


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
                work.runs.append(Run(step, purpose.checks))
    return work


def _note_changes(work: Work, step: Step, written: list[str], paths: Paths) -> None:
    for path in written:
        name = paths.relative(path) or path
        work.changes.pop(name, None)
        work.changes[name] = step
    project_known = any(not is_absolute(path) for path in islice(work.changes, 20))
    if any(not path.endswith(_PROSE) and (paths.relative(path) or not project_known) for path in written):
        work.edits.append(step.index)


def _covers(run: Run, old: Check) -> bool:
    """Whether a run did at least what `old` did."""
    for new in run.checks:
        is_wider = all(any(part.startswith(wider) for part in old.scope) for wider in new.scope)
        if new.runner == old.runner and (is_wider or (old.scope and old.scope <= new.scope)):
            return True
        if new.kind == old.kind == "test" and old.scope and not new.scope and ":" not in new.runner:
            return True
    return False
