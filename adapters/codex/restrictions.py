"""What Codex's rules files and configuration forbid or ask about, as deny and ask rules."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from itertools import islice, product
from pathlib import Path

from adapters.codex.native import home_folder
from adapters.codex.saved_rules import MOST_SPELLINGS, parse_rules
from adapters.settings.restrictions import last_match_wins, path_globs, setting
from adapters.shapes import Json, as_dict, as_text, texts
from schemas.policy import Rule, Verdict

FILES = (".codex/config.toml", ".codex/rules/*.rules")
ASKS_ONLY_IF_TOLD = False

_VERDICTS: dict[str, Verdict] = {"forbidden": "deny", "prompt": "ask"}
_SWITCHES = (
    ("web_search", ("tools", "web_search")),
    ("subagent", ("agents", "enabled")),
    ("subagent", ("features", "multi_agent")),
    ("execute", ("features", "shell_tool")),
)


def user_files(env: Mapping[str, str]) -> list[Path]:
    home = home_folder(env)
    return [home / "config.toml", *sorted((home / "rules").glob("*.rules"))]


def rules_in(path: Path, text: str) -> list[Rule]:
    if path.suffix == ".rules":
        return list(_on_commands(path, text))
    config = tomllib.loads(text)
    return [*_switched_off(config), *_on_mcp(config), *_in_profile(config)]


def _on_commands(path: Path, text: str) -> Iterator[Rule]:
    for saved in parse_rules(path, text):
        if verdict := _VERDICTS.get(saved.decision):
            spellings = list(islice(product(*saved.prefix), MOST_SPELLINGS + 1))
            if not saved.is_whole:
                verdict = "ask"  # its words are computed, so all that may be meant asks
            for words in spellings if len(spellings) <= MOST_SPELLINGS else product(saved.prefix[0]):
                yield Rule(tool="execute", match=f"{shlex.join(words)} *".lstrip(), decision=verdict)


def _switched_off(config: Json) -> Iterator[Rule]:
    if as_text(setting(config, "web_search")).lower() == "disabled":
        yield Rule(tool="web_search", decision="deny")
    for tool, keys in _SWITCHES:
        if setting(config, *keys) is False:
            yield Rule(tool=tool, decision="deny")


def _on_mcp(config: Json) -> Iterator[Rule]:
    for name, server in as_dict(setting(config, "mcp_servers")).items():
        if setting(server, "enabled") is False:
            yield Rule(tool=f"mcp__{name}__*", decision="deny", agent="codex")
        for tool in texts(setting(server, "disabled_tools")):
            yield Rule(tool=f"mcp__{name}__{tool}", decision="deny")
        if setting(server, "default_tools_approval_mode") == "prompt":
            yield Rule(tool=f"mcp__{name}__*", decision="ask")
        for tool, options in as_dict(setting(server, "tools")).items():
            if setting(options, "approval_mode") == "prompt":
                yield Rule(tool=f"mcp__{name}__{tool}", decision="ask")


def _in_profile(config: Json) -> Iterator[Rule]:
    """aahub chooses the sandbox, which sets the default profile and those that it extends aside."""
    profiles = dict(as_dict(setting(config, "permissions")))
    name = as_text(setting(config, "default_permissions"))
    paths: dict[str, str] = {}
    while profile := as_dict(profiles.pop(name, None)):
        paths = dict(_paths(as_dict(profile.get("filesystem")))) | paths
        for host, action in as_dict(setting(profile, "network", "domains")).items():
            if action == "deny":
                yield Rule(tool="webfetch", match=host.replace("**.", "*"), decision="deny")
        name = as_text(profile.get("extends"))
    closed = [path for path, access in paths.items() if access in ("deny", "none")]
    for path in closed:
        inner = [other for other in paths if other not in closed and other.startswith(f"{path}/")]
        for tool in ("read_file", "edit_file"):
            yield Rule(tool=tool, match=path, decision="deny", unless=inner)
    # A `read` entry grants, unless it lies in the project, which could otherwise be written.
    in_project = sorted((path for path in paths if path.startswith("./") and path not in closed), key=len)
    yield from last_match_wins(
        Rule(tool="edit_file", match=path, decision="deny" if paths[path] == "read" else "allow")
        for path in in_project
    )


def _paths(table: Json, base: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        path = base + re.sub(r"^:(workspace|project)_roots$", ".", key)
        if isinstance(value, dict):
            yield from _paths(value, f"{path}/")
        elif isinstance(value, str) and not path.startswith(":"):
            yield from ((glob, value) for glob in path_globs(path.removesuffix("/.")) if glob != ".")
