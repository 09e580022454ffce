"""What the assistant thought and claimed, and the questions that are still open."""

from collections.abc import Iterator
from dataclasses import replace

from briefs import wording
from briefs.budget import Offer, Rank
from briefs.claims import Doubt
from briefs.goal import Goal
from briefs.session import LAST, Session
from briefs.turns import closing_question, is_reply
from briefs.user_sections import PROPOSAL
from schemas.brief import BriefItem, Section
from schemas.tools import SUBAGENT_TOOLS
from schemas.transcript import Entry

_SUBSTANTIAL = 160
_STALE_AFTER_TURNS = 3


def _offer(
    session: Session,
    text: str,
    turn: int | None,
    note: str,
    rank: float,
    *,
    first: float = 120,
    most: float = 600,
    growth: float = Rank.SPARE,
    section: Section = "Assistant Interpretation",
) -> Offer:
    item = BriefItem(
        section=section,
        provenance="assistant_interpretation",
        text=session.clean.text(text),
        turn=turn,
        note=note,
    )
    return Offer(
        item, rank, order=LAST + (LAST if turn is None else turn), first=first, most=most, growth=growth
    )


def _last(session: Session, kind: str) -> Entry | None:
    return next((entry for entry in reversed(session.history.entries) if entry.kind == kind), None)


def assistant_offers(session: Session, goal: Goal, shown: set[str]) -> Iterator[Offer]:
    """`shown` are the assistant's texts that already stand beside the user's answers."""
    budget = session.options.budget
    thread = [message.turn for message in (*goal.roots, goal.request) if message and not message.carried]
    thread_start = min((turn for turn in thread if turn is not None), default=0)
    if summary := session.options.summary:
        note = "A summary that a model wrote for this brief:"
        yield _offer(session, summary, None, note, Rank.ESSENTIAL - 1, first=budget * 0.2, most=budget)
    yield from (offer for offer in _replies(session, thread_start) if offer.item.text not in shown)
    if (plan := _last(session, "plan")) and plan.text.strip():
        yield _plan(session, plan, thread_start)
    if (todos := _last(session, "todos")) and todos.turn >= min(thread_start, session.stop.turn - 1):
        marks = {"completed": "done", "in_progress": "in progress", "pending": "to do"}
        left = [todo for todo in todos.todos or () if todo.status != "completed"]
        if left and session.stop.turn - todos.turn <= _STALE_AFTER_TURNS + len(goal.after):
            listed = left if len(todos.todos or ()) > 10 else todos.todos or []
            text = "\n".join(f"- ({marks[todo.status]}) {todo.text}" for todo in listed)
            yield _offer(
                session, text, todos.turn, "Its to-do list, as last updated:", Rank.USEFUL + 6, first=200
            )
    if (compacted := _last(session, "summary")) and compacted.text.strip():
        note = "The CLI's compaction summary. A model wrote it, and what it quotes is not verified:"
        text = compacted.text.partition("\nSummary:\n")[2] or compacted.text
        yield _offer(
            session,
            text,
            compacted.turn,
            note,
            Rank.SPARE + 2,
            first=200,
            growth=Rank.SPARE - 1,
            most=budget / 2,
        )
    step = session.stop.step
    if step and step.call.name in SUBAGENT_TOOLS and (prompt := step.call.args.get("prompt")):
        yield _offer(
            session,
            str(prompt),
            step.turn,
            "What it asked of a subagent, which had not answered:",
            Rank.SPARE + 3,
        )
    for order, item in session.said.inherited:
        if item.section == "Assistant Interpretation" and not item.note.startswith(PROPOSAL):
            rank = Rank.SPARE + 1 if session.history.steps else Rank.USEFUL
            yield Offer(
                inherit(item, session), rank + order / LAST, order=order, first=120, growth=Rank.LEFTOVER
            )


def inherit(item: BriefItem, session: Session) -> BriefItem:
    return replace(item, text=session.clean.text(item.text), note=session.clean.text(item.note))


def _replies(session: Session, thread_start: int) -> Iterator[Offer]:
    last = next(filter(is_reply, reversed(session.history.entries)), None)
    if last is None:
        return
    budget = session.options.budget
    closed = session.history.turn(last.turn).finished
    note = "Its last reply:" if closed else "Its last words, in a turn that it did not finish:"
    yield _offer(
        session, last.text, last.turn, note, Rank.USEFUL + 5, growth=Rank.SPARE + 5, most=budget * 0.6
    )
    wanted = not closed or len(last.text) < _SUBSTANTIAL
    if not closed:  # what it had found out so far
        notes = [
            e for e in session.history.entries[-400:] if is_reply(e) and e.turn == last.turn and e is not last
        ]
        for entry in [each for each in notes if len(each.text) >= _SUBSTANTIAL][-2:]:
            yield _offer(session, entry.text, entry.turn, "Earlier in that turn:", Rank.SPARE + 4, most=300)
    shown = 0
    for number, turn in reversed(session.history.turns.items()):
        if shown == 3 or (number < thread_start and not wanted) or last.turn - number > 20:
            break
        if turn.finished and turn.reply is not last.text and len(turn.reply) >= _SUBSTANTIAL:
            if wanted:
                yield _offer(
                    session,
                    turn.reply,
                    number,
                    "Its last substantial reply:",
                    Rank.USEFUL,
                    growth=Rank.SPARE + 3,
                )
            elif not turn.edited:  # a report of edits would be out of date
                yield _offer(
                    session,
                    turn.reply,
                    number,
                    "An earlier conclusion:",
                    Rank.LEFTOVER + 5 - shown,
                    most=250,
                    growth=Rank.LEFTOVER,
                )
            wanted, shown = False, shown + 1


def _plan(session: Session, plan: Entry, thread_start: int) -> Offer:
    steps = [step for step in session.history.steps if step.call.name == "plan"]
    verdicts = {
        "rejected": "The user did not accept it.",
        "pending": "It is not approved yet.",
        "ok": "The user approved it.",
    }
    verdict = verdicts.get(steps[-1].outcome, "") if steps and steps[-1].turn == plan.turn else ""
    since = session.stop.turn - plan.turn
    note = " ".join(
        filter(
            None,
            ["A plan that an assistant wrote.", verdict, f"It is {since} turns old." if since > 1 else ""],
        )
    )
    if plan.turn < thread_start and since > _STALE_AFTER_TURNS:
        return _offer(session, plan.text, plan.turn, note, Rank.SPARE, first=70, most=70)
    return _offer(
        session,
        plan.text,
        plan.turn,
        note,
        Rank.USEFUL + 4,
        first=200,
        most=session.options.budget / 2,
        growth=Rank.SPARE + 4,
    )


def question_offers(session: Session, doubts: list[Doubt]) -> Iterator[Offer]:
    stop = session.stop
    for position, doubt in enumerate(doubts):
        item = BriefItem(
            section="Open Questions",
            provenance="unverified_assumption",
            text=session.clean.text(doubt.claim),
            turn=doubt.turn,
            note=f"{doubt.verdict}: {doubt.reason}.",
        )
        rank = Rank.FAILURE if doubt.verdict == "Contradicted" and position < 2 else Rank.ESSENTIAL
        yield Offer(item, rank - position / 10, order=LAST + doubt.turn, first=80)
    if stop.step and stop.step.call.name == "ask_user":
        asked = session.history.entries[stop.step.index].text
        yield _offer(
            session,
            asked,
            stop.turn,
            "Asked of the user, and not answered:",
            Rank.ESSENTIAL + 7,
            section="Open Questions",
            first=200,
        )
    elif stop.state == "waiting" and (asked := closing_question(session.history.turn(stop.turn).reply)):
        yield _offer(
            session,
            asked,
            stop.turn,
            "Asked of the user, and not answered yet:",
            Rank.ESSENTIAL + 7,
            section="Open Questions",
            first=200,
        )
    yield from _passed_over(session)
    for order, item in session.said.inherited:
        settled = (
            item.provenance == "unverified_assumption"
            and item.note.partition(":")[0] in _VERDICTS
            and session.work.runs
        )
        if (item.section == "Open Questions" and not settled) or (
            item.provenance == "unverified_assumption" and item.section in _USERS
        ):
            copy = replace(inherit(item, session), section="Open Questions")
            copy.note = copy.note.replace("not answered yet", "not answered then")
            yield Offer(copy, Rank.USEFUL, order=order, first=120)


_VERDICTS = ("Contradicted", "Never run", "Out of date", "Unconfirmed")
_USERS = ("User Goal", "User-Provided Context", "Constraints And Preferences")


def _passed_over(session: Session) -> Iterator[Offer]:
    """Questions that the next message did not take up."""
    found = 0
    for message in reversed(session.said.messages[-20:]):
        before = message.prompted_by
        if not before or message.kind == "answer" or not (asked := closing_question(before.text)):
            continue
        answered = wording.agrees(message.text) or wording.declines(message.text) or len(message.text) < 30
        about = wording.topics(asked)
        if (
            answered
            or len(about) < 3
            or (
                about & wording.topics(message.text[:2000])
                and len(about & wording.topics(message.text[:2000])) >= len(about) / 10
            )
        ):
            continue
        note = "Asked of the user, whose next message seems not to answer it:"
        yield _offer(
            session,
            asked,
            before.turn,
            note,
            Rank.STATEMENT - 1 - found,
            section="Open Questions",
            first=100,
            most=150,
        )
        if (found := found + 1) == 2:
            return
