"""A conversation with the built-in agent."""

from hub.wording.times import relative_time
from schemas.thread import Compacted


def describe_compaction(number: int, step: Compacted) -> str:
    sizes = f"{step.tokens_before:,} → {step.tokens_after:,} tokens"
    return f"{number}. {relative_time(step.at)}, {step.trigger}: {sizes}"
