"""spawn, list, abort, and the blocking subagent."""

from typing import Annotated, Any

import anyio
from pydantic import AliasChoices, Field, StringConstraints, model_validator

from adapters.child import task_group
from hub.runtime.team.member import Member
from hub.runtime.team.reports import row_line
from hub.runtime.team.team import Team
from hub.runtime.tools.base import Action, Arguments, Room, tool
from schemas.thread import Returned

MOST_JOBS = 8
MOST_AT_ONCE = 4


class Job(Arguments):
    agent: str = Field(validation_alias=AliasChoices("agent", "subagent_type"))
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class SpawnArguments(Job):
    description: str = ""


@tool(SpawnArguments)
def spawn(team: Team, args: SpawnArguments) -> Action:
    """Start a subagent. Its reply comes later."""
    recruit = team.roster.recruit(args.agent)

    async def run(room: Room) -> Returned:
        await team.check_permitted([recruit])
        member = team.start(recruit, args.prompt, args.description)
        twin = team.duplicate_of(member)
        note = f" {twin.handle} has this job already: abort one, unless you want both." if twin else ""
        return Returned(text=f"Spawned {member.handle}.{note}", children={member.handle: member.task.id})

    return Action(run=run, args=args.model_dump(exclude_defaults=True) | {"agent": recruit.name})


@tool(Arguments, name="list")
def list_subagents(team: Team, args: Arguments) -> Action:
    """List your subagents."""

    async def run(room: Room) -> Returned:
        return Returned(text=room.fit("\n".join(map(row_line, team.rows()))) or "No subagents.")

    return Action(run=run)


class AbortArguments(Arguments):
    handle: str


@tool(AbortArguments)
def abort(team: Team, args: AbortArguments) -> Action:
    """Stop a subagent."""

    async def run(room: Room) -> Returned:
        member = team.abort(args.handle, wake=False)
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
        return {"tasks": [given]} if "prompt" in given and "tasks" not in given else given


@tool(SubagentArguments)
def subagent(team: Team, args: SubagentArguments) -> Action:
    """Delegate and wait. chain passes each result on."""
    recruits = [team.roster.recruit(job.agent) for job in args.tasks]
    members: dict[int, Member] = {}
    limit = anyio.Semaphore(MOST_AT_ONCE)

    async def run_one(number: int, prompt: str) -> None:
        async with limit:
            members[number] = team.start(recruits[number], prompt, wakes=False)
            await members[number].ended.wait()

    async def run_chain() -> None:
        last = ""
        for number, job in enumerate(args.tasks):
            await run_one(number, _with_result(job.prompt, last))
            if not (task := members[number].outcome) or task.error:
                return
            last = members[number].report

    async def run(room: Room) -> Returned:
        await team.check_permitted(recruits)
        try:
            async with task_group() as group:
                if args.chain:
                    group.start_soon(run_chain)
                for number, job in enumerate([] if args.chain else args.tasks):
                    group.start_soon(run_one, number, job.prompt)
        finally:
            for member in members.values():
                if member.is_live:
                    team.abort(member.handle, wake=False)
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
