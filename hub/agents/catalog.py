"""Every agent: the CLIs, those of other packages, those that the settings add, and the built-in one."""

import os
from dataclasses import replace

from adapters.registry import CLIS, Adapter
from hub.config.agent_names import RESERVED, agent_hint, agent_id, plugin_adapters
from hub.config.keys import folded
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
    others = (*plugin_adapters(), *_added(), HUB)
    taken = {folded(name) for other in others for name in (other.id, *other.aliases)} - RESERVED
    adapters = {each.id: each for each in (*(cli for cli in CLIS if folded(cli.id) not in taken), *others)}
    return [adapters[name] for name in dict.fromkeys([*load_settings().agent_order, *adapters])]


def listed_adapters() -> list[Adapter]:
    """Those for tables and menus: some CLIs only if they are installed, or named in the settings."""
    settings = load_settings()
    named = {*settings.agents, *settings.agent_order, settings.default_agent}
    return [
        each for each in all_adapters() if each.listed_when_absent or each.id in named or is_installed(each)
    ]


def is_installed(adapter: Adapter) -> bool:
    """Its program is there, which says nothing of whether it starts."""
    from adapters.discovery.locating import locate, package_version

    settings = load_settings()
    own = settings.agent(adapter.id)
    program = None if own.command else adapter.detect.PROGRAM
    if program is None or not (located := locate(program, os.environ, own.path)):
        return program is None
    if not (program.help_says and own.enabled) or package_version(located, program.npm_package):
        return True
    from hub.agents.probes import probes_of

    timeout = settings.probe_timeout
    probes = probes_of({adapter.id: (program, located)}, timeout=timeout, refresh=False, retry_failed=False)
    return not probes[adapter.id].is_another_program


def find_adapter(id_or_alias: str) -> Adapter:
    adapters = {adapter.id: adapter for adapter in (*CLIS, HUB)}
    if id_or_alias in adapters and folded(id_or_alias) in RESERVED:  # even while the settings are broken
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
    if folded(found) not in RESERVED and found not in added:
        adapters |= {plugin.id: plugin for plugin in plugin_adapters()}
    return (adapters | added)[found]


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
