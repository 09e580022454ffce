"""aahub's own words: the opening, the suggested next step and the notes on the source."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC
from itertools import groupby

from briefs.budget import Chosen, Offer, Why, fact
from briefs.claims import Doubt
from briefs.clean import counted
from briefs.kept import is_kept
from briefs.render import ENDING, safe_name
from briefs.session import Session
from briefs.tokens import abridged
from schemas.brief import BriefItem

HOW_TO_READ = "Only `user_facts` are the user's words; where two differ, the later turn wins."


def opening(session: Session) -> str:
    source = session.workspace.source_label or safe_name(session.transcript.agent)
    start = f"You are taking over from {source}."
    if session.options.known_to:
        start = f"The work went on in {source}. This is only what happened since you left it; all that the "
        start += "user told you before still holds."
    lines = [f"{start} {HOW_TO_READ}", session.stop.sentence]
    if any(message.carried for message in session.said.messages):
        lines.append("An item that names another session came in its brief, and tells how things stood then.")
    if record := session.options.record:
        lines.append(f"The whole session is in `{record}`. Search it; each turn starts with `## Turn N`.")
    return "\n".join(lines)


def next_step(session: Session, doubts: list[Doubt]) -> Iterator[Offer]:
    stop, work, git, options = session.stop, session.work, session.workspace.git, session.options
    if options.goal:
        text = "work on the goal above."
    elif stop.state == "waiting":
        text = "get the user's answer before going on."
    elif stop.step and stop.step.outcome == "rejected":
        text = "the user stopped the last call, so do not repeat it unasked. Ask how they want to go on."
    elif stop.state == "cut off":
        text = "go on from where it stopped."
    elif session.goal.unfinished:
        text = "find out what is left of the request that is marked unfinished, and go on with it."
    elif stop.state == "unsure":
        text = "see from its last words and calls if the turn was done. If so, ask the user what is next."
    elif doubts or any(run.verdict == "failed" for run in work.runs[-1:]):
        text = "the last turn ended, but check its result before relying on it."
    else:
        text = "the last turn ended, so do not redo it. Ask the user what is next, unless they have said."
    if stop.in_plan_mode:
        text += " It was in plan mode, so propose a plan before editing."
    if git.dirty if git else (work.changes or session.said.briefs):
        text += " Read `git status` and `git diff` first, and keep uncommitted work."
    yield _suggestion(f"From aahub, not the user: {text}")
    if target := session.workspace.target_label:
        text = f"To continue in {target}: use your own tools in the same folder. Approvals do not carry over."
        is_open = options.known_to or options.is_delivered
        if not is_open and session.workspace.target_has_ui and (ref := _ref(session)):
            text += f" `aahub handoff {ref} --to {safe_name(options.target or '')}` opens it with this brief."
        yield _suggestion(text)


def _suggestion(text: str) -> Offer:
    item = BriefItem(section="Suggested Next Step", provenance="unverified_assumption", text=text)
    return Offer(item, Why.FRAME)


def _ref(session: Session) -> str | None:
    """The session's name as a shell takes it, unless that would give a secret or a private path away."""
    ref = session.workspace.ref or f"{session.transcript.agent}:{session.transcript.id}"
    if not session.workspace.is_stored or session.clean.text(ref) != ref or re.search(r"[`$\"\n]", ref):
        return None
    return ref if re.fullmatch(r"[\w./:~-]+", ref) else f'"{ref}"'


def _note(text: str) -> Offer:
    return fact(text, section="Source Notes")


def source_notes(session: Session) -> Iterator[Offer]:
    transcript, clean, entries = session.transcript, session.clean, session.history.entries
    agent = session.workspace.source_label or safe_name(transcript.agent)
    facts = [f"{agent} {safe_name(clean.text(transcript.version or ''))}".strip()]
    facts += [clean.code(transcript.model, 60)] if transcript.model else []
    facts += ["a subagent's session"] if transcript.is_subagent else []
    if transcript.updated_at:
        facts.append(f"last active {transcript.updated_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC")
    missing = transcript.cwd and not session.workspace.folder_found
    yield _note(f"{', '.join(facts)}.{' Its folder is not here.' if missing else ''}")
    attached = {
        f"{clean.path(name)} (turn {each.turn})": 0 for each in entries for name in each.attachments or ()
    }
    if attached:
        more = f" and {len(attached) - 4} earlier" if len(attached) > 4 else ""
        yield _note(f"Attachments, not included: {', '.join(list(attached)[-4:])}{more}.")
    if earlier := list(dict.fromkeys(brief.session_id for brief in session.said.briefs if brief.session_id)):
        yield _note(f"This session was given a brief of {', '.join(map(clean.code, earlier[-3:]))}.")
    if warnings := transcript.warnings:
        first = abridged(clean.text(warnings[0]), 200)
        yield _note(f"Reading it gave {counted(len(warnings), 'warning')}:\n{first}")


def redacted(session: Session) -> str:
    kinds = Counter(session.clean.secrets.values())
    return ", ".join(f"{kind} ({count})" for kind, count in sorted(kinds.items()))


def turn_ranges(turns: Collection[int]) -> str:
    runs = [[turn for _, turn in run] for _, run in groupby(enumerate(sorted(turns)), lambda n: n[1] - n[0])]
    if len(runs) > 8:
        return f"{len(turns)} turns from {min(turns)} to {max(turns)}"
    names = (f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"turn{'s' * (len(turns) > 1)} {', '.join(names)}"


def omissions(session: Session, offers: list[Offer], chosen: Chosen, missed: list[Offer]) -> list[str]:
    """`missed` are the user's texts that are not there whole."""
    cut = {each.item.turn or 0 for each in missed if not (each.item.origin or is_kept(each.item))}.union(
        session.said.thinned
    )
    kept = {
        each.item.turn for each in chosen if each.item.provenance == "user_facts" and not each.item.origin
    }
    gone = {turn for turn in cut if turn not in kept}
    inherited = sum(bool(offer.item.origin) for offer in missed)
    remarks = sum(offer.why == Why.TURN and offer not in chosen for offer in offers)
    start, resent = session.options.from_turn or 0, set(session.said.resent)
    texts = {
        f"all before turn {start}": start > 1,
        f"the user's messages of {turn_ranges(gone)}": gone,
        f"parts of {turn_ranges(cut - gone)}": cut - gone,
        f"all or part of {counted(inherited, 'message')} from an earlier brief": inherited,
        f"{counted(remarks, 'remark')} of the unfinished turn": remarks,
        f"{turn_ranges(resent)} (sent twice)": resent,
    }
    return [text for text, applies in texts.items() if applies]


def last_note(session: Session, left_out: list[str], rules_lost: int) -> BriefItem:
    """The one note that is always there, since a reader must know that something is missing."""
    text = f"Warning: {counted(rules_lost, 'rule')} of the user's did not fit. " if rules_lost else ""
    if secrets := redacted(session):
        text += f"Redacted: {secrets}. "
    text += f"Left out: {'; '.join([*left_out, 'other replies and tool output'])}."
    if not session.options.record and (ref := _ref(session)):
        text += f" To read a turn: `aahub sessions show {ref} --turn N`."
    return replace(_note(f"{text} {ENDING}").item, why=Why.FRAME.value)
