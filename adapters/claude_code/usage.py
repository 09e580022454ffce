"""Token counts of one Claude Code turn, as it goes."""

from adapters.driver.events import usage_in
from adapters.shapes import Json, as_dict, as_int
from schemas.events import Event, TokenUsage
from schemas.task import Usage

_API_KEYS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_MODEL_KEYS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class UsageMeter:
    """Counts each reply when it ends, so that a cancelled task has its usage; the result adds the rest."""

    def __init__(self, *, resumed: bool) -> None:
        self._resumed = resumed
        self._reply: Json = {}
        self._counted = Usage()

    def reply_started(self, counts: Json) -> None:
        self._reply = counts

    def reply_ended(self, counts: Json) -> list[Event]:
        usage = _usage(self._reply | {key: count for key, count in counts.items() if count}, _API_KEYS)
        self._reply = {}
        self._counted += usage
        return [TokenUsage(usage=usage, context_tokens=usage.input_tokens + usage.output_tokens)]

    def turn_ended(self, result: Json) -> list[Event]:
        # `modelUsage` includes subagents, which `usage` leaves out, but also a session's earlier turns.
        by_model = result.get("model_usage_since_last_result")
        if by_model is None and not self._resumed:
            by_model = result.get("modelUsage")
        models = [as_dict(counts) for counts in as_dict(by_model).values()]
        total = sum((_usage(counts, _MODEL_KEYS) for counts in models), Usage())
        if not models:
            total = _usage(as_dict(result.get("usage")), _API_KEYS)
        rest = Usage(
            input_tokens=max(0, total.input_tokens - self._counted.input_tokens),
            output_tokens=max(0, total.output_tokens - self._counted.output_tokens),
            cache_read_tokens=max(0, total.cache_read_tokens - self._counted.cache_read_tokens),
            cache_write_tokens=max(0, total.cache_write_tokens - self._counted.cache_write_tokens),
            cost_usd=total.cost_usd,
        )
        window = max((as_int(counts.get("contextWindow")) or 0 for counts in models), default=0)
        return [] if rest == Usage() else [TokenUsage(usage=rest, context_window=window or None)]


def _usage(counts: Json, keys: tuple[str, ...]) -> Usage:
    fresh, output, read, written = keys
    usage = usage_in(
        counts, input=f"{fresh}+{read}+{written}", output=output, cache_read=read, cache_write=written
    )
    usage.cost_usd = cost if isinstance(cost := counts.get("costUSD"), int | float) else None
    return usage
