"""The system prompt. It stays the same between compactions, and a change comes as a message."""

import platform
from collections.abc import Callable, Container, Mapping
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
from schemas.thread import Told

ACCESS_MEANINGS = {
    "read": "every change is refused",
    "ask": "the user approves edits and commands",
    "edit": "the user approves commands",
    "full": "calls run without approval",
}
INSTRUCTIONS_LIMIT = 1024 * 1024
DEFINING = ("your role", "the model")
"""A change of these topics makes it another agent, which gets a new system prompt."""


def own_sections(setup: Setup, workspace: Path, roster: Roster, tools: Container[str]) -> dict[str, str]:
    """By topic, which is how a change names them to the model."""
    choice, access = setup.client.choice, setup.request.access
    seconds = setup.settings.tools.execute_timeout
    root = "/" if setup.settings.tools.virtual_paths else workspace
    return {
        "your role": setup.role.prompt,
        "whom you can start": _whom_to_start(roster, tools),
        "the model": f"Model: {choice.name}, provider: {choice.provider}.\n"
        f"Context window: {setup.budget.window} tokens.",
        "your access": f"Access level: {access} ({ACCESS_MEANINGS[access]}).",
        "the time limit": f"Default timeout: {seconds:g} seconds." * ("execute" in tools),
        "the place and date": f"Workspace: {root}. System: {platform.system()}. Date: {date.today()}.",
    }


def system_prompt(sections: Mapping[str, str]) -> str:
    return "\n\n".join(filter(None, sections.values()))


def changes(known: Mapping[str, str], sections: Mapping[str, str]) -> Told | None:
    changed = {topic: text for topic, text in sections.items() if text != known.get(topic, "")}
    notes = (
        f"[aahub: this replaces what you were told of {topic}.]\n{text}"
        if text
        else f"[aahub: what you were told of {topic} no longer holds.]"
        for topic, text in changed.items()
    )
    return Told(text="\n\n".join(notes), sections=changed) if changed else None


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
