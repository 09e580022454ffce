"""Hand a session's work to an agent's own UI."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from adapters.protocol import Launch
from briefs.options import BriefOptions
from hub.agents.catalog import all_adapters, find_adapter
from hub.agents.models import agent_and_model
from hub.agents.status import agent_status, list_agents
from hub.config.paths import from_home
from hub.config.settings import load_settings
from hub.sessions.handoff import continuation
from hub.sessions.handoff_records import lineage, record_handoff
from hub.sessions.handover import Handover
from hub.sessions.native_ui import native_ui_of, on_model, open_native_ui
from hub.sessions.reading import read_session
from hub.sessions.task_accounts import variables_to_resume
from hub.store import tasks as store
from hub.work.choosing import choose
from hub.work.person import Person
from hub.work.quota import last_cut_off, others_with_room, with_room
from hub.work.resume import OwnUi, offer_resume, rules_left_behind
from schemas.agents import AgentStatus
from schemas.transcript import Transcript


def hand_off(
    ref: str | None,
    here: Path,
    person: Person,
    *,
    to: str | None = None,
    options: BriefOptions | None = None,
    new: bool = False,
    with_record: bool = True,
) -> int:
    """Returns the UI's exit code."""
    source = read_session(ref, here, on_choice=person.tell)
    launch = choose_target(to, source, here, person)
    is_same = launch.agent == source.agent and not launch.ui_options
    if is_same and not new and (reopen := offer_resume(source, ref, here, person)):
        return stay_with(reopen, person)
    drafted = handover = None

    def others() -> list[AgentStatus]:
        usable = (each for each in list_agents() if each.is_usable and each.capabilities.open_native_ui)
        return sorted(
            (each for each in usable if each.id != launch.agent), key=lambda each: each.id == source.agent
        )

    while True:
        plan = continuation(source, launch.agent, here, options, new=new, ref=ref, with_record=with_record)
        plan.brief.warnings += launch.warnings
        label = find_adapter(launch.agent).label
        how = f"{label}, resuming its session {plan.resume}" if plan.resume else f"a new {label} session"
        handover = plan.handover.edited_like(drafted, handover) if drafted and handover else plan.handover
        handover, instead = person.review_handoff(handover, f"Hand it to {how}?", others)
        if instead is None:
            break
        launch, drafted = choose_target(instead, source, here, person), plan.handover
    afresh = " `--new` would start afresh." if plan.resume else ""
    person.tell(f"Opening {how}, in {from_home(str(plan.cwd))}.{afresh}")
    run = partial(open_with_brief, launch, source, handover, plan.cwd, plan.resume, person)
    return stay_with(OwnUi(launch.agent, plan.cwd, run), person, with_record=with_record)


def stay_with(screen: OwnUi, person: Person, *, with_record: bool = True) -> int:
    """Run it, and if a quota has cut it off when it exits, offer the next agent. Returns the last code."""
    agent, cwd, opened_at = screen.agent, screen.folder, datetime.now(UTC)
    code = screen.run()
    if not (cwd.is_dir() and (session := last_cut_off(agent, opened_at, cwd))):
        return code
    ref, label = session.ref, find_adapter(agent).label
    person.tell(f"{label}'s quota cut the session off.")
    back = _came_from(session)
    following = min(others_with_room(agent), key=lambda each: each.id != back, default=None)
    if following and person.goes_on_in(following.label):
        return hand_off(ref, cwd, person, to=following.id, with_record=with_record)
    person.tell(("" if following else "No other agent has room. ") + f"To go on later: aahub handoff {ref}")
    return code


def choose_target(named: str | None, source: Transcript, here: Path, person: Person) -> Launch:
    """The named agent, else the one that the work came from if it is usable, else the best other one."""
    require_own_ui(named)
    named, model = agent_and_model(named) if named else (None, None)
    named, avoid = named or _came_from(source), _unfit_targets(source)
    if not named and (default := load_settings().default_agent) and default not in avoid:
        agents = list_agents()
        if with_room(agents, source.agent):
            avoid += [each.id for each in agents if each.is_spent]
    launch = choose(named, here, person, avoid=avoid, for_task=False)
    launch.warnings.extend(rules_left_behind(store.newest_in_session(source.agent, source.id)))
    return on_model(launch, model) if model else launch


def require_own_ui(agent: str | None) -> None:
    if agent:
        native_ui_of(agent_and_model(agent)[0])


def likely_target(source: Transcript) -> AgentStatus | None:
    """What to preselect, with no question asked: as `choose_target`, or else any agent that works."""
    back, unfit = _came_from(source), _unfit_targets(source)
    return min(
        (agent for agent in list_agents(shown=True) if agent.is_usable),
        key=lambda agent: (
            agent.id != back,
            agent.id == source.agent,
            agent.is_spent,
            agent.id in unfit,
            not agent.is_default,
        ),
        default=None,
    )


def open_with_brief(
    launch: Launch, source: Transcript, handover: Handover, cwd: Path, resume: str | None, person: Person
) -> int:
    """Send the reviewed handover, record that, and run the UI. Returns its exit code."""
    if resume and (kept := variables_to_resume(launch.agent, resume)):
        again = choose(launch.agent, cwd, person, for_task=False, kept=kept)
        launch = replace(again, ui_options=launch.ui_options)
    sent, label = handover.send(), find_adapter(launch.agent).label
    record_handoff(source, launch.agent, cwd=cwd, target_session=resume)
    return open_native_ui(
        launch,
        cwd,
        sent.brief,
        resume,
        title=sent.title,
        record=sent.record,
        on_paste_needed=lambda message: person.ask_to_paste(label, message),
    )


def _unfit_targets(source: Transcript) -> list[str]:
    """The agents that a handoff goes to only if they are named."""
    return [each.id for each in all_adapters() if each.id == source.agent or each.native is None]


def _came_from(source: Transcript) -> str | None:
    """The agent that handed this work over, if it can take it back."""
    agent = next(iter(lineage(source)), "").partition(":")[0]
    if agent not in {each.id for each in all_adapters()}.difference(_unfit_targets(source)):
        return None
    return agent if agent_status(agent).state in ("selected", "available") else None
