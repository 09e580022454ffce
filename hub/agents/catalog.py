"""Every agent: the four CLIs, those of other packages, those that the settings add, and the built-in one."""

from dataclasses import replace

from adapters.registry import CLIS, Adapter
from hub.config.agent_names import agent_hint, agent_id, plugin_adapters
from hub.config.settings import AgentSettings, load_settings
from schemas.errors import usage_error
from schemas.ids import BUILT_IN
from schemas.text import one_line

HUB = Adapter(
    id=BUILT_IN,
    label="Built-in agent",
    package="hub.agents",
    instruction_files=("AGENTS.md",),
    screens_searches=True,
    reads_kept_rules=True,
    takes_images=True,
    efforts=("off", "minimal", "low", "medium", "high"),
    quota_per_model=True,
    modules={"detect": "hub.agents.builtin", "sessions": "hub.sessions.threads", "run": "hub.runtime.agent"},
)


def all_adapters() -> list[Adapter]:
    """In the user's order."""
    adapters = {adapter.id: adapter for adapter in (*CLIS, *plugin_adapters(), *_added(), HUB)}
    return [adapters[name] for name in dict.fromkeys([*load_settings().agent_order, *adapters])]


def find_adapter(id_or_alias: str) -> Adapter:
    adapters = {adapter.id: adapter for adapter in (*CLIS, HUB)}
    if id_or_alias in adapters:  # needs no settings, so it works while they are broken
        return adapters[id_or_alias]
    added = {adapter.id: adapter for adapter in _added()}
    found = agent_id(id_or_alias, added)
    if found is None and agent_id(name := id_or_alias.partition(":")[0], added):
        raise usage_error(
            f"Here an agent is named without a model, not as `{one_line(id_or_alias)}`.",
            f"Write `{name}`. Its default model is the setting agents.{name}.model.",
        )
    if found is None:
        raise usage_error(f"There is no agent `{one_line(id_or_alias)}`.", agent_hint(id_or_alias, added))
    return (adapters | added).get(found) or next(p for p in plugin_adapters() if p.id == found)


def _added() -> list[Adapter]:
    return [
        _second_account(name, table)
        if table.like
        else Adapter(
            id=name,
            label=one_line(table.label or name),
            package="hub.agents",
            takes_images=True,
            efforts=None,
            modules={"detect": "hub.agents.added", "run": "adapters.acp.run"},
        )
        for name, table in load_settings().agents.items()
        if table.command or table.like
    ]


def _second_account(name: str, table: AgentSettings) -> Adapter:
    cli = next(each for each in CLIS if each.id == table.like)
    label = one_line(table.label or f"{cli.label} ({name})")
    return replace(cli, id=name, like=cli.id, label=label, aliases=())
