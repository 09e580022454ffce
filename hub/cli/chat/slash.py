"""The chat's own commands. Each one's docstring is its line in /help."""

import re
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from typing import Protocol

from hub.cli.chat import views
from hub.cli.chat.screen import Screen
from hub.cli.output import console, plain, table
from hub.runtime.conversation import Conversation
from hub.runtime.prompt import ACCESS_MEANINGS
from hub.runtime.team.reports import row_line
from hub.runtime.undo import beyond_undo, sole_copies
from hub.sessions.threads import resolve_thread, threads_in
from hub.store.threads import delete_thread, fork_thread, locked
from hub.wording.chat import describe_compaction
from schemas.errors import HubError
from schemas.ids import BUILT_IN
from schemas.policy import ACCESS_LEVELS, Access
from schemas.text import one_line, some_of

_COMMAND = re.compile(r"(/[A-Za-z]+)(?:\s+(.*))?", re.DOTALL)
_AT_ONCE = ("/help", "/context", "/access", "/team", "/abort")
"""The other commands wait for the running turn."""
_KEYS = (
    "Enter sends; Alt-Enter, or \\ and Enter, starts a new line. Tab completes a command or a path.\n"
    "Ctrl-C stops a turn; Ctrl-D leaves."
)


class Terminal(Protocol):
    """What a command needs of `TerminalChat`, which imports this module."""

    screen: Screen

    @property
    def conversation(self) -> Conversation: ...
    async def confirm(self, question: str) -> bool: ...
    def after_the_turn(self) -> AbstractAsyncContextManager[None]: ...
    def switch_access(self, access: Access) -> None: ...
    def leave(self, *, next_thread: str | None = None, handoff: tuple[str, str] | None = None) -> None: ...


def runs_at_once(line: str) -> bool:
    found = _COMMAND.fullmatch(line.rstrip())
    return found is not None and found[1].lower() in _AT_ONCE


async def run_command(chat: Terminal, line: str) -> bool:
    """False if the line is a message, as one that starts with a path is."""
    if not (found := _COMMAND.fullmatch(line.rstrip())):
        return False
    if (name := found[1].lower()) not in COMMANDS:
        raise HubError(
            f"There is no command {name}.", recovery="See /help. To send it as a message, start with a space."
        )
    async with nullcontext() if name in _AT_ONCE else chat.after_the_turn():
        await COMMANDS[name](chat, found[2] or "")
    return True


async def _help(chat: Terminal, _: str) -> None:
    """: this list"""
    listing = table("Command", "Does")
    for name, command in COMMANDS.items():
        arguments, _, purpose = (command.__doc__ or "").partition(": ")
        listing.add_row(plain(f"{name} {arguments}"), plain(purpose))
    console().print(listing)
    chat.screen.say(_KEYS, "dim")


async def _model(chat: Terminal, name: str) -> None:
    """[PROVIDER:NAME]: show the model, or switch it for this chat"""
    conversation = chat.conversation
    await (conversation.switch_model(name) if name else conversation.refresh())
    status = conversation.status
    chat.screen.say(
        f"{status.model}, a window of {status.budget.window:,} tokens, thinking {status.thinking}."
    )


async def _context(chat: Terminal, _: str) -> None:
    """: how full the window is, and how many turns are left"""
    if not chat.conversation.is_busy:  # a turn does so itself, between its steps
        await chat.conversation.refresh()
    chat.screen.say(views.describe_context(chat.conversation.context_use()))


async def _access(chat: Terminal, level: str) -> None:
    """[LEVEL]: show what the agent may do unasked, or change it"""
    if not level:
        for each in ACCESS_LEVELS:
            is_present = each == chat.conversation.request.access
            mark, style = ("●", "bold") if is_present else (" ", "dim")
            chat.screen.say(f"{mark} {each:<5} {ACCESS_MEANINGS[each]}", style)
    elif (access := level.lower()) in ACCESS_LEVELS:
        chat.switch_access(access)
    else:
        raise HubError(f"{one_line(level)} is no access level.", recovery=f"Use {', '.join(ACCESS_LEVELS)}.")


async def _undo(chat: Terminal, arguments: str) -> None:
    """: take back the last turn's edits, and keep yours"""
    conversation, edits = chat.conversation, chat.conversation.edits
    if arguments:
        raise HubError("/undo takes no argument.", recovery="By itself, it takes back all of a turn's edits.")
    if not edits.turns or edits.turns[-1] is not edits.last_turn:
        if not edits.last_turn.request:
            chat.screen.say(
                "There is nothing to undo. Edits from before this thread was opened are not kept."
            )
        elif edits.last_turn.edits:
            chat.screen.say("The last turn has been undone already.")
        else:
            lines = beyond_undo(edits.last_turn, conversation.request.cwd)
            chat.screen.say("\n".join(["The last turn edited nothing with the file tools.", *lines]))
        if not edits.turns or not await chat.confirm(f'Undo the edits for "{edits.turns[-1].request}"?'):
            return
    if made := sole_copies(edits.turns[-1], conversation.request.cwd):
        lines = [
            *beyond_undo(edits.turns[-1], conversation.request.cwd),
            f"To be removed: {some_of(made, 8)}",
        ]
        chat.screen.say("\n".join(lines), "yellow")
        if not await chat.confirm("Undo all the same?"):
            return
    for line in conversation.undo():
        chat.screen.say(line, "yellow" if line.startswith(("Not", "Cannot")) else "")


async def _compact(chat: Terminal, instructions: str) -> None:
    """[instructions]: preview, then summarise the older messages"""
    if (plan := await chat.conversation.preview_compaction()) is None:
        chat.screen.say("There is nothing to compact yet.")
        return
    chat.screen.say(views.describe_plan(plan))
    if await chat.confirm("Compact?"):
        chat.screen.say("Compacting. Ctrl-C stops it.", "dim")
        if not await chat.conversation.compact(instructions):
            chat.screen.say("Nothing was compacted.")


async def _compactions(chat: Terminal, _: str) -> None:
    """: past compactions, with their summaries"""
    shown = ""
    for number, step in enumerate(chat.conversation.thread.compactions, 1):
        chat.screen.say(describe_compaction(number, step), "bold")
        chat.screen.say(
            "Pruned old tool output." if step.summary == shown else f"The model's summary:\n{step.summary}"
        )
        shown = step.summary
    if not chat.conversation.thread.compactions:
        chat.screen.say("This thread has not been compacted.")


async def _instructions(chat: Terminal, text: str) -> None:
    """[TEXT|none]: what this thread's summaries should keep"""
    if text:
        chat.conversation.set_compaction_instructions(None if text.lower() == "none" else text)
    chat.screen.say(
        f"Instructions for summaries: {chat.conversation.thread.info.compaction_instructions or 'none'}"
    )


async def _brief(chat: Terminal, _: str) -> None:
    """: print a brief of this thread"""
    from hub.sessions.briefing import make_brief

    chat.screen.say(make_brief(_stored_thread(chat), chat.conversation.request.cwd).markdown)


async def _handoff(chat: Terminal, agent: str) -> None:
    """[AGENT]: end the chat, and go on in another agent"""
    from hub.work.choosing import choose
    from hub.work.handoff import require_own_ui
    from hub.work.person import Person

    thread = _stored_thread(chat)
    # Chosen now, so that it fails while the chat is open.
    name, colon, model = agent.partition(":")
    target = choose(name or None, Path.cwd(), Person(), avoid=(BUILT_IN,), for_task=False).agent
    if target == BUILT_IN:
        raise HubError("This chat is with hub already.", recovery="Name another agent; see `aahub agents`.")
    require_own_ui(target + colon + model)
    chat.leave(handoff=(thread, target + colon + model))


async def _threads(chat: Terminal, arguments: str) -> None:
    """[ACTION]: list threads; or new, open ID, fork [ID], delete ID"""
    cwd, current = Path(chat.conversation.request.cwd), chat.conversation.thread.info.id
    match arguments.split():
        case [] | ["list"]:
            views.print_threads(threads_in(cwd), current=current)
        case ["new"]:
            chat.leave(next_thread="")
        case ["open" | "resume", ref]:
            info = resolve_thread(ref, cwd)
            if info.id != current:
                with locked(info.id):  # fail while this chat is still open
                    chat.leave(next_thread=info.id)
        case ["fork", *refs] if len(refs) < 2:
            chat.leave(
                next_thread=fork_thread(resolve_thread(refs[0] if refs else _stored_thread(chat), cwd)).id
            )
        case ["delete", ref]:
            info = resolve_thread(ref, cwd)
            if info.id == current:
                raise HubError("That is this chat's thread.", recovery="Leave it first, with /threads new.")
            if await chat.confirm(f"Delete {info.id[:8]}, {one_line(info.title or 'untitled', 50)}?"):
                delete_thread(info)
                chat.screen.say("Deleted.")
        case _:
            raise HubError(
                "/threads cannot do that.", recovery="It takes new, open ID, fork [ID] or delete ID."
            )


async def _team(chat: Terminal, _: str) -> None:
    """: list the subagents, with their tasks"""
    lines = [f"{row.task}  {row_line(row)}" for row in chat.conversation.team.rows()]
    chat.screen.say("\n".join(lines) or "There are no subagents.")


async def _abort(chat: Terminal, handle: str) -> None:
    """HANDLE|all: stop a subagent, such as coder#1, or all of them"""
    if not handle:
        raise HubError("/abort needs a subagent's handle, or `all`.", recovery="/team lists them.")
    if handle.lower() == "all":
        chat.conversation.team.abort_all()
    else:
        chat.conversation.team.abort(handle)


async def _exit(chat: Terminal, _: str) -> None:
    """: leave"""
    chat.leave()


def _stored_thread(chat: Terminal) -> str:
    if not chat.conversation.thread.steps:
        raise HubError("This thread is still empty.", recovery="Send a message first.")
    return f"{BUILT_IN}:{chat.conversation.thread.info.id}"


COMMANDS: dict[str, Callable[[Terminal, str], Awaitable[None]]] = {
    "/help": _help,
    "/model": _model,
    "/access": _access,
    "/undo": _undo,
    "/context": _context,
    "/compact": _compact,
    "/compactions": _compactions,
    "/instructions": _instructions,
    "/brief": _brief,
    "/handoff": _handoff,
    "/threads": _threads,
    "/team": _team,
    "/abort": _abort,
    "/exit": _exit,
    "/quit": _exit,
}
