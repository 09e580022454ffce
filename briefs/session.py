"""Everything read from a transcript, which each section of the brief draws on."""

from dataclasses import dataclass, replace

from briefs.budget import Offer, Why
from briefs.checks import Work, read_work
from briefs.clean import Cleaner
from briefs.goal import Goal, find_goal
from briefs.messages import Place, Said, collect
from briefs.options import BriefOptions, Workspace
from briefs.paths import Paths
from briefs.rules import assess
from briefs.shorten import Emphasis
from briefs.turns import History, Stop, find_stop, read_history
from schemas.brief import BriefItem, Section
from schemas.errors import usage_error
from schemas.transcript import Transcript

_FEW_CALLS = 8


@dataclass(slots=True)
class Session:
    transcript: Transcript
    workspace: Workspace
    options: BriefOptions
    clean: Cleaner
    history: History
    said: Said
    goal: Goal
    work: Work
    stop: Stop

    @property
    def output_size(self) -> float:
        """The tokens that the telling lines of one result may take."""
        return min(360, self.options.budget / 14)

    def model_text(
        self, text: str, turn: int | None, note: str, why: Why, section: Section = "Assistant Interpretation"
    ) -> Offer:
        item = BriefItem(section=section, provenance="assistant_interpretation", text=text, turn=turn)
        return Offer(replace(item, text=self.clean.text(text), note=note), why, emphasis=Emphasis())

    def inherit(self, item: BriefItem, place: Place, why: Why | None = None) -> Offer:
        """An item of an earlier brief. After a few calls in this session, it is only background."""
        is_stale = sum(step.index > place[0] for step in self.history.steps[-_FEW_CALLS:]) == _FEW_CALLS
        copy = replace(item, text=self.clean.text(item.text), note=self.clean.text(item.note))
        # The first line says what the rest is, and indented ones are detail.
        emphasis = Emphasis(2, 4, lambda at, _: 20 if not at else 0.2 if copy.text[at] == " " else 1)
        return Offer(copy, why or (Why.BACKGROUND if is_stale else Why.HANDED_OVER), place, emphasis=emphasis)


def read_session(transcript: Transcript, workspace: Workspace, options: BriefOptions) -> Session:
    entries = transcript.entries
    if options.from_turn is not None:
        last = entries[-1].turn if entries else 0
        if options.from_turn > last:
            raise usage_error(
                f"There is no turn {options.from_turn}: this session ends with turn {last}.",
                f"Give --from-turn a number up to {last}.",
            )
        entries = [entry for entry in entries if entry.turn >= options.from_turn]
    history = read_history(entries)
    paths = Paths(transcript.cwd, (path for step in history.steps for path in step.call.paths))
    clean = Cleaner(paths, keep_paths=options.keep_paths, known_secrets=workspace.known_secrets)
    said = collect(history, clean.text, options.known_to)
    assess(said.messages, history)
    goal, work = find_goal(said.messages, history), read_work(history, paths)
    stop = find_stop(transcript, history, clean)
    return Session(transcript, workspace, options, clean, history, said, goal, work, stop)
