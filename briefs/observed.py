"""What the tools and git show: changes, commits, checks, and calls that did not run."""

import re
from collections.abc import Iterator

from briefs.assistant_sections import inherit
from briefs.budget import Offer, Rank
from briefs.checks import Run, failure_lines, outcome, since
from briefs.clean import counted
from briefs.session import LAST, Session
from briefs.turns import Step, describe
from schemas.brief import BriefItem
from schemas.tools import EDIT_TOOLS

_FAILING, _CHANGED, _NOT_DONE = "Still failing when last run", "Changed", "Not done"
_WORTH_CARRYING = (_FAILING, _CHANGED, _NOT_DONE, "Committed", "Opened", "It wrote a plan")


def _fact(text: str, rank: float, turn: int | None = None) -> Offer:
    return Offer(
        BriefItem(section="Observed Work", provenance="observed", text=text, turn=turn), rank, order=LAST
    )


def observed_offers(session: Session) -> Iterator[Offer]:
    for position, offer in enumerate(_facts(session)):
        offer.order += position if offer.order == LAST else 0
        yield offer


def _facts(session: Session) -> Iterator[Offer]:
    yield from _inherited(session)
    yield from _ending(session)
    yield from _changes(session)
    yield from _git(session)
    yield from _runs(session)
    yield from _rejections(session)
    if files := session.workspace.unloaded_files:
        reader = session.workspace.target_label
        unloaded = (
            f"which {reader} does not load by itself" if reader else "which the next agent may not load"
        )
        yield _fact(
            f"Read the project's instructions in {session.clean.path_list(list(files), 5)}, {unloaded}.",
            Rank.ESSENTIAL + 1,
        )


def _inherited(session: Session) -> Iterator[Offer]:
    for order, item in session.said.inherited:
        rerun = item.text.startswith(_FAILING) and any(
            session.clean.code(run.command) in item.text for run in session.work.runs[-50:]
        )
        if item.section == "Observed Work" and item.text.startswith(_WORTH_CARRYING) and not rerun:
            copy = inherit(item, session)
            if item.text.startswith(_FAILING) and session.work.runs:
                copy.text = copy.text.replace(
                    _FAILING, "Failed in that session, and not run since in this form", 1
                )
            yield Offer(copy, Rank.USEFUL + 1, order=order)


def _ending(session: Session) -> Iterator[Offer]:
    stop, clean = session.stop, session.clean
    if stop.state != "cut off":
        return
    errors = [
        entry for entry in session.history.entries[-10:] if entry.kind == "error" and entry.turn == stop.turn
    ]
    if errors and errors[-1].text.strip():
        yield _fact(
            f"The turn ended with this error:\n{clean.text(errors[-1].text)[:200]}", Rank.USEFUL, stop.turn
        )
    steps = [step for step in session.history.steps if step.turn == stop.turn]
    if (
        stop.step
        and stop.step.outcome != "rejected"
        and (stop.step.call.command or stop.step.call.name in EDIT_TOOLS)
    ):
        yield _fact(
            f"The {describe(stop.step.call, clean)} has no result: it may have run in part.",
            Rank.USEFUL + 2,
            stop.turn,
        )
    read = [path for step in steps if step.outcome == "ok" for path in _files_read(step)]
    if read:
        yield _fact(
            f"Read in the unfinished turn: {clean.path_list(list(dict.fromkeys(read)), 10)}.",
            Rank.USEFUL - 1,
            stop.turn,
        )


def _files_read(step: Step) -> list[str]:
    if step.call.name == "read_file":
        return step.call.paths
    shown = re.match(
        r"(?:cat|sed -n \S+|nl -ba|head(?: -n)?(?: -?\d+)?) ([\w./-]+\.\w+)(?: \||$)", step.call.command or ""
    )
    return [shown[1]] if shown else []


def _is_plan_file(path: str) -> bool:
    lower = path.lower().replace("\\", "/")
    return lower.endswith(".md") and bool(re.search(r"(?:^|[/_.-])plans?[/_.-]", lower))


def _changes(session: Session) -> Iterator[Offer]:
    clean, changes, git = session.clean, session.work.changes, session.workspace.git
    plans = [path for path in changes if _is_plan_file(path)]
    for path in plans[-2:]:
        place = (
            ""
            if clean.paths.relative(path) or session.options.keep_paths
            else ", outside the project (`--keep-paths` shows where)"
        )
        yield _fact(f"It wrote a plan to {clean.path(path)}{place}.", Rank.ESSENTIAL, changes[path].turn)
    newest = [path for path in reversed(changes) if path not in plans[-2:] or clean.paths.relative(path)]
    edited = [path for path in newest if not changes[path].by_shell]
    by_shell = [path for path in newest if changes[path].by_shell]
    if edited:
        order = ", the latest first" if len(edited) > 2 else ""
        yield _fact(
            f"{_CHANGED} with its edit tools{order}: {clean.path_list(edited, 12)}.",
            Rank.ESSENTIAL + 4,
            changes[edited[0]].turn,
        )
    if by_shell:
        yield _fact(
            f"{_CHANGED} by its shell commands (written, moved or removed): {clean.path_list(by_shell, 8)}.",
            Rank.ESSENTIAL,
        )
    if not newest and session.history.steps:
        yield _fact("The session records no edit to a file.", Rank.USEFUL)
    if git:
        earlier = " ".join(item.text for _, item in session.said.inherited if item.text.startswith(_CHANGED))
        others = [path for path in git.dirty if path not in changes and f"`{path}`" not in earlier]
        if others:
            text = (
                "Also uncommitted, with no edit to them in this session's record: "
                f"{clean.path_list(others, 8)}."
            )
            yield _fact(text, Rank.USEFUL + 3)


def _git(session: Session) -> Iterator[Offer]:
    clean, git = session.clean, session.workspace.git
    then = session.transcript.branch if session.transcript.branch != "HEAD" else None
    commits: list[str] = []
    for step, actions in session.work.git[-50:]:
        output = step.result.excerpt if step.result else ""
        made = re.search(r"\[([^\s\]]{1,200})(?: \(root-commit\))? ([0-9a-f]{7,40})\] (.*)", output)
        if "commit" in actions and "nothing to commit" not in output:
            subject = re.search(r"""-[a-z]?m ["']?(?:\$\(cat <<\S+\n)?([^"'\n]+)""", step.call.command or "")
            name = f"{made[2]} {made[3]}" if made else subject[1] if subject else "git commit"
            del commits[len(commits) - ("--amend" in (step.call.command or "")) :]
            commits.append(f"{clean.code(name, 80)} (turn {step.turn})")
            then = made[1] if made else then
        if "create" in actions and (opened := re.search(r"https://\S+/(?:pull|merge_requests)/\d+", output)):
            yield _fact(f"Opened {clean.code(opened[0])}.", Rank.USEFUL + 2, step.turn)
    if commits:
        pushes = [step.turn for step, actions in session.work.git if "push" in actions]
        pushed = f" It last ran `git push` in turn {pushes[-1]}." if pushes else ""
        earlier = f", and {len(commits) - 4} before these" if len(commits) > 4 else ""
        yield _fact(f"Committed: {', '.join(commits[-4:])}{earlier}.{pushed}", Rank.USEFUL + 4)
    facts = []
    if git:
        branch = f"Branch {clean.code(git.branch)}" if git.branch else "Detached HEAD"
        state = f"{counted(len(git.dirty), 'file')} uncommitted" if git.dirty else "nothing uncommitted"
        facts.append(f"{branch}{f' at {git.head}' if git.head else ''} now, with {state}.")
    if then and (not git or then != git.branch):
        facts.append(f"The session was on branch {clean.code(then)}.")
    if facts:
        no_commit = " The session made no commit." if session.work.changes and not commits else ""
        yield _fact(" ".join(facts) + no_commit, Rank.USEFUL + 3)


def shown_runs(session: Session) -> list[Run]:
    """The last run of each check, a few at most, less those that are listed as failing."""
    failing = {run.step.index for run in session.work.failing}
    seen: set[str] = set()
    runs: list[Run] = []
    for run in reversed(session.work.runs):
        runners = {check.runner for check in run.checks}
        is_new_kind = not all(any(kind in each.kinds for each in runs) for kind in run.kinds)
        if (
            not runners <= seen
            and run.step.index not in failing
            and run.verdict != "failed"
            and (len(runs) < 3 or is_new_kind)
        ):
            runs.append(run)
        seen |= runners
    return runs[::-1]


def _runs(session: Session) -> Iterator[Offer]:
    clean, work = session.clean, session.work
    for age, run in reversed(list(enumerate(reversed(work.failing[-4:])))):
        text = "\n".join(
            [f"{_FAILING}: {outcome(run, clean)}{since(run, work)}.", *failure_lines(run, clean)]
        )
        yield _fact(text, Rank.FAILURE + 1 if age == 0 else Rank.ESSENTIAL + 2, run.step.turn)
    for run in shown_runs(session):
        later = since(run, work)
        if run.verdict == "unknown":
            later = f". It ran{later[1:]}" if later else ""
        yield _fact(f"{outcome(run, clean)}{later}.", Rank.USEFUL + 4, run.step.turn)


def _rejections(session: Session) -> Iterator[Offer]:
    seen: set[tuple[str, ...]] = set()
    rejected: list[Offer] = []
    done_later: set[tuple[str, ...]] = set()
    for step in reversed(session.history.steps):
        call = step.call
        key = (call.command,) if call.command else (call.name, *call.paths)
        if step.outcome == "ok":
            done_later.add(key)
        elif step.outcome == "failed" and call.name in EDIT_TOOLS and step.turn == session.stop.turn:
            if key not in done_later and key not in seen:
                seen.add(key)
                rejected.append(
                    _fact(f"{_NOT_DONE}: the {describe(call, session.clean)} failed.", Rank.USEFUL, step.turn)
                )
        elif step.outcome == "rejected" and key not in seen and call.name not in ("ask_user", "plan"):
            seen.add(key)
            again = " A later one like it did run." if key in done_later else ""
            text = f"{_NOT_DONE}: the {describe(call, session.clean)} was rejected.{again}"
            rejected.append(
                _fact(text, (Rank.USEFUL if again or rejected else Rank.ESSENTIAL) + 1, step.turn)
            )
        if len(rejected) == 5:
            break
    return reversed(rejected)
