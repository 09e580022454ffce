"""What a child was seen to do, to set beside what it claims."""

from pathlib import PurePath

from schemas import events
from schemas.task import Task
from schemas.text import one_line, some_of
from schemas.tools import EDIT_TOOLS, ToolCall, ToolResult

MOST_FILES = 15
MOST_WARNINGS = 3


class Evidence:
    def __init__(self) -> None:
        self._calls: dict[str, ToolCall] = {}
        self._last_check = ""
        self._check_failed = False
        self._unwritten: dict[str, ToolResult] = {}
        """By the file's name alone, since a write to a wrong folder is often made good in the right one."""
        self._maybe_mended = set[str]()
        """Those of them after which a command succeeded."""

    def follow(self, event: events.Event) -> None:
        if isinstance(event, events.ToolCalled):
            self._calls[event.tool_call.id] = event.tool_call
        elif isinstance(event, events.ToolFinished) and (
            call := self._calls.pop(event.tool_result.call_id, None)
        ):
            self._note(call, event.tool_result)

    def summary(self, task: Task) -> str:
        files = some_of([one_line(name, 80) for name in task.changed_files], MOST_FILES)
        warnings = some_of([one_line(text, 160).rstrip(".") for text in task.warnings], MOST_WARNINGS)
        facts = {
            "Files changed": files or "none",
            "Not written": self._names(self._left_unwritten(task)),
            "Last check": self._last_check,
            "Warnings": warnings,
        }
        return " ".join(f"{label}: {text}." for label, text in facts.items() if text)

    def objection(self, task: Task) -> str | None:
        """Why its job cannot count as done. A write that was refused may have been done without."""
        unwritten = self._left_unwritten(task)
        if task.changed_files:
            unwritten = [name for name in unwritten if self._unwritten[name].outcome != "rejected"]
        if unwritten:
            return f"its last write to {self._names(unwritten)} did not succeed"
        return "its last check failed" if self._check_failed else None

    def _note(self, call: ToolCall, result: ToolResult) -> None:
        from briefs.outputs import verdict_of
        from briefs.shell import read_command  # their word lists are slow to load

        failed = result.outcome in ("failed", "rejected", "interrupted") or bool(result.exit_code)
        purpose = read_command(call.command or "")
        if call.command and not failed:
            self._maybe_mended.update(self._unwritten)
        for path in call.paths if call.name in EDIT_TOOLS else purpose.written:
            name = PurePath(path).name
            self._maybe_mended.discard(name)
            if not failed:
                self._unwritten.pop(name, None)
            elif name.lower() != "todo.md":
                self._unwritten[name] = result
                if call.command:  # another part of the command may be what failed
                    self._maybe_mended.add(name)
        if purpose.checks and result.outcome != "rejected":
            verdict = "failed" if failed else "passed"
            if any(check.hidden for check in purpose.checks) and not failed:
                verdict = verdict_of(result.excerpt)
            if call.args.get("background") and result.exit_code is None and not failed:
                verdict = "unknown"
            self._check_failed = verdict == "failed"
            ending = "has an unknown outcome" if verdict == "unknown" else verdict
            self._last_check = f"`{one_line(call.command or '', 120)}` {ending}"

    def _left_unwritten(self, task: Task) -> list[str]:
        mended = self._maybe_mended & {PurePath(path).name for path in task.changed_files}
        return [name for name in self._unwritten if name not in mended]

    @staticmethod
    def _names(names: list[str]) -> str:
        return some_of([one_line(name, 80) for name in names], MOST_FILES)
