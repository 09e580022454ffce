"""The system prompt. It stays the same from request to request, so that providers can cache it."""

import platform
from collections.abc import Callable, Container
from datetime import date
from pathlib import Path

from adapters.host.folders import folders_to_top
from briefs.tokens import clip, estimate_tokens
from hub.config.files import read_user_file
from hub.policy.places import real_path
from hub.runtime.setup import Setup
from hub.runtime.team.roster import Roster
from schemas.errors import HubError
from schemas.text import one_line

_ACCESS = {
    "read": "every change is refused",
    "ask": "the user approves edits and commands",
    "edit": "the user approves commands",
    "full": "calls run without approval",
}
INSTRUCTIONS_LIMIT = 1024 * 1024


def system_prompt(
    setup: Setup, workspace: Path, roster: Roster, tools: Container[str], instructions: str
) -> str:
    choice, access = setup.client.choice, setup.request.access
    root = "/" if setup.settings.tools.virtual_paths else workspace
    facts = (
        f"Model: {choice.name}, provider: {choice.provider}.\n"
        f"Context window: {setup.budget.window} tokens.\n"
        f"Access level: {access} ({_ACCESS[access]}).\n"
        f"Workspace: {root}. System: {platform.system()}. Date: {date.today()}."
    )
    return "\n\n".join(filter(None, [setup.role.prompt, _whom_to_start(roster, tools), facts, instructions]))


def _whom_to_start(roster: Roster, tools: Container[str]) -> str:
    if "spawn" in tools:
        roles = [f"{role.name}: {one_line(role.description, 160)}" for role in roster.roles]
        clis = [f"Stronger CLIs: {names}"] if (names := ", ".join(roster.clis)) else []
        return "\n".join(["Agents:", *roles, *clis])
    if "subagent" in tools:
        return f"Subagents: {', '.join([*(role.name for role in roster.roles), 'or a CLI'])}."
    return ""


def project_instructions(workspace: Path, tokens: int, warn: Callable[[str], None]) -> str:
    """Each AGENTS.md from the repository's root down to the workspace. The nearest is the last to be cut."""
    folders = folders_to_top(workspace)
    sections: list[str] = []
    for depth, folder in enumerate(folders):
        path = next(
            (path for name in ("AGENTS.md", "agents.md", "Agents.md") if (path := folder / name).is_file()),
            None,
        )
        if path is None:
            continue
        if not real_path(path).is_relative_to(folders[-1]):
            warn(f"{path} links to a file outside the project, so it was not read.")
            continue
        try:
            text = read_user_file(path, what="instruction file", limit=INSTRUCTIONS_LIMIT).strip()
        except HubError as error:
            warn(str(error))
            continue
        if (shown := clip(text, max(tokens, 10))) != text:
            warn(f"{path} is too long for this model's window, so only its start is in the prompt.")
        tokens -= estimate_tokens(shown)
        name = "../" * depth + path.name
        sections.insert(0, f"The project's instructions, from {name}:\n{shown}" if text else "")
    return "\n\n".join(filter(None, sections))
