"""What only the stored session tells of a running turn: blocked calls and, for `exec`, usage and limits."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from adapters.codex import tools
from adapters.codex.exec_events import Notification, camel_keys
from adapters.endings import outdates_answer
from adapters.shapes import Json, as_dict, as_int, as_object, as_text, text_of, text_parts
from adapters.tool_calls import excerpt, patch_paths
from schemas.codec import parse_json
from schemas.events import Event, Notice, ToolCalled, ToolFinished
from schemas.tools import ToolCall, ToolResult

LINE_LIMIT = 4_000_000

_EXITED = re.compile(r"^Process exited with code (-?\d{1,10})$", re.MULTILINE)
_REFUSED = re.compile(r"reject command|rejected: |blocked by policy")
_SKILL = re.compile(r"<skill>\s*<name>([^<]{1,100})</name>")


def find_rollout(home: Path, thread: str, *, days: int | None = None) -> Path | None:
    """The thread's newest segment, from the folders of the last `days` days that have any."""
    for day in sorted((home / "sessions").glob("*/*/*"), reverse=True)[:days]:
        with suppress(OSError, ValueError):
            return max((path for path in day.iterdir() if thread in path.name), key=lambda path: path.name)
    return None


class Follower:
    """Reads the records that are added to a session from now on."""

    def __init__(self, path: Path | None, *, from_start: bool) -> None:
        self.path = path
        self._offset = 0
        if path and not from_start:
            with suppress(OSError):
                self._offset = path.stat().st_size

    def earlier_total(self) -> Json | None:
        """The thread's usage before the records that are yet to be read."""
        if self.path is None:
            return None
        with suppress(OSError, ValueError), self.path.open("rb") as file:
            file.seek(start := max(0, self._offset - LINE_LIMIT))
            for line in reversed(file.read(self._offset - start).split(b"\n")):
                if b'"token_count"' in line:
                    info = as_dict(as_dict(as_dict(parse_json(line)).get("payload")).get("info"))
                    if total := info.get("total_token_usage"):
                        return camel_keys(total)
        return None

    def new_records(self) -> Iterator[Json]:
        """Their payloads. A line that is still being written waits, and one past the limit is skipped."""
        if self.path is None:
            return
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline(LINE_LIMIT)).endswith(b"\n") or len(line) == LINE_LIMIT:
                self._offset += len(line)
                if line.startswith(b"{") and line.endswith(b"\n"):
                    yield as_dict(as_object(line.decode("utf-8", "replace")).get("payload"))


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
            yield from self._report(
                call, ToolResult(call_id=call.id, outcome="rejected", excerpt=excerpt(head))
            )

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
            yield from self._report(
                patch, ToolResult(call_id=call.id, outcome="rejected", excerpt=excerpt(text))
            )

    def _failed(self, call: ToolCall, code: int | None, text: str) -> Iterator[Event]:
        # Older sessions store no items. There, a command that the stream has shown counts as shown.
        shown = self._stored_commands if self._stores_items else self._streamed
        if code and call.command and call.command not in shown:
            result = ToolResult(call_id=call.id, outcome="failed", exit_code=code, excerpt=excerpt(text))
            yield from self._report(call, result)

    def _report(self, call: ToolCall, result: ToolResult) -> Iterator[Event]:
        self.blocked.append(call)
        yield ToolCalled(tool_call=call)
        yield ToolFinished(tool_result=result)
