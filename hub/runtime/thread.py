"""An open thread: its steps in memory, each stored before anything acts on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from briefs.tokens import estimate_tokens
from hub.runtime.digests import as_unread
from hub.runtime.model import NO_REPLY, ModelMessage
from hub.store.threads import load_steps, save_thread
from schemas.text import one_line
from schemas.thread import (
    Began,
    Compacted,
    Framed,
    Reply,
    Returned,
    Said,
    Step,
    Stopped,
    ThreadInfo,
    Told,
    Unanswered,
)
from schemas.tools import Todo
from schemas.transcript import handoff_title

MESSAGE_OVERHEAD = 8
IMAGE_TOKENS = 1_600
PRUNED = "[Old output removed to save room.]"
INTERRUPTED = "[The previous turn was interrupted.]"


def tokens_of(message: ModelMessage | None) -> int:
    match message:
        case None:
            return 0
        case Reply():
            return sum(MESSAGE_OVERHEAD + estimate_tokens(part.name + part.text) for part in message.parts)
        case Said(images=images) if images:
            return MESSAGE_OVERHEAD + estimate_tokens(message.text) + IMAGE_TOKENS * len(images)
        case Returned(image=image) if image:
            return MESSAGE_OVERHEAD + estimate_tokens(message.text) + IMAGE_TOKENS
    return MESSAGE_OVERHEAD + estimate_tokens(message.text)


def as_message(step: Step, *, pruned: bool = False) -> ModelMessage | None:
    """What the model is shown of a step."""
    match step:
        case Returned() if pruned and not step.feedback and (step.image or len(step.text) > 200):
            code = "" if step.exit_code is None else f" Exit code {step.exit_code}."
            return replace(step, text=PRUNED + code, image=None)
        case Said() | Reply() | Returned():
            return step
        case Stopped(error=None):
            return Said(author="harness", text=INTERRUPTED)
        case Told():
            return Said(author="harness", text=step.text)
        case Unanswered():
            return NO_REPLY
    return None


class Thread:
    """Hold `store.threads.locked` while it is open. `mask` takes secrets out of what is stored."""

    def __init__(self, info: ThreadInfo, mask: Callable[[str], str]) -> None:
        self.info = info
        self.steps: list[Step] = []
        self.compacted = Compacted()
        """The last compaction."""
        self.messages: list[ModelMessage] = []
        """What the model is shown now."""
        self.frame: Framed | None = None
        """None until the first request, and again after a compaction."""
        self.known: dict[str, str] = {}
        """The frame's sections, with the changes that the model was told of since."""
        self.tokens = 0
        self.digests: dict[str, str] = {}
        """What the model knows of each file, by its real path."""
        self.todos: list[Todo] = []
        self.call_ids: set[str] = set()
        self._told: dict[str, str] = {}
        self._mask = mask
        for step in load_steps(info.id):
            self._take(step)
        last = self.steps[-1] if self.frame else None
        self.awaits_reply = last is not None and (
            bool(last.error) if isinstance(last, Stopped) else not isinstance(last, Reply)
        )
        """Whether the last message has gone out in a request."""

    def append(self, *steps: Step) -> None:
        if self.awaits_reply and isinstance(next(filter(None, map(as_message, steps)), None), Said):
            steps = (Unanswered(), *steps)
        self.info.updated_at = datetime.now(UTC)
        if self.info.title is None:
            said = (step for step in steps if isinstance(step, Said))
            titles = (handoff_title(step.text) or (is_prompt(step) and step.text) for step in said)
            self.info.title = next((one_line(self._mask(title)) for title in titles if title), None)
        save_thread(self.info, [self._masked(step) for step in steps], start=len(self.steps))
        for step in steps:
            self._take(step)

    def view(self, compacted: Compacted) -> list[ModelMessage]:
        """What the model would be shown after this compaction."""
        preamble = Said(author="harness", text=compacted.preamble) if compacted.preamble else None
        kept = (
            as_message(self.steps[at], pruned=at < compacted.pruned_before)
            for at in range(compacted.kept_from, len(self.steps))
            if outlasts_compaction(self.steps[at])
        )
        return list(filter(None, (preamble, *kept)))

    @property
    def compactions(self) -> list[Compacted]:
        return [step for step in self.steps if isinstance(step, Compacted)]

    def close_open_calls(self) -> list[Returned]:
        """Answer the calls that an interruption or a crash left without a result. None is run again."""
        began, returned = set[str](), set[str]()
        results = []
        for step in reversed(self.steps):
            if isinstance(step, Began | Returned):
                (began if isinstance(step, Began) else returned).add(step.call_id)
            elif isinstance(step, Reply):
                results = [
                    Returned(
                        call_id=call.call_id,
                        name=call.name,
                        outcome="interrupted" if call.call_id in began else "rejected",
                        text="Interrupted: this call may have run, wholly or in part. It was not run again. "
                        "Check its effects before you repeat it."
                        if call.call_id in began
                        else "Interrupted before this call started: it did not run.",
                    )
                    for call in step.calls
                    if call.call_id not in returned
                ]
                break
        if results:
            self.append(*results)
        return results

    def _take(self, step: Step) -> None:
        self.steps.append(step)
        if isinstance(step, Compacted):
            self.compacted, self.frame, self.awaits_reply = step, None, False
            self.known, self._told = {}, {}
            self.messages = self.view(step)
            self.tokens = sum(map(tokens_of, self.messages))
            self._forget_files_out_of_view()
        elif message := as_message(step):
            self.messages.append(message)
            self.tokens += tokens_of(message)
            self.awaits_reply = False
        if isinstance(step, Framed):
            self.frame, self.known = step, step.sections | self._told
        elif isinstance(step, Told):
            self.known |= step.sections
            self._told |= step.sections
        elif isinstance(step, Reply):
            self.call_ids.update(call.call_id for call in step.calls)
        elif isinstance(step, Returned):
            if step.digest:
                self.digests[step.paths[0]] = step.digest
            if step.todos is not None:
                self.todos = step.todos

    def _forget_files_out_of_view(self) -> None:
        """They count as unread, or the model could replace one with what it half remembers."""
        shown = (it for it in self.messages if isinstance(it, Returned) and not it.text.startswith(PRUNED))
        in_view = {result.paths[0] for result in shown if result.digest and result.name != "edit_file"}
        for path in self.digests.keys() - in_view:
            self.digests[path] = as_unread(self.digests[path])

    def _masked(self, step: Step) -> Step:
        mask = self._mask
        match step:
            case Said():
                return replace(step, text=mask(step.text))
            case Returned():
                command, feedback, asked = (
                    it and mask(it) for it in (step.command, step.feedback, step.question)
                )
                return replace(step, text=mask(step.text), command=command, feedback=feedback, question=asked)
            case Reply():
                return replace(step, parts=[replace(part, text=mask(part.text)) for part in step.parts])
            case Compacted():
                return replace(step, summary=mask(step.summary), preamble=mask(step.preamble))
        return step


def outlasts_compaction(step: Step) -> bool:
    return not isinstance(step, Told | Unanswered)


def is_prompt(step: Step) -> bool:
    return isinstance(step, Said) and step.author in ("human", "delegator")


def last_prompt(steps: Sequence[Step]) -> str:
    return next((step.text for step in reversed(steps) if isinstance(step, Said) and is_prompt(step)), "")
