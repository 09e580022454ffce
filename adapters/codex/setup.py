"""How to start Codex so that a task's access level and rules hold, or why that cannot be done."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from adapters.codex import config, native
from adapters.codex.saved_rules import SavedRule, allow_rules
from adapters.endings import unsupported
from adapters.protocol import AgentRequest
from adapters.settings.restrictions import merged, source_hint
from adapters.shapes import Json, as_dict, as_text, texts
from schemas.policy import Rule
from schemas.text import some_of
from schemas.tools import EDIT_TOOLS, READ_TOOLS, SUBAGENT_TOOLS, WEB_TOOLS

# Codex reads files by running commands.
_COMMAND_TOOLS = READ_TOOLS | {"execute"}
# From a trusted config.toml, when another file of its folder keeps Codex from loading it.
_COPIED_KEYS = (
    "model",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_verbosity",
    "mcp_servers",
    "shell_environment_policy",
)
# The first is for older versions and misses the bundled models. The second, if on, outranks the third.
_SUBAGENT_SWITCHES = ["features.multi_agent", "features.multi_agent_v2", "agents.enabled"]
_PROFILE = "aahub-read"
_FILE_PROGRAMS = ("cat", "head", "tail", "grep", "rg", "sed", "awk", "cp", "mv", "rm", "tee", "touch")


@dataclass(kw_only=True)
class Setup:
    """`server`: it runs as `app-server`, and not as `exec`.

    `overrides` are configuration keys for this run. `instructions` are those that Codex will not load.
    A permission `profile` takes the place of `sandbox`.
    """

    server: bool
    sandbox: str = "read-only"
    profile: str | None = None
    needs_profile: bool = False
    ignores_rules: bool = False
    instructions: str = ""
    overrides: Json = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def prepare(request: AgentRequest) -> Setup:
    """Raises HubError where `read` or a `deny` rule would not hold."""
    home = native.home_folder(request.launch.env)
    user = config.read_config(home)
    setup = Setup(server=_uses_server(request, user))
    layers = [user, *_project_layers(request, setup, home, user)]
    if setup.server:
        _set_up_server(request, setup, allow_rules(home))
    else:
        _set_up_exec(request, setup, allow_rules(home))
    _limit_mcp(request, setup, layers)
    _limit_tools_that_never_ask(request, setup)
    _limit_retries(setup, user)
    if request.effort:
        setup.overrides["model_reasoning_effort"] = request.effort
    return setup


def _restrictions_on(request: AgentRequest, tools: Iterable[str]) -> list[Rule]:
    rules = [rule for rule in request.rules if rule.decision != "allow"]
    return [rule for rule in rules if any(fnmatchcase(tool, rule.tool) for tool in tools)]


def _uses_server(request: AgentRequest, user: Json) -> bool:
    if request.launch.connection != "auto":
        return request.launch.connection == "server"
    pays_by_key = request.launch.env.get("CODEX_API_KEY") and user.get("model_provider", "openai") == "openai"
    return not pays_by_key and request.launch.has("app-server")  # the server ignores that key


def _project_layers(request: AgentRequest, setup: Setup, home: Path, user: Json) -> list[Json]:
    """Turns the project's `.codex` folders on or off, and returns the configuration of those that are on."""
    folders = config.project_folders(request.cwd.resolve(), user)
    own = [folder / ".codex" for folder in folders if (folder / ".codex").is_dir()]
    own = [folder for folder in own if folder.resolve() != home.resolve()]
    distrusted = config.is_distrusted(folders, user)
    if not (own or distrusted):
        return []
    loads = request.trusted and request.access != "read" and not distrusted
    if loads and (saved := [rule for folder in own for rule in allow_rules(folder)]):
        loads = False
        setup.warnings.append(
            f"The project's Codex settings were left out: {saved[0].file} would let commands run unasked."
        )
    level = {"trust_level": "trusted" if loads else "untrusted"}
    setup.overrides["projects"] = {str(folder): level for folder in (*folders, request.cwd)}
    if not loads:
        setup.instructions = config.instructions(folders, user)
    if setup.instructions and setup.server:
        standing = texts(user.get("developer_instructions"))
        setup.overrides["developer_instructions"] = "\n\n".join([*standing, setup.instructions])
    if loads:
        return [config.read_config(folder) for folder in own]
    if distrusted or request.access == "read" or not setup.server:
        return []
    layers = [config.read_config(folder) for folder in own if folder / "config.toml" in request.trusted_files]
    for layer in layers:
        setup.overrides = merged(setup.overrides, {key: layer[key] for key in _COPIED_KEYS if key in layer})
    return layers


def _set_up_server(request: AgentRequest, setup: Setup, saved: list[SavedRule]) -> None:
    if request.access == "read":
        # Without a profile that denies some path, any approved command may leave the sandbox.
        closed = request.scratch / "closed"
        closed.mkdir(exist_ok=True)
        profile = {"extends": ":read-only", "filesystem": {str(closed): "deny"}}
        setup.overrides |= {"default_permissions": _PROFILE, "permissions": {_PROFILE: profile}}
        setup.overrides["sandbox_mode"] = setup.sandbox  # for a Codex from before profiles
        setup.profile, setup.needs_profile = _PROFILE, bool(saved)
    else:
        # An approved command would start in the sandbox, and be run again outside it only if it failed
        # within a moment. Since every call asks, the policy alone holds the level.
        setup.sandbox = "danger-full-access"
    # Else the reason for a refusal would reach the model before the refusal, with the call still open.
    setup.overrides["features.instant_interrupt"] = False
    if request.access != "full" or _restrictions_on(request, _COMMAND_TOOLS | EDIT_TOOLS):
        setup.overrides["features.unified_exec_tty"] = False  # what is typed into a shell is not checked
    if request.ask:  # else its models can ask and wait only in plan mode
        setup.overrides["features.default_mode_request_user_input"] = True
        setup.overrides["suppress_unstable_features_warning"] = True
    if saved:
        _check_saved_allow_rules(request, setup, saved)


def _check_saved_allow_rules(request: AgentRequest, setup: Setup, saved: list[SavedRule]) -> None:
    edits = () if request.access == "read" else EDIT_TOOLS
    for rule in _not_held_by_codex(_restrictions_on(request, {"execute", "read_file", *edits}), request):
        if rule.decision == "deny" and (clash := next((s for s in saved if _may_override(s, rule)), None)):
            raise unsupported(
                f"Codex cannot be made to deny `{rule.match}`: {clash.file} lets `{clash}` run unasked.",
                "Remove that rule from the file, or choose another agent with --agent." + source_hint([rule]),
            )
    if request.access != "full" or any(rule.decision != "allow" for rule in request.rules):
        shown = some_of([f"`{rule}`" for rule in saved], 5)
        setup.warnings.append(
            f"Codex's saved allow rules run without asking aahub: {shown} ({saved[0].file})."
        )


def _not_held_by_codex(rules: list[Rule], request: AgentRequest) -> list[Rule]:
    """Codex itself enforces the user's own rules files, in which the strictest rule wins."""
    folder = native.home_folder(request.launch.env) / "rules"
    return [rule for rule in rules if not (rule.source and Path(rule.source).parent == folder)]


def _may_override(saved: SavedRule, denial: Rule) -> bool:
    if saved.script is not None:  # as Codex saves a line that it cannot split: it allows just that line
        words = re.findall(r"[^\s/*?]+", denial.match) or [""]
        return words[0 if denial.tool == "execute" else -1].casefold() in saved.script.casefold()
    if fnmatchcase("execute", denial.tool) and saved.may_allow(denial.match):
        return True
    on_paths = denial.tool != "execute" and (denial.match != "*" or bool(denial.unless))
    return on_paths and any(saved.may_allow(f"{program} *") for program in _FILE_PROGRAMS)


def _set_up_exec(request: AgentRequest, setup: Setup, saved: list[SavedRule]) -> None:
    writes = request.access in ("edit", "full")
    unasked = _restrictions_on(request, _COMMAND_TOOLS | EDIT_TOOLS if writes else _COMMAND_TOOLS)
    # `--ignore-rules` drops the rules that forbid along with those that allow.
    setup.ignores_rules = bool(saved) and request.access != "full"
    if not setup.ignores_rules:
        unasked = _not_held_by_codex(unasked, request)
    if unasked:
        raise unsupported(
            f"`codex exec` cannot ask, so the rule on {unasked[0].tool} would not hold.",
            f"Log in with `codex login` and set agents.{request.launch.agent}.connection to auto,"
            " or choose another agent." + source_hint(unasked),
        )
    if setup.ignores_rules and not request.launch.has("--ignore-rules"):
        raise unsupported(
            f"This Codex cannot be kept to `{request.access}`: {saved[0].file} allows `{saved[0]}`.",
            "Update Codex, or remove that rule.",
        )
    if request.access == "full":
        setup.sandbox = "danger-full-access"
    elif request.access == "edit":
        setup.sandbox = "workspace-write"
        setup.overrides["sandbox_workspace_write"] = {"writable_roots": [], "network_access": False}
        setup.warnings.append(
            "`codex exec` cannot ask: commands run unasked in Codex's sandbox, where they can write"
            " to the workspace and to temporary folders. The rest is refused."
        )
    elif request.access == "ask":
        setup.warnings.append("`codex exec` cannot ask, so every change is refused.")
    if request.access != "full":
        setup.warnings.append("`codex exec` cannot ask before it reads a file outside the workspace.")


def _limit_mcp(request: AgentRequest, setup: Setup, layers: list[Json]) -> None:
    """MCP servers run outside the sandbox: each of their tools asks, or they are off."""
    has_rules = any(r.decision != "allow" and r.tool.startswith(("mcp", "*")) for r in request.rules)
    can_ask = setup.server and request.access != "read"
    if not can_ask and request.access == "full" and not has_rules:
        return
    servers: Json = {}
    for layer in layers:
        for name, server in as_dict(layer.get("mcp_servers")).items():
            changed = servers.setdefault(name, {"default_tools_approval_mode": "prompt", "tools": {}})
            changed["tools"] |= {
                t: {"approval_mode": "prompt"} for t in as_dict(as_dict(server).get("tools"))
            }
    if servers:
        limits = servers if can_ask else {name: {"enabled": False} for name in servers}
        setup.overrides["mcp_servers"] = merged(setup.overrides.get("mcp_servers"), limits)
    if has_rules or not can_ask:  # the servers that these bring cannot be named beforehand
        setup.overrides |= {"features.apps": False, "features.plugins": False}


def _limit_tools_that_never_ask(request: AgentRequest, setup: Setup) -> None:
    if request.access == "read":
        setup.overrides |= {"features.hooks": False, "features.image_generation": False}
    for tools, keys, value, label in (
        (WEB_TOOLS, ["web_search"], "disabled", "web search"),
        (["read_file"], ["features.view_image"], False, "image viewer"),
        (SUBAGENT_TOOLS, _SUBAGENT_SWITCHES, False, "subagent tool"),
    ):
        if rules := _restrictions_on(request, tools):
            setup.overrides |= dict.fromkeys(keys, value)
            if all(rule.decision != "deny" or rule.match != "*" for rule in rules):
                setup.warnings.append(f"Codex's {label} cannot follow rules, so it is off for this task.")


def _limit_retries(setup: Setup, user: Json) -> None:
    """An outage must end. Retries of a request are silent, so those of the stream take their place."""
    setup.overrides["features.unbounded_connection_retries"] = False
    name = as_text(user.get("model_provider"))
    provider = as_dict(as_dict(user.get("model_providers")).get(name))
    if provider.get("base_url") and not any(key.endswith("_max_retries") for key in provider):
        setup.overrides["model_providers"] = {name: {"request_max_retries": 0, "stream_max_retries": 6}}
