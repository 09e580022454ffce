"""The command line and environment of a headless Claude Code."""

from typing import Any

from adapters.claude_code import native, settings
from adapters.claude_code.instructions import project_instructions
from adapters.endings import unsupported
from adapters.protocol import AgentRequest
from schemas.codec import to_json

READ_ONLY_TOOLS = "Read,Grep,Glob"

_DEFAULTS = {"CLAUDE_CODE_MAX_RETRIES": "6"}  # half a minute of an outage; its own ten take three minutes
_FORCED = {
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # else the first result may hold only interim text
    "CLAUDE_CODE_STARTUP_FAILURE_RESULTS": "1",
}


def environment(request: AgentRequest) -> dict[str, str]:
    return _DEFAULTS | native.without_outer_session(request.launch.env) | _FORCED


def command_arguments(request: AgentRequest, *, fork: bool) -> list[str]:
    """Writes the files that it names into the request's scratch folder."""
    words = ["-p", "--verbose", "--permission-prompt-tool", "stdio"]
    words += _required(request, "--input-format", "stream-json")
    words += _required(request, "--output-format", "stream-json")
    words += _required(request, "--permission-mode", "default")
    ours = to_json(settings.settings(request))
    words += _required(request, "--settings", _scratch_file(request, "settings.json", ours))
    if request.access == "read":
        tools = READ_ONLY_TOOLS + (",AskUserQuestion" if request.ask else "")
        words += _required(request, "--tools", tools) + _required(request, "--strict-mcp-config")
    if not request.trusted:
        words += _without_untrusted_files(request)
    if request.launch.has("--include-partial-messages"):
        words.append("--include-partial-messages")
    if request.ephemeral and request.launch.has("--no-session-persistence"):
        words.append("--no-session-persistence")
        request.on_no_session()
    if request.model:
        words.append(f"--model={request.model}")
    if request.effort:
        words += _required(request, "--effort", request.effort)
    if request.resume:
        words += ["=".join(_required(request, "--resume", request.resume))]
    if fork:
        words += _required(request, "--fork-session")
    return words


def native_schema(request: AgentRequest) -> dict[str, Any] | None:
    """Claude Code makes a tool of the schema, and a tool's input must be an object."""
    schema = request.schema
    if not schema or schema.get("type") != "object" or not request.launch.has("--json-schema"):
        return None
    return {key: value for key, value in schema.items() if key != "$schema"}  # it knows few dialects


def _without_untrusted_files(request: AgentRequest) -> list[str]:
    shared = settings.loads_shared_files(request)
    text = project_instructions(request.cwd, native.config_folder(request.launch.env), only_local=shared)
    words = _required(request, "--setting-sources", "user,project" if shared else "user")
    if servers := settings.mcp_servers(request):
        words.append(f"--mcp-config={_scratch_file(request, 'mcp.json', to_json({'mcpServers': servers}))}")
    words += ["--append-system-prompt-file", _scratch_file(request, "instructions.md", text)]
    if request.resume and request.launch.has("--system-prompt-snapshot"):
        words += ["--system-prompt-snapshot", "off"]  # or the files' text from the first turn would stay
    return words


def _scratch_file(request: AgentRequest, name: str, text: str) -> str:
    path = request.scratch / name
    path.write_text(text, encoding="utf-8", errors="replace")
    return str(path)


def _required(request: AgentRequest, flag: str, *values: str) -> list[str]:
    if not request.launch.has(flag):
        raise unsupported(
            f"This Claude Code has no {flag} option, which the task needs.",
            "Update it with `claude update`, or choose another agent with --agent.",
        )
    return [flag, *values]
