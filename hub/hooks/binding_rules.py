"""Refuses a call that a binding rule denies."""

from adapters.hooks.moments import Answer, Moment
from hub.policy.rule_files import has_rules


def handle(moment: Moment, answer: Answer) -> None:
    if moment.call and has_rules(moment.session.cwd, binding=True):
        from hub.policy.binding_rules import refusal

        answer.refusal = refusal(moment.call(), moment.session.cwd) or ""
