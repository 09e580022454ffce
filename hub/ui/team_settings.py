"""The subagent cap, their context budget and each role's sampling. They apply from the next call."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.text import Text

from hub.config.editing import set_keys, value_from_text
from hub.config.runtime_settings import Sampling, TeamSettings
from hub.config.settings import load_settings
from hub.ui.dialogs import Choose, Field, Form, Values
from hub.ui.services import Services
from hub.ui.text import plain
from hub.ui.threads import read_in_thread, write_in_thread
from schemas.codec import parse_json, to_json

if TYPE_CHECKING:
    from hub.runtime.roles.role import Role

_USUAL_BUDGET = TeamSettings.model_fields["context_budget"].default
_LIMITS = "(limits)"
_LIMIT_FIELDS = {
    "max_running": ("Cap", "subagents at once: 1 on a local model, else 4; 0 lifts it"),
    "context_budget": ("Budget", f"tokens for each: {_USUAL_BUDGET}; 0 is none"),
}
_ROLE_FIELDS = {
    "temperature": ("Temperature", "0 to 2"),
    "top_p": ("Top-p", "0 to 1"),
    "top_k": ("Top-k", "a whole number"),
    "max_tokens": ("Max tokens", "of one reply"),
    "min_p": ("Min-p", "llama.cpp: 0 to 1"),
    "repeat_penalty": ("Repeat pen.", "llama.cpp: such as 1.1"),
    "chat_template_kwargs": ("Template", 'llama.cpp: such as {"enable_thinking": false}'),
    "context_budget": ("Budget", "as a subagent; else the team's"),
}


def roles_in(cwd: Path) -> "list[Role]":
    from hub.runtime.roles.catalog import Roles

    return Roles(cwd, load_settings()).usable


async def change_team_settings(hub: Services) -> None:
    """A menu that comes back after each form, until it is closed."""
    chosen = None
    while True:
        settings, roles = (
            await read_in_thread(load_settings),
            await read_in_thread(roles_in, Path(hub.chat.spec.cwd)),
        )
        limits = settings.team.model_dump(exclude_unset=True)
        menu = {_LIMITS: _row("Cap and budget", limits, "the defaults")}
        menu |= {role.name: _row(role.name, _sampling_of(role), "the model's own sampling") for role in roles}
        if (chosen := await hub.ask(Choose("Team settings", menu, chosen))) is None:
            return
        if chosen == _LIMITS:
            await hub.ask(_form("Cap and budget", "team", _LIMIT_FIELDS, limits))
        else:
            own = settings.roles[chosen].model_dump(exclude_none=True) if chosen in settings.roles else {}
            await hub.ask(_form(f"The role {chosen}", f"roles.{chosen}", _ROLE_FIELDS, own))


def _sampling_of(role: "Role") -> dict[str, Any]:
    return {name: value for name in Sampling.model_fields if (value := getattr(role, name)) is not None}


def _row(name: str, values: Mapping[str, Any], otherwise: str) -> Text:
    shown = ", ".join(f"{key} {to_json(value)}" for key, value in values.items())
    return plain(f"{name:<16}") + plain(shown or otherwise, "cyan" if shown else "dim")


def _form(title: str, table: str, known: Mapping[str, tuple[str, str]], saved: Mapping[str, Any]) -> Form:
    before = {name: to_json(saved[name]) if name in saved else "" for name in known}

    def write(values: Values) -> None:
        changed = {f"{table}.{name}": text.strip() for name, text in values.items() if text != before[name]}
        set_keys({key: _value(key, text) for key, text in changed.items()})

    async def save(values: Values) -> None:
        await write_in_thread(write, values)

    fields = [Field(name, label, before[name], hint) for name, (label, hint) in known.items()]
    intro = plain("An empty field is the default. A change applies from the next call.", "dim")
    return Form(title, fields, save, button="Apply", intro=intro, can_reset=True)


def _value(key: str, text: str) -> Any:
    with suppress(ValueError):
        return parse_json(text) if text else None
    return value_from_text(key, text)
