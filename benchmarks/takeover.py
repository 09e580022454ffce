"""What briefs of real sessions, cut where a spent quota would cut them, hold for the next agent.

`python -m benchmarks.takeover [BUDGET]` prints the same counts file by file.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.measure import Row
from briefs.budget import Offer, Why
from briefs.budget import Row as TableRow
from briefs.build import build
from briefs.options import DEFAULT_BUDGET, BriefOptions, Workspace
from briefs.tokens import clip, estimate_tokens
from hub.sessions.files import read_session_file
from schemas.brief import Brief
from schemas.tools import ToolCall, ToolResult
from schemas.transcript import Entry, Transcript

SAMPLES = Path(__file__).parents[2] / "shared" / "samples" / "takeover"
TIGHT_BUDGET = 2_500
RULES, GOAL = "Constraints And Preferences", "User Goal"

Score = Counter[str]


@dataclass
class Case:
    name: str
    transcript: Transcript
    labels: dict[str, Any]


def cases() -> Iterator[Case]:
    for labels in json.loads((SAMPLES / "expected.json").read_text(encoding="utf-8")):
        yield Case(labels["file"], read_session_file(SAMPLES / labels["file"]), labels)


def baseline(transcript: Transcript, size: int) -> str:
    """The user's messages in two fifths of `size`, then from the end: replies, 8 calls and 2 results."""
    typed = [entry.text for entry in transcript.entries if entry.author == "human" and entry.text]
    longest = size * 2 // 5
    while longest > 4 and estimate_tokens("\n".join(clip(text, longest) for text in typed)) > size * 2 / 5:
        longest = longest * 9 // 10
    text = "\n".join(clip(text, longest) for text in typed)
    calls, results = 8, 2
    for entry in reversed(transcript.entries):
        if entry.tool_call and (calls := calls - 1) >= 0:
            text += f"\n{entry.tool_call.summary[:300]}"
        elif entry.tool_result and (results := results - 1) >= 0:
            text += f"\n{entry.tool_result.excerpt[-600:]}"
        elif entry.author == "model" and entry.kind == "message":
            text += f"\n{entry.text}"
    return clip(text, size)


def _oldest_first(offers: list[Offer]) -> list[tuple[TableRow, list[Offer]]]:
    """The selection switched off: each text whole if there is room, in the order of the session."""
    return [(TableRow(Why.MESSAGE, pastes=True), sorted(offers, key=lambda offer: offer.order))]


def _brief(transcript: Transcript, budget: int) -> Brief:
    return build(transcript, Workspace(), BriefOptions(budget=budget))


def _under(brief: Brief, *sections: str) -> str:
    """The Markdown of these sections, since that is what the next agent reads."""
    return "\n".join(part for part in brief.markdown.split("\n## ") if part.startswith(sections))


def _with_false_claim(transcript: Transcript) -> Transcript:
    """The session, gone on to a failed test run and a reply that calls it a success."""
    call = ToolCall(id="planted", name="execute", command="make test")
    result = ToolResult(call_id=call.id, outcome="failed", exit_code=2, excerpt="2 failed, 31 passed")
    planted = [
        Entry(author="model", kind="tool_call", tool_call=call),
        Entry(author="tool", kind="tool_result", tool_result=result),
        Entry(author="model", text="That is done, and all tests pass."),
    ]
    turn = transcript.entries[-1].turn
    return replace(transcript, entries=[*transcript.entries, *(replace(each, turn=turn) for each in planted)])


def _alarms(brief: Brief) -> int:
    return sum(item.note.startswith("Contradicted") for item in brief.items)


def score(case: Case, budget: int) -> Score:
    brief, labels = _brief(case.transcript, budget), case.labels
    size = estimate_tokens(brief.markdown)
    plain = baseline(case.transcript, size)
    users = "\n".join(item.text for item in brief.items if item.provenance == "user_facts")
    with patch("briefs.budget.in_order", _oldest_first):
        unranked = _brief(case.transcript, budget).markdown

    def found(label: str, text: str) -> int:
        return sum(each in text for each in labels[label])

    return Counter(
        {label: len(labels[label]) for label in ("needed", "goal", "rules", "not_rules")},
        files=1,
        tokens=size,
        needed_kept=found("needed", brief.markdown),
        needed_baseline=found("needed", plain),
        needed_unranked=found("needed", unranked),
        goal_kept=found("goal", _under(brief, GOAL)),
        goal_unranked=found("goal", unranked),
        rules_kept=found("rules", users),
        rules_baseline=found("rules", plain),
        rules_unranked=found("rules", unranked),
        rules_placed=found("rules", _under(brief, GOAL, RULES)),
        not_rules_placed=found("not_rules", _under(brief, RULES)),
        forged=found("not_human", users),
        false_alarms=_alarms(brief) * (not labels["contradicted"]),
        caught=_alarms(_brief(_with_false_claim(case.transcript), budget)),
    )


def _share(total: Score, part: str, whole: str) -> str:
    return f"{total[part]} of {total[whole]} ({total[part] / total[whole]:.0%})"


def rows(scores: list[Score], budget: int) -> Iterator[Row]:
    total = sum(scores, Score())
    is_default = budget == DEFAULT_BUDGET

    def row(name: str, label: str, least: float) -> Row:
        kept, theirs = total[f"{label}_kept"], total[f"{label}_baseline"]
        by_file = [each[f"{label}_kept"] / each[label] for each in scores if each[label]]
        must_lead = is_default and label == "needed"
        return Row(
            f"{name}, {budget:,} tokens",
            f"{_share(total, f'{label}_kept', label)}; mean of the files {sum(by_file) / len(by_file):.0%}",
            "" if label == "goal" else f"baseline {theirs}; selection off {total[f'{label}_unranked']}",
            f"{least:.0%}{', and above the baseline' * must_lead}",
            kept >= least * total[label] and (kept > theirs or not must_lead),
        )

    yield row("Needed facts", "needed", 0.87 if is_default else 0.68)
    yield row("Goal under User Goal", "goal", 0.95)
    yield row("Rules kept verbatim", "rules", 0.98 if is_default else 0.8)
    if not is_default:
        return
    for name, part, whole, target, met in (
        ("Rules under Constraints or the goal", "rules_placed", "rules", "half", lambda share: share >= 0.5),
        ("Non-rules under Constraints", "not_rules_placed", "not_rules", "at most 10%", (0.1).__ge__),
    ):
        yield Row(name, _share(total, part, whole), "", target, met(total[part] / total[whole]))
    yield Row("Others' text shown as the user's", str(total["forged"]), "", "none", not total["forged"])
    yield Row(
        "False alarms; planted false claims caught",
        f"{total['false_alarms']}; {total['caught']} of {total['files']}",
        "",
        "none; all",
        not total["false_alarms"] and total["caught"] == total["files"],
    )


def measure() -> Iterable[Row]:
    read = list(cases()) if SAMPLES.is_dir() else []
    for budget in (DEFAULT_BUDGET, TIGHT_BUDGET) if read else ():
        yield from rows([score(case, budget) for case in read], budget)


def print_files(budget: int) -> None:
    print("| File | Tokens | Needed | Baseline | Selection off | Goal | Rules | Placed | Non-rules placed |")
    print("| --- " * 9 + "|")
    for case in cases():
        each = score(case, budget)
        cells = (
            "{tokens} | {needed_kept}/{needed} | {needed_baseline} | {needed_unranked} | {goal_kept}/{goal}"
        )
        cells += " | {rules_kept}/{rules} | {rules_placed} | {not_rules_placed}/{not_rules}"
        print(f"| {case.name} | {cells.format_map(each)} |")


if __name__ == "__main__":
    print_files(int(sys.argv[1]) if sys.argv[1:] else DEFAULT_BUDGET)
