"""OpenCode 2's permission rules. The last rule that matches wins."""

from fnmatch import fnmatchcase

from adapters.shapes import Json, as_text

# These would take the work out of the task's folder or past its end.
_OFF = ("opencode_session_move", "opencode_worktree_*", "*schedule_create")


def switched_off(*, may_ask: bool) -> list[Json]:
    actions = _OFF if may_ask else ("question", *_OFF)
    return [{"action": action, "resource": "*", "effect": "deny"} for action in actions]


def session_rules(own: list[Json], *, may_ask: bool) -> list[Json]:
    """Whatever `own` allows is asked first, and what it denies stays denied.

    The plugin answers these. They are stored with the session, so they also hold if aahub is killed and
    OpenCode's background service takes the turn up.
    """
    asking = [rule | {"effect": "deny" if rule.get("effect") == "deny" else "ask"} for rule in own]
    return [{"action": "*", "resource": "*", "effect": "ask"}, *asking, *switched_off(may_ask=may_ask)]


def denies(rules: list[Json], action: str, resources: list[str]) -> bool:
    on_action = [rule for rule in reversed(rules) if _matches(rule.get("action"), action)]
    return any(
        next((rule.get("effect") for rule in on_action if _matches(rule.get("resource"), each)), "") == "deny"
        for each in resources
    )


def hides(rules: list[Json], tool: str) -> bool:
    """Whether OpenCode would not offer the tool at all."""
    last = next((rule for rule in reversed(rules) if _matches(rule.get("action"), tool)), {})
    return (last.get("resource"), last.get("effect")) == ("*", "deny")


def _matches(pattern: object, text: str) -> bool:
    """Only `*` and `?` are special, and `git *` also matches `git`."""
    glob = as_text(pattern).replace("\\", "/").replace("[", "[[]")
    return any(fnmatchcase(text.replace("\\", "/"), each) for each in (glob, glob.removesuffix(" *")))
