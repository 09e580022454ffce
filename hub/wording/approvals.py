"""What a person is asked to approve or to answer."""

from typing import TYPE_CHECKING

from schemas.codec import to_json
from schemas.policy import Approval, Question
from schemas.text import visible
from schemas.tools import EDIT_TOOLS, READ_TOOLS, SUBAGENT_TOOLS, WEB_TOOLS, ToolCall

if TYPE_CHECKING:
    from rich.text import Text

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def request_view(approval: Approval) -> "Text":
    """The exact command or diff. Control characters are spelt out, so nothing can hide in it."""
    from rich.text import Text

    call = approval.tool_call
    who = f"{approval.name} asks" if approval.name else "The agent asks"
    if approval.question:
        return _question_view(who, approval.question)
    title = Text(visible(f"{who} to run:" if call.command else f"{who} to use {call.summary}"), "bold yellow")
    details = diff_view(call.diff) if call.diff and not call.command else Text(visible(_details(call)))
    return Text("\n  ").join([title, *details.split()])


def always_covers(approval: Approval) -> str:
    """What an approval for the task, and one for the project, would let through."""
    call = approval.tool_call
    if call.name == "config_write":
        return "A change of settings asks every time, whatever you answer."
    files = "these files" if len(call.paths) > 1 else "this path"
    if call.command:
        what = "this exact command"
    elif call.name in EDIT_TOOLS and call.paths:
        what = f"any edit of {files}"
    elif call.paths:
        what = f"any {call.name} of {files}"
    else:
        what = "this call with these same arguments"
    if approval.name:
        what += f" (in this task, only by {approval.name})"
    if call.name in SUBAGENT_TOOLS:
        what += "; for the project, any job for this agent"
    elif call.name == "webfetch":
        what += "; a private address asks every time"
    elif not call.command and call.name not in EDIT_TOOLS | READ_TOOLS | WEB_TOOLS:
        what += f"; for the project, every call of {call.name}"
    return visible(f"Always covers {what}.")


def _question_view(who: str, question: Question) -> "Text":
    from rich.text import Text

    lines = [Text(visible(f"{who}:"), "bold yellow"), *Text(visible(question.text)).split()]
    for number, option in enumerate(question.options, 1):
        mark = f"{number}." if question.is_numbered else "-"
        label, more = (visible(" ".join(text.split())) for text in (option.label, option.description))
        lines.append(Text.assemble(f"{mark} ", (label, "bold"), (f"  {more}" if more else "", "dim")))
    return Text("\n  ").join(lines)


def how_to_answer(question: Question) -> str:
    if not (question.options and question.is_numbered):
        return "Your answer"
    return f"{'Numbers, such as 1,2' if question.multiple else 'A number'}, or your own words"


def diff_view(diff: str) -> "Text":
    from rich.text import Text

    lines = visible(diff.replace("\r\n", "\n")).splitlines()
    return Text("\n").join(Text(line, _DIFF_STYLES.get(line[:1], "")) for line in lines)


def _details(call: ToolCall) -> str:
    if call.command:
        folder = call.args.get("cwd") or call.args.get("workdir") or call.args.get("dir_path")
        notes = [f"in {folder}"] * bool(folder) + ["in the background"] * bool(call.args.get("background"))
        return call.command + (f"\n({', '.join(notes)})" if notes else "")
    return to_json(call.args, indent=True)
