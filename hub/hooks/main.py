"""`aahub hook CLI [AGENT]`: one payload in, one reply out. Whatever goes wrong, the CLI's work goes on."""

import os
import sys

from adapters.hooks.moments import Answer
from hub.hooks.handlers import HANDLERS, IN_A_TASK
from hub.hooks.notes import Notes
from hub.task_marker import calling_tasks
from schemas.quick_json import loads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from adapters.hooks.moments import Hooks, Json, Moment


def main(cli: str, agent: str = "") -> None:
    """`agent` is the id of a second account of that CLI."""
    _or_go_on(lambda: _serve(cli, agent or cli))


def _serve(cli: str, agent: str) -> None:
    hooks = _module(f"adapters.{cli.replace('-', '_')}.hooks")
    payload = loads(sys.stdin.buffer.read())
    if reply := respond(hooks, cli, agent, payload):
        import json

        text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
        sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
        sys.stdout.flush()


def respond(hooks: "Hooks", cli: str, agent: str, payload: "Json") -> "Json | str":
    session = hooks.session_of(payload)
    session.cli, session.agent, session.cwd = cli, agent, session.cwd or os.getcwd()
    notes, answer = Notes(session), Answer(hooks.TEXT_LIMIT)
    for moment in hooks.moments(payload, session):
        if moment.kind in IN_A_TASK or not calling_tasks():
            for name in HANDLERS[moment.kind]:
                _or_go_on(_handle, name, moment, answer)
    reply = hooks.reply(payload, session, answer)
    if not (answer.take_prompt and answer.text):  # else they would tell of text that no model has read
        _or_go_on(notes.save)
    return reply


def _handle(name: str, moment: "Moment", answer: Answer) -> None:
    _module(f"hub.hooks.{name}").handle(moment, answer)


def _module(name: str) -> "Any":
    return __import__(name, fromlist=["*"])


def _or_go_on(step: "Callable[..., None]", *arguments: object) -> None:
    """The plugins drop stderr, so the failure shows only when a hook is run by hand."""
    try:
        step(*arguments)
    except Exception as error:
        print(f"warning: aahub passed over a step of this hook: {error!r}", file=sys.stderr)
