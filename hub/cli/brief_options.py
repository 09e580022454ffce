"""The flags that `brief` and `handoff` share."""

from dataclasses import replace
from typing import Annotated

import typer

from briefs.options import BriefOptions

REF_HELP = (
    "A session id or its start, AGENT:ID, an agent, a task id, a file, or `example`. Default: the newest "
    "here."
)
Goal = Annotated[
    str | None, typer.Option("--goal", metavar="TEXT", help="The goal, in place of the latest request.")
]
FromTurn = Annotated[
    int | None, typer.Option("--from-turn", metavar="N", min=0, help="Leave out all before turn N.")
]
Budget = Annotated[
    int, typer.Option("--budget", metavar="TOKENS", min=1, help="The most that the brief may take.")
]
KeepPaths = Annotated[bool, typer.Option("--keep-paths", help="Keep absolute paths.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Skip the review.")]


def with_goal(options: BriefOptions, goal: str | None) -> BriefOptions:
    """`--goal` is the user's words only if no agent ran this command."""
    if not (goal and goal.strip()):
        return options
    from hub.tasks.prompts import caller

    return replace(options, goal=goal, goal_is_users=caller() == "human")
