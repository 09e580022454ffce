"""The last calls in order with their outcome, and the earlier commands that the next agent may want again."""

import re
from collections.abc import Iterator

from briefs.budget import Offer, Why, fact
from briefs.lexicon import word_set
from briefs.outputs import telling_lines, verdict_of
from briefs.session import Session
from briefs.shell import read_command
from briefs.tokens import abridged
from briefs.turns import Step
from schemas.tools import BOOKKEEPING_TOOLS, SUBAGENT_TOOLS

_LAST_CALLS = 8
_MOST_CALLS = 20
_MOST_COMMANDS = 12
_ONLY_LOOK = word_set("cat ls grep rg sed find head tail wc echo pwd nl awk which sleep tree diff test for")
_GIT_LOOKS = word_set("status diff log show branch rev-parse add")
_OUTCOMES = {
    "pending": "no result: it may have run in part",
    "interrupted": "interrupted: it may have run in part",
    "rejected": "rejected, not run",
    "unknown": "no exit code",
}


def call_offers(session: Session, with_output: set[Step]) -> Iterator[Offer]:
    """The output of the steps `with_output` is shown elsewhere."""
    steps = [step for step in session.history.steps[-400:] if step.call.name not in BOOKKEEPING_TOOLS]
    last = [step for step in steps if step.turn in session.stop.open_turns][-_MOST_CALLS:]
    yield from _commands(session, steps[: len(steps) - len(last)])
    heading = _heading("Its last calls, oldest first, with telling lines of results:", last, Why.LAST_CALL)
    printed = list(filter(_has_news, last))
    failed = [step for step in printed[-_LAST_CALLS:] if step.failed or verdict_of(step.output) == "failed"]
    following: list[Offer] = []
    for age, step in enumerate(reversed(last)):
        call = _line(session, step, Why.LAST_CALL if age < _LAST_CALLS else Why.CALL, heading)
        call.needs, call.worth, following = following, -age, [call]  # so that the list has no holes
        yield call
        if step in printed[-_LAST_CALLS:] and step not in with_output:
            is_telling = step in printed[-2:] or step in failed[-2:]
            is_fullest = step is printed[-1] and (step.call.command or "").partition(" ")[0] not in _ONLY_LOOK
            size = session.output_size / (1 if is_fullest else 2 if is_telling else 4)
            output = fact(_output(session, step, size), Why.LAST_RESULT if is_telling else Why.RESULT)
            output.order, output.worth, output.needs, output.parent = (step.index, 1), -age, [call], heading
            yield output


def _has_news(step: Step) -> bool:
    """A subagent's report is shown as a model's words, and scattered lines of a source file tell nothing."""
    is_file = step.outcome == "ok" and re.match(r"sed -n |nl ", step.call.command or "")
    return bool(step.output.strip()) and not is_file and step.call.name not in SUBAGENT_TOOLS


def _heading(text: str, steps: list[Step], why: Why) -> Offer:
    heading = fact(text, why, steps[-1].turn if steps else None)
    heading.order = (steps[-1].index if steps else 0,)
    return heading


def _line(session: Session, step: Step, why: Why, heading: Offer) -> Offer:
    call, clean = step.call, session.clean
    about = [call.args[key] for key in ("description", "pattern", "query", "url") if call.args.get(key)]
    words = [call.name, *(about or ([] if call.paths else list(call.args.values())[:2]))]
    text = clean.text(f"$ {call.command}" if call.command else " ".join(map(str, words))).replace("\n", " ⏎ ")
    text += "".join(f" {clean.path(path)}" for path in call.paths[:4] if not call.command)
    outcome = f"exit {step.exit_code}" if step.exit_code else _OUTCOMES.get(step.outcome, step.outcome)
    if outcome == "ok" and read_command(call.command or "").checks and verdict_of(step.output) == "failed":
        outcome = "failed, by its output"
    line = fact(f"{abridged(text, 260)} → {outcome}", why)
    line.order, line.parent = (step.index,), heading
    return line


def _output(session: Session, step: Step, tokens: float) -> str:
    return "\n".join(f"  {line}" for line in telling_lines(session.clean.text(step.output), tokens))


def _commands(session: Session, steps: list[Step]) -> Iterator[Offer]:
    """The latest use of each program, so that what worked, and what did not, need not be found out again."""
    latest: dict[tuple[str, ...], Step] = {}
    for step in reversed(steps):
        is_wanted = len(latest) < _MOST_COMMANDS and step.outcome != "rejected"
        if is_wanted and (program := _program(step.call.command or "")):
            latest.setdefault(program, step)
    kept = list(latest.values())[::-1]
    heading = _heading("Earlier commands, the latest of each kind:", kept, Why.COMMAND)
    for step in kept:
        line = _line(session, step, Why.COMMAND, heading)
        line.item.text = f"{line.item.text}\n{_output(session, step, 50) if step.failed else ''}".rstrip()
        yield line


def _program(command: str) -> tuple[str, ...]:
    """The first program that does more than look or check, with its subcommand."""
    for part in () if read_command(command).checks else re.split(r"&&|;", command.partition("\n")[0][:500]):
        program, *rest = [word for word in part.split() if "=" not in word and word != "env"] or ["cd"]
        if program in _ONLY_LOOK:
            break
        if program != "cd" and not (program == "git" and _GIT_LOOKS.intersection(rest[:3])):
            return (program, *filter(str.isalpha, rest[:1]))
    return ()
