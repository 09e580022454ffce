"""What the assistant said, planned and claimed, and the questions that are still open."""

import re
from collections.abc import Iterator
from dataclasses import replace

from briefs.budget import Offer, Why
from briefs.claims import Doubt
from briefs.clean import counted
from briefs.session import Session
from briefs.shorten import Emphasis
from briefs.turns import closing_question, is_reply
from schemas.tools import SUBAGENT_TOOLS
from schemas.transcript import Entry

_FINDING, _SUBSTANTIAL = 80, 160  # characters
_STALE_AFTER_REQUESTS = 3
_MOST_REMARKS = 150
_MOST_REPLIES = 8
_PENDING_WORK = (
    r"(?im)^[ #*<\d.]{0,9}(?:pending|current[ _](?:work|plan)|in progress|remaining|(?:optional )?next steps?"
    r"|task_state)[^\n.]{0,30}$"
)
_TODO_MARKS = {"completed": "done", "in_progress": "in progress", "pending": "to do"}
_PLAN_VERDICTS = {"rejected": " The user refused it.", "pending": " Not approved yet.", "ok": " Approved."}


def assistant_offers(session: Session, users: list[Offer]) -> Iterator[Offer]:
    """`users` may hold some of the assistant's texts already, beside the user's answers."""
    for place, item in session.said.inherited:
        if item.section == "Assistant Interpretation":
            yield session.inherit(item, place)
    shown = {(each.item.turn, each.item.text) for each in users if each.item.provenance != "user_facts"}
    own = [*_summary(session), *_plan(session), *_replies(session), *_reports(session), *_todos(session)]
    own += _findings(session)
    own.sort(key=lambda offer: offer.item.turn or 0)
    yield from (offer for offer in own if (offer.item.turn, offer.item.text) not in shown)
    note = "A summary that a model wrote for this brief:"
    yield session.model_text(session.options.summary or "", None, note, Why.HANDED_OVER)


def _replies(session: Session) -> Iterator[Offer]:
    open_turns = session.stop.open_turns
    replies = list(filter(is_reply, session.history.entries[-4_000:]))
    closing = list({entry.turn: entry for entry in replies if entry.turn not in open_turns}.values())
    last = closing.pop() if closing and not open_turns else None
    earlier = [entry for entry in closing if len(entry.text) >= _SUBSTANTIAL][-_MOST_REPLIES:]
    for position, entry in enumerate(earlier):
        why = Why.REPLY if position >= len(earlier) - 2 else Why.BACKGROUND
        yield session.model_text(entry.text, entry.turn, "", why)
    if last:
        findings = [each for each in replies[:-1] if each.turn == last.turn and len(each.text) >= _FINDING]
        yield from _remarks(session, findings[-2 * _MOST_REPLIES :], "While it worked:", Why.BACKGROUND)
        yield session.model_text(last.text, last.turn, "Its last reply:", Why.LAST_WORDS)
    remarks = [entry for entry in replies if entry.turn in open_turns][-_MOST_REMARKS:]
    yield from _remarks(session, remarks, "What it said while it worked, in order:", Why.TURN)


def _remarks(session: Session, remarks: list[Entry], note: str, why: Why) -> Iterator[Offer]:
    """A turn's remarks share one label. Findings tend to be the longer ones, and the latest count most."""
    headings: dict[int, Offer] = {}
    for age, entry in zip(reversed(range(len(remarks))), remarks, strict=True):
        is_last = why == Why.TURN and not age
        offer = session.model_text(entry.text, entry.turn, "", Why.LAST_WORDS if is_last else why)
        offer.parent = headings.setdefault(entry.turn, session.model_text("", entry.turn, note, why))
        offer.worth = min(len(entry.text.encode()) / _SUBSTANTIAL, 2) + 8 / (4 + age)
        yield offer


def _reports(session: Session) -> Iterator[Offer]:
    """What subagents found is a model's view, though it comes as a tool's result."""
    steps = [step for step in session.history.steps[-200:] if step.turn in session.stop.open_turns]
    for step in [step for step in steps if step.call.name in SUBAGENT_TOOLS][-3:]:
        text, note = step.output, "A subagent reported:"
        if step.outcome != "ok":
            text, note = str(step.call.args.get("prompt") or ""), "It asked a subagent, and got no report:"
        yield session.model_text(text, step.turn, note, Why.REPLY)


def _findings(session: Session) -> Iterator[Offer]:
    """Only the last review's, without the label and the fence that they were sent in."""
    entries = reversed(session.history.entries[-4_000:])
    if (entry := next((each for each in entries if each.author == "reviewer"), None)) and _is_current(
        entry, session
    ):
        fenced = re.fullmatch(r"[^\n]*\n(`{3,})\n(.*)\n\1", entry.text, re.DOTALL)
        note = f"A reviewer's words, not the user's.{_since(entry, session)}"
        yield session.model_text(fenced[2] if fenced else entry.text, entry.turn, note, Why.FAILURE)


def _is_current(entry: Entry, session: Session) -> bool:
    later = [each for each in session.said.messages[-50:] if (each.turn or 0) > entry.turn]
    return sum(not (each.carried or each.answers) for each in later) <= _STALE_AFTER_REQUESTS


def _since(entry: Entry, session: Session) -> str:
    """A note on how many edits followed, since agents often forget to update a plan or a to-do list."""
    edits = session.work.edits_after(session.history.index_of(entry))
    return f" {counted(edits, 'edit')} came after it." if edits else ""


def _plan(session: Session) -> Iterator[Offer]:
    if plan := session.history.last("plan"):
        asked = [step for step in session.history.steps if (step.call.name, step.turn) == ("plan", plan.turn)]
        verdict = _PLAN_VERDICTS.get(asked[-1].outcome, "") if asked else ""
        note = f"A plan that an assistant wrote.{verdict}{_since(plan, session)}"
        why = Why.PLAN if _is_current(plan, session) else Why.BACKGROUND
        yield replace(session.model_text(plan.text, plan.turn, note, why), emphasis=Emphasis(4, 1))


def _todos(session: Session) -> Iterator[Offer]:
    entry = session.history.last("todos")
    todos = (entry and entry.todos) or []
    left = [todo for todo in todos if todo.status != "completed"]
    if not (entry and left and _is_current(entry, session)):
        return
    written = [step.call.args for step in session.history.steps if step.call.name == "write_todos"][-200:]
    lines = []
    for todo in left if todos[10:] else todos:
        created = next((args for args in written if todo in left and todo.text in args.values()), {})
        detail = f": {created['description']}" if created.get("description") else ""
        lines.append(f"- ({_TODO_MARKS[todo.status]}) {todo.text}{detail}")
    note = f"Its to-do list, as last updated.{_since(entry, session)}"
    yield replace(session.model_text("\n".join(lines), entry.turn, note, Why.STATE), worth=1)


def _summary(session: Session) -> Iterator[Offer]:
    """Compaction can swallow a request, so a summary's pending work may have to stand under the goal."""
    if not (entry := session.history.last("summary")):
        return
    text, request = entry.text.partition("\nSummary:\n")[2] or entry.text, session.goal.request
    came_later = request and request.place[0] < session.history.index_of(entry)
    if (not request or (came_later and session.stop.open_turns)) and not session.options.goal:
        start = heading.start() if (heading := re.search(_PENDING_WORK, text)) else 0
        note = "The work that was pending, by a later compaction summary. A model wrote it:"
        pending = session.model_text(text[start:], entry.turn, note, Why.PENDING, "User Goal")
        yield replace(pending, emphasis=Emphasis(6, 0) if heading else Emphasis(1, 3))
        text = text[:start]
    note = "The CLI's compaction summary. A model wrote it, and what it quotes is not verified:"
    yield session.model_text(text, entry.turn, note, Why.SUMMARY)


def question_offers(session: Session, doubts: list[Doubt]) -> Iterator[Offer]:
    stop = session.stop
    for doubt in doubts:
        why = Why.FAILURE if doubt.verdict == "Contradicted" else Why.STATE
        note = f"{doubt.verdict}: {doubt.reason}."
        offer = session.model_text(doubt.claim, doubt.turn, note, why, "Open Questions")
        offer.item.provenance, offer.worth = "unverified_assumption", 2
        yield offer
    asked = closing_question(session.history.turn(stop.turn).reply) if stop.state == "waiting" else ""
    if stop.step and stop.step.call.name == "ask_user":
        asked = session.history.entries[stop.step.index].text
    note = "Asked of the user, and not answered:"
    yield session.model_text(asked, stop.turn, note, Why.QUESTION, "Open Questions")
    last_run = max((run.step.index for run in session.work.runs), default=-1)
    last_typed = max((each.place[0] for each in session.said.messages if not each.carried), default=-1)
    for place, item in session.said.inherited:
        if item.provenance != "unverified_assumption":
            is_open = item.section == "Open Questions" and last_typed < place[0]
        else:  # with no turn, it is a line that had no label, or a brief that lost its layout
            is_open = item.section != "Suggested Next Step" if item.turn is None else last_run < place[0]
        if is_open:
            yield session.inherit(replace(item, section="Open Questions"), place, Why.QUESTION)
