"""The items of a Codex turn that are tool calls, in the app-server's spelling."""

from adapters.codex import tools
from adapters.shapes import Json, as_dict, as_int, as_text, dicts, text_of
from adapters.tool_calls import tool_result
from schemas.tools import ToolCall, ToolOutcome, ToolResult

_OUTCOMES: dict[str, ToolOutcome] = {"failed": "failed", "declined": "rejected", "interrupted": "interrupted"}


def call_of(item: Json) -> ToolCall | None:
    call_id = as_text(item.get("id"))
    match item:
        case {"type": "commandExecution"}:
            return tools.command_call(call_id, item.get("command"), as_text(item.get("cwd")))
        case {"type": "fileChange"}:
            return _change_call(call_id, dicts(item.get("changes")))
        case {"type": "mcpToolCall", "server": str(server), "tool": str(tool)}:
            return tools.mcp_call(call_id, server, tool, item.get("arguments"))
        case {"type": "webSearch"}:
            return tools.tool_call(call_id, "web_search", {"query": item.get("query")})
        case {"type": "imageView"}:
            return tools.tool_call(call_id, "view_image", {"path": item.get("path")})
        case {"type": "collabAgentToolCall", "tool": "spawnAgent" | "spawn_agent"}:
            return tools.tool_call(call_id, "spawn_agent", {"prompt": item.get("prompt")})
    return None


def result_of(item: Json) -> ToolResult:
    output = (
        as_text(item.get("aggregatedOutput"))
        or text_of(as_dict(item.get("result")).get("content"))
        or as_text(as_dict(item.get("error")).get("message"))
    )
    code = as_int(item.get("exitCode"))
    outcome = _OUTCOMES.get(as_text(item.get("status")), "failed" if code else "ok")
    if outcome == "failed" and item.get("type") == "commandExecution" and code is None and not output:
        outcome = "rejected"  # how `exec` reports an approval that it could not ask for
    return tool_result(as_text(item.get("id")), outcome, output, None if outcome == "rejected" else code)


def diff_of(call: ToolCall) -> str:
    """Codex gives hunks for an update, but the bare content for a new or a deleted file."""
    sections = []
    for change in dicts(call.args.get("changes")):
        path, lines = as_text(change.get("path")), as_text(change.get("diff")).splitlines()
        old, new = path, as_text(as_dict(change.get("kind")).get("move_path")) or path
        if _kind(change) == "add":
            old, lines = "/dev/null", [f"@@ -0,0 +1,{len(lines)} @@", *(f"+{line}" for line in lines)]
        elif _kind(change) == "delete":
            new, lines = "/dev/null", [f"@@ -1,{len(lines)} +0,0 @@", *(f"-{line}" for line in lines)]
        sections += [f"--- {old}", f"+++ {new}", *lines]
    return "".join(f"{line}\n" for line in sections)


def _change_call(call_id: str, changes: list[Json]) -> ToolCall:
    call = tools.change_call(call_id, changes)
    if changes and all(_kind(change) == "add" for change in changes):
        call.name = "write_file"
    return call


def _kind(change: Json) -> str:
    return as_text(change.get("kind")) or as_text(as_dict(change.get("kind")).get("type"))
