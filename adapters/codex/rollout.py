"""What only the rollout (Codex's session file) tells of a running turn: blocked calls, usage, limits."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from adapters.codex import tools
from adapters.codex.exec_events import Notification, camel_keys
from adapters.endings import outdates_answer
from adapters.reading.tail import SessionTail
from adapters.settings.files import table_at
from adapters.shapes import Json, as_dict, as_int, as_object, as_text, text_of, text_parts
from adapters.tool_calls import patch_paths, tool_result
from schemas.codec import parse_json
from schemas.events import Event, Notice, ToolCalled, ToolFinished
from schemas.tools import ToolCall, ToolOutcome

_LOOK_BACK = 4_000_000
_EXITED = re.compile(r"^Process exited with code (-?\d{1,10})$", re.MULTILINE)
_REFUSED = re.compile(r"reject command|rejected: |blocked by policy")
_SKILL = re.compile(r"<skill>\s*<name>([^<]{1,100})</name>")


def find_rollout(home: Path, thread: str, *, days: int | None = None) -> Path | None:
    """The thread's newest segment, from the folders of the last `days` days that have any."""
    for day in sorted((home / "sessions").glob("*/*/*"), reverse=True)[:days]:
        with suppress(OSError, ValueError):
            return max((path for path in day.iterdir() if thread in path.name), key=lambda path: path.name)
    return None


def usage_before(tail: SessionTail) -> Json | None:
    """The thread's total before the records that are yet to be read."""
    if tail.path is None:
        return None
    with suppress(OSError, ValueError), tail.path.open("rb") as file:
        file.seek(start := max(0, tail.offset - _LOOK_BACK))
        for line in reversed(file.read(tail.offset - start).split(b"\n")):
            if b'"token_count"' in line and (
                total := table_at(parse_json(line), "payload", "info", "total_token_usage")
            ):
                return camel_keys(total)
    return None


def counts_in(payload: Json) -> Iterator[Notification]:
    if payload.get("type") != "token_count":
        return
    if info := as_dict(payload.get("info")):
        usage = {
            "total": camel_keys(info.get("total_token_usage")),
            "last": camel_keys(info.get("last_token_usage")),
            "modelContextWindow": info.get("model_context_window"),
        }
        yield "thread/tokenUsage/updated", {"tokenUsage": usage}
    limits = camel_keys(payload.get("rate_limits"))
    limits |= {key: camel_keys(part) for key, part in limits.items() if isinstance(part, dict)}
    yield "account/rateLimits/updated", {"rateLimits": limits}


class HiddenCalls:
    """Finds the calls that the sandbox or the approval policy stopped, for which Codex sends no event."""

    def __init__(self, streamed_commands: Container[str]) -> None:
        self._streamed = streamed_commands
        self._waiting: dict[str, ToolCall] = {}
        self._stored_commands = set[str]()
        self._stores_items = False
        self.blocked: list[ToolCall] = []
        self.ended_on_call = False
        """Whether the model said nothing after its last call, shown or not."""
        self._call_is_last = False

    def translate(self, payload: Json) -> list[Event]:
        match payload:
            case {"type": "function_call" | "custom_tool_call", "call_id": str(key), "name": str(name)}:
                if not self._waiting:
                    self._stored_commands.clear()
                arguments = payload.get("arguments", payload.get("input"))
                self._waiting[key] = tools.tool_call(key, name, arguments)
                self._call_is_last |= outdates_answer(self._waiting[key])
            case {"type": "item_completed", "item": {"id": str(key)} as item}:
                self._stores_items = True
                self._waiting.pop(key, None)
                self._stored_commands.add(tools.unwrap_shell(item.get("command")))
            case {"type": "function_call_output" | "custom_tool_call_output", "call_id": str(key)}:
                if call := self._waiting.pop(key, None):
                    read = self._scripted if call.native_name == "exec" else self._direct
                    return list(read(call, payload.get("output")))
            case {"type": "message", "role": "assistant"}:
                self._call_is_last = False
            case {"type": "task_complete"}:
                self.ended_on_call = self._call_is_last
            case {"type": "message", "role": "user"} if found := _SKILL.match(
                text_of(payload.get("content"))
            ):
                text = f"Codex took ${found[1]} in the prompt for a skill, and added that skill's text."
                return [Notice(text=text, level="warning")]
        return []

    def _direct(self, call: ToolCall, output: object) -> Iterator[Event]:
        if call.name not in ("execute", "edit_file"):
            return
        head, ran, text = text_of(output).partition("\nOutput:\n")
        if ran and (found := _EXITED.search(head)):
            yield from self._failed(call, int(found[1]), text)
        elif not ran and _REFUSED.search(head):
            yield from self._report(call, "rejected", head)

    def _scripted(self, call: ToolCall, output: object) -> Iterator[Event]:
        """The default model calls its tools from JavaScript, and prints their results as JSON."""
        script, parts = as_text(call.args.get("input")), text_parts(output)
        commands = tools.scripted_commands(script)
        results = [result for result in map(as_object, parts) if "chunk_id" in result]
        if len(commands) == len(results):
            for index, (command, result) in enumerate(zip(commands, results, strict=True)):
                inner = tools.command_call(f"{call.id}-{index}", command)
                yield from self._failed(inner, as_int(result.get("exit_code")), as_text(result.get("output")))
        if not results and "patch rejected: " in (text := "\n".join(parts)):
            patch = tools.tool_call(call.id, "apply_patch", {"input": script})
            patch.paths = patch_paths(script.replace("\\n", "\n"))
            yield from self._report(patch, "rejected", text)

    def _failed(self, call: ToolCall, code: int | None, text: str) -> Iterator[Event]:
        # Older sessions store no items. There, a command that the stream has shown counts as shown.
        shown = self._stored_commands if self._stores_items else self._streamed
        if code and call.command and call.command not in shown:
            yield from self._report(call, "failed", text, code)

    def _report(
        self, call: ToolCall, outcome: ToolOutcome, output: str, code: int | None = None
    ) -> Iterator[Event]:
        self.blocked.append(call)
        yield ToolCalled(tool_call=call)
        yield ToolFinished(tool_result=tool_result(call.id, outcome, output, code))
