"""What a person is asked to approve."""

from typing import TYPE_CHECKING

from schemas.codec import to_json
from schemas.policy import Approval
from schemas.text import visible
from schemas.tools import ToolCall

if TYPE_CHECKING:
    from rich.text import Text

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def request_view(approval: Approval) -> "Text":
    """The exact command or diff. Control characters are spelt out, so nothing can hide in it."""
    from rich.text import Text

    call = approval.tool_call
    who = f"{approval.name} asks" if approval.name else "The agent asks"
    title = Text(visible(f"{who} to run:" if call.command else f"{who} to use {call.summary}"), "bold yellow")
    details = diff_view(call.diff) if call.diff and not call.command else Text(visible(_details(call)))
    return Text("\n  ").join([title, *details.split()])


def diff_view(diff: str) -> "Text":
    from rich.text import Text

    lines = visible(diff.replace("\r\n", "\n")).splitlines()
    return Text("\n").join(Text(line, _DIFF_STYLES.get(line[:1], "")) for line in lines)


def _details(call: ToolCall) -> str:
    if call.command:
        folder = call.args.get("cwd") or call.args.get("workdir") or call.args.get("dir_path")
        return call.command + (f"\n(in {folder})" if folder else "")
    return to_json(call.args, indent=True)
