"""Whether a child's `DONE:` or `BLOCKED:` changes its item in TODO.md."""

from collections.abc import Callable
from dataclasses import replace

from adapters.protocol import AgentRequest
from hub.policy.binding_rules import with_kept_denials
from hub.policy.rules import judge
from hub.runtime.team.member import Member
from hub.runtime.tools.todo_file import closing_marker, flip, todo_path
from schemas.errors import HubError
from schemas.task import Task
from schemas.tools import ToolCall


def tick(member: Member, task: Task, request: AgentRequest, redacted: Callable[[str, int], str]) -> str:
    """Mark the child's item in TODO.md as its reply asks. Returns a note on what came of it."""
    marker = closing_marker(task.result or "")
    if task.status == "cancelled" or not (member.todo or marker):
        return ""
    if marker is None:
        why = "its task failed" if task.error else f"the reply does not end with `DONE: {member.todo}`"
        return f"{member.todo} is not ticked: {why}."
    if member.todo is None:
        return f"{marker.id} is not ticked: the job did not start with `{marker.id}:`."
    if marker.id != member.todo:
        return f"{member.todo} is not ticked: the reply names {marker.id} instead."
    objection = "its task failed" if task.error else member.evidence.objection(task)
    if objection and marker.state == "done":
        return f"{marker.id} is not ticked: {redacted(objection, 300)}."
    tool = "todo_done" if marker.state == "done" else "todo_block"
    call = ToolCall(id="", name=tool, paths=[str(todo_path(request.cwd))])
    rules = with_kept_denials(request.rules, request.cwd)
    judgement = judge(call, access=request.access, rules=rules, workspace=request.cwd)
    if judgement.verdict == "deny":
        return f"{marker.id} is not ticked: {judgement.reason}."
    try:
        flip(request.cwd, replace(marker, why=redacted(marker.why, 300)))
    except HubError as error:
        return f"{marker.id} is not ticked: {error}"
    return f"{marker.id} is marked {marker.state} in TODO.md."
