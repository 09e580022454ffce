"""What an MCP caller may do with sessions and tasks, within the limits that the server was started with."""

import os
import threading
from dataclasses import replace
from pathlib import Path

from adapters.host.spelling import on_disk
from hub.agents.models import on_agent
from hub.config.paths import expanded
from hub.config.settings import load_settings
from hub.policy.project import project_defaults
from hub.policy.restrictions import restrictions
from hub.policy.subjects import exact_rule
from hub.serve.mcp_starter import start_orphaned
from hub.sessions.task_refs import CANCEL
from hub.store import tasks as store
from hub.task_marker import calling_tasks
from hub.tasks import control
from hub.tasks.ceiling import Ceiling, current_ceiling
from schemas.brief import Brief
from schemas.errors import HubError
from schemas.policy import UNATTENDED_APPROVAL_TIMEOUT, Access, binding, with_restrictions
from schemas.task import PromptPart, Task, TaskSpec
from schemas.tools import ToolCall

CURRENT = "current"


class Delegations:
    """`granted` holds the server's flags: the folder, the most access, and the rules."""

    def __init__(self, granted: TaskSpec) -> None:
        self._granted = granted
        self._workspace = on_disk(granted.cwd)
        self._approval_timeout = granted.approval_timeout or UNATTENDED_APPROVAL_TIMEOUT
        self._started: list[str] = []
        self._starting = threading.Lock()
        if not self._workspace.is_dir():
            raise HubError(f"{granted.cwd} is not a folder.", recovery="Give --cwd the project's folder.")

    def ceiling(self) -> Ceiling:
        """What `aahub run` with these flags could do here, and no more than a task around the server."""
        project = project_defaults(self._workspace)
        rules = [*self._granted.rules, *project.rules]
        rules = with_restrictions(rules, binding(restrictions(self._workspace), None))
        if project.check:
            rules.append(exact_rule(ToolCall(id="", name="execute", command=project.check)))
        outer = current_ceiling()
        limited = outer.limit(replace(self._granted, rules=rules))
        return Ceiling(
            access=limited.access or "ask",
            rules=[rule for rule in limited.rules if rule.decision != "allow" or rule in rules],
            ancestors=outer.ancestors,
            workspace=self._workspace,
        )

    def brief(self, session: str = CURRENT, goal: str | None = None, agent: str | None = None) -> Brief:
        from briefs.options import BriefOptions
        from hub.sessions.briefing import make_brief

        options = BriefOptions(target=agent, goal=goal, goal_is_users=False)
        return make_brief(self._ref(session), self._workspace, options)

    def _ref(self, session: str) -> str | None:
        from hub.sessions.refs import Resolver

        if session == CURRENT:
            return next(reversed(calling_tasks()), None)
        # A caller could write any words into a file, and the brief would call them the user's.
        path = str(self._workspace / expanded(session.strip()))
        if os.path.lexists(path) and not os.path.isdir(path):  # noqa: PTH112
            raise _denied(f"{session} is a file.", "Name a stored session, an agent or a task.")
        return Resolver(self._workspace).confine(session.strip())

    def delegate(
        self,
        agent: str,
        prompt: str,
        brief: str | None = None,
        access: Access | None = None,
        cwd: str | None = None,
        worktree: bool = False,
        check: str | None = None,
        record: bool = True,
    ) -> Task:
        ceiling = self.ceiling()
        spec = TaskSpec(
            prompt=[PromptPart("delegator", prompt)],
            cwd=str(self._workspace / expanded(cwd or ".")),
            access=access or ceiling.access,
            worktree=worktree,
            check=check,
            no_record=not record,
        )
        spec = on_agent(spec, agent)
        if brief:
            from hub.work.person import Person
            from hub.work.takeover import Takeover

            takeover = Takeover(self._ref(brief), self._workspace, Person())
            # It never leaves this server's folder, nor queues behind a task that may be its caller.
            is_here = takeover.project and on_disk(takeover.project).is_relative_to(self._workspace)
            follows = is_here and not cwd and not (takeover.task and takeover.task.is_live)
            spec = takeover.prepare(spec, ("copy" if worktree else "same") if follows else "given")
            if spec.previous:
                ceiling.workspace = Path(spec.cwd)
        return self._start(spec, ceiling)

    def look(self, task: str) -> Task:
        return control.latest(control.get_task(task))

    def reply(self, task: str, prompt: str) -> Task:
        from hub.tasks.follow_up import reply_spec

        ceiling = self.ceiling()
        spec, _ = reply_spec(task, [PromptPart("delegator", prompt)])
        previous = control.get_task(spec.previous or task)
        self._require_reach(previous, ceiling)
        if previous.worktree and not previous.is_accepted:
            ceiling.workspace = Path(previous.cwd)
        return self._start(spec, ceiling)

    def cancel(self, task: str) -> Task:
        found = control.get_task(task, CANCEL)
        self._require_reach(found, self.ceiling())
        if not any(part.author == "delegator" for part in store.spec_of(found.id).prompt):
            raise _denied(
                f"The task {found.id} is the user's own.", f"They can run `aahub tasks cancel {found.id}`."
            )
        return control.cancel(found.id)

    def _start(self, spec: TaskSpec, ceiling: Ceiling) -> Task:
        spec = replace(spec, approval_timeout=self._approval_timeout, user_approves=True)
        most = load_settings().tasks.max_parallel
        with self._starting:
            live = {task.id for task in control.live_tasks()}
            self._started = [task_id for task_id in self._started if task_id in live]
            if len(self._started) >= most and spec.previous not in live:  # such a reply only queues
                raise _denied(
                    f"{most} of your tasks have not ended, which is the limit: {', '.join(self._started)}.",
                    "Wait for one or cancel one, or have the user raise tasks.max_parallel.",
                )
            task = start_orphaned(spec, ceiling)
            self._started.append(task.id)
        return task

    def _require_reach(self, task: Task, ceiling: Ceiling) -> None:
        if task.id in ceiling.ancestors:
            raise _denied(f"You are running in the task {task.id}.", "Name a task that you delegated.")
        folder = Path(task.project_folder)
        if ceiling.access != "full" and not on_disk(folder).is_relative_to(self._workspace):
            raise _denied(
                f"The task {task.id} works in {folder}, outside this server's folder.",
                f"Name a task in {self._workspace}.",
            )


def _denied(message: str, recovery: str) -> HubError:
    return HubError(message, recovery=recovery, error_class="denied")
