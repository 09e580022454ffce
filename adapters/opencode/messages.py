"""OpenCode's messages and their parts, from the database, the old tree or an export, turned into entries."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from adapters.opencode import tools
from adapters.opencode.plugin_text import typed_in
from adapters.opencode.templates import command_in
from adapters.reading.builder import TranscriptBuilder, questions_in
from adapters.shapes import Json, as_dict, as_list, as_text, as_time, texts
from schemas.tools import EDIT_TOOLS, ToolCall
from schemas.transcript import Author, Transcript

Message = tuple[Json, list[Json]]

_QUIET_PARTS = ("step-start", "step-finish", "reasoning", "snapshot", "retry", "agent", "file")
USER_SHELL = "The following tool was executed by the user"
_QUOTED_ARGUMENT = re.compile(r'"((?:[^"\\]|\\"|\\)*+)"')
_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-|aahub task t[0-9a-f]{10}$")


def title_of(session: Json) -> str | None:
    title = as_text(session.get("title"))
    return None if _UNTITLED.match(title) else title or None


def not_undone(messages: Iterable[Message], session: Json) -> Iterator[Message]:
    revert = as_dict(session.get("revert"))
    for info, parts in messages:
        if revert and info.get("id") == revert.get("messageID"):
            ids = [part.get("id") for part in parts]
            if (part_id := revert.get("partID")) and part_id in ids:
                yield info, parts[: ids.index(part_id)]
            return
        yield info, parts


class MessageParser:
    def __init__(self, session: Json, templates: dict[str, str] | None = None) -> None:
        self.builder = TranscriptBuilder("opencode", as_text(session.get("id")))
        transcript = self.builder.transcript
        transcript.title = title_of(session)
        transcript.cwd = as_text(session.get("directory")) or None
        transcript.version = as_text(session.get("version")) or None
        transcript.is_subagent = bool(session.get("parentID"))
        transcript.parent_id = as_text(session.get("parentID")) or None
        transcript.updated_at = as_time(as_dict(session.get("time")).get("updated"))
        self._author: Author = "delegator" if transcript.is_subagent else "human"
        self._templates = templates or {}
        self._user_runs_next_call = False
        self._is_replaying = False
        self._last_prompt = ""

    def read(self, messages: Iterable[Message]) -> Transcript:
        for info, parts in messages:
            self._add(info, parts)
        return self.builder.finish()

    def _add(self, info: Json, parts: list[Json]) -> None:
        self.builder.time = as_dict(info.get("time")).get("created") or self.builder.time
        if info.get("role") == "user":
            self._add_user(info, parts)
        elif info.get("role") == "assistant":
            self._add_assistant(info, parts)
        else:
            self.builder.unknown(info.get("role"))

    def _add_user(self, info: Json, parts: list[Json]) -> None:
        builder = self.builder
        was_replaying, self._is_replaying, self._user_runs_next_call = self._is_replaying, False, False
        builder.mode(as_text(info.get("agent")))
        typed, names = [], []
        for part in parts:
            kind, text = part.get("type"), as_text(part.get("text"))
            if kind == "text" and text == USER_SHELL:
                self._user_runs_next_call = True
            elif kind == "text" and (part.get("synthetic") or part.get("ignored")):
                builder.injected(text)
                comment = as_dict(as_dict(part.get("metadata")).get("opencodeComment"))
                typed += texts(comment.get("comment"))  # written on a file or a diff in the app
            elif kind == "text":
                typed.append(typed_in(builder, self._author, text))
            elif kind == "file":
                names.append(as_text(part.get("filename")) or "file")
            elif kind == "compaction":
                self._is_replaying = bool(part.get("overflow"))
            elif kind == "subtask":
                builder.command(self._author, as_text(part.get("command")) or "task")
                builder.injected(as_text(part.get("prompt")))
            elif kind not in _QUIET_PARTS:
                builder.unknown(kind)
        text = _unquoted("\n".join(typed).strip())
        if was_replaying and text.partition("\n[Attached ")[0] == self._last_prompt:
            return
        self._last_prompt = text or self._last_prompt
        if command := command_in(text, self._templates):
            builder.command(self._author, *command)
            builder.injected(text)
        else:
            builder.prompt(self._author, text, names)

    def _add_assistant(self, info: Json, parts: list[Json]) -> None:
        builder, transcript = self.builder, self.builder.transcript
        transcript.model = as_text(info.get("modelID")) or transcript.model
        edited: set[str] = set()
        for part in parts:
            kind, text = part.get("type"), as_text(part.get("text"))
            if kind == "text" and part.get("synthetic"):
                builder.injected(text)
            elif kind == "text" and info.get("summary") is True:
                builder.note("summary", text)
            elif kind == "text":
                builder.reply(text)
            elif kind == "tool":
                call = self._add_tool(part)
                edited.update(call.paths if call.name in EDIT_TOOLS else ())
            elif kind == "patch":
                self._add_other_changes(part, edited)
            elif kind not in _QUIET_PARTS:
                builder.unknown(kind)
        if error := as_dict(info.get("error")):
            self._add_error(as_text(error.get("name")), as_dict(error.get("data")))
        elif not (self._user_runs_next_call or info.get("summary") is True or info.get("aside")):
            has_ended = "completed" in as_dict(info.get("time"))
            finish = info.get("finish")
            transcript.finished = finish == "stop" if finish or not has_ended else None

    def _add_error(self, name: str, data: Json) -> None:
        if name == "MessageAbortedError":
            self.builder.interrupt(as_text(data.get("message")))
        else:
            self.builder.error(as_text(data.get("message")), f"{name} {data.get('statusCode', '')}".strip())

    def _add_tool(self, part: Json) -> ToolCall:
        builder = self.builder
        state = as_dict(part.get("state"))
        call_id = as_text(part.get("callID") or part.get("id"))
        call = tools.tool_call(call_id, as_text(part.get("tool")), state.get("input"))
        args = call.args
        if self._user_runs_next_call and call.command:
            call.id = builder.shell(call.command)
        else:
            builder.call(call)
        if call.native_name == "todowrite":
            builder.todos(args.get("todos"))
        if ending := tools.call_ending(call.native_name, state):
            builder.result(call.id, *ending)
            if ending[0] == "rejected":
                author: Author = "unknown" if part.get("unsigned") else "human"
                builder.feedback(call.id, ending[1].partition(tools.FEEDBACK)[2], author)
        for inner, outcome in tools.calls_of_script(call, state):
            builder.call(inner)
            builder.result(inner.id, outcome)
        answers = as_list(as_dict(state.get("metadata")).get("answers")) if call.name == "ask_user" else []
        for question, answer in zip(questions_in(args), answers, strict=False):
            builder.answer(question, ", ".join(texts(answer)))
        return call

    def _add_other_changes(self, part: Json, edited: set[str]) -> None:
        """OpenCode's snapshots also show the files that a command or a subagent changed."""
        cwd = self.builder.transcript.cwd or ""
        edited |= {posixpath.normpath(posixpath.join(cwd, path)) for path in edited}
        if paths := [path for path in texts(part.get("files")) if path not in edited]:
            call = ToolCall(id=as_text(part.get("id")), name="edit_file", native_name="snapshot", paths=paths)
            self.builder.call(call, author="tool")
            self.builder.result(call.id, "ok")


def _unquoted(text: str) -> str:
    """`opencode run` puts quotes round an argument that has a space in it."""
    found = _QUOTED_ARGUMENT.fullmatch(text)
    return found[1].replace('\\"', '"') if found and " " in text else text
