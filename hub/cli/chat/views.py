"""Threads, context use and compactions, for a person."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from briefs.redact import redact
from hub.cli.output import console, plain, table
from hub.wording.times import relative_time
from schemas.rpc import ContextUse
from schemas.text import one_line
from schemas.thread import Said, ThreadInfo

if TYPE_CHECKING:
    from hub.runtime.compaction import CompactionPlan

PREVIEWED_MESSAGES = 8


def print_threads(threads: Sequence[ThreadInfo], *, current: str | None = None) -> None:
    if not threads:
        console().print("No threads here yet. Start one with `aahub chat`.")
        return
    listing = table("Thread", "Updated", "Title", "From")
    for info in threads:
        cells = (
            info.id[:8],
            relative_time(info.updated_at),
            redact(info.title or ""),
            (info.origin or "")[:24],
        )
        listing.add_row(*(plain(cell, "bold" if info.id == current else "") for cell in cells))
    console().print(listing)


def describe_context(use: ContextUse) -> str:
    filled = min(30, round(30 * use.used / use.window))
    pace = "" if use.turns_left is None else f", about {use.turns_left:,} turns left at this pace"
    return (
        f"{use.model}: {use.used:,} of {use.window:,} tokens ({use.used / use.window:.0%})\n"
        f"{'█' * filled}{'░' * (30 - filled)}\n"
        f"System prompt {use.system:,}, tools {use.tools:,}, messages {use.messages:,}.\n"
        f"Compacts at {use.compacts_at:,}{pace}. Compactions so far: {len(use.compactions)}."
    )


def describe_plan(plan: "CompactionPlan") -> str:
    if not plan.replaced:
        return "Only old tool output would go."
    counts = Counter(step.type for step in plan.replaced)
    typed = [step.text for step in plan.replaced if isinstance(step, Said) and step.author == "human"]
    lines = [f"  > {one_line(text)}" for text in typed[:PREVIEWED_MESSAGES]]
    if len(typed) > PREVIEWED_MESSAGES:
        lines.append(f"  … and {len(typed) - PREVIEWED_MESSAGES} more")
    return "\n".join(
        [
            f"A summary would replace about {plan.tokens_replaced:,} tokens "
            f"(your messages: {len(typed)}, replies: {counts['reply']}, tool results: {counts['returned']}):",
            *lines,
            "Your rules stay word for word, and the original messages stay stored.",
        ]
    )
