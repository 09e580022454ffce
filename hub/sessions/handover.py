"""What every way of handing work over sends: a line that names it, the brief, and the record."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from briefs.options import BriefOptions
from briefs.render import with_items
from briefs.title import title_line
from hub.sessions.briefing import brief_of
from hub.sessions.record_files import SessionRecord, record_named_in
from schemas.brief import Brief
from schemas.task import PromptPart, TaskSpec
from schemas.transcript import Author, Transcript

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Message:
    """`record` is the file that the brief names, and that its reader must be let into."""

    title: str
    brief: str
    record: Path | None


@dataclass(frozen=True, slots=True)
class Handover:
    """`draft` names the record even while that `is_withheld`. `was_cut`: the user took words out of it."""

    draft: Brief
    record: SessionRecord | None = None
    is_withheld: bool = False
    was_cut: bool = False

    @property
    def brief(self) -> Brief:
        """As it would be sent."""
        return self.brief_alone if self.is_withheld else self.draft

    @property
    def brief_alone(self) -> Brief:
        if self.record is None:
            return self.draft
        lines = [line for line in self.draft.opening.split("\n") if str(self.record.path) not in line]
        return with_items(replace(self.draft, opening="\n".join(lines)), self.draft.items)

    def revised(self, draft: Brief) -> "Handover":
        """The record still holds what the user cuts from the brief, so a cut withholds it."""
        if self.record is None or str(self.record.path) not in draft.opening:
            return Handover(draft)
        is_cut = bool(_words(self.draft) - _words(draft))
        return Handover(draft, self.record, self.is_withheld or is_cut, self.was_cut or is_cut)

    def edited_like(self, before: "Handover", after: "Handover") -> "Handover":
        """With the edits that the user made in a brief of the same session for another agent."""
        if after.draft == before.draft:
            return replace(self, is_withheld=after.is_withheld)
        items = _with_changes(self.draft.items, before.draft.items, after.draft.items)
        lines = _with_changes(*(each.draft.opening.split("\n") for each in (self, before, after)))
        edited = self.revised(with_items(replace(self.draft, opening="\n".join(lines)), items))
        if after.record is None:
            return Handover(edited.brief_alone)
        return replace(edited, is_withheld=after.is_withheld, was_cut=after.was_cut)

    def toggled(self) -> "Handover":
        return replace(self, is_withheld=not self.is_withheld)

    def send(self) -> Message:
        """Writes the record. A brief that came ready-made keeps the one that it names."""
        if self.record and not self.is_withheld:
            self.record.store()
        brief = self.brief
        named = record_named_in(brief.opening)
        return Message(title_line(brief), brief.markdown, named if named and named.is_file() else None)

    def prepended_to(self, spec: TaskSpec, author: Author = "harness") -> TaskSpec:
        """Send it as the start of a task's prompt."""
        message = self.send()
        return replace(
            spec,
            prompt=[PromptPart("harness", message.title), PromptPart(author, message.brief), *spec.prompt],
            record=str(message.record) if message.record and not spec.no_record else None,
        )


def prepare(
    source: Transcript,
    cwd: Path,
    options: BriefOptions | None = None,
    *,
    ref: str | None = None,
    with_record: bool = True,
    news: Transcript | None = None,
) -> Handover:
    """`news` is the part of `source` to brief, for a session that knows the rest."""
    from hub.sessions.recording import make_record

    options = options or BriefOptions()
    record = make_record(source, cwd, options, ref=ref) if with_record else None
    options = replace(options, record=str(record.path) if record else None, is_delivered=True)
    return Handover(brief_of(news or source, cwd, options, ref=ref), record)


def _with_changes(parts: list[T], before: list[T], after: list[T]) -> list[T]:
    kept = [part for part in parts if part in after or part not in before]
    return kept + [part for part in after if part not in before]


def _words(brief: Brief) -> Counter[str]:
    return Counter(re.findall(r"\w+", " ".join(item.text for item in brief.items)))
