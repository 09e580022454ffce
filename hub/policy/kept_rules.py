"""The rules that apply in a folder, and the words in which a model is given them."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from hub.config.files import read_user_file
from hub.policy.rule_files import SHARED_NAME, folders_over, own_file, shared_files
from schemas.errors import HubError
from schemas.rules import KeptRule, Scope
from schemas.text import printable

MAX_RULES = 200
MAX_TEXT = 2_000
MAX_SHARED_BYTES = 500_000
MAX_OWN_BYTES = 20_000_000

HEADING = "The user keeps these rules for every agent, with `aahub rules`. Follow them in all that you do:"
UNTRUSTED = f"No agent is told the new rules of {SHARED_NAME} until you run `aahub trust`."

Stored = tuple[str | None, KeptRule]
"""A rule, after the folder that it holds in. A global one has none."""


def rules_in(cwd: Path | str, *, strict: bool = False) -> list[KeptRule]:
    """Global rules, then the project's, then the shared ones, each kind in the order of keeping.

    A shared file that cannot be read is passed over, or with `strict` is an error.
    """
    here = {None, *folders_over(str(cwd))}
    rules = [rule for folder, rule in stored() if folder in here]
    rules.sort(key=lambda rule: get_args(Scope).index(rule.scope))
    for path in shared_files(str(cwd)):
        try:
            brought = shared_in(Path(path))
        except HubError:
            if strict:
                raise
            continue
        known = {rule.id for rule in rules}
        rules += [rule for rule in brought if rule.id not in known]
    return rules


def told(rules: Sequence[KeptRule]) -> list[KeptRule]:
    """Those whose text an agent is given, each text once."""
    return list({rule.text: rule for rule in rules if rule.trusted}.values())


def texts_of(rules: Sequence[KeptRule]) -> list[str]:
    return [rule.text for rule in told(rules)]


def rules_text(rules: Sequence[KeptRule], limit: int | None = None) -> str:
    """Empty if there is nothing to tell. A rule that does not fit in `limit` characters is left out whole."""
    items = [f"- {text}" for text in texts_of(rules)]
    lines = [HEADING, *items]
    while limit is not None and len("\n".join(lines)) > limit and items:
        items.pop()
        left_out = len(texts_of(rules)) - len(items)
        lines = [HEADING, *items, f"({left_out} more did not fit. Run `aahub rules` to read them.)"]
    return "\n".join(lines) if len(lines) > 1 else ""


def new_rule(text: str, scope: Scope, deny: Sequence[str] = (), source: str | None = None) -> KeptRule:
    """Its id follows from its content, so that colleagues see the same one. Raises ValueError."""
    text = printable(text.replace("\r\n", "\n")).strip()
    if not text:
        raise ValueError("a rule has no text")
    if len(text) > MAX_TEXT:
        raise ValueError(f"a rule has {len(text):,} characters, and the limit is {MAX_TEXT:,}")
    deny = list(dict.fromkeys(deny))
    rule_id = f"{zlib.crc32(json.dumps([scope, text, deny]).encode()):08x}"
    return KeptRule(id=rule_id, text=text, scope=scope, deny=deny, source=source)


def stored() -> list[Stored]:
    path = Path(own_file())
    if not path.exists():
        return []
    text = read_user_file(path, what="file of rules", limit=MAX_OWN_BYTES)
    try:
        return [_stored(entry) for entry in json.loads(text)["rules"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise _unreadable(path, error) from None


def shared_in(path: Path) -> list[KeptRule]:
    """As the file has them now, which the user may not have seen."""
    import tomllib

    text = read_user_file(path, what="file of rules", limit=MAX_SHARED_BYTES)
    try:
        entries = _fields(tomllib.loads(text), "rules").get("rules", [])
        if not isinstance(entries, list) or len(entries) > MAX_RULES:
            raise ValueError(f"it must hold at most {MAX_RULES} tables, each under [[rules]]")
        rules = [_rule(_fields(entry, "text", "deny"), "shared", SHARED_NAME) for entry in entries]
        for pattern in (pattern for rule in rules for pattern in rule.deny):
            from hub.policy.policy_file import deny_rule

            deny_rule(pattern)
    except (ValueError, RecursionError, HubError) as error:
        raise _unreadable(path, error) from None
    for rule in rules:
        rule.trusted = False
    return rules


def _stored(entry: Any) -> Stored:
    folder, scope = entry.get("folder"), entry["scope"]
    if scope not in get_args(Scope) or not isinstance(folder, str | None):
        raise ValueError(f"a rule has the scope {scope!r} and the folder {folder!r}")
    return folder, _rule(entry, scope, entry.get("source"))


def _fields(table: Any, *known: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError("each rule must be a table under [[rules]]")
    fields = {key.lower(): value for key, value in table.items()}
    if unknown := fields.keys() - known:  # a mistyped `deny` would protect nothing
        raise ValueError(f"it has the key {min(unknown)!r} where only {' and '.join(known)} may stand")
    return fields


def _rule(fields: dict[str, Any], scope: Scope, source: str | None) -> KeptRule:
    text, deny = fields.get("text", ""), fields.get("deny", [])
    deny = deny if isinstance(deny, list) else [deny]
    if not all(isinstance(each, str) for each in (text, *deny)):
        raise ValueError("`text` and each `deny` pattern must be text in quotes")
    return new_rule(text, scope, deny, source)


def _unreadable(path: Path, error: Exception) -> HubError:
    problem = (
        str(error).rstrip(".") if isinstance(error, ValueError | HubError) else "it is not a list of rules"
    )
    return HubError(
        f"{path} cannot be read ({problem}), so its rules would not hold.",
        recovery="Correct the file, or move it away.",
        error_class="config",
    )
