"""What the model is shown in place of the steps that were compacted. Only the summary is a model's work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from briefs.render import render_item
from briefs.tokens import clip, estimate_tokens
from hub.runtime.budget import Budget
from hub.runtime.thread import Thread, is_prompt, last_prompt
from hub.sessions.threads import is_mid_turn, transcript_of
from schemas.brief import BriefItem
from schemas.thread import Returned, Step
from schemas.tools import EDIT_TOOLS

_EVERYTHING = 10**9


@dataclass
class Pinned:
    """`left_out` counts the rules that did not fit their share. `assignment` is a subagent's."""

    items: list[BriefItem]
    left_out: int
    assignment: str = ""

    @property
    def tokens(self) -> int:
        return _tokens(self.items) + estimate_tokens(self.assignment)


def pin_rules(thread: Thread, share: int) -> Pinned:
    """Always from the original messages, so that no number of compactions wears a rule away."""
    from briefs.rules import select_rules  # its word lists are slow to load

    transcript = transcript_of(thread.info, thread.steps)
    everything = select_rules(transcript, _EVERYTHING)
    rules = [item for item in everything if item.section == "Constraints And Preferences"]
    budget = min(share, _tokens(rules) + share // 3)  # what is not a rule gets only part of the share
    if _tokens(everything) <= budget:
        return Pinned(everything, 0)
    items = select_rules(transcript, budget)
    kept = "\n".join(item.text for item in items)
    return Pinned(items, sum(rule.text not in kept for rule in rules))


def _tokens(items: Sequence[BriefItem]) -> int:
    return sum(estimate_tokens(render_item(item)) + 1 for item in items)


def write_preamble(
    thread: Thread, kept_from: int, pinned: Pinned, summary: str, budget: Budget, show: Callable[[Path], str]
) -> str:
    gone = thread.steps[:kept_from]
    turns_gone = max((entry.turn for entry in transcript_of(thread.info, gone).entries), default=0)
    items = [item for item in pinned.items if item.origin or (item.turn or 0) <= turns_gone]
    todos = "\n".join(f"- [{todo.status}] {todo.text}" for todo in thread.todos if todo.status != "completed")
    sections = {
        "The user's words, verbatim. Their rules still hold; of two that differ, the later wins": "\n".join(
            render_item(item).rstrip() for item in items
        ),
        "Summary, written by a model. It is not the user's words, and may be wrong": _quoted(summary),
        "Files, from the tool calls": _files(gone, budget.notes // 2, show),
        "Your open todos": clip(todos, budget.notes // 2),
        "Your assignment, verbatim": _quoted(pinned.assignment),
        "The request that you are working on": _quoted(
            "" if pinned.assignment else clip(_open_request(thread, kept_from), budget.summary)
        ),
    }
    body = (f"## {heading}\n{text}" for heading, text in sections.items() if text)
    return "\n\n".join(
        ["[aahub compacted the earlier conversation into what follows.]", *body, "[End of it.]"]
    )


def _quoted(text: str) -> str:
    """So that no text can pass itself off as another section."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def _open_request(thread: Thread, kept_from: int) -> str:
    if any(map(is_prompt, thread.steps[kept_from:])) or not is_mid_turn(thread.steps):
        return ""
    return last_prompt(thread.steps)


def _files(steps: Sequence[Step], tokens: int, show: Callable[[Path], str]) -> str:
    """The files that these steps changed and read, the latest first."""
    results = [step for step in reversed(steps) if isinstance(step, Returned) and step.digest]
    modified = dict.fromkeys(step.paths[0] for step in results if step.name in EDIT_TOOLS)
    read = dict.fromkeys(step.paths[0] for step in results if step.paths[0] not in modified)
    return "\n".join(
        clip(f"Files {label}: {', '.join(show(Path(path)) for path in paths)}", tokens // 2)
        for label, paths in (("modified", modified), ("read", read))
        if paths
    )
