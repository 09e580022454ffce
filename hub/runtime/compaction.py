"""Make room in the window: first by pruning old tool output, then by a summary of the older steps."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from briefs.tokens import clip
from hub.runtime.hooks import run_hook
from hub.runtime.model import Overflow
from hub.runtime.preamble import Pinned, pin_rules, write_preamble
from hub.runtime.summarize import Summariser, lines_of
from hub.runtime.thread import Thread, as_message, is_prompt, tokens_of
from hub.runtime.tools.base import Room
from hub.sessions.threads import transcript_of
from schemas.errors import HubError
from schemas.events import Compaction, Notice
from schemas.thread import Compacted, CompactionTrigger, Reply, Returned, Said, Step

if TYPE_CHECKING:
    from hub.runtime.conversation import Conversation

SETTLES_AT = 0.75
"""Of the threshold. A compaction that left more would soon need another."""


@dataclass(kw_only=True)
class Plan:
    """What a compaction would do. With no `going` steps it only prunes."""

    step: Compacted
    going: list[Step]
    pinned: Pinned | None = None

    @property
    def tokens_going(self) -> int:
        return sum(tokens_of(as_message(step)) for step in self.going)


async def make_room(conversation: "Conversation") -> None:
    meter, budget = conversation.meter, conversation.budget
    if not conversation.settings.compaction.enabled or meter.used <= budget.threshold:
        return
    await compact(conversation, "threshold")
    if meter.used > budget.window:
        raise Overflow(
            f"The request would be about {meter.used:,} tokens, {meter.fixed:,} of them for the system "
            f"prompt and the tools, and the window of {conversation.client.choice} is {budget.window:,}."
        )


def plan_compaction(conversation: "Conversation", trigger: CompactionTrigger) -> Plan | None:
    """None if nothing can go. It changes nothing, so it is also the preview."""
    thread, meter, budget = conversation.thread, conversation.meter, conversation.budget
    last = thread.compacted
    pruned = Compacted(
        trigger=trigger,
        kept_from=last.kept_from,
        pruned_before=max(
            last.pruned_before, _prune_point(thread, conversation.settings.compaction.keep_tool_results)
        ),
        summary=last.summary,
        preamble=last.preamble,
        tokens_before=meter.used,
    )
    saved = thread.tokens - sum(map(tokens_of, thread.view(pruned)))
    if trigger == "threshold" and meter.used - saved <= budget.threshold * SETTLES_AT:
        return Plan(step=pruned, going=[])
    pinned = pin_rules(thread, budget.rules)
    preamble = pinned.tokens + budget.summary + budget.notes
    recent = min(budget.recent, meter.room_under(int(budget.threshold * SETTLES_AT)) - preamble)
    most = meter.room_under(budget.threshold) - preamble
    if trigger == "overflow":  # our count was wrong, by who knows how much
        recent, most = min(recent, thread.tokens // 3), min(most, max(1_000, thread.tokens * 2 // 3))
    cut = _cut_point(thread, pruned, recent=recent, most=most)
    going = [step for step in thread.steps[last.kept_from : cut] if as_message(step)]
    if going:
        return Plan(step=replace(pruned, kept_from=cut), going=going, pinned=pinned)
    return Plan(step=pruned, going=[]) if saved else None


def _prune_point(thread: Thread, keep: int) -> int:
    """The results of the last reply stay in any case: the model has yet to see them."""
    results = [at for at, step in enumerate(thread.steps) if isinstance(step, Returned)]
    last_reply = max((at for at, step in enumerate(thread.steps) if isinstance(step, Reply)), default=0)
    if len(results) <= keep:
        return 0
    return min(results[-keep], last_reply) if keep else last_reply


def _cut_point(thread: Thread, pruned: Compacted, *, recent: int, most: int) -> int:
    """The first step to keep, which is never between a call and its result.

    `recent` tokens stay. So does what the model has yet to answer: a message always, results within `most`.
    """
    steps, start = thread.steps, pruned.kept_from
    cut, tokens, is_unanswered = len(steps), 0, True
    for at in range(len(steps) - 1, start - 1, -1):
        step = steps[at]
        tokens += tokens_of(as_message(step, pruned=at < pruned.pruned_before))
        if not isinstance(step, Said | Reply):
            continue
        is_new_message = (
            is_unanswered and isinstance(step, Said) and (cut == len(steps) or not is_prompt(step))
        )
        has_new_results = is_unanswered and isinstance(step, Reply) and step.calls and tokens <= most
        if tokens > recent and not is_new_message and not has_new_results:
            return cut
        cut, is_unanswered = at, is_unanswered and isinstance(step, Said)
    # All of it is recent, and room is wanted all the same: keep only the last turn, or the last step.
    for wanted in (is_prompt, lambda step: isinstance(step, Reply)):
        if later := [at for at in range(cut + 1, len(steps)) if wanted(steps[at])]:
            return later[-1]
    return start


async def compact(
    conversation: "Conversation", trigger: CompactionTrigger, instructions: str | None = None
) -> Compacted | None:
    """None if nothing could go, or a hook cancelled it."""
    plan = plan_compaction(conversation, trigger)
    if plan is None:
        return None
    thread, step = conversation.thread, plan.step
    standing = (conversation.settings.compaction.instructions, thread.info.compaction_instructions)
    instructions = "\n".join(filter(None, [*standing, instructions]))
    lines = lines_of(transcript_of(thread.info, plan.going).entries)
    facts = {"trigger": trigger, "tokens_before": step.tokens_before}
    verdict = await run_hook(
        conversation,
        "before_hook",
        facts | {"instructions": instructions, "summary": step.summary, "conversation": "\n".join(lines)},
    )
    if verdict.get("cancel"):
        conversation.emit(Notice(text="compaction.before_hook cancelled the compaction."))
        return None
    if plan.pinned:
        if isinstance(replacement := verdict.get("summary"), str):
            step.summary = clip(replacement, conversation.budget.summary)
        else:
            step.summary = await _summarise(conversation, lines, instructions)
        step.preamble = _preamble(conversation, step, plan.pinned)
    step.tokens_after = conversation.meter.with_messages(sum(map(tokens_of, thread.view(step))))
    thread.append(step)
    conversation.meter.forget_surplus()
    summary = step.summary if plan.going else None
    conversation.emit(
        Compaction(tokens_before=step.tokens_before, tokens_after=step.tokens_after, summary=summary)
    )
    await run_hook(
        conversation, "after_hook", facts | {"tokens_after": step.tokens_after, "summary": step.summary}
    )
    return step


async def _summarise(conversation: "Conversation", lines: list[str], instructions: str) -> str:
    """If the model fails, the compaction goes on: the rules do not depend on it."""
    budget, earlier = conversation.budget, conversation.thread.compacted.summary
    summariser = Summariser(
        client=conversation.client,
        window=budget.window,
        tokens=budget.summary,
        emit=conversation.emit,
        retries=min(1, conversation.settings.model_retries),
        instructions=clip(instructions, budget.summary),
    )
    conversation.emit(Notice(text="Compacting the conversation."))
    earlier = clip(earlier, budget.summary)
    try:
        return await summariser.merge(earlier, lines)
    except HubError as error:
        conversation.warn(
            f"No summary could be made, so an excerpt stands in for it. Your rules are kept. {error}"
        )
    excerpt = Room(bytes=10**9, tokens=budget.summary // 2).fit("\n".join(lines))
    return f"{clip(earlier, budget.summary // 2)}\nNot summarised, an excerpt:\n{excerpt}".strip()


def _preamble(conversation: "Conversation", step: Compacted, pinned: Pinned) -> str:
    budget = conversation.budget
    if pinned.left_out:
        conversation.warn(
            f"Your rules have outgrown their share of the window ({budget.rules:,} tokens), so the model "
            "no longer sees them all. Use a larger model, or restate those that matter in a new thread."
        )
    show = conversation.workspace.show
    return write_preamble(conversation.thread, step.kept_from, pinned, step.summary, budget, show)
