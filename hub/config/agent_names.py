"""Which agent a name means, in the settings and on the command line."""

import re
from collections.abc import Collection
from functools import cache
from typing import Any

from adapters.registry import CLIS, Adapter
from hub.config.keys import Key, SettingError, folded, nearest
from schemas.ids import BUILT_IN
from schemas.text import one_line

ENTRY_POINTS = "aahub.adapters"

_HOW_TO_ADD = (
    " To add a second account, first give it `like`, the id of its CLI."
    " To add an agent that speaks ACP, give it a `command`."
)
_SHIPPED = {folded(name): cli.id for cli in CLIS for name in (cli.id, *cli.aliases)} | {BUILT_IN: BUILT_IN}
# 0.1.0 left the other names free, so an agent that was added under one of them keeps it.
RESERVED = {BUILT_IN} | {
    folded(name) for cli in CLIS if cli.listed_when_absent for name in (cli.id, *cli.aliases)
}


@cache
def plugin_adapters() -> tuple[Adapter, ...]:
    """The adapters of other packages. A broken one must not take the rest of aahub with it."""
    import logging
    from importlib.metadata import entry_points

    found: dict[str, Adapter] = {}
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            adapter = entry.load()
            if not isinstance(adapter, Adapter):
                raise TypeError("it is not an adapters.registry.Adapter")
            _check_guards(adapter)
        except Exception as error:
            logging.getLogger("aahub").warning("warning: the adapter %s was left out: %s", entry.name, error)
            continue
        if folded(adapter.id) not in RESERVED:
            found.setdefault(adapter.id, adapter)
    return tuple(found.values())


def _check_guards(adapter: Adapter) -> None:
    """Every task reads these modules, and their own agent must not run without them."""
    for module, names in (
        (adapter.project, ("PATTERNS", "HOUSEKEEPING")),
        (adapter.restrictions, ("FILES", "ASKS_ONLY_IF_TOLD", "user_files", "rules_in")),
    ):
        for name in names if module else ():
            getattr(module, name)


def installed_adapters() -> tuple[Adapter, ...]:
    """All whose settings files count. Two can have the same id, and then the files of both do."""
    return (*CLIS, *plugin_adapters())


def agent_id(name: str, added: Collection[str]) -> str | None:
    """`added` are the agents that the settings add. Entry points are slow to scan, so they come late."""
    if (wanted := folded(name)) in RESERVED:
        return _SHIPPED[wanted]
    if found := next((known for known in added if folded(known) == wanted), None):
        return found
    plugins = (p.id for p in plugin_adapters() if wanted in map(folded, (p.id, *p.aliases)))
    return next(plugins, _SHIPPED.get(wanted))


def agent_hint(name: str, added: Collection[str]) -> str:
    known = list(dict.fromkeys([*_SHIPPED.values(), *added, *(plugin.id for plugin in plugin_adapters())]))
    near = nearest(name, known, 0.5)
    return f"{f'Did you mean `{near}`? ' if near else ''}The agents are: {', '.join(known)}."


def canonical_agent_names(data: dict[str, Any]) -> dict[str, Any]:
    """The settings with every agent under its id. Values of the wrong type are left to validation."""
    tables = data.get("agents")
    tables = tables if isinstance(tables, dict) else {}
    added = [name for name, table in tables.items() if isinstance(table, dict) and _adds(table)]
    for name in added:
        _check_new_agent(name, tables[name])

    def resolve(name: Any, key: Key, more: str = "") -> Any:
        if not isinstance(name, str):
            return name
        if found := agent_id(name, added):
            return found
        raise SettingError(key, f"There is no agent `{one_line(name)}`.", agent_hint(name, added) + more)

    renamed = {}
    for name, table in tables.items():
        found = resolve(name, ("agents", name), _HOW_TO_ADD)
        if found in renamed:
            raise SettingError(("agents", name), f"The agent `{found}` has two tables.", "Merge them.")
        renamed[found] = _with_cli(found, table) if isinstance(table, dict) else table
    data = data | {"agents": renamed} if renamed else dict(data)
    if "default_agent" in data:
        data["default_agent"] = resolve(data["default_agent"], ("default_agent",))
    if isinstance(order := data.get("agent_order"), list):
        data["agent_order"] = [resolve(name, ("agent_order",)) for name in order]
    return data


def _adds(table: dict[str, Any]) -> bool:
    return "command" in table or "like" in table


def _with_cli(name: str, table: dict[str, Any]) -> dict[str, Any]:
    """The table with the id of its CLI as `like`."""
    like = table.get("like", name)
    if not ({"like", "home"} & table.keys() and isinstance(like, str)):
        return table
    cli = agent_id(like, ())
    if not any(each.id == cli and each.variables for each in CLIS):
        raise SettingError(
            ("agents", name, "like" if "like" in table else "home"),
            f"`{one_line(like)}` is not a CLI whose account aahub can choose.",
            f"These are: {', '.join(each.id for each in CLIS if each.variables)}.",
        )
    return table | {"like": cli} if "like" in table else table


def _check_new_agent(name: str, table: dict[str, Any]) -> None:
    key = ("agents", name, "like" if "like" in table else "command")
    if "like" in table and "command" in table:
        raise SettingError(key, f"`{one_line(name)}` has both `like` and `command`.", "Remove one.")
    if folded(name) in (_SHIPPED if "like" in table else RESERVED):
        raise SettingError(
            key,
            f"`{name}` is built in, so it takes no `{key[2]}`.",
            "Use `path` to say where it is, or another name to add an account or an agent that speaks ACP.",
        )
    # An id is part of a REF and of --fallback, where these words and : and , mean something else.
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name) or name.lower() in ("wait", "last", "example"):
        raise SettingError(
            key[:2], f"`{one_line(name)}` cannot name an agent.", "Use up to 40 letters, digits, - and _."
        )
