"""Tool calls and their results, the same in stored sessions and in running tasks."""

from dataclasses import field
from typing import Any, Literal

from schemas.codec import Record, record

READ_TOOLS = frozenset({"ls", "read_file", "glob", "grep", "outline"})
EDIT_TOOLS = frozenset({"write_file", "edit_file"})
WEB_TOOLS = frozenset({"webfetch", "web_search"})
SUBAGENT_TOOLS = frozenset({"subagent", "spawn"})
BOOKKEEPING_TOOLS = frozenset(
    {"write_todos", "ask_user", "plan", "skill", "structured_output", "report", "background"}
)
"""Tools that touch nothing outside the conversation."""

FOLDER_ARGUMENTS = ("cwd", "workdir", "dir_path", "directory")
"""Where a command runs."""
FILTER_ARGUMENTS = ("include", "include_pattern")
"""Globs of the files that a search opens."""

EXCERPT_LIMIT = 2_000

ToolOutcome = Literal["ok", "failed", "rejected", "interrupted", "unknown"]


@record
class ToolCall(Record):
    """`name` is the built-in agent's name for the tool: `execute`, one from the sets above,
    `mcp__SERVER__TOOL`, or else the native name. `command` has no shell wrapper around it.
    A web call has `url` or `query` in `args`. `diff` is set on an edit that waits for a decision.
    """

    id: str
    name: str
    native_name: str = ""
    command: str | None = None
    paths: list[str] = field(default_factory=list)
    args: dict[str, Any] = field(default_factory=dict)
    diff: str | None = None

    @property
    def summary(self) -> str:
        """The command, or the tool and what it acts on."""
        if self.name in ("grep", "glob") and not self.command and (pattern := self.args.get("pattern")):
            places = [path for path in self.paths if path != "." and not str(pattern).startswith(f"{path}/")]
            among = f" ({self.args['glob']})" if self.args.get("glob") else ""
            return f"{self.name} {pattern}{' in ' * bool(places)}{', '.join(places)}{among}"
        target = (
            ", ".join(self.paths)
            or self.args.get("url")
            or self.args.get("query")
            or self.args.get("pattern")
            or self.args.get("agent")
        )
        return self.command or f"{self.name} {target or ''}".strip()


@record
class ToolResult(Record):
    """`rejected` means that the call did not run; an `interrupted` one may have run in part."""

    call_id: str
    outcome: ToolOutcome
    exit_code: int | None = None
    excerpt: str = ""
    truncated: bool = False


@record
class Todo(Record):
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"
