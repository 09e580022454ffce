"""The deny and ask rules in Qwen Code's settings. They are Claude Code's, with more names for each tool."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from adapters.claude_code import restrictions as claude_code
from adapters.qwen.native import home_folder
from adapters.settings.restrictions import json_settings, setting
from adapters.shapes import texts
from adapters.tool_calls import tool_names
from schemas.policy import Rule

FILES = (".qwen/settings.json",)
ASKS_ONLY_IF_TOLD = False

_SPELLINGS = {  # the first is the tool's own name
    "Bash": "run_shell_command Shell ShellTool",
    "Read": "read_file ReadFile ReadFileTool",
    "Edit": "edit EditTool",
    "Write": "write_file WriteFile WriteFileTool",
    "Grep": "grep_search SearchFiles GrepTool",
    "Glob": "glob FindFiles GlobTool",
    "WebFetch": "web_fetch WebFetchTool",
    "WebSearch": "web_search WebSearchTool",
    "Agent": "agent AgentTool",
}
_CLAUDE_NAMES = tool_names(**_SPELLINGS)
_OWN_NAMES = {f"native:{name}": f"native:{own.split()[0]}" for name, own in _SPELLINGS.items()}


def user_files(env: Mapping[str, str]) -> list[Path]:
    return [home_folder(env) / "settings.json"]


def rules_in(path: Path, text: str) -> list[Rule]:
    settings, lists = json_settings(text), {}
    for verdict in ("deny", "ask"):
        entries = [entry.strip().partition("(") for entry in texts(setting(settings, "permissions", verdict))]
        lists[verdict] = [_CLAUDE_NAMES.get(tool, tool) + bracket + rest for tool, bracket, rest in entries]
    return [
        replace(rule, tool=_OWN_NAMES.get(rule.tool, rule.tool), agent=rule.agent and "qwen")
        for rule in claude_code.rules_in(path, json.dumps({"permissions": lists}))
    ]
