"""Calls in the words of other agents, which models were trained on, restated in those of our tools.

What is not known here stays as it was written, so that the tool's error names it.
"""

import math
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hub.runtime.tools.base import Tool, ToolError
from hub.runtime.tools.shell import LONGEST_TIMEOUT
from hub.runtime.tools.workspace import Workspace
from schemas.codec import parse_json, to_json
from schemas.thread import Part

# Names are compared without their case, and without what stands between their words.
_TOOLS = {
    "execute": "bash shell sh run exec terminal runcommand runshellcommand runterminalcmd execcommand "
    "executecommand executebash containerexec",
    "read_file": "read cat view viewfile openfile fileview fileread",
    "write_file": "write createfile writetofile savefile filewrite",
    "edit_file": "edit replace strreplace searchreplace replaceinfile replacestringinfile fileedit",
    "ls": "listdir listdirectory listfiles",
    "glob": "findfiles filesearch",
    "grep": "rg ripgrep grepsearch searchfilecontent",
    "webfetch": "fetch fetchurl",
    "web_search": "searchweb googlewebsearch",
    "write_todos": "todowrite",
    "subagent": "task",
}
_ARGUMENTS = {
    "path": "file filepath filename targetfile absolutepath relativepath dir dirpath directory folder",
    "content": "contents text filetext filecontent",
    "old_string": "old oldstr oldtext search find",
    "new_string": "new newstr newtext replace replacement",
    "command": "cmd script",
    "background": "isbackground runinbackground inbackground bg detach detached daemon",
    "pattern": "query regex globpattern",
    "glob": "include includepattern filepattern",
    "ignore_case": "i caseinsensitive",
    "offset": "startline linestart",
    "query": "q searchterm",
    "url": "uri link",
    "agent": "subagenttype",
}
_FOLDERS = ("cwd", "workdir", "workingdir", "workingdirectory", "directory", "dir", "dirpath")
_TIMEOUT = re.compile(r"(?:timeout|timelimit)(?:in)?([a-z]*)")
_DURATION = re.compile(r"(\d{1,12}(?:\.\d+)?) *([a-z]*)")
_ENDS_IN_AMPERSAND = re.compile(r"(.*[^&\\])&", re.DOTALL)
_UNITS = {
    0.001: "ms millis millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hour hours",
}
_DONE_ANYWAY: dict[str, dict[str, object]] = {
    "write_file": {"overwrite": True, "mode": "w"},
    "grep": {"n": True, "recursive": True, "outputmode": "content", "casesensitive": True},
    "ls": {"recursive": False},
}


def tool_meant(written: str, tools: Mapping[str, Tool]) -> str | None:
    if written in tools:
        return written
    # gpt-oss puts a namespace before the name, and its next control token after it.
    bare = re.sub(r"^(functions|tools|repo_browser|default_api)[._]|(<\||__)channel.*", "", written)
    return _meant(bare, list(tools), _TOOLS)


def restate(call: Part, tools: Mapping[str, Tool], workspace: Workspace) -> None:
    """Before the call is stored, so that the policy, the user and the model all see what runs."""
    call.name = tool_meant(call.name, tools) or call.name
    written = call.arguments()
    if call.name not in tools or call.name.startswith("mcp__") or written is None:
        return
    known = tools[call.name].spec.parameters["properties"]
    args = dict(written)
    for name in [name for name in written if name not in known]:
        meant = _meant(name, list(known), _ARGUMENTS)
        if meant and args.get(meant) in (None, args[name]):  # two values for one argument are an error
            args[meant] = args.pop(name)
    for name in known.keys() & args.keys():
        if known[name]["type"] == "array" and isinstance(args[name], str):
            with suppress(ValueError):
                args[name] = parse_json(args[name])
    match args.get("command"):
        case ["bash" | "sh", "-c" | "-lc", str(command)]:
            args["command"] = command
        case [*words] if all(isinstance(word, str) for word in words) and " " not in "".join(words[:1]):
            args["command"] = shlex.join(words)
    if call.name == "execute" and (
        sent_off := _ENDS_IN_AMPERSAND.fullmatch(str(args.get("command")).strip())
    ):
        # With its `&` the shell would exit with 0, however the command ended.
        args |= {"command": sent_off[1].strip(), "background": True}
    for name in [name for name in args if name not in known]:
        with suppress(ToolError, ValueError):
            if (instead := _instead(call.name, _folded(name), args[name], args, workspace)) is not None:
                del args[name]
                args |= instead
    if call.name == "execute":
        _restate_duration(args)
    if args != written:
        call.text = to_json(args)


def _restate_duration(args: dict[str, Any]) -> None:
    """As `timeout`, in whole seconds."""
    match [(name, found[1]) for name in args if (found := _TIMEOUT.fullmatch(_folded(name)))]:
        case [(name, unit)] if given := _DURATION.fullmatch(str(args[name]).strip().lower()):
            amount = float(given[1])
            is_in_ms = amount > LONGEST_TIMEOUT and amount % 500 == 0  # as Claude Code and OpenCode have it
            unit = given[2] or unit or ("ms" if is_in_ms else "s")
            if factor := next((each for each, words in _UNITS.items() if unit in words.split()), None):
                del args[name]
                args["timeout"] = math.ceil(round(amount * factor, 3))


def _instead(
    tool: str, name: str, value: Any, args: dict[str, Any], workspace: Workspace
) -> dict[str, Any] | None:
    """The arguments that do what this one asks for."""
    if (name, str(value).lower()) in [
        (key, str(it).lower()) for key, it in _DONE_ANYWAY.get(tool, {}).items()
    ]:
        return {}
    match tool, name, value:
        case "write_file", "mode", "a" | "append":
            return {"append": True}
        case "grep", "casesensitive", False:
            return {"ignore_case": True}
        case "read_file", "endline" | "lineend", int() | str() if "limit" not in args:
            return {"limit": int(value) - max(1, int(str(args.get("offset") or 1))) + 1}
        case "execute", _, str() if name in _FOLDERS and isinstance(command := args.get("command"), str):
            if (folder := workspace.shorten(str(workspace.locate(value)))) == ".":
                return {}
            # After `&&` only the first of several commands would depend on the folder being there.
            then = "|| exit;" if re.search(r"[;&\n]|\|\|", command.replace("&&", "")) else "&&"
            return {"command": f"cd {shlex.quote('./' * folder.startswith('-') + folder)} {then} {command}"}
    return None


def _meant(written: str, names: list[str], aliases: dict[str, str]) -> str | None:
    folded = _folded(written)
    return next((name for name in names if folded in (_folded(name), *aliases.get(name, "").split())), None)


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
