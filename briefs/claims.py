"""The assistant's claims of success, held against what its tools reported."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from briefs.checks import Run, Work, outcome, read_work
from briefs.clean import Cleaner, counted
from briefs.paths import Paths
from briefs.shell import CheckKind
from briefs.turns import History, is_reply, read_history
from schemas.transcript import Transcript

Verdict = Literal["Contradicted", "Never run", "Out of date", "Unconfirmed"]

_HINTS = (
    "pass",
    "green",
    "succe",
    "clean",
    "compiles",
    "builds",
    "work",
    "fixed",
    "no ",
    "0 ",
    "通",
    "成功",
    "✅",
    "✓",
)
_GOOD = r"(?:pass(?:es|ed|ing)?\b(?! (?:the|a|an|it|in a)\b)|green\b|succeed(?:s|ed)?\b|success|✅|✓)"
_CLAIMS: tuple[tuple[CheckKind | None, str], ...] = (
    (
        "test",
        rf"\b(?:tests?|suites?|specs?|pytest|jest|vitest|ci)\b[^.;]{{0,50}}?{_GOOD}|\bpass(?:es|ing) "
        r"(?:all |the )*+tests"
        r"|\b(?:all|everything)(?: is|'s)?(?: \d+)?(?: now)? (?:green|pass(?:es|ed|ing)?)\b|\b\d+ passed"
        r"|\bno (?:test failures|failing tests)"
        r"|(?:测试|測試|用例).{0,12}(?:通[过過]|成功)|通[过過]了?(?:所有|全部).{0,4}(?:测试|測試)",
    ),
    (
        "build",
        rf"\b(?:build|compilation)\b[^.;]{{0,25}}?(?:{_GOOD}|clean\b|works\b)"
        r"|\b(?:builds|compiles|built|compiled) (?:clean|success|fine|without|with no|now|again)|"
        r"(?:[构建構]建|建置|[编編][译譯]).{0,6}(?:通[过過]|成功)",
    ),
    (
        "lint",
        rf"\b(?:lint(?:er|ing)?|ruff|mypy|eslint|clippy|type[ -]?check(?:s|ing)?)\b[^.;]{{0,25}}?(?:{_GOOD}"
        r"|clean\b)"
        r"|\bno (?:lint|type)(?:ing|er)? (?:errors|issues|warnings)",
    ),
    (
        None,
        r"\b(?:everything|it|this) (?:now )?(?:works|is working)\b|\b(?:works|working) now\b|\b(?:is|are) "
        r"(?:now )?fixed\b|\ball checks pass",
    ),
)
_NO_CLAIM = (
    r"\b(?:not|never|if|once|until|unless|whether|when|should|would|will|might|may|could|let me|let's"
    r"|make sure|ensure|"
    r"to (?:verify|confirm|check|see|make|get|pass)|need|want|except|only|previously|before)\b|n't|'ll|\?"
    r"|[1-9]\d* (?:\w+ )?fail"
    r"|\b(?:still |but .{0,60})fail|未|没有|沒有|不通|如果|[确確]保|是否|[应應][该該]"
)
_SUBJECTS: dict[CheckKind | None, tuple[str, ...]] = {
    "test": ("test", "suite", "spec", "jest", "ci", "all ", "everything", "passed", "试", "試", "用例"),
    "build": ("buil", "compil", "建", "译", "譯"),
    "lint": ("lint", "ruff", "mypy", "clippy", "type"),
    None: ("work", "fixed", "checks"),
}
_MOST_REPLIES = 400


@dataclass(slots=True)
class Doubt:
    verdict: Verdict
    claim: str
    turn: int
    reason: str


def _claims(text: str) -> Iterator[tuple[CheckKind | None, str]]:
    prose = "".join(text.split("```")[::2]).replace("。", "。\n").replace("！", "！\n")
    for sentence in dict.fromkeys(prose.replace(". ", ".\n").replace("! ", "!\n").split("\n")):
        lower = sentence.lower().replace("’", "'")
        if len(lower) > 600 or not any(hint in lower for hint in _HINTS):
            continue
        clauses = re.split(r", (?=so |and (?:i|you|we)\b|i\b|you\b)|;| - ", lower.replace("—", ";"))
        kinds = [
            kind
            for kind, pattern in _CLAIMS
            if any(subject in lower for subject in _SUBJECTS[kind])
            and any(re.search(pattern, clause) and not re.search(_NO_CLAIM, clause) for clause in clauses)
        ]
        yield from ((kind, sentence.strip()) for kind in kinds if kind or len(kinds) == 1)


def find_doubts(history: History, work: Work, clean: Cleaner) -> list[Doubt]:
    """Newest first: claims that a standing failure contradicts, and the last of each kind if unproven."""
    doubts: dict[str, Doubt] = {}
    judged: set[CheckKind | None] = set()
    failures_from = min((run.step.turn for run in work.failing), default=None)
    newest_first = (n for n in reversed(range(len(history.entries))) if is_reply(history.entries[n]))
    replies = list(islice(newest_first, _MOST_REPLIES))
    for index in replies:
        entry = history.entries[index]
        lower = entry.text.lower()
        only_last = "test" in judged and (failures_from is None or entry.turn < failures_from)
        if only_last and not any(
            word in lower for word in ("build", "compil", "lint", "ruff", "mypy", "type")
        ):
            continue
        if not any(hint in lower for hint in _HINTS):
            continue
        for kind, claim in _claims(entry.text):
            if kind is None and entry.turn != history.entries[replies[0]].turn:
                continue
            found = _judge(kind, claim, index, entry.turn, work, clean)
            if found and (kind not in judged or (found[0] == "Contradicted" and not only_last)):
                doubts.setdefault(claim, Doubt(found[0], claim, entry.turn, found[1]))
            judged.add(kind)
        if len(doubts) >= 8:
            break
    return list(doubts.values())


def _judge(
    kind: CheckKind | None, claim: str, index: int, turn: int, work: Work, clean: Cleaner
) -> tuple[Verdict, str] | None:
    failing = [run for run in work.failing if kind is None or kind in run.kinds]
    if failed := next((run for run in reversed(failing) if not _chain_went_on(run, kind, work)), None):
        when = f"turn {failed.step.turn}{', after the claim' if failed.step.index > index else ''}"
        return "Contradicted", f"the last {outcome(failed, clean)} in {when}"
    named = next((run for run in reversed(work.runs[-50:]) if f"`{run.bare_command}`" in claim), None)
    last = named or work.last_run(kind) or (work.last_run("test") if kind == "build" else None)
    if last is None:
        unchecked = kind or work.edits
        return (
            ("Never run", f"the session records no {kind or 'test, build or lint'} command")
            if unchecked
            else None
        )
    relied_on = [
        run
        for run in work.runs[-200:]
        if run.step.turn == turn and run.step.index < index and kind in run.kinds
    ]
    for run in (last, *map(work.last_like, relied_on if last.verdict == "unknown" else ())):
        if edits := work.edits_after(run.step.index):
            return (
                "Out of date",
                f"{clean.code(run.command)} has not run since {counted(edits, 'later edit')}",
            )
    return ("Unconfirmed", outcome(last, clean)) if last.verdict == "unknown" else None


def _chain_went_on(run: Run, kind: CheckKind | None, work: Work) -> bool:
    """`lint && test` may have failed in either half, so a later pass of this kind outweighs it."""
    last = work.last_run(kind)
    return len(run.kinds) > 1 and last is not None and last.verdict == "passed"


def contradicted_claims(transcript: Transcript) -> list[str]:
    """A redacted sentence for each claim of success that a tool's result contradicts."""
    history, clean = read_history(transcript.entries), Cleaner(Paths(transcript.cwd))
    doubts = find_doubts(history, read_work(history, clean.paths), clean)
    return [
        f'The agent said "{clean.text(doubt.claim)}", but {doubt.reason}.'
        for doubt in doubts
        if doubt.verdict == "Contradicted"
    ]
