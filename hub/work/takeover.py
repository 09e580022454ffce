"""A task takes a session's work over: from a brief of it, in its workspace, under its restrictions."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from adapters.host.spelling import on_disk
from hub.sessions.briefing import project_folder
from hub.sessions.handoff import Continuation as Continuation
from hub.sessions.handoff import continuation, folder_to_go_on
from hub.sessions.handoff_records import record_handoff
from hub.sessions.handover import Handover
from hub.sessions.reading import is_file_ref, read_session
from hub.sessions.record_files import record_of_session
from hub.sessions.task_sessions import task_transcript
from hub.store import tasks as store
from hub.store import threads
from hub.tasks.control import require_folder
from hub.tasks.failover import CAUSES
from hub.tasks.prompts import caller, whole_request
from hub.tasks.worktrees.lifecycle import make_ready
from hub.work.choosing import choose
from hub.work.person import Person
from schemas.brief import Brief
from schemas.errors import usage_error
from schemas.ids import BUILT_IN
from schemas.policy import with_restrictions
from schemas.task import Task, TaskSpec

Workspace = Literal["given", "same", "copy", "project"]
"""Where the task works: in its own `cwd`, or where the source did.

If that is an open worktree, then in the `same` one, a `copy` of it, or the `project` that it came from.
"""


def take_over_from_brief(spec: TaskSpec, brief: Brief) -> TaskSpec:
    """From a brief that was saved, or built by a program. It never decides where an agent works."""
    agent, _, session_id = brief.metadata.session_id.partition(":")
    if task := store.newest_in_session(agent, session_id):
        spec = _restricted_like(task, spec)
        record_handoff(task_transcript(task), spec.agent, cwd=spec.cwd)
    return Handover(brief).prepended_to(spec, "harness" if caller() == "human" else "delegator")


class Takeover:
    """`prepare` is the whole of it. A front end with its own review calls `place`, `plan` and `begin`."""

    def __init__(self, ref: str | None, here: Path, person: Person) -> None:
        self.ref = ref
        self.source = read_session(ref, here, on_choice=person.tell)
        self.task = store.newest_in_session(self.source.agent, self.source.id)
        self._person = person
        self._is_file = is_file_ref(ref, here)

    @property
    def project(self) -> Path | None:
        """The user's folder that the work belongs to, if that is on this machine."""
        return Path(self.task.project_folder) if self.task else project_folder(self.source)

    def prepare(
        self, spec: TaskSpec, workspace: Workspace, *, goes_back: bool = False, chooses_agent: bool = False
    ) -> TaskSpec:
        """The spec, ready to run. One that `goes_back` to an agent resumes that agent's earlier session."""
        if workspace != "given" and (task := self.task) and task.id == self.source.id and not task.worktree:
            require_folder(task)  # a session may come from another machine, but a task's folder was here
        here, spec = Path(spec.cwd), self.place(spec, workspace)
        if on_disk(cwd := Path(spec.cwd)) != on_disk(here):
            self._person.tell(f"The work is in {cwd}, so it goes on there. --cwd overrides that.")
        if (
            spec.kind == "chat"
            and self.source.agent == BUILT_IN
            and (same := threads.list_threads(self.source.id))
        ):
            # A copy of the thread says more than any brief of it.
            copy, record = threads.fork_thread(same[0]), record_of_session(BUILT_IN, same[0].id)
            spec = replace(spec, resume=copy.id, role=spec.role or copy.role, record=record)
            return _restricted_like(self.task, spec)
        if chooses_agent:
            spec.agent = choose(spec.agent, cwd, self._person).agent
        gets_new_folder = spec.worktree and spec.previous is None
        plan = self.plan(spec, goes_back=goes_back and not gets_new_folder)
        if plan.resume:
            self._person.tell(f"Going back to the {spec.agent} session {plan.resume}. --new starts afresh.")
        question = f"Send it to {spec.agent}?" if spec.agent else "Send it?"
        return self.begin(replace(spec, resume=plan.resume), self._person.review(plan.handover, question))

    def place(self, spec: TaskSpec, workspace: Workspace) -> TaskSpec:
        """The spec moved to where the work is. A file may come from anywhere, so it moves nothing."""
        task = self.task
        if workspace == "given" or self._is_file:
            return spec
        if task is None or task.worktree is None:
            cwd = str(folder_to_go_on(self.source, Path(spec.cwd)))
            return replace(spec, cwd=cwd, takes_over=task.id if task and workspace == "same" else None)
        if task.is_live and spec.kind == "chat":  # it would wait unseen for that task to end
            spec, workspace = replace(spec, worktree=True), "copy"
        if task.worktree.state == "open" and workspace == "same":
            make_ready(task)
            return replace(spec, cwd=task.cwd, previous=task.id)
        folder = task.project_folder if Path(task.project_folder).is_dir() else task.worktree.repository
        return replace(
            spec, cwd=folder, copies=task.id if task.open_worktree and workspace == "copy" else None
        )

    def plan(self, spec: TaskSpec, *, goes_back: bool, stays: bool = True) -> Continuation:
        """The brief for the spec's agent, or with none, one that fits any."""
        return continuation(
            self.source,
            spec.agent,
            on_disk(spec.cwd),
            new=not goes_back,
            ref=self.ref,
            with_record=not spec.no_record,
            stays=stays,
        )

    def begin(self, spec: TaskSpec, handover: Handover) -> TaskSpec:
        """With no new prompt, an unfinished task's request is sent again. A chat waits for the user."""
        task = self.task
        is_unfinished = task and task.id == self.source.id and task.error and not task.name
        if task and is_unfinished and not spec.prompt and spec.kind != "chat":
            earlier = store.spec_of(task.id)
            spec = replace(spec, prompt=whole_request(earlier), schema=spec.schema or earlier.schema)
        spec = handover.prepended_to(_restricted_like(task, spec))
        record_handoff(self.source, spec.agent, cwd=spec.cwd, target_session=spec.resume)
        return spec


def was_cut_off(task: Task) -> bool:
    """By its agent's quota, login or connection, so that another agent could go on with it."""
    return bool(task.error and task.error.class_ in CAUSES and task.parent is None)


def go_on_in(agent: str, task: Task) -> TaskSpec:
    """What the command in the error of a task that `was_cut_off` would run, with this agent."""
    earlier = store.spec_of(task.id)
    if earlier.kind == "review":
        raise usage_error("A review is not taken over.", "Start it again with another reviewer.")
    spec = TaskSpec(
        prompt=[],
        cwd=task.project_folder,
        agent=agent,
        access=task.access,
        rules=earlier.rules,
        check=earlier.check,
        reviewer=earlier.reviewer,
        images=earlier.images,
        no_record=earlier.no_record,
    )
    return Takeover(task.id, Path(spec.cwd), Person()).prepare(spec, "same", goes_back=True)


def _restricted_like(task: Task | None, spec: TaskSpec) -> TaskSpec:
    return replace(spec, rules=with_restrictions(spec.rules, store.spec_of(task.id).rules)) if task else spec
