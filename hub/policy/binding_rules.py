"""The `--deny` patterns of kept rules, as rules of the one policy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hub.policy.kept_rules import rules_in
from hub.policy.policy_file import pattern_rule
from schemas.policy import Rule
from schemas.rules import KeptRule
from schemas.tools import ToolCall


def denials(rules: Sequence[KeptRule]) -> list[Rule]:
    """Words that are not trusted reach no model, not even as a reason."""
    return [
        replace(
            pattern_rule(pattern, "deny"),
            source=f"`aahub rules` ({rule.id})",
            reason=rule.text if rule.trusted else None,
        )
        for rule in rules
        for pattern in rule.deny
    ]


def refusal(call: ToolCall, cwd: Path | str) -> str | None:
    """Why the binding rules of `cwd` refuse this call, if they surely do. No other rule or level counts."""
    if not (rules := denials(rules_in(cwd))):
        return None
    from hub.policy.rules import judge

    judgement = judge(call, access="full", rules=rules, workspace=Path(cwd))
    if judgement.verdict == "deny" and judgement.by_rule:
        return f"aahub refused this call: {judgement.reason}."
    return None
