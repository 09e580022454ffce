"""Whether Claude Code is usable, who pays for it, and what its recent sessions say of the quota."""

import sys
from collections.abc import Iterator
from pathlib import Path

from adapters.claude_code.limits import stored_limits
from adapters.claude_code.native import config_folder
from adapters.detection import (
    Credential,
    Findings,
    Machine,
    Program,
    all_capabilities,
    missing_features,
    missing_options,
)
from adapters.settings.files import is_on, read_json, size_of, table_at

PROGRAM = Program(
    name="claude",
    install="npm install -g @anthropic-ai/claude-code",
    tested_version="2.1.358",
    places=("~/.claude/local", "~/.claude/bin"),
    helps=(("--help",),),
    scratch_variables={"CLAUDE_CONFIG_DIR": True},
    probe_env={"DISABLE_AUTOUPDATER": "1"},
)

_REQUIRED = (
    *("--input-format", "--output-format", "--settings", "--permission-mode"),
    *("--setting-sources", "--strict-mcp-config"),
)
_OPTIONAL = {
    "--tools": "It cannot run with `read` access.",
    "--resume": "A session cannot be continued.",
    "--json-schema": "It cannot be held to a schema.",
    "--include-partial-messages": "Text appears a message at a time.",
}
_CLOUDS = {"BEDROCK": "Amazon Bedrock", "VERTEX": "Google Vertex AI", "FOUNDRY": "Microsoft Foundry"}


def examine(machine: Machine) -> Findings:
    folder = config_folder(machine.env)
    credentials = list(_credentials(machine, folder))
    # A key's empty balance says nothing about a subscription beside it.
    has_both = {"api_key", "subscription"} <= {found.billing for found in credentials}
    findings = Findings(
        login="present" if credentials else "missing",
        login_help="Run `claude` and log in, or set ANTHROPIC_API_KEY.",
        credentials=credentials,
        connection_modes=["json-stream"],
        capabilities=all_capabilities(
            resume_session=not machine.lacks("--resume"), structured_result=not machine.lacks("--json-schema")
        ),
        limits=list(stored_limits(folder, with_credit=not has_both)),
    )
    may_be_hidden = sys.platform == "darwin" or machine.env.get("ANTHROPIC_PROFILE") or _is_damaged(folder)
    if may_be_hidden and not credentials:
        findings.login = "unknown"
    if missing := machine.lacks(*_REQUIRED):
        findings.connection_modes = []
        findings.problems.append(missing_features(missing, "It cannot run tasks.", PROGRAM))
    else:
        findings.problems += missing_options(machine, _OPTIONAL, PROGRAM)
    return findings


def _is_damaged(folder: Path) -> bool:
    file = folder / ".credentials.json"
    return size_of(file) > 2 and not read_json(file)


def _credentials(machine: Machine, folder: Path) -> Iterator[Credential]:
    settings = read_json(folder / "settings.json")
    saved_env = table_at(settings, "env")
    for switch, cloud in _CLOUDS.items():
        if is_on({**machine.env, **saved_env}, f"CLAUDE_CODE_USE_{switch}"):
            yield Credential(billing="unknown", source=cloud)
            return
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if saved_env.get(name):
            yield Credential(billing="api_key", source=f"{name} in Claude Code's settings.json")
        elif machine.env.get(name):
            yield Credential(billing="api_key", source=name, variables=(name,))
    if settings.get("apiKeyHelper"):
        yield Credential(billing="api_key", source="apiKeyHelper in Claude Code's settings.json")
    token = "CLAUDE_CODE_OAUTH_TOKEN"
    if saved_env.get(token) or machine.env.get(token):
        yield Credential(
            billing="subscription", source=token, variables=() if token in saved_env else (token,)
        )
    if read_json(folder / ".credentials.json").get("claudeAiOauth"):
        yield Credential(billing="subscription", source="the saved Claude login")
        return
    state = read_json((folder if machine.env.get("CLAUDE_CONFIG_DIR") else machine.home) / ".claude.json")
    if state.get("primaryApiKey"):
        yield Credential(billing="api_key", source="the saved Console login")
    elif sys.platform == "darwin" and state.get("oauthAccount"):  # logging out removes it
        yield Credential(billing="subscription", source="the Claude login in the keychain")
