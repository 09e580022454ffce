"""What the user has typed as a rule, and may want to keep."""

from dataclasses import dataclass
from datetime import datetime

from schemas.codec import Record, record


@record
class RuleSource(Record):
    agent: str
    id: str
    title: str
    updated_at: datetime | None

    @property
    def ref(self) -> str:
        return f"{self.agent}:{self.id}"


@record
class Suggestion(Record):
    """Words that the user typed as a rule, and the sessions that hold them, the newest first."""

    text: str
    times: int
    sources: list[RuleSource]


@dataclass(slots=True)
class SuggestionList(Record):
    suggestions: list[Suggestion]
