"""write_todos, for the agent's own list, and the three tools for the project's TODO.md."""

from typing import Literal

from pydantic import AliasChoices, ConfigDict, Field

from hub.runtime.tools.base import Action, Arguments, Room, ToolError, tool
from hub.runtime.tools.context import ToolContext
from hub.runtime.tools.todo_file import Marker, flip, read_todos, todo_path
from schemas.events import Todos
from schemas.thread import Returned
from schemas.tools import Todo


class Item(Arguments):
    model_config = ConfigDict(extra="ignore")  # an id, a priority and the like

    text: str = Field(validation_alias=AliasChoices("text", "content"))  # as models know it from other agents
    status: Literal["pending", "in_progress", "completed"] = "pending"


class TodosArguments(Arguments):
    todos: list[Item] = Field(max_length=100)


@tool(TodosArguments)
def write_todos(context: ToolContext, args: TodosArguments) -> Action:
    """Set your list, for long work."""

    async def run(room: Room) -> Returned:
        todos = [Todo(text=item.text, status=item.status) for item in args.todos]
        context.emit(Todos(todos=todos))
        done = sum(todo.status == "completed" for todo in todos)
        return Returned(text=f"Saved: {done} of {len(todos)} done.", todos=todos)

    return Action(run=run)


@tool(Arguments)
def todos_open(context: ToolContext, args: Arguments) -> Action:
    """List TODO.md's open items."""

    async def run(room: Room) -> Returned:
        workspace = context.workspace
        if not (path := todo_path(workspace.root)).exists():
            return Returned(text="There is no TODO.md.")
        if not workspace.may_search(path):
            raise ToolError("A rule keeps you from reading TODO.md.")
        items = read_todos(workspace.root)
        left = [
            f"[{'!' if item.state == 'blocked' else ' '}] {item}" for item in items if item.state != "done"
        ]
        return Returned(text=room.fit("\n".join([*left, f"{len(items) - len(left)} of {len(items)} done."])))

    return Action(run=run)


class DoneArguments(Arguments):
    id: str


@tool(DoneArguments)
def todo_done(context: ToolContext, args: DoneArguments) -> Action:
    """Tick a TODO.md item."""
    return _flipping(context, Marker(args.id.strip(" .:").upper(), "done"))


class BlockArguments(DoneArguments):
    reason: str = ""


@tool(BlockArguments)
def todo_block(context: ToolContext, args: BlockArguments) -> Action:
    """Mark an item blocked."""
    return _flipping(context, Marker(args.id.strip(" .:").upper(), "blocked", args.reason))


def _flipping(context: ToolContext, marker: Marker) -> Action:
    async def run(room: Room) -> Returned:
        flip(context.workspace.root, marker)
        return Returned(text=f"{marker.id} is marked {marker.state}.")

    return Action(run=run, paths=[str(todo_path(context.workspace.root))])
