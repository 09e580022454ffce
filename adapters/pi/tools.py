"""pi's tools in aahub's words, the same live and stored."""

import re
from typing import Any

from adapters.shapes import Json, text_of
from adapters.tool_calls import as_obeyed, named_call, tool_names
from schemas.tools import FOLDER_ARGUMENTS, ToolCall, ToolOutcome

REFUSED = "The call was refused."
FEEDBACK = f"{REFUSED} The user said:"

_NAMES = tool_names(
    execute="bash powershell",
    read_file="read",
    write_file="write",
    edit_file="edit",
    ls="ls",
    glob="find",
    grep="grep",
    script="codemode",
)
_EXIT = re.compile(r"Command exited with code (\d{1,9})\Z")


def tool_call(call_id: str, native_name: str, arguments: Any) -> ToolCall:
    call = named_call(call_id, native_name, arguments, _NAMES, "path")
    call = as_obeyed(call, "path", "glob", *FOLDER_ARGUMENTS)  # the gate drops those that the tool lacks
    call.paths = [path.removeprefix("@") for path in call.paths]
    return call


def ending(tool: str, result: Json, *, is_error: bool) -> tuple[ToolOutcome, str, int | None]:
    """The outcome, the output and the exit code, which pi stores only as the output's last words."""
    text, is_command = text_of(result.get("content")), _NAMES.get(tool) == "execute"
    if not is_error:
        return "ok", text, 0 if is_command else None
    if is_command and (code := _EXIT.search(text[-40:])):
        return "failed", text.removesuffix(code[0]).rstrip(), int(code[1])
    if text.endswith(("Command aborted", "Operation aborted")):
        return "interrupted", text, None
    has_run = "durationMs" in result
    return "rejected" if text.startswith(REFUSED) and not has_run else "failed", text, None
