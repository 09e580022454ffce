"""Replays a Gemini CLI session file, whose later lines replace, patch and rewind earlier ones."""

from typing import Any

from adapters.gemini.messages import add_message, is_snapshot
from adapters.reading.builder import TranscriptBuilder
from adapters.reading.session_files import skimmed
from adapters.shapes import Json, as_dict, as_text, as_time, dicts, text_of, text_parts, texts
from schemas.transcript import Transcript

_HELD_WHILE_SKIMMING = 400
_REMEMBERED_WHILE_SKIMMING = 50_000


class Journal:
    """Messages are held until the end, since any can still change. While skimming, only the latest are."""

    def __init__(self) -> None:
        self.builder = TranscriptBuilder("gemini")
        self.messages: dict[str, Json] = {}
        self._released: dict[str, int] = {}
        self._snapshot: str | None = None
        self._count = 0
        self._rewind_to: str | None = None

    def add(self, record: Json) -> None:
        if "$set" not in record or "messages" in as_dict(record["$set"]):
            self._settle_rewind(record)
        if "$rewindTo" in record:
            self._rewind_to = as_text(record["$rewindTo"])
        elif "$patch" in record:
            self._patch(as_dict(record["$patch"]))
        elif "$set" in record:
            self._set(as_dict(record["$set"]))
        elif "type" in record:
            self._put(record)
        elif "sessionId" in record or "messages" in record:
            self._set(record)
        else:
            self.builder.unknown(next(iter(record), ""))
        while self.builder.skimming and len(self.messages) > _HELD_WHILE_SKIMMING:
            self._release(next(iter(self.messages)))

    def finish(self, size: int = 0) -> Transcript:
        """`size` is that of a very large file whose messages all came in one record."""
        self._settle_rewind({})
        for message in skimmed(self.messages.values(), self.builder, size):
            add_message(self.builder, message)
        return self.builder.finish()

    def _release(self, message_id: str) -> None:
        if len(self._released) > _REMEMBERED_WHILE_SKIMMING:
            self._released.clear()
        self._released[message_id] = len(self.builder.entries)
        add_message(self.builder, self.messages.pop(message_id))

    def _put(self, message: Json) -> None:
        self._count += 1
        message_id = as_text(message.get("id")) or f"#{self._count}"
        if message_id in self._released:
            return
        message.pop("thoughts", None)
        for call in dicts(message.get("toolCalls")):
            call.pop("resultDisplay", None)
        if message_id not in self.messages and is_snapshot(message):
            self._snapshot = message_id
        self.messages[message_id] = message

    def _set(self, header: Json) -> None:
        transcript = self.builder.transcript
        transcript.id = as_text(header.get("sessionId")) or transcript.id
        transcript.is_subagent = transcript.is_subagent or header.get("kind") == "subagent"
        transcript.updated_at = as_time(header.get("lastUpdated")) or transcript.updated_at
        if not transcript.is_subagent:  # a subagent's summary is its result
            transcript.title = as_text(header.get("summary")) or transcript.title
        if isinstance(header.get("messages"), list):
            self._replace(dicts(header["messages"]))

    def _replace(self, messages: list[Json]) -> None:
        """After a compaction the new list lacks the early turns, which a handoff needs."""
        if not any(map(is_snapshot, messages)):
            self.messages.clear()
        had_messages = bool(self.messages)
        for message in messages:
            if as_text(message.get("id")) not in self.messages:
                self._put(message)
        if had_messages:
            self._drop_copies()
        self._snapshot = None

    def _patch(self, patch: Json) -> None:
        for update in dicts(patch.get("updates")):
            if message := self.messages.get(as_text(update.get("id"))):
                _update(message, update)
        removed = texts(patch.get("removeIds"))
        if removed and self._snapshot:
            self._drop_copies()
            self._snapshot = None
            return
        for message_id in removed:
            self.messages.pop(message_id, None)
        order = texts(patch.get("orderIds"))
        if order and not any(map(is_snapshot, self.messages.values())):
            for message_id in order:
                if message_id in self.messages:
                    self.messages[message_id] = self.messages.pop(message_id)

    def _drop_copies(self) -> None:
        """Compaction stores the recent turns again under new ids, with neighbouring prompts merged."""
        originals: set[str] = set()
        is_after_snapshot = False
        for message_id, message in self.messages.items():
            content = message.get("content")
            if not is_after_snapshot:
                originals.update(map(_identity, _parts(content)))
                originals.add("".join(text_parts(content)).strip())
                originals.update(as_text(call.get("id")) for call in dicts(message.get("toolCalls")))
                is_after_snapshot = message_id == self._snapshot
            elif "toolCalls" not in message:
                message["content"] = [part for part in _parts(content) if _identity(part) not in originals]
                if not message["content"]:
                    message.pop("displayContent", None)

    def _settle_rewind(self, following: Json) -> None:
        """Gemini CLI itself rewinds a turn whose request failed. The user still asked for it."""
        message_id, self._rewind_to = self._rewind_to, None
        has_failed = following.get("type") == "error" and text_of(following.get("content")).startswith(
            "[API Error"
        )
        if message_id is not None and not has_failed:
            self._rewind(message_id)

    def _rewind(self, message_id: str) -> None:
        if message_id in self.messages:
            while self.messages.popitem()[0] != message_id:
                pass
            return
        self.messages.clear()
        length = self._released.get(message_id, 0)
        self.builder.rewind(length)
        self._released = {key: start for key, start in self._released.items() if start < length}


def _update(message: Json, update: Json) -> None:
    """A patch also shortens old output to save the model's context, so a result that is there stays."""
    if "content" in update and (message.get("type") == "user" or text_parts(update["content"])):
        message["content"] = update["content"]
    results = {as_text(call.get("id")): call.get("result") for call in dicts(update.get("toolCalls"))}
    for call in dicts(message.get("toolCalls")):
        call["result"] = call.get("result") or results.get(as_text(call.get("id")))


def _parts(content: Any) -> list[Json]:
    return [{"text": content}] if isinstance(content, str) else dicts(content)


def _identity(part: Json) -> str:
    call = as_dict(part.get("functionCall") or part.get("functionResponse"))
    return as_text(call.get("id") or part.get("text")).strip()
