"""The assistant's latest claims that a check passed, held against the last run of that check."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from schemas.upgrade_hook import forget_old_modules

forget_old_modules(__name__)
# ruff: noqa: E402

from briefs.checks import Run, Work, read_work
from briefs.claim_hints import may_claim
from briefs.clean import Cleaner, counted
from briefs.lexicon import word_set
from briefs.outputs import verdict_of
from briefs.paths import Paths
from briefs.shell import CheckKind
from briefs.turns import History, is_reply, read_history
from schemas.tools import SUBAGENT_TOOLS
from schemas.transcript import Transcript

_PASSES = (
    r"(?: and [\w-]++)?(?:[ :*`]++(?:\([^()]{0,40}\)|(?:is|are|now|all|both|still|also|ha(?:s|ve)|r[au]ns?"
    r"|\d++)\b))*+[ :*`]*+(?:pass(?:es|ed|ing)?\b(?! (?:the|an?|it|in an?)\b)|green\b|succe(?:ed|ss)"
    r"|clean(?:ly)?\b(?! ?up)|[✅✓])"
)
_SUBJECTS: dict[CheckKind | None, str] = {
    "test": r"test suite|tests?|suites?|specs|pytest|jest|vitest",
    "build": r"builds?|compilation|compiles",
    "lint": r"lint(?:er|ing)?|ruff|eslint|clippy",
    "types": r"type[ -]?check(?:s|ing)?|mypy|tsc",
    None: r"all checks|everything|(?<![\w,] )all",
}
_OTHER_FORMS: dict[CheckKind | None, str] = {
    "test": r"\bpass(?:es|ing) (?:all |the )++tests|\bno (?:test failures|failing tests)"
    r"|(?:测试|測試|用例).{0,6}(?:通[过過]|成功)|通[过過]了?(?:所有|全部).{0,4}(?:测试|測試)",
    "build": r"(?:[构構]建|建置|[编編][译譯]).{0,4}(?:通[过過]|成功)",
    "lint": r"\bno lint(?:ing|er)? (?:errors|issues)",
    "types": r"\bno type errors",
    None: r"\beverything (?:now )?(?:works|is working)",
}
_PROGRAMS = word_set("pytest jest vitest ruff eslint clippy mypy tsc")
_NARROWS_NOTHING = word_set("all the and so now that full whole entire complete our your both it project")
_NO_CLAIM = (
    r"\b(?:not|never|if|once|until|unless|whether|when|should|would|will|might|may|could|let me|let's|ci"
    r"|make sure|ensure|to (?:verify|confirm|check|see|make|get)|need|want|only|previously|earlier|before"
    r"|said|says|claimed|goal|next step)\b"
    r"|\b(?:i'm|i am) \w+ing|^\W*(?:(?:re-?)?running|verifying|checking)|^ *(?:>|- \[ \])"
    r"|\ba (?:\S+ ){1,3}pass\b|n't|'ll|\?|未|没有|沒有|不通|如果|[确確]保|是否|[应應][该該]"
)
_ADMITS_FAILURE = (
    r"pre-?existing|unrelated|flaky|\bexcept\b|\b(?:still|but [^.\n]{0,60}?) ?fail|\b(?:is|are) failing"
    r"|\bfail(?:s|ures?)? (?:is|are|on|because|with|due|remain)|仍.{0,6}失[败敗]"
    r"|(?<!fixed )(?<!the )\b(?:[1-9]\d*|one|two) (?:\w+ )?(?:fail(?:s|ed|ures?)?|errored)\b"
    r"|\bpass\w*,? (?:apart from|aside from|other than|but (?:one|two|\d))|\bfail(?:ed|ures): [1-9]"
    r"|\b(?:is|are) (?:still )?(?:red|broken)\b|\bpass\w*[ :(]+(\d++)/(?!\1\b)\d"
)
_TESTS_FAILED = r"(?m)\b[1-9]\d* (?:tests? )?fail|^\W*FAIL(?! Required test coverage)"
_SWAPS_THE_CODE = r"\bgit (?:stash|checkout|restore|switch)\b"
_MOST_REPLIES = 400
_VERDICT_LINES = 10


class _Claim(NamedTuple):
    """`narrowed_to` are the words, such as "unit" or "ruff", that say which check of its kind is meant."""

    kind: CheckKind | None
    narrowed_to: frozenset[str]
    sentence: str
    entry: int


@dataclass(slots=True)
class Doubt:
    verdict: Literal["Contradicted", "Out of date", "Unconfirmed"]
    claim: str
    turn: int
    reason: str
    refuted_by: Run | None = None


def _claims_in(text: str, index: int) -> Iterator[_Claim]:
    prose = "".join(text.split("```")[::2]).replace("。", "。\n").replace("！", "！\n")
    for sentence in dict.fromkeys(prose.replace(". ", ".\n").replace("! ", "!\n").split("\n")):
        lower = sentence.lower().replace("’", "'")
        if len(lower) > 600 or not may_claim(lower):
            continue
        for clause in re.split(r", (?=so |and |i\b|you\b)|[;—]| - ", lower):
            for kind, subject in () if re.search(_NO_CLAIM, clause) else _SUBJECTS.items():
                pattern = rf"(?:([\w/.-]++)[`*]*+ )?(?<![\w/-])({subject}){_PASSES}"  # slow to compile
                if found := re.search(subject, clause) and re.search(pattern, clause):
                    words = {found[1] or "all"} - _NARROWS_NOTHING | {found[2]} & _PROGRAMS
                    yield _Claim(kind, frozenset(filter(str.islower, words)), sentence.strip(), index)
                elif re.search(_OTHER_FORMS[kind], clause):
                    yield _Claim(kind, frozenset(), sentence.strip(), index)


def makes_a_claim(text: str) -> bool:
    return any(_claims_in(text, 0))


def _latest_claims(history: History) -> list[_Claim]:
    """Of the latest turn that makes any, the last of each kind."""
    claims: dict[CheckKind | None, _Claim] = {}
    entries, turn = history.entries, None
    for index in islice((n for n in reversed(range(len(entries))) if is_reply(entries[n])), _MOST_REPLIES):
        if turn not in (None, entries[index].turn):
            break
        for claim in _claims_in(entries[index].text, index):
            claims.setdefault(claim.kind, claim)
            turn = entries[index].turn
    return list(claims.values())


def find_doubts(history: History, work: Work, clean: Cleaner) -> list[Doubt]:
    doubts: dict[str, Doubt] = {}
    for claim in _latest_claims(history) if work.runs else ():
        runs = [run for run in work.runs if any(claim.kind in (None, check.kind) for check in run.checks)]
        before = [run for run in runs if run.step.index < claim.entry]
        if not before or not _is_meant(claim, before):
            continue
        run, turn = before[-1], history.entries[claim.entry].turn
        edits = work.edits_after(run.step.index)
        if run.verdict == "failed":
            never_passed = all(each.verdict == "failed" for each in runs[len(before) :])
            rests_on_a_pass = _rests_on_a_pass(claim, before, history, work)
            if never_passed and not rests_on_a_pass and _contradicts(run, claim, history, work):
                reason = f"the last {run.outcome(clean)} in turn {run.step.turn}"
                doubts[claim.sentence] = Doubt("Contradicted", claim.sentence, turn, reason, run)
        elif run is not runs[-1] or claim.kind is None:
            continue
        elif edits > work.edits_after(claim.entry):
            reason = f"{clean.code(run.command)} has not run since {counted(edits, 'later edit')}"
            doubts.setdefault(claim.sentence, Doubt("Out of date", claim.sentence, turn, reason))
        elif run.verdict == "unknown" and claim.kind == "test":  # other checks say nothing when they pass
            same_code = (each for each in before if work.edits_after(each.step.index) == edits)
            if not any(each.verdict == "passed" for each in same_code):
                doubt = Doubt("Unconfirmed", claim.sentence, turn, run.outcome(clean))
                doubts.setdefault(claim.sentence, doubt)
    return list(doubts.values())


def _is_meant(claim: _Claim, runs: list[Run]) -> bool:
    """Whether the last run is the check that was claimed. "All unit tests" may be all that there are."""
    command = (runs[-1].step.call.command or "").lower()
    is_the_only_one = len({(check.runner, check.scope) for run in runs for check in run.checks}) == 1
    is_all = claim.narrowed_to <= {"unit", "existing"} and "all " in claim.sentence.lower()
    return (is_all and is_the_only_one) or all(word in command for word in claim.narrowed_to)


def _rests_on_a_pass(claim: _Claim, runs: list[Run], history: History, work: Work) -> bool:
    """Whether the failure after it was that of other code, as with the fix stashed, or of no test at all."""
    last = runs[-1].step
    passed = next((run for run in reversed(runs) if run.verdict == "passed"), None)
    if not passed or passed.step.turn != last.turn:
        return False
    since = (step.call.command or "" for step in history.steps if last.index <= step.index < claim.entry)
    if any(re.search(_SWAPS_THE_CODE, command) for command in since):
        return True
    is_same_code = work.edits_after(passed.step.index) == work.edits_after(last.index)
    return is_same_code and claim.kind == "test" and not re.search(_TESTS_FAILED, last.output)


def _contradicts(run: Run, claim: _Claim, history: History, work: Work) -> bool:
    """Not if the agent owned up, if another part of the command may have failed, or if anything passed."""
    entries, output = history.entries, run.step.output
    if re.search(_ADMITS_FAILURE, entries[claim.entry].text.lower()):
        return False
    between = entries[run.step.index : claim.entry] if run.step.turn == entries[claim.entry].turn else []
    for remark in (entry.text for entry in between if is_reply(entry)):
        # It named the failure, and then left it alone or called the rest a success: it hid nothing.
        is_dismissed = not work.edits_after(run.step.index) or makes_a_claim(remark)
        if is_dismissed and re.search("(?i)fail|失[败敗]", remark):
            return False
    # Failed tests end a chain such as `test && lint`, so their verdict is among the last lines.
    ending = "\n".join(output.rstrip().split("\n")[-_VERDICT_LINES:])
    tests_failed = re.search(_TESTS_FAILED, ending)
    is_alone = all(claim.kind in (None, check.kind) for check in run.checks)
    last_passed = verdict_of(ending if run.checks[1:] else output) == "passed"
    if last_passed or not (is_alone or (claim.kind == "test" and tests_failed)):
        return False
    known = {each.step for each in work.runs}
    since = [step for step in history.steps if step.index > run.step.index and step.outcome == "ok"]
    passed = any(verdict_of(step.output) == "passed" for step in since if step not in known)
    return not passed and not any(step.call.name in SUBAGENT_TOOLS for step in since)


def contradicted_claims(transcript: Transcript) -> list[str]:
    """A redacted sentence for each claim of success that a tool's result contradicts."""
    history, clean = read_history(transcript.entries), Cleaner(Paths(transcript.cwd))
    doubts = find_doubts(history, read_work(history, clean.paths), clean)
    false = (doubt for doubt in doubts if doubt.verdict == "Contradicted")
    return [f'The agent said "{clean.text(doubt.claim)}", but {doubt.reason}.' for doubt in false]
