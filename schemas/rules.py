"""The rules that the user keeps for every agent."""

from dataclasses import dataclass, field
from typing import Literal

from schemas.codec import Record, record

Scope = Literal["global", "project", "shared"]


@record
class KeptRule(Record):
    """`source` is the file of a shared rule, or the session in which a suggested one was typed.

    The text of a shared rule that is not `trusted` reaches no agent. Its `deny` patterns hold all the same.
    """

    id: str
    text: str
    scope: Scope
    deny: list[str] = field(default_factory=list)
    source: str | None = None
    trusted: bool = True


@dataclass(slots=True)
class RuleList(Record):
    rules: list[KeptRule]
