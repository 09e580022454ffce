"""The questions that close a worktree: where its work goes, what to do on a conflict, and what to drop."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from hub.tasks.worktrees import lifecycle
from hub.ui import launching
from hub.ui.dialogs import Choose, Confirm, Field, Form, KeyQuestion, Values
from hub.ui.services import Services
from hub.ui.text import lines, plain
from hub.ui.threads import read_in_thread, write_in_thread
from hub.work import finish
from schemas.errors import HubError
from schemas.task import FileStat, Task
from schemas.text import visible_line

_MESSAGE = Field("message", "Message", hint="optional: else the start of the prompt")


class Destination(KeyQuestion[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss('files')", "Yes"),
        Binding("c", "dismiss('commit')", "Yes, and commit"),
        Binding("b", "dismiss('branch')", "To a new branch instead"),
        Binding("n", "dismiss", "No"),
        Binding("escape", "dismiss", show=False),
    ]


def counts(files: Sequence[FileStat]) -> Text:
    added, removed = (
        sum(each.added_lines or 0 for each in files),
        sum(each.removed_lines or 0 for each in files),
    )
    return plain(f"+{added} ", "green") + plain(f"-{removed}", "red")


async def accept(hub: Services, task: Task, paths: Sequence[str] = ()) -> bool:
    """All of the work, or the files at `paths` from the repository's top. False if nothing was done."""
    work = await read_in_thread(lifecycle.diff, task)
    files = [each for each in work.stats if not paths or each.path in paths]
    detail = [
        counts(files) + plain(f" in {len(files)} file(s)"),
        *(plain(visible_line(f"Left out: {kind}"), "yellow") for kind in work.left_out),
        *(plain(visible_line(each.path)) for each in files[:200]),
    ]
    what = f"{'part of ' if paths else ''}the work of {task.id}"
    if not (where := await hub.ask(Destination(f"Apply {what} to your files?", lines(detail)))):
        return False
    whole_paths = tuple(str(Path(lifecycle.worktree_of(task).path, path)) for path in paths)
    how = finish.Acceptance(paths=whole_paths, commit=where == "commit")
    results: list[bool] = []

    async def commit(values: Values) -> None:
        branch, message = values.get("branch"), values["message"].strip()
        wanted = replace(how, branch=branch and branch.strip(), message=message or None)
        results.append(await _take(hub, task, wanted))

    if where == "files":
        return await _take(hub, task, how)
    name = [Field("branch", "Branch", hint="a new name")] if where == "branch" else []
    await hub.ask(Form(f"Commit {what}", [*name, _MESSAGE], commit, button="Commit"))
    return any(results)


async def _take(hub: Services, task: Task, how: finish.Acceptance) -> bool:
    try:
        outcome = await write_in_thread(finish.accept, task.id, how)
    except finish.ConflictError as conflict:
        ways = {"agent": "Have its agent merge the two, and accept afterwards"}
        if conflict.can_mark and not how.commit and how.branch is None:
            ways["markers"] = "Apply it with conflict markers"
        way = await _way_out(hub, conflict, ways)
    except finish.RevertError as revert:
        ways = {"keep": "Keep mine, and apply the rest", "overwrite": "Apply all of it, over mine"}
        way = await _way_out(hub, revert, ways)
    else:
        _tell(hub, outcome)
        await _offer_to_discard(hub, await read_in_thread(finish.rivals, outcome.task))
        return True
    match way:
        case "agent":
            await launching.start_task(hub, await write_in_thread(finish.hand_back, task.id))
            return True
        case "markers":
            return await _take(hub, task, replace(how, markers=True))
        case "keep" | "overwrite":
            return await _take(hub, task, replace(how, mine="keep" if way == "keep" else "overwrite"))
    return False


async def _way_out(hub: Services, refusal: HubError, ways: dict[str, str]) -> str | None:
    choices = {name: plain(label) for name, label in (ways | {"leave": "Leave it"}).items()}
    return await hub.ask(Choose("What now?", choices, intro=plain(refusal.failure.message, "yellow")))


async def _offer_to_discard(hub: Services, rivals: list[Task]) -> None:
    names = lines(plain(f"{each.id}  {each.agent} {each.model or ''}") for each in rivals)
    if rivals and bool(await hub.ask(Confirm("Discard the rest of the comparison?", names))):
        await _discard(hub, rivals)


async def discard(hub: Services, task: Task) -> bool:
    detail = plain("On the Tasks screen, u brings it back, until `aahub tasks prune`.")
    if is_agreed := bool(await hub.ask(Confirm(f"Discard the work of {task.id}?", detail))):
        await _discard(hub, [task])
    return is_agreed


async def _discard(hub: Services, tasks: list[Task]) -> None:
    for outcome in await write_in_thread(lambda: list(finish.discard([task.id for task in tasks]))):
        _tell(hub, outcome)


async def undo(hub: Services, task: Task) -> None:
    detail = plain("Its last accept or discard is taken back, and the work is in its worktree again.")
    if await hub.ask(Confirm(f"Undo for {task.id}?", detail)):
        _tell(hub, await write_in_thread(finish.undo, task.id))


def _tell(hub: Services, outcome: finish.Outcome) -> None:
    hub.say(" ".join([outcome.summary, *outcome.notes]), "warning" if outcome.notes else "information")
