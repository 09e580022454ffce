"""How a model's window is shared out, and how much of it is in use."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from briefs.tokens import estimate_tokens
from hub.config.providers import ModelChoice
from hub.config.runtime_settings import CompactionSettings
from hub.runtime.thread import Thread, as_message, is_prompt, tokens_of

if TYPE_CHECKING:
    from schemas.rpc import ContextUse

TURNS_AVERAGED = 10


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Tokens. Past `threshold` the thread is compacted; the rest are the most that each thing may take."""

    window: int
    threshold: int
    recent: int
    rules: int
    summary: int
    notes: int
    instructions: int
    tool_output: int
    reports: int

    @classmethod
    def of(cls, window: int, settings: CompactionSettings) -> "Budget":
        scale = min(1, window / 2 / (settings.reserve_tokens + settings.keep_recent_tokens))
        return cls(
            window=window,
            threshold=window - int(settings.reserve_tokens * scale),
            recent=int(settings.keep_recent_tokens * scale),
            rules=min(window // 4, 30_000),
            summary=min(window // 12, 4_000),
            notes=min(window // 24, 2_000),
            instructions=min(window // 8, 16_000),
            tool_output=window // 4,
            reports=window // 3,
        )


class Meter:
    """Our estimate of a request, corrected upwards by what the provider last counted."""

    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._model: ModelChoice | None = None

    def set_fixed(self, model: ModelChoice, system_prompt: str, tool_tokens: int) -> None:
        """Set what every request holds besides its messages. Another model starts uncorrected."""
        if model != self._model:
            self._model, self._density, self._missed = model, 1.0, 0
        self._tools = tool_tokens
        self.fixed = estimate_tokens(system_prompt) + tool_tokens

    def calibrate(self, counted: int) -> None:
        estimate = self.fixed + self._thread.tokens
        self._density = min(2, max(1, counted / max(1, estimate)))
        self._missed = max(0, counted - int(estimate * self._density))

    def forget_surplus(self) -> None:
        """After a compaction, the last count is of a request that no longer exists."""
        self._missed = 0

    @property
    def used(self) -> int:
        return self.with_messages(self._thread.tokens) + self._missed

    @property
    def spent(self) -> int:
        """What is in use, and what compactions have removed."""
        removed = (max(0, step.tokens_before - step.tokens_after) for step in self._thread.compactions)
        return self.used + sum(removed)

    def with_messages(self, tokens: int) -> int:
        return int((self.fixed + tokens) * self._density)

    def room_under(self, limit: int) -> int:
        """The estimated tokens of messages that make a request of `limit`."""
        return int(limit / self._density) - self.fixed

    def report(self, budget: Budget) -> "ContextUse":
        from schemas.rpc import ContextUse

        steps = self._thread.steps
        starts = [at for at, step in enumerate(steps) if is_prompt(step)][-TURNS_AVERAGED:]
        turns_left = None
        if starts:
            per_turn = sum(tokens_of(as_message(step)) for step in steps[starts[0] :]) / len(starts)
            turns_left = max(0, int((budget.threshold - self.used) / (per_turn * self._density)))
        return ContextUse(
            model=str(self._model),
            window=budget.window,
            used=self.used,
            compacts_at=budget.threshold,
            system=self.fixed - self._tools,
            tools=self._tools,
            messages=self.used - self.fixed,
            turns_left=turns_left,
            compactions=self._thread.compactions,
        )
