"""Gives the model the kept rules once, again after a compaction, and then each change to them."""

import os

from adapters.hooks.moments import Answer, Moment
from hub.policy.rule_files import has_rules, own_file, shared_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from schemas.errors import HubError

_WITHDRAWN = "These rules were removed, or do not hold in this folder:"


def handle(moment: Moment, answer: Answer) -> None:
    cwd = moment.session.cwd
    notes = {} if moment.kind == "subagent_start" else moment.session.notes
    if moment.kind in ("compacted", "rewound"):
        notes.pop("rules", None)
    if moment.kind == "start" and shared_files(cwd):
        _warn_of_the_shared_file(cwd, answer)
    stamp, told = notes.get("rules", ("", []))
    if (now := _stamp(cwd)) == stamp:
        return
    texts = _tell(cwd, told, answer) if told or has_rules(cwd) else []
    notes["rules"] = [now, texts]


def _stamp(cwd: str) -> str:
    """While this stays the same, so do the rules."""
    try:
        found = os.stat(own_file())
    except FileNotFoundError:
        return ""
    return f"{found.st_ino} {found.st_mtime_ns} {found.st_size} {cwd}"


def _warn_of_the_shared_file(cwd: str, answer: Answer) -> None:
    from hub.policy.kept_rules import UNTRUSTED, rules_in
    from schemas.errors import HubError

    try:
        if not all(rule.trusted for rule in rules_in(cwd, strict=True)):
            answer.notices.append(f"aahub: {UNTRUSTED}")
    except HubError as error:
        _warn(error, answer)


def _warn(error: "HubError", answer: Answer) -> None:
    """Or the user would go on relying on the rules."""
    if (notice := f"aahub: {error} {error.failure.recovery}") not in answer.notices:
        answer.notices.append(notice)


def _tell(cwd: str, told: list[str], answer: Answer) -> list[str]:
    from hub.policy.kept_rules import rules_in, rules_text, texts_of
    from schemas.errors import HubError

    try:
        rules = rules_in(cwd)
    except HubError as error:
        _warn(error, answer)
        return told
    texts = texts_of(rules)
    new, limit = [rule for rule in rules if rule.text not in told], answer.room
    while len((text := rules_text(new, limit)).encode()) > answer.room and limit:
        limit = limit * 9 // 10  # it counts characters, and the room is in bytes
    if text:
        answer.add_text(text)
    gone = "".join(f"\n- {each}" for each in told if each not in texts)
    if gone and len((_WITHDRAWN + gone).encode()) <= answer.room:
        answer.add_text(_WITHDRAWN + gone)
    return texts
