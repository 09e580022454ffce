"""Everything read from a transcript, which each section of the brief draws on."""

from dataclasses import dataclass

from briefs.checks import Work, read_work
from briefs.clean import Cleaner
from briefs.messages import Said, collect
from briefs.options import BriefOptions, Workspace
from briefs.paths import Paths
from briefs.rules import assess
from briefs.turns import History, Stop, find_stop, read_history
from schemas.errors import HubError
from schemas.transcript import Transcript

LAST = 10**9
"""An order that follows every message."""


@dataclass(slots=True)
class Session:
    transcript: Transcript
    workspace: Workspace
    options: BriefOptions
    clean: Cleaner
    history: History
    said: Said
    work: Work
    stop: Stop


def read_session(transcript: Transcript, workspace: Workspace, options: BriefOptions) -> Session:
    entries = transcript.entries
    if options.from_turn is not None:
        last = entries[-1].turn if entries else 0
        if options.from_turn > last:
            raise HubError(
                f"There is no turn {options.from_turn}: this session ends with turn {last}.",
                recovery=f"Give --from-turn a number up to {last}.",
                error_class="usage",
            )
        entries = [entry for entry in entries if entry.turn >= options.from_turn]
    history = read_history(entries)
    paths = Paths(transcript.cwd, (path for step in history.steps for path in step.call.paths))
    clean = Cleaner(paths, keep_paths=options.keep_paths, known_secrets=workspace.known_secrets)
    said = collect(history, clean.text, options.known_to)
    assess(said.messages, history)
    work, stop = read_work(history, paths), find_stop(transcript, history, clean)
    return Session(transcript, workspace, options, clean, history, said, work, stop)
