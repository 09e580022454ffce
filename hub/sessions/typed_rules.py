"""What the user has typed as a rule, in any agent's sessions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from briefs.rules import typed_rules
from hub.agents.catalog import all_adapters
from hub.config.secrets import without_secrets
from hub.policy.kept_rules import MAX_TEXT, rules_in, texts_of
from hub.sessions.authorship import relabel
from hub.sessions.listing import Warn, find_sessions
from hub.sessions.long_messages import shortened
from hub.sessions.projects import Project
from schemas.errors import HubError
from schemas.suggestions import RuleSource, Suggestion
from schemas.text import printable
from schemas.transcript import Transcript

MOST_SESSIONS = 300


@dataclass(slots=True)
class _Typed:
    text: str = ""
    is_sure: bool = False
    moments: set[object] = field(default_factory=set)
    sources: list[RuleSource] = field(default_factory=list)


def suggest_rules(cwd: Path, *, everywhere: bool, warn: Warn) -> list[Suggestion]:
    """The most repeated first, and then the newest. What only may be a rule must have been repeated."""
    found: defaultdict[str, _Typed] = defaultdict(_Typed)
    for source, transcript in _sessions(cwd, everywhere, warn):
        times = {entry.turn: entry.at for entry in transcript.entries if entry.author == "human"}
        for text, turn, is_sure in typed_rules(transcript):
            typed = found[_wording(text)]
            moment = times.get(turn or 0) or source.id  # a forked session repeats its parent's messages
            typed.text, typed.is_sure = typed.text or printable(text), typed.is_sure or is_sure
            if moment not in typed.moments and source not in typed.sources:
                typed.moments.add(moment)
                typed.sources.append(source)
    kept = set(map(_wording, texts_of(rules_in(cwd))))
    suggestions = [
        Suggestion(text=typed.text, times=len(typed.sources), sources=typed.sources)
        for wording, typed in found.items()
        if wording not in kept and (typed.is_sure or len(typed.sources) > 1)
        if len(typed.text) <= MAX_TEXT and without_secrets(typed.text) == typed.text
    ]
    return sorted(suggestions, key=lambda suggestion: -suggestion.times)


def _wording(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _sessions(cwd: Path, everywhere: bool, warn: Warn) -> Iterator[tuple[RuleSource, Transcript]]:
    project = Project(cwd)
    sessions = (
        found
        for found in find_sessions(all_adapters(), project.folders, warn=warn)
        if not found.summary.is_subagent and (everywhere or found.belongs_to(project))
    )
    for found in islice(sessions, MOST_SESSIONS):
        summary = found.summary
        try:
            transcript = shortened(relabel(found.reader.read(found.stored)))
        except (OSError, ValueError, HubError) as error:
            warn(f"Skipped the session {summary.ref}: {error}")
            continue
        title = summary.title or ""
        yield (
            RuleSource(agent=summary.agent, id=summary.id, title=title, updated_at=summary.updated_at),
            transcript,
        )
    if next(sessions, None):
        warn(f"Only the newest {MOST_SESSIONS} sessions were read.")
