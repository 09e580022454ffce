"""The `--deny` patterns of kept rules, as rules of the one policy."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hub.policy.kept_rules import rules_in, stored
from hub.policy.policy_file import deny_rule
from hub.policy.rule_files import is_below
from schemas.errors import HubError
from schemas.policy import Rule, with_restrictions
from schemas.rules import KeptRule
from schemas.tools import ToolCall

_SOURCE = "`aahub rules` "


def denials_in(cwd: Path | str, *, strict: bool = False) -> list[Rule]:
    """Those of this project. From a folder above other projects, their files are guarded too."""
    found = _denials(rules_in(cwd, strict=strict))
    for folder, rule in stored():
        if rule.deny and folder and is_below(folder, str(cwd)):
            from hub.policy.rules import anchored_restrictions  # not needed to start an agent

            found += anchored_restrictions(_denials([rule]), Path(folder))
    return found


def with_kept_denials(rules: list[Rule], cwd: Path | str) -> list[Rule]:
    """A rule that was kept just now binds a running task too."""
    with suppress(HubError):
        return with_restrictions(rules, denials_in(cwd))
    return rules


def _denials(rules: Sequence[KeptRule]) -> list[Rule]:
    """Words that are not trusted reach no model, not even as a reason."""
    return [
        replace(
            deny_rule(pattern),
            source=_source(rule),
            reason=rule.text if rule.trusted else None,
        )
        for rule in rules
        for pattern in rule.deny
    ]


def without_removed(rules: list[Rule], cwd: Path) -> list[Rule]:
    """A task hands its rules on to a reply, a review or a takeover, but not those that the user removed."""
    present = {_source(rule) for rule in (*rules_in(cwd), *(rule for _, rule in stored()))}
    return [rule for rule in rules if rule.source in present or not (rule.source or "").startswith(_SOURCE)]


def _source(rule: KeptRule) -> str:
    return f"{_SOURCE}({rule.id})"


def refusal(call: ToolCall, cwd: Path | str) -> str | None:
    """Why the binding rules of `cwd` refuse this call, if they surely do. No other rule or level counts."""
    if not (rules := denials_in(cwd)):
        return None
    from hub.policy.rules import judge

    judgement = judge(call, access="full", rules=rules, workspace=Path(cwd))
    if judgement.verdict == "deny" and judgement.by_rule:
        return f"aahub refused this call: {judgement.reason}."
    return None
