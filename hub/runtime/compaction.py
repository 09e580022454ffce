"""Make room in the window: first by pruning old tool output, then by a summary of the older steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from briefs.tokens import clip
from hub.runtime.budget import Meter
from hub.runtime.compaction_hooks import run_hook
from hub.runtime.model import Overflow
from hub.runtime.preamble import Pinned, pin_rules, write_preamble
from hub.runtime.setup import Setup
from hub.runtime.summarize import Summariser, later_steps, lines_of
from hub.runtime.thread import Thread, as_message, is_prompt, outlasts_compaction, tokens_of
from hub.runtime.tools.base import Room
from hub.sessions.threads import transcript_of
from schemas.errors import HubError
from schemas.events import Compaction, Notice
from schemas.thread import Compacted, CompactionTrigger, Reply, Returned, Said, Step

SETTLES_AT = 0.75
"""The share of the threshold that a compaction aims for. One that left more would soon need another."""


@dataclass(kw_only=True)
class CompactionPlan:
    """What a compaction would do. `replaced` are the steps to summarise; with none, it only prunes."""

    step: Compacted
    replaced: list[Step]
    pinned: Pinned | None = None

    @property
    def tokens_replaced(self) -> int:
        return sum(tokens_of(as_message(step)) for step in self.replaced)


@dataclass
class Compactor:
    setup: Setup
    thread: Thread
    meter: Meter
    show_path: Callable[[Path], str]
    assignment: str = ""

    async def make_room(self) -> None:
        meter, budget = self.meter, self.setup.budget
        if not self.setup.settings.compaction.enabled or meter.used <= budget.threshold:
            return
        await self.compact("threshold")
        if meter.used > budget.window:
            raise Overflow(
                f"The request would be about {meter.used:,} tokens, {meter.fixed:,} of them for the system "
                f"prompt and the tools, and the window of {self.setup.client.choice} is {budget.window:,}."
            )

    def plan(self, trigger: CompactionTrigger) -> CompactionPlan | None:
        """None if nothing can be removed. It changes nothing, so it is also the preview."""
        thread, meter, budget = self.thread, self.meter, self.setup.budget
        last = thread.compacted
        pruned = Compacted(
            trigger=trigger,
            kept_from=last.kept_from,
            pruned_before=max(
                last.pruned_before, _prune_point(thread, self.setup.settings.compaction.keep_tool_results)
            ),
            summary=last.summary,
            preamble=last.preamble,
            tokens_before=meter.used,
        )
        saved = thread.tokens - sum(map(tokens_of, thread.view(pruned)))
        if trigger == "threshold" and meter.used - saved <= budget.threshold * SETTLES_AT:
            return CompactionPlan(step=pruned, replaced=[])
        pinned = pin_rules(thread, budget.rules)
        pinned.assignment = clip(self.assignment, budget.instructions)
        preamble = pinned.tokens + budget.summary + budget.notes
        recent = min(budget.recent, meter.room_under(int(budget.threshold * SETTLES_AT)) - preamble)
        most = meter.room_under(budget.threshold) - preamble
        if trigger == "overflow":  # our count was wrong, by who knows how much
            recent, most = min(recent, thread.tokens // 3), min(most, max(1_000, thread.tokens * 2 // 3))
        cut = _cut_point(thread, pruned, recent=recent, most=most)
        older = filter(outlasts_compaction, thread.steps[last.kept_from : cut])
        replaced = [step for step in older if as_message(step)]
        if replaced:
            return CompactionPlan(step=replace(pruned, kept_from=cut), replaced=replaced, pinned=pinned)
        return CompactionPlan(step=pruned, replaced=[]) if saved else None

    async def compact(self, trigger: CompactionTrigger, instructions: str | None = None) -> Compacted | None:
        """None if nothing could be removed, or a hook cancelled it."""
        plan = self.plan(trigger)
        if plan is None:
            return None
        thread, step = self.thread, plan.step
        standing = (self.setup.settings.compaction.instructions, thread.info.compaction_instructions)
        instructions = "\n".join(filter(None, [*standing, instructions]))
        lines = lines_of(transcript_of(thread.info, plan.replaced).entries)
        facts = {"thread": thread.info.id, "trigger": trigger, "tokens_before": step.tokens_before}
        verdict = await run_hook(
            self.setup,
            "before_hook",
            facts | {"instructions": instructions, "summary": step.summary, "conversation": "\n".join(lines)},
        )
        if verdict.get("cancel"):
            self.setup.emit(Notice(text="compaction.before_hook cancelled the compaction."))
            return None
        if plan.pinned:
            if isinstance(replacement := verdict.get("summary"), str):
                step.summary = clip(replacement, self.setup.budget.summary)
            else:
                step.summary = await self._summarise(lines, instructions, thread.steps[step.kept_from :])
            step.preamble = self._preamble(step, plan.pinned)
        step.tokens_after = self.meter.with_messages(sum(map(tokens_of, thread.view(step))))
        thread.append(step)
        self.meter.forget_surplus()
        summary = step.summary if plan.replaced else None
        self.setup.emit(
            Compaction(tokens_before=step.tokens_before, tokens_after=step.tokens_after, summary=summary)
        )
        await run_hook(
            self.setup, "after_hook", facts | {"tokens_after": step.tokens_after, "summary": step.summary}
        )
        return step

    async def _summarise(self, lines: list[str], instructions: str, kept: list[Step]) -> str:
        """If the model fails, the compaction goes on: the rules do not depend on it."""
        budget, earlier = self.setup.budget, self.thread.compacted.summary
        summariser = Summariser(
            client=self.setup.client,
            window=budget.window,
            tokens=budget.summary,
            emit=self.setup.emit,
            retries=min(1, self.setup.settings.model_retries),
            instructions=clip(instructions, budget.summary),
            later=later_steps(transcript_of(self.thread.info, kept).entries, budget.summary // 2),
        )
        self.setup.emit(Notice(text="Compacting the conversation."))
        earlier = clip(earlier, budget.summary)
        try:
            return await summariser.merge(earlier, lines)
        except HubError as error:
            self.setup.warn(
                f"No summary could be made, so an excerpt stands in for it. Your rules are kept. {error}"
            )
        excerpt = Room(bytes=10**9, tokens=budget.summary // 2).fit("\n".join(lines))
        return f"{clip(earlier, budget.summary // 2)}\nNot summarised, an excerpt:\n{excerpt}".strip()

    def _preamble(self, step: Compacted, pinned: Pinned) -> str:
        budget = self.setup.budget
        if pinned.left_out:
            self.setup.warn(
                f"Your rules have outgrown their share of the window ({budget.rules:,} tokens), so the model "
                "no longer sees them all. Use a larger model, or restate those that matter in a new thread."
            )
        return write_preamble(self.thread, step.kept_from, pinned, step.summary, budget, self.show_path)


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
