"""How things stood at the end, by the tools and git: changes, commits, checks, and calls that did not run."""

import re
from collections.abc import Iterator

from briefs.budget import Offer, Why, fact
from briefs.calls import call_offers
from briefs.checks import Run
from briefs.clean import counted
from briefs.outputs import telling_lines
from briefs.session import Session
from briefs.tokens import abridged
from briefs.turns import describe
from schemas.tools import BOOKKEEPING_TOOLS

_COMMIT = r"\[[^\s\]]{1,200}(?: \(root-commit\))? ([0-9a-f]{7,40})\] (.*)"
_PULL_REQUEST = r"https://\S+/(?:pull|merge_requests)/\d+"
_BRANCH = (
    r"(?m)^(?:(?:Switched to (?:a new )?branch|Already on) '|On branch |## (?=\S+\.\.\.)"
    r"|\[(?=\S+ [0-9a-f]{7,40}\]))([^\s']+?)(?:['\s]|\.\.\.|$)"
)


def observed_offers(session: Session) -> list[Offer]:
    runs = session.work.latest_runs()
    calls = call_offers(session, {run.step for run in runs if run.verdict != "passed"})
    offers = [*_inherited(session), *calls, *_error(session), *_rejections(session), *_checks(session, runs)]
    return [*offers, *_commits(session), *_changes(session), *_branch(session), *_instructions(session)]


def _inherited(session: Session) -> Iterator[Offer]:
    """What earlier briefs observed, except the checks that were run again since."""
    for place, item in session.said.inherited:
        if item.section == "Observed Work" and item.turn is not None:
            runs = (run for run in session.work.runs[-50:] if run.step.index > place[0])
            if not any(session.clean.code(run.command, 200) in item.text for run in runs):
                yield session.inherit(item, place, None if "\n" in item.text else Why.STATE)


def _checks(session: Session, runs: list[Run]) -> Iterator[Offer]:
    last_of_kind = {check.kind: run for run in runs for check in run.checks}
    for run in runs:
        edits = session.work.edits_after(run.step.index)
        since = f"; {counted(edits, 'edit')} came after" if edits else ""
        stands = run.verdict == "failed" and run in last_of_kind.values()
        size = session.output_size / (1 if stands else 4)
        lines = telling_lines(session.clean.text(run.step.output), size) if run.verdict != "passed" else []
        text = "\n".join([f"Check: {run.outcome(session.clean)}{since}.", *lines])
        yield fact(text, Why.FAILURE if stands else Why.STATE, run.step.turn)


def _error(session: Session) -> Iterator[Offer]:
    error = session.history.last("error")
    if error and error.text.strip() and session.stop.state == "cut off" and error.turn == session.stop.turn:
        yield fact(f"The turn's last error:\n{abridged(session.clean.text(error.text), 200)}")


def _rejections(session: Session) -> Iterator[Offer]:
    latest = {step.call.summary: step for step in session.history.steps if step.outcome in ("ok", "rejected")}
    rejected = [step for step in latest.values() if step.outcome == "rejected"]
    for step in [step for step in rejected if step.call.name not in BOOKKEEPING_TOOLS][-4:]:
        text = f"Not done: the {describe(step.call, session.clean)} was rejected."
        for entry in session.history.entries[step.index : step.index + 3]:
            if (entry.author, entry.kind, entry.in_reply_to) == ("unknown", "feedback", step.call.id):
                reason = abridged(session.clean.text(entry.text), 200)
                text += f" The session does not say whether the user or a program gave the reason:\n{reason}"
        yield fact(text, turn=step.turn)


def _commits(session: Session) -> Iterator[Offer]:
    clean, git = session.clean, session.work.git[-50:]
    commits: list[tuple[str, int]] = []
    for step, actions in git:
        command = step.call.command or ""
        if "commit" in actions and "nothing to commit" not in step.output:
            made = re.search(_COMMIT, step.output)
            subject = re.search(r"""-[a-z]?m ["']?(?:\$\(cat <<\S+\n)?([^"'\n]+)""", command)
            del commits[len(commits) - ("--amend" in command) :]
            commits.append((" ".join(made.groups()) if made else subject[1] if subject else "…", step.turn))
        if "create" in actions and (opened := re.search(_PULL_REQUEST, step.output)):
            yield fact(f"Opened {clean.code(opened[0])}.", turn=step.turn)
    if commits:
        names = ", ".join(f"{clean.code(name, 100)} (turn {turn})" for name, turn in commits[-3:])
        earlier = f", and {len(commits) - 3} before these" if commits[3:] else ""
        pushes = [step.turn for step, actions in git if "push" in actions]
        pushed = f" It last ran `git push` in turn {pushes[-1]}." if pushes else ""
        yield fact(f"Committed: {names}{earlier}.{pushed}", turn=commits[-1][1])


def _changes(session: Session) -> Iterator[Offer]:
    clean, changes, git = session.clean, session.work.changes, session.workspace.git
    committed = max((step.index for step, actions in session.work.git if "commit" in actions), default=None)
    newest = list(reversed(changes))
    since = [path for path in newest if committed is None or changes[path].index > committed]
    lead = "Changed, with no commit in this session" if committed is None else "Changed since its last commit"
    for paths, words, most in (newest[len(since) :], "Changed before its last commit", 8), (since, lead, 15):
        if paths:
            yield fact(f"{words}: {clean.path_list(paths, most)}.", turn=changes[paths[0]].turn)
    if not changes and session.history.steps:
        yield fact("The session records no edit to a file.")
    told = " ".join(item.text for _, item in session.said.inherited if item.turn is not None)
    dirty = git.dirty if git else ()
    if others := [path for path in dirty if path not in changes and f"`{path}`" not in told]:
        yield fact(f"Also uncommitted, with no edit to them on record: {clean.path_list(others, 8)}.")


def _branch(session: Session) -> Iterator[Offer]:
    clean, git = session.clean, session.workspace.git
    then, source = session.transcript.branch, "The CLI noted"
    for step, _ in session.work.git[-50:]:
        if shown := re.findall(_BRANCH, step.output):
            then, source = shown[-1], f"In turn {step.turn} git showed"
    facts = []
    if git:
        branch = f"Branch {clean.code(git.branch)}" if git.branch else "Detached HEAD"
        state = f"{counted(len(git.dirty), 'file')} uncommitted" if git.dirty else "nothing uncommitted"
        facts.append(f"{branch}{f' at {git.head}' if git.head else ''} now, with {state}.")
    if then not in (None, "", "HEAD", git and git.branch):
        facts.append(f"{source} the branch {clean.code(str(then))}.")
    yield fact(" ".join(facts), Why.FRAME)


def _instructions(session: Session) -> Iterator[Offer]:
    if files := session.workspace.unloaded_files:
        reader = session.workspace.target_label
        unloaded = f"{reader} does not load by itself" if reader else "the next agent may not load"
        names = session.clean.path_list(list(files), 5)
        yield fact(f"Read the project's instructions in {names}, which {unloaded}.", Why.FRAME)
