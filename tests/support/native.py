"""Turns Shell, Write and Read into the call that the asking agent understands."""

import json
import re
import shlex

from tests.support import copilot
from tests.support.steps import Call, Read, Shell, Write

# The shell, write and read tools of each agent, and what the last two call their path.
TOOLS = {
    "claude-code": ("Bash", "Write", "Read", "file_path"),
    "gemini": ("run_shell_command", "write_file", "read_file", "file_path"),
    "opencode": ("bash", "write", "read", "filePath"),
    "opencode 2": ("shell", "write", "read", "path"),
    "hub": ("execute", "write_file", "read_file", "path"),
    "pi": ("bash", "write", "read", "path"),
}


def native_call(part, request):
    """A tool that is not on offer is called all the same, as a disobedient model would."""
    if "read_bash" in request.tools:
        return copilot.native_call(part)
    agent = _agent(request)
    if agent == "codex":
        call = _codex_call(part, request)
        return _from_code(call) if "exec" in request.tools and "exec_command" not in request.tools else call
    shell, write, read, path_name = TOOLS[agent]
    match part:
        case Shell(command):
            described = "description" in request.tools.get(shell, {}).get("required", [])
            return Call(shell, {"command": command} | ({"description": "Run it"} if described else {}))
        case Write(path, content):
            return Call(write, {path_name: str(path), "content": content})
        case Read(path):
            return Call(read, {path_name: str(path)})
        case Call() if agent == "opencode 2" and isinstance(part.args, dict):
            return _opencode_2_call(part, request)
    return part


def _agent(request):
    if "exec_command" in request.tools:
        return "codex"
    if request.client == "opencode" and not {"bash", "filePath"} & {*request.tools, *_reads(request)}:
        return "opencode 2"
    if "bash" in request.tools and "path" in _reads(request):
        return "pi"
    for agent, (shell, _, read, path_name) in TOOLS.items():
        if shell in request.tools or path_name in request.tools.get(read, {}).get("properties", {}):
            return agent
    return request.client


def _opencode_2_call(call, request):
    """Its models reach MCP tools only from JavaScript."""
    if call.name in ("task", "read"):
        renamed = {"task": "subagent", "subagent_type": "agent", "filePath": "path"}
        args = {renamed.get(key, key): value for key, value in call.args.items()}
        return Call(renamed.get(call.name, call.name), args, call.id)
    for server in re.findall(r"- tools\.(\w+)\.", request.text):
        if call.name.startswith(f"{server}_"):
            code = f"return await tools.{server}.{call.name[len(server) + 1 :]}({json.dumps(call.args)})"
            return Call("execute", {"code": code}, call.id)
    return call


def _reads(request):
    return request.tools.get("read", {}).get("properties", {})


def _codex_call(part, request):
    match part:
        case Shell(command, escalate):
            args = {"cmd": command}
            if _may_escalate(request) if escalate is None else escalate:
                args |= {"sandbox_permissions": "require_escalated", "justification": "The task needs it."}
            return Call("exec_command", args)
        case Write(path, content):
            lines = "".join(f"+{line}\n" for line in content.removesuffix("\n").split("\n"))
            patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n"
            return Call("exec_command", {"cmd": f"apply_patch <<'PATCH'\n{patch}PATCH"})
        case Read(path):
            return Call("exec_command", {"cmd": f"cat {shlex.quote(str(path))}"})
    return part


def _from_code(call):
    """Codex's own models reach these tools only from JavaScript."""
    if not isinstance(call, Call) or not isinstance(call.args, dict):
        return call
    name, args = call.name, call.args
    if (call.namespace or "").startswith("mcp__"):
        name = f"{call.namespace}__{name}"
    elif name not in ("exec_command", "write_stdin", "view_image", "update_plan"):
        return call
    elif patch := re.fullmatch(r"apply_patch <<'PATCH'\n(.*)PATCH", args.get("cmd", ""), re.DOTALL):
        name, args = "apply_patch", patch[1]
    return Call("exec", f"text(await tools.{name}({json.dumps(args)}));", call.id, free_text=True)


def _may_escalate(request):
    """Codex explains how to ask only under the approval policy that lets the model ask."""
    notes = [text for text in request.texts("system") if "<permissions instructions>" in text]
    return bool(notes) and "require_escalated" in notes[-1]
