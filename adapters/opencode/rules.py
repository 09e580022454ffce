"""The permission rules that make an OpenCode session ask aahub. The last rule that matches wins."""

from adapters.shapes import Json, as_text, dicts
from schemas.policy import Access

# Matches every tool as `*` does. Being a new key, it lands after the user's own keys when configs are merged.
EVERYTHING = "**"
READERS = ("read", "list", "glob", "grep", "todowrite")

_UNDER_READ = (*READERS, "webfetch", "websearch", "skill", "external_directory")
_UNANSWERABLE = ("plan_enter", "plan_exit")


def session_rules(access: Access, agent: Json, agents: list[Json], *, may_ask: bool = False) -> list[Json]:
    """Whatever `agent` may do is asked first; what the user's config denies stays denied."""
    own = [rule | {"action": "deny" if rule.get("action") == "deny" else "ask"} for rule in _rules_of(agent)]
    if access == "read":
        # No shell: OpenCode does not see every way in which a command can write.
        rules = [_rule("*", "deny"), *_limited_to([_rule("*", "ask"), *own], _UNDER_READ)]
    else:
        rules = [_rule("*", "ask"), *own, *(_rule("task", "deny", name) for name in that_never_ask(agents))]
    rules.append(_rule("question", "allow" if may_ask else "deny"))
    return [*rules, *(_rule(name, "deny") for name in _UNANSWERABLE), _rule("doom_loop", "allow")]


def rules_after_task(agent: Json) -> list[Json]:
    """Rules stay on a session, so without these OpenCode's own UI would later ask about every read."""
    return _limited_to(_rules_of(agent), (*READERS, "question"))


def that_never_ask(agents: list[Json]) -> list[str]:
    """Agents with `allow` rules of their own. As subagents they would not ask."""
    names = []
    for agent in agents:
        allows = True
        for rule in dicts(agent.get("permission")):
            if rule.get("action") == "allow":
                allows = allows or rule.get("permission") != "external_directory"  # that one is inherited
            elif rule.get("permission") in ("*", EVERYTHING) and rule.get("pattern") == "*":
                allows = False
        if allows:
            names.append(as_text(agent.get("name")))
    return names


def _rules_of(agent: Json) -> list[Json]:
    return [rule for rule in dicts(agent.get("permission")) if rule.get("permission") != EVERYTHING]


def _limited_to(rules: list[Json], names: tuple[str, ...]) -> list[Json]:
    return [
        rule | {"permission": name} for name in names for rule in rules if rule["permission"] in ("*", name)
    ]


def _rule(permission: str, action: str, pattern: str = "*") -> Json:
    return {"permission": permission, "pattern": pattern, "action": action}
