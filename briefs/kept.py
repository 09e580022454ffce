"""The rules of `aahub rules` as items of a brief. Each brief takes them anew, so none is carried on."""

from schemas.brief import BriefItem
from schemas.rules import KeptRule

_OWN = "A standing rule, kept with `aahub rules`."
_SHARED = "A standing rule of the project, which the user agreed to."


def kept_item(rule: KeptRule) -> BriefItem:
    note = _SHARED if rule.scope == "shared" else _OWN
    return BriefItem(
        section="Constraints And Preferences", provenance="user_facts", text=rule.text, note=note
    )


def is_kept(item: BriefItem) -> bool:
    return item.note in (_OWN, _SHARED) and item.turn is None
