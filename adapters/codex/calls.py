"""Codex's stored tool calls. One can be stored as a request, an item and an output, or as any of them."""

import re
from typing import Any

from adapters.codex import tools
from adapters.reading.builder import TranscriptBuilder
from adapters.shapes import Json, as_dict, as_int, as_object, as_text, dicts, text_of, text_parts, texts
from adapters.tool_calls import command_outcome, patch_paths
from schemas.tools import ToolCall, ToolOutcome

_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d{1,20})$", re.MULTILINE)
_HEADER_STARTS = ("Chunk ID:", "Wall time", "Exit code:", "Process ", "Command:")
_REJECTED = re.compile(
    r"rejected by user|patch rejected|reject command|Rejected\(|blocked by policy|approval request failed"
)
_FAILED = re.compile(r"failed|error|unsupported call|invalid", re.IGNORECASE)


class StoredCalls:
    def __init__(self, builder: TranscriptBuilder) -> None:
        self._builder = builder
        self._requested: set[str] = set()
        self._questions: dict[str, str] = {}
        self._processes: dict[str, str] = {}
        self._polls: dict[str, str] = {}
        self._scripts: dict[str, str] = {}
        self._scripted_items: list[str | None] = []
        self._running_commands: dict[str | None, str] = {}
        self._user_command = ""

    def request(self, payload: Json) -> None:
        call_id, name = as_text(payload.get("call_id") or payload.get("id")), as_text(payload.get("name"))
        arguments = payload.get("arguments") or payload.get("input") or payload.get("action")
        if name == "exec" and isinstance(arguments, str):
            self._scripts[call_id], self._scripted_items = arguments, []
            return
        if (namespace := as_text(payload.get("namespace"))).startswith("mcp__"):
            name = f"{namespace.removesuffix('__')}__{name}"
        call = tools.tool_call(call_id, name or "local_shell", arguments)
        args = call.args
        if name == "write_stdin":
            self._polls[call_id] = self._processes.get(str(args.get("session_id")), "")
            return
        if len(self._requested) > 10_000:
            self._requested.clear()
        self._requested.add(call_id)
        self._builder.call(call)
        if call.name == "write_todos":
            self._builder.todos(args.get("plan"))
        elif call.name == "ask_user":
            self._questions = {
                as_text(q.get("id")): as_text(q.get("question")) for q in dicts(args.get("questions"))
            }

    def output(self, payload: Json) -> None:
        call_id, output = as_text(payload.get("call_id")), payload.get("output")
        if call_id in self._scripts:
            self._end_script(call_id, text_parts(output))
            return
        call = self._builder.open_calls.get(self._polls.pop(call_id, call_id))
        if call is None:
            return
        text = as_text(output.get("content")) if isinstance(output, dict) else text_of(output)
        header, body, code = _split(text)
        if running := _RUNNING.search(header):
            self._processes[running[1]] = call.id
            return
        self._builder.result(call.id, _outcome(call, text, code), body, code if call.command else None)
        if call.name == "ask_user":
            for key, answer in as_dict(as_object(text).get("answers")).items():
                words = (word.removeprefix("user_note: ") for word in texts(as_dict(answer).get("answers")))
                self._builder.answer(self._questions.get(key, key), "\n".join(words))

    def command_ended(self, item: Json) -> None:
        call = tools.command_call(as_text(item.get("call_id") or item.get("id")), item.get("command"))
        code = as_int(item.get("exit_code"))
        output = as_text(item.get("aggregated_output") or item.get("stderr") or item.get("stdout"))
        if item.get("source") == "unified_exec_interaction":
            return
        if item.get("source") == "user_shell":
            self._user_command = call.command or ""
            call.id = self._builder.shell(self._user_command)
        elif call.command in self._running_commands:
            call.id = self._running_commands.pop(call.command)
        else:
            self._add_unless_requested(call)
        outcome = _item_outcome(item, code)
        self._builder.result(call.id, outcome, output, None if outcome == "rejected" else code)

    def patch_ended(self, item: Json) -> None:
        call = tools.change_call(as_text(item.get("call_id") or item.get("id")), item.get("changes"))
        if requested := self._builder.open_calls.get(call.id):
            requested.name, requested.command = call.name, None
            requested.paths = call.paths or requested.paths
        self._add_unless_requested(call)
        self._builder.result(call.id, _item_outcome(item, None), as_text(item.get("stderr")))

    def other_ended(self, call: ToolCall, item: Json) -> None:
        self._add_unless_requested(call)
        self._builder.result(
            call.id, _item_outcome(item, None), text_of(as_dict(item.get("result")).get("content"))
        )

    def user_command(self, command: str, result: str) -> None:
        """The model's copy of a command that the user ran, which newer versions also store as an item."""
        if command != self._user_command:
            _, body, code = _split(result.strip())
            self._builder.result(self._builder.shell(command), command_outcome(code), body, code)
        self._user_command = ""

    def end_turn(self) -> None:
        for call_id in list(self._scripts):
            self._end_script(call_id, None)

    def _add_unless_requested(self, call: ToolCall) -> None:
        """A call made from a script has an item and no request."""
        if call.id not in self._requested:
            if self._scripts:
                self._scripted_items.append(call.command)
            self._builder.call(call)

    def _end_script(self, call_id: str, parts: list[str] | None) -> None:
        """Add what a script did that left no item: a command that the sandbox blocked, or that still runs."""
        script = self._scripts.pop(call_id)
        commands = tools.scripted_commands(script)
        results = [result for part in parts or [] if "output" in (result := as_object(part))]
        for index, command in enumerate(commands):
            if command in self._scripted_items or "*** Begin Patch" in command:
                continue
            result = results[index] if len(results) == len(commands) else {}
            call = tools.command_call(f"{call_id}-{index}", ["sh", "-c", command])
            self._builder.call(call)
            if (code := as_int(result.get("exit_code"))) is not None:
                self._builder.result(call.id, command_outcome(code), as_text(result.get("output")), code)
            elif parts is None or "session_id" in result:
                self._running_commands[command] = call.id
            else:
                self._builder.result(call.id, _script_outcome(parts), "\n".join(parts))
        if not commands and not self._scripted_items and "write_stdin" not in script:
            paths = patch_paths(script.replace("\\n", "\n"))
            name = "edit_file" if paths else "exec"
            self._builder.call(
                ToolCall(id=call_id, name=name, native_name="exec", paths=paths, args={"input": script})
            )
            if parts is not None:
                self._builder.result(call_id, _script_outcome(parts), "\n".join(parts))


def _split(text: str) -> tuple[str, str, int | None]:
    """An output's header, what the tool printed, and the exit code."""
    if text.startswith('{"output"') and (wrapped := as_object(text)):
        return "", as_text(wrapped.get("output")), as_int(as_dict(wrapped.get("metadata")).get("exit_code"))
    if not text.startswith(_HEADER_STARTS):
        return "", text, None
    header, _, body = text.partition("\nOutput:")
    if body.startswith("\nExit code:") and not _EXIT_CODE.search(header) and not _RUNNING.search(header):
        header, _, body = body.partition("\nOutput:")  # a patch run as a command has two headers
    code = _EXIT_CODE.search(header)
    return header, body.removeprefix("\n"), int(code[1]) if code else None


def _outcome(call: ToolCall, text: str, code: int | None) -> ToolOutcome:
    if code is not None:
        return command_outcome(code)
    if "aborted by user" in text[:80] or text == "aborted":
        return "interrupted"
    if call.name not in ("execute", "edit_file"):
        return "failed" if _FAILED.match(text) else "ok"
    if _REJECTED.search(text[-300:]):
        return "rejected"
    if call.name == "edit_file" and "Success" in text[:120]:
        return "ok"
    return "failed" if _FAILED.search(text[:60]) else "unknown"


def _script_outcome(parts: list[str]) -> ToolOutcome:
    text = "\n".join(parts)
    if "aborted by user" in text[:80]:
        return "interrupted"
    return (
        "rejected" if _REJECTED.search(text) else "failed" if text.startswith("Script failed") else "unknown"
    )


def _item_outcome(item: dict[str, Any], code: int | None) -> ToolOutcome:
    status = item.get("status")
    if status == "declined":
        return "rejected"
    if code or status == "failed" or item.get("success") is False:
        return "failed"
    return "unknown" if status == "in_progress" else "ok"
