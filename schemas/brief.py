"""A session, cut down to what the next agent needs."""

from dataclasses import field
from datetime import datetime
from typing import Literal

from schemas.codec import Record, record

Provenance = Literal["user_facts", "assistant_interpretation", "unverified_assumption", "observed"]
Section = Literal[
    "User Goal",
    "User-Provided Context",
    "Assistant Interpretation",
    "Constraints And Preferences",
    "Observed Work",
    "Open Questions",
    "Suggested Next Step",
    "Source Notes",
]


@record
class BriefItem(Record):
    """`note` is what aahub says about the quoted `text`. `origin` names the earlier session that `turn`
    belongs to, if the item came in a brief. `see` names the later turns that may change a rule.
    `unfinished` marks a request whose work was cut off. `why` is the reason that the item was chosen.
    Markdown does not hold that, so it is empty in a brief that was read back.
    """

    section: Section
    provenance: Provenance
    text: str
    turn: int | None = None
    note: str = ""
    origin: str | None = None
    see: list[str] = field(default_factory=list)
    unfinished: bool = False
    why: str = field(default="", compare=False)


@record
class BriefMetadata(Record):
    source: Literal["aahub"] = "aahub"
    kind: Literal["agent-task-brief"] = "agent-task-brief"
    schema_version: int = 1
    session_id: str
    generated_at: datetime


@record
class Brief(Record):
    """`opening` is the text under the title: who is handing over, and where the work stopped."""

    markdown: str
    metadata: BriefMetadata
    opening: str = ""
    warnings: list[str] = field(default_factory=list)
    items: list[BriefItem] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)
