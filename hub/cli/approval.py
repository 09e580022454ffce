"""Show a call that needs approval or an agent's question, and ask the person at the terminal."""

import os
import stat
import sys

from adapters.host.system import TERMINAL_ERRORS, discard_typed_ahead
from hub.cli.output import console
from hub.wording.approvals import always_covers, how_to_answer, request_view
from schemas.codec import to_json
from schemas.policy import Approval, Decision
from schemas.tools import ToolCall

_AGREEING = {"y", "yes", "yep", "yeah", "ok", "okay", "sure", "allow", "approve", "好", "好的", "可以", "是"}


def can_ask() -> bool:
    """Also with data piped in, as in `git diff | aahub run`; not with stdin at /dev/null."""
    if sys.stdin is None or not sys.stderr.isatty():
        return False
    return sys.stdin.isatty() or not stat.S_ISCHR(os.fstat(0).st_mode)


async def ask_on_terminal(approval: Approval) -> Decision:
    """Raises KeyboardInterrupt on Ctrl-C, and EOFError on Ctrl-D or when the terminal has gone."""
    discard_typed_ahead()  # what was typed before a request was shown is no answer to it
    console(stderr=True).print(request_view(approval), soft_wrap=True)
    if approval.question:
        said = await _read_line(f"{how_to_answer(approval.question)} (Enter leaves it to the agent): ")
        return Decision(decision="approve", answer=said) if said.strip() else Decision(decision="reject")
    console(stderr=True).print(always_covers(approval), style="dim", soft_wrap=True)
    can_edit = "edit" in approval.allowed_decisions
    edit = "[e]dit, " if can_edit else ""
    question = f"Allow? [y]es, [a]lways in this task or [p]roject, {edit}[n]o, or type why not: "
    while _is_unclear(answer := (await _read_line(question)).strip()):
        console(stderr=True).print(
            "Answer y to allow it. Any longer answer refuses it and goes to the agent."
        )
    match answer.lower():
        case "y" | "yes":
            return Decision(decision="approve")
        case "a" | "always":
            return Decision(decision="approve", always=True)
        case "p" | "project":
            return Decision(decision="approve", for_project=True)
        case "e" | "edit" if can_edit:
            return await _edit(approval.tool_call)
        case "n" | "no" | "e" | "edit":
            return Decision(decision="reject")
    return Decision(decision="reject", feedback=answer)


def _is_unclear(answer: str) -> bool:
    """A slip of the finger, or a yes in other words, which would be taken as a reason to refuse."""
    words = answer.lower().replace(",", " ").replace("!", " ").replace(".", " ").split()
    if answer.lower() in ("y", "yes", "a", "always", "p", "project", "e", "edit", "n", "no"):
        return False
    return len(answer.encode()) < 3 or not words or words[0] in _AGREEING


async def _edit(call: ToolCall) -> Decision:
    from schemas.codec import parse_json

    if call.command:
        command = (await _read_line("Run instead: ", call.command)).strip()
        return (
            Decision(decision="edit", edited_args={"command": command})
            if command
            else Decision(decision="reject")
        )
    text = to_json(call.args)
    while True:
        text = await _read_line("Arguments, as a JSON object: ", text)
        try:
            if isinstance(args := parse_json(text), dict):
                return Decision(decision="edit", edited_args=args)
        except ValueError as error:
            console(stderr=True).print(f"That is not JSON: {error}")


async def _read_line(question: str, default: str = "") -> str:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.input import create_input
    from prompt_toolkit.input.typeahead import clear_typeahead
    from prompt_toolkit.output import create_output

    if not can_ask():  # or the answer would be read from what is piped in
        raise EOFError
    output = create_output(stdout=sys.stderr)
    output.enable_cpr = False  # type: ignore[attr-defined]  # a one-line question needs no cursor position
    keyboard = create_input(always_prefer_tty=True)
    clear_typeahead(keyboard)
    session = PromptSession[str](input=keyboard, output=output, enable_suspend=True)
    try:
        return await session.prompt_async(question, default=default, handle_sigint=False)
    except TERMINAL_ERRORS:
        raise EOFError from None
