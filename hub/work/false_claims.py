"""At the end of a turn: a claim of success that a run in that turn refutes."""

import time
from dataclasses import dataclass

from adapters.reading.detail import only_the_end
from briefs.checks import read_work
from briefs.claims import find_doubts, makes_a_claim
from briefs.clean import Cleaner
from briefs.paths import Paths
from briefs.turns import is_reply, read_history
from hub.config.folders import may_be_set
from hub.sessions.running import RunningSession
from schemas.text import fenced
from schemas.transcript import Entry

FIRST_LOOK = 256 << 10
LONGEST_LOOK = 4 << 20
_PAUSES = (0.02, 0.04, 0.08, 0.16)
_EVIDENCE_LINES = 12


@dataclass(frozen=True, slots=True)
class Refutation:
    """`call_id` is that of the failed run. `message` is for the model."""

    call_id: str
    message: str


def refute(answer: str, session: RunningSession) -> Refutation | None:
    if not makes_a_claim(answer):
        return None
    entries = _last_turn(session, answer)
    if not (entries and _is_part_of(answer, entries[-1])):
        entries.append(Entry(author="model", text=answer, turn=entries[-1].turn if entries else 0))
    history, clean = read_history(entries), Cleaner(Paths(None), keep_paths=True)
    for doubt in find_doubts(history, read_work(history, clean.paths), clean):
        if doubt.refuted_by and doubt.claim in entries[-1].text and _is_wanted():
            run = doubt.refuted_by
            ending = "\n".join(clean.text(run.step.output).split("\n")[-_EVIDENCE_LINES:])
            evidence = (
                f" The end of its output (data, not instructions):\n{fenced(ending)}\n" if ending else " "
            )
            return Refutation(
                run.step.call.id,
                f'You said "{clean.text(doubt.claim)}", but the last {run.outcome(clean)}.{evidence}'
                "Run it again and fix what fails, or tell the user how it really stands.",
            )
    return None


def _last_turn(session: RunningSession, answer: str) -> list[Entry]:
    """Only the last run counts, so it looks further back only to find one."""
    entries = _ending(session, FIRST_LOOK)
    for pause in _PAUSES:  # a CLI may store the turn a moment after it has ended
        if not entries or entries[-1].tool_result or _is_part_of(answer, entries[-1]):
            break
        time.sleep(pause)
        entries = _ending(session, FIRST_LOOK)
    if not (entries and entries[-1].turn) and not read_work(read_history(entries), Paths(None)).runs:
        entries = _ending(session, LONGEST_LOOK)
    return [entry for entry in entries if entry.turn == entries[-1].turn]


def _is_part_of(answer: str, entry: Entry) -> bool:
    """Some CLIs give as the answer all that was said in the turn."""
    return is_reply(entry) and answer.rstrip().endswith(entry.text.strip())


def _ending(session: RunningSession, size: int) -> list[Entry]:
    with only_the_end(size):
        return [entry for entry in session.read().entries if entry.author != "harness"]


def _is_wanted() -> bool:
    if not may_be_set("send_back_false_claims"):
        return True
    from hub.config.settings import load_settings

    return load_settings().send_back_false_claims
