"""write_todos."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from hub.runtime.tools.base import Action, Room, tool
from schemas.events import Todos
from schemas.thread import Returned
from schemas.tools import Todo

if TYPE_CHECKING:
    from hub.runtime.conversation import Conversation


class TodosArguments(BaseModel):
    todos: list[Todo] = Field(max_length=100)


@tool(TodosArguments)
def write_todos(conversation: "Conversation", args: TodosArguments) -> Action:
    """Replace your task list. For work of several steps."""

    async def run(room: Room) -> Returned:
        conversation.emit(Todos(todos=args.todos))
        done = sum(todo.status == "completed" for todo in args.todos)
        return Returned(text=f"Saved: {done} of {len(args.todos)} done.", todos=args.todos)

    return Action(run=run)
