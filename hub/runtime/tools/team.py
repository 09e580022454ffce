"""spawn, list, abort, and the blocking subagent."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import anyio
from pydantic import Field, StringConstraints, model_validator

from adapters.child import task_group
from hub.runtime.team.member import Member
from hub.runtime.team.reports import row_line
from hub.runtime.team.roster import Recruit
from hub.runtime.tools.base import Action, Arguments, Room, ToolError, tool
from schemas.thread import Returned
from schemas.tools import ToolCall

if TYPE_CHECKING:
    from hub.runtime.conversation import Conversation

MOST_JOBS = 8
MOST_AT_ONCE = 4


class Job(Arguments):
    agent: str
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class SpawnArguments(Job):
    description: str = ""


@tool(SpawnArguments)
def spawn(conversation: "Conversation", args: SpawnArguments) -> Action:
    """Start a subagent. Its reply comes later."""
    recruit = conversation.roster.recruit(args.agent)

    async def run(room: Room) -> Returned:
        await _permit_others(conversation, [recruit])
        member = conversation.team.start(recruit, args.prompt, args.description)
        twin = conversation.team.twin_of(member)
        note = f" {twin.handle} has this job already: abort one, unless you want both." if twin else ""
        return Returned(text=f"Spawned {member.handle}.{note}", children={member.handle: member.task.id})

    return Action(run=run, args=args.model_dump(exclude_defaults=True) | {"agent": recruit.name})


@tool(Arguments)
def _list(conversation: "Conversation", args: Arguments) -> Action:
    """List your subagents."""

    async def run(room: Room) -> Returned:
        return Returned(text=room.fit("\n".join(map(row_line, conversation.team.rows()))) or "No subagents.")

    return Action(run=run)


list_subagents = replace(_list, spec=replace(_list.spec, name="list"))


class AbortArguments(Arguments):
    handle: str


@tool(AbortArguments)
def abort(conversation: "Conversation", args: AbortArguments) -> Action:
    """Stop a subagent."""

    async def run(room: Room) -> Returned:
        member = conversation.team.abort(args.handle, wake=False)
        await member.ended.wait()
        return Returned(text=f"Aborted {member.handle}.")

    return Action(run=run)


class SubagentArguments(Arguments):
    tasks: list[Job] = Field(min_length=1, max_length=MOST_JOBS)
    chain: bool = False

    @model_validator(mode="before")
    @classmethod
    def _other_shapes(cls, given: dict[str, Any]) -> dict[str, Any]:
        """One job by itself, or the jobs under `chain`, as models also write them."""
        if isinstance(given.get("chain"), list):
            return {"tasks": given["chain"], "chain": True}
        return {"tasks": [given]} if "agent" in given and "tasks" not in given else given


@tool(SubagentArguments)
def subagent(conversation: "Conversation", args: SubagentArguments) -> Action:
    """Delegate up to 8 tasks and wait. With chain, each gets the last result."""
    recruits = [conversation.roster.recruit(job.agent) for job in args.tasks]
    members: dict[int, Member] = {}
    limit = anyio.Semaphore(MOST_AT_ONCE)

    async def run_one(number: int, prompt: str) -> None:
        async with limit:
            members[number] = conversation.team.start(recruits[number], prompt, wakes=False)
            await members[number].ended.wait()

    async def run_chain() -> None:
        last = ""
        for number, job in enumerate(args.tasks):
            await run_one(number, _with_result(job.prompt, last))
            if not (task := members[number].outcome) or task.error:
                return
            last = members[number].report

    async def run(room: Room) -> Returned:
        await _permit_others(conversation, recruits)
        try:
            async with task_group() as group:
                if args.chain:
                    group.start_soon(run_chain)
                for number, job in enumerate([] if args.chain else args.tasks):
                    group.start_soon(run_one, number, job.prompt)
        finally:
            for member in members.values():
                if member.is_live:
                    conversation.team.abort(member.handle, wake=False)
        return _gathered([members[number] for number in sorted(members)], len(recruits), room)

    return Action(run=run, args=args.model_dump() | {"agent": recruits[0].name})


def _with_result(prompt: str, last: str) -> str:
    if "{previous}" in prompt:
        return prompt.replace("{previous}", last)
    return f"{prompt}\n\nThe step before yours:\n{last}" if last else prompt


def _gathered(members: list[Member], wanted: int, room: Room) -> Returned:
    share = Room(room.bytes // len(members), max(1, room.tokens // len(members)))
    texts = []
    for member in members:
        shown = share.fit(member.report)
        texts.append(shown + f"\n[All of it: `aahub tasks show {member.task.id}`]" * (shown != member.report))
    if len(members) < wanted:
        texts.append(f"[The chain stopped there: {wanted - len(members)} more did not run.]")
    return Returned(
        text="\n\n".join(texts),
        outcome="ok" if all(member.row.status == "succeeded" for member in members) else "failed",
        children={member.handle: member.task.id for member in members},
    )


async def _permit_others(conversation: "Conversation", recruits: list[Recruit]) -> None:
    """The call was judged on its first name. Rules also hold for the rest, and for the CLI behind a role."""
    names = [each.name for each in recruits] + [each.agent for each in recruits if not each.is_built_in]
    for name in list(dict.fromkeys(names))[1:]:
        decision = await conversation.decide(ToolCall(id=name, name="subagent", args={"agent": name}))
        if decision.decision != "approve":
            raise ToolError(f"{name} may not be started, so nothing was. {decision.feedback or ''}")
