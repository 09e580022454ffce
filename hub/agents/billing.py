"""Who pays for a run, and holding an agent to the user's choice."""

from dataclasses import dataclass, field

from adapters.detection import Credential, Problem

WORDS = {"subscription": "your subscription", "api_key": "an API key"}


@dataclass(kw_only=True)
class Payment:
    """`credential` is what a run would use once `dropped` is out of its environment.

    `choices` is filled while the user still has to choose.
    """

    credential: Credential | None = None
    dropped: list[str] = field(default_factory=list)
    choices: list[Credential] = field(default_factory=list)
    problem: Problem | None = None


def payment_for(agent: str, credentials: list[Credential], chosen: str | None) -> Payment:
    if chosen is None:
        return _unchosen(agent, credentials)
    others = [found for found in credentials if found.billing not in (chosen, "unknown")]
    remaining = [found for found in credentials if not (found in others and found.variables)]
    payment = Payment(
        credential=next(iter(remaining), None), dropped=[name for found in others for name in found.variables]
    )
    if payment.credential in others and payment.credential:
        other = payment.credential
        payment.problem = Problem(
            reason=f"You chose to pay with {WORDS[chosen]}, but it would use {other.source}.",
            impact="It is not started, so that nothing is billed the wrong way.",
            recovery=f"Make the agent itself use {WORDS[chosen]}, "
            f"or run `aahub agents billing {agent} {other.billing}`.",
            error_class="auth",
        )
    return payment


def _unchosen(agent: str, credentials: list[Credential]) -> Payment:
    payment = Payment(credential=next(iter(credentials), None))
    choices = [next((found for found in credentials if found.billing == kind), None) for kind in WORDS]
    subscription, key = choices
    if subscription and key and payment.credential:
        payment.choices = [subscription, key]
        cost = ", which is billed by the token" if payment.credential is key else ""
        command = f"aahub agents billing {agent}"
        payment.problem = Problem(
            reason=f"It has both a subscription ({subscription.source}) and an API key ({key.source}).",
            impact=f"A task would use {payment.credential.source}{cost}. None starts until you choose.",
            recovery=f"Run `{command} subscription` or `{command} api_key`.",
            only_if_named=True,
        )
    return payment
