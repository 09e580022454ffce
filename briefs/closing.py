"""aahub's own words: the opening, the suggested next step and the notes on the source."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC

from briefs.budget import Offer, Rank
from briefs.carry import short_name
from briefs.claims import Doubt
from briefs.clean import counted
from briefs.goal import Goal
from briefs.render import safe_name
from briefs.session import LAST, Session
from schemas.brief import BriefItem
from schemas.transcript import is_prompt


def session_id(session: Session) -> str:
    return safe_name(session.clean.text(f"{session.transcript.agent}:{session.transcript.id}"))


def opening(session: Session) -> str:
    source = session.workspace.source_label or safe_name(session.transcript.agent)
    start = f"You are taking over from {source}."
    if session.options.known_to:
        start = (
            f"The work went on in {source}. This is only what happened since you left it; all that the user "
            "told you before still holds."
        )
    lines = [
        f"{start} Only `user_facts` are the user's words; where two differ, the later turn wins.",
        session.stop.sentence,
    ]
    if any(message.carried for message in session.said.messages):
        lines.append(
            "Items marked with another session came in an earlier brief. Each section lists the oldest first."
        )
    if record := session.options.record:
        lines.append(f"The whole session is in `{record}`. Search it; each turn starts with `## Turn N`.")
    return "\n".join(lines)


def next_step(session: Session, goal: Goal, doubts: list[Doubt]) -> Iterator[Offer]:
    stop, work, git = session.stop, session.work, session.workspace.git
    steps = []
    if git.dirty if git else work.changes:
        steps.append("Read `git status` and `git diff`, and keep any uncommitted work.")
    if session.options.goal:
        steps.append("Work on the goal above.")
    elif stop.state == "waiting":
        steps.append("Get the user's answer before going on.")
    elif stop.step and stop.step.outcome == "rejected":
        steps.append("The user stopped the last call: do not repeat it unasked. Ask how they want to go on.")
    elif stop.state == "finished":
        unproven = work.failing or doubts
        steps.append(
            "The last turn ended, but check its result before relying on it."
            if unproven
            else "The last turn ended, so do not redo it. Ask the user what is next, unless they have said."
        )
    else:
        steps.append(
            "Take up the latest request where it stopped."
            if goal.request
            else "Go on with the work where it stopped."
        )
    if stop.in_plan_mode:
        steps.append("The session was in plan mode, so propose a plan before editing.")
    last = [run for kind in ("test", "build", "lint") if (run := work.last_run(kind))]
    stale = [run for run in last if run.verdict == "unknown" or work.edits_after(run.step.index)]
    if commands := list(
        dict.fromkeys(session.clean.code(run.bare_command) for run in [*work.failing[-2:], *stale])
    ):
        steps.append(f"Checks that failed, or are unconfirmed or out of date: {', '.join(commands[:3])}.")
    texts = [
        (f"From aahub, not from the user: {steps[0][0].lower()}{' '.join(steps)[1:]}", Rank.ESSENTIAL + 3)
    ]
    if target := session.workspace.target_label:
        how = (
            f"To continue in {target}: work in the same project folder, with your own tools. Tool names "
            "above may be "
            "the last agent's, and its approvals do not carry over."
        )
        is_open = session.options.known_to or session.options.is_delivered
        if not is_open and session.workspace.is_stored and session.workspace.target_has_ui:
            how += (
                f" `aahub handoff {_ref(session)} --to {safe_name(session.options.target or '')}` opens it "
                "with this brief."
            )
        texts.append((how, Rank.ESSENTIAL))
    for text, rank in texts:
        yield Offer(
            BriefItem(section="Suggested Next Step", provenance="unverified_assumption", text=text),
            rank,
            order=LAST,
        )


def _ref(session: Session) -> str:
    if not (ref := session.workspace.ref):
        return session_id(session)
    ref = session.clean.code(ref, 300).strip("`")
    return f'"{ref}"' if " " in ref else ref


def _note(text: str) -> BriefItem:
    return BriefItem(section="Source Notes", provenance="observed", text=text)


def source_notes(session: Session) -> Iterator[Offer]:
    transcript, clean, entries = session.transcript, session.clean, session.history.entries
    agent = session.workspace.source_label or safe_name(transcript.agent)
    facts = [f"{agent} {safe_name(clean.text(transcript.version or ''))}".strip()]
    facts += [f"model {clean.code(transcript.model, 60)}"] if transcript.model else []
    facts.append(counted(sum(map(is_prompt, transcript.entries)), "turn"))
    facts += (
        [f"last active {transcript.updated_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"]
        if transcript.updated_at
        else []
    )
    text = f"{', '.join(facts)}."
    if transcript.is_subagent:
        text += " This is a subagent's session."
    if transcript.cwd and not session.workspace.folder_found:
        text += " The project folder was not found, so git facts come from the session."
    yield Offer(_note(text), Rank.ESSENTIAL + 1, order=LAST)
    attached = list(
        dict.fromkeys(
            f"{clean.path(name)} (turn {entry.turn})" for entry in entries for name in entry.attachments or ()
        )
    )
    if attached:
        more = f" and {len(attached) - 8} earlier" if len(attached) > 8 else ""
        yield Offer(
            _note(f"Attachments, not included: {', '.join(attached[-8:])}{more}."), Rank.USEFUL, order=LAST
        )
    if earlier := [brief.session_id for brief in session.said.briefs if brief.session_id]:
        names = ", ".join(clean.code(name) for name in list(dict.fromkeys(earlier))[-3:] if short_name(name))
        yield Offer(_note(f"This session was given a brief of {names}."), Rank.USEFUL, order=LAST)
    if transcript.warnings:
        yield Offer(
            _note(
                "Reading the session gave "
                f"{counted(len(transcript.warnings), 'warning')}:\n{clean.text(transcript.warnings[0])[:200]}"
            ),
            Rank.USEFUL - 2,
            order=LAST,
        )


def redacted(session: Session) -> str:
    kinds = Counter(session.clean.secrets.values())
    return ", ".join(f"{kind} ({count})" for kind, count in sorted(kinds.items()))


def turn_ranges(turns: list[int], limit: int = 8) -> str:
    ranges: list[list[int]] = []
    for turn in sorted(set(turns)):
        if ranges and ranges[-1][1] == turn - 1:
            ranges[-1][1] = turn
        else:
            ranges.append([turn, turn])
    names = [str(first) if first == last else f"{first}-{last}" for first, last in ranges]
    if len(names) > limit:
        return f"{len(set(turns))} turns from {ranges[0][0]} to {ranges[-1][1]}"
    return f"turn{'s' if len(set(turns)) > 1 else ''} {', '.join(names)}"


def last_note(session: Session, left_out: list[str], rules_lost: int) -> BriefItem:
    """The one note that is always there, since a reader must know that something is missing."""
    text = f"Warning: {counted(rules_lost, 'rule')} of the user's did not fit. " if rules_lost else ""
    if secrets := redacted(session):
        text += f"Redacted: {secrets}. "
    text += f"Left out: {'; '.join([*left_out, 'other replies and tool output'])}."
    if session.workspace.is_stored:
        text += f" To read a turn: `aahub sessions show {_ref(session)} --turn N`."
    return _note(text)
