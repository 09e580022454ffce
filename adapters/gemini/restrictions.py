"""The excluded tools, policies and ignore file of Gemini CLI, as deny and ask rules."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from adapters.gemini.native import home_folder
from adapters.gemini.policy import policy_files, user_policies, weakest_first
from adapters.gemini.tools import NAMES
from adapters.settings.files import read_json
from adapters.settings.restrictions import (
    expand_choices,
    json_settings,
    last_match_wins,
    path_globs,
    setting,
    under_hub_names,
)
from adapters.shapes import Json, as_dict, as_text, dicts, texts
from schemas.policy import VERDICTS, Rule, Verdict

FILES = (".gemini/settings.json", ".gemini/policies/*.toml", ".geminiignore")
ASKS_ONLY_IF_TOLD = False

_SHELL = "run_shell_command"
_KINDS = {
    "execute": {_SHELL},
    "read_file": {"read_file"},
    "edit_file": {"write_file", "replace"},
    "webfetch": {"web_fetch"},
    "web_search": {"google_web_search"},
}
_OLDER_NAMES = {
    "ShellTool": _SHELL,
    "ReadFileTool": "read_file",
    "ReadManyFilesTool": "read_many_files",
    "WriteFileTool": "write_file",
    "EditTool": "replace",
    "LSTool": "list_directory",
    "GlobTool": "glob",
    "GrepTool": "grep_search",
    "search_file_content": "grep_search",
    "WebFetchTool": "web_fetch",
    "WebSearchTool": "google_web_search",
}
_LISTED_IN_CORE = sorted(set(_OLDER_NAMES.values()))
_VERDICTS: dict[str, Verdict] = VERDICTS | {"ask_user": "ask"}
_ARGUMENT = re.compile(r'(?:\\x00)?"(?:command|file_path|absolute_path|dir_path|path)":(?:\\s\*)?"')


def user_files(env: Mapping[str, str]) -> list[Path]:
    settings = home_folder(env) / "settings.json"
    return [settings, *policy_files(user_policies(env, read_json(settings)))]


def rules_in(path: Path, text: str) -> list[Rule]:
    if path.name == ".geminiignore":
        return _ignored(text)
    if path.suffix == ".toml":
        rules = list(_policy(dicts(setting(tomllib.loads(text), "rule"))))
    else:
        rules = list(_settings(json_settings(text)))
    return list(under_hub_names(rules, "gemini", NAMES, _KINDS))


def _ignored(text: str) -> list[Rule]:
    """Such a file lists build output as well as secrets, so it closes only the tool that reads a file."""
    ordered = [
        Rule(
            tool="native:read_file",
            match=glob if glob.startswith(("./", "*")) else f"**/{glob}",
            decision="allow" if line.startswith("!") else "deny",
            agent="gemini",
        )
        for line in map(str.strip, text.splitlines())
        if line.strip("!") and not line.startswith("#")
        for glob in path_globs(re.sub(r"^/", "./", line.removeprefix("!")))
    ]
    return list(last_match_wins(ordered))


def _settings(settings: Json) -> Iterator[Rule]:
    for tool, match in _tools(setting(settings, "tools", "exclude") or setting(settings, "excludeTools")):
        yield Rule(tool=tool, match=match, decision="deny")
    for tool, match in _tools(setting(settings, "tools", "confirmationRequired")):
        yield Rule(tool=tool, match=match, decision="ask")
    if core := _tools(setting(settings, "tools", "core") or setting(settings, "coreTools")):
        for tool in _LISTED_IN_CORE:
            allowed = [match for name, match in core if name == tool]
            if "*" not in allowed:
                yield Rule(tool=tool, decision="deny", unless=allowed, agent="gemini")
    for server in texts(setting(settings, "mcp", "excluded")):
        yield Rule(tool=f"mcp__{server}__*", decision="deny")
    for server, options in as_dict(setting(settings, "mcpServers")).items():
        for tool in texts(setting(options, "excludeTools")):
            yield Rule(tool=f"mcp__{server}__{tool}", decision="deny")


def _tools(listed: object) -> list[tuple[str, str]]:
    """Each tool with its pattern: `run_shell_command(git)` means the commands that start so."""
    found = []
    for entry in texts(listed):
        name, _, start = entry.strip().removesuffix(")").partition("(")
        name = _OLDER_NAMES.get(name, name)
        found.append((name, f"{start.strip()} *" if start.strip() and name == _SHELL else "*"))
    return found


def _policy(entries: list[Json]) -> Iterator[Rule]:
    by_tool: dict[str, list[Rule]] = {}
    for entry in weakest_first(entries):
        verdict = _VERDICTS.get(as_text(entry.get("decision")).lower())
        if verdict and not entry.get("subagent") and texts(entry.get("modes")) != ["plan"]:
            for tool in _policy_tools(entry):
                by_tool.setdefault(tool, []).extend(_policy_rules(entry, tool, verdict))
    for ordered in by_tool.values():
        yield from last_match_wins(ordered)


def _policy_tools(entry: Json) -> list[str]:
    names = [_OLDER_NAMES.get(name, name) for name in texts(entry.get("toolName"))]
    if server := as_text(entry.get("mcpName")):
        return [f"mcp__{server}__{name}" for name in names or ["*"]]
    if entry.get("commandPrefix") or entry.get("commandRegex"):
        return [_SHELL]
    return [
        tool
        for name in names
        for tool in ([each for each in _LISTED_IN_CORE if fnmatchcase(each, name)] or [name])
    ]


def _policy_rules(entry: Json, tool: str, verdict: Verdict) -> list[Rule]:
    rule = Rule(tool=tool, decision=verdict)
    regex = as_text(entry.get("argsPattern"))
    if command := as_text(entry.get("commandRegex")):
        regex = f'"command":"{command.removeprefix("^")}'
    if starts := texts(entry.get("commandPrefix")):
        return [replace(rule, match=f"{start.strip()} *") for start in starts]
    if not (regex or entry.get("toolAnnotations")):
        return [rule]
    if regex and NAMES.get(tool, "").replace("write", "edit") in _KINDS and (globs := _globs(regex)):
        return [replace(rule, match=glob) for glob in globs]
    return [rule] if verdict == "ask" else []  # Gemini CLI itself is given each denial


def _globs(regex: str) -> list[str]:
    """What a plain expression on a call's arguments says of its command or path. Else nothing."""
    start = _ARGUMENT.match(regex)
    regex = regex[start.end() :] if start else f".*{regex}"
    regex = regex[:-1] if regex.endswith(('"', "$")) else f"{regex}.*"
    regex = re.sub(r'(?:\.|\[\^"\])[*+]', "\0", re.sub(r"\\s\+?| \+", " ", regex.replace("\\b", "")))
    globs = []
    for each in expand_choices(regex, re.compile(r"(?<!\\)\((?:\?:)?([^()]*)\)"), "|"):
        if re.search(r'[][(){}|+*?^$"\\]', re.sub(r"\\[-./_]", "", each)):
            return []
        globs.append(re.sub(r"\0+", "*", re.sub(r"(?<!\\)\.", "?", each)).replace("\\", ""))
    return globs
