"""Runs a turn on `codex exec --json`, which cannot ask but can ignore the saved allow rules."""

import anyio

from adapters.child import Child
from adapters.codex import config, failures, native
from adapters.codex.exec_events import as_notification, camel_keys
from adapters.codex.late_answers import LateAnswers
from adapters.codex.rollout import find_rollout
from adapters.codex.schema import strict_schema
from adapters.codex.setup import Setup
from adapters.codex.turn import CodexTurn
from adapters.protocol import AgentRequest, Emit, Outcome
from adapters.reading.tail import SessionTail
from adapters.shapes import Json
from schemas.codec import to_json
from schemas.errors import HubError


def exec_arguments(request: AgentRequest, setup: Setup) -> list[str]:
    words = ["exec", "--json", "--skip-git-repo-check", "--sandbox", setup.sandbox, "-C", str(request.cwd)]
    words += config.override_flags(setup.overrides | {"approval_policy": "never"})
    if setup.ignores_rules:
        words.append("--ignore-rules")
    if request.ephemeral:
        words.append("--ephemeral")
    if request.model:
        words.append(f"--model={request.model}")
    if (schema := strict_schema(request.schema)) and request.launch.has("--output-schema"):
        path = request.scratch / "schema.json"
        path.write_text(to_json(schema), encoding="utf-8")
        words += ["--output-schema", str(path)]
    if request.resume:
        words += ["resume", request.resume]
    elif request.launch.has("--thread-source"):
        words += ["--thread-source", "aahub"]
    images = [f"--image={image.path}" for image in request.images]
    return [*words, *images, "-"]


class CodexExecTurn(CodexTurn):
    """Made before Codex starts, to note where a resumed session ends."""

    def __init__(self, request: AgentRequest, emit: Emit, setup: Setup, late_answers: LateAnswers) -> None:
        super().__init__(request, emit, setup, late_answers)
        self._home = native.home_folder(request.launch.env)
        stored = find_rollout(self._home, request.resume) if request.resume else None
        self.tail = SessionTail(stored, from_start=False)
        self._streamed_usage: Json = {}

    async def run(self, child: Child) -> Outcome:
        # No flag takes a file of instructions, and a repository's text must stay off the command line.
        instructions = "" if self.request.resume else self.setup.instructions
        preface = f"{instructions}\n\n# Task\n\n" if instructions else ""
        await child.send((preface + self.request.text).encode("utf-8", "replace"))
        await child.close_stdin()
        try:
            while not self.translator.ended and (line := await child.read_json()) is not None:
                self._take(line)
        except anyio.get_cancelled_exc_class():
            self.catch_up()
            raise
        if not self.translator.ended:
            raise await self._failure_at_exit(child)
        await child.wait(0.5)  # it is still writing the session, and holds its lock
        self.catch_up()
        if self._streamed_usage and (self.tail.path or not self.request.resume):
            # Adds nothing if the stored session has told the same.
            self.notify("thread/tokenUsage/updated", {"tokenUsage": self._streamed_usage})
        outcome = self.finish()
        if self.hidden.blocked and self.request.access == "ask":
            raise HubError(
                "Codex was stopped from making a change, since `codex exec` cannot ask for permission.",
                recovery="Run again with --access edit, or log in with `codex login` so that Codex can ask.",
                error_class="denied",
            )
        return outcome

    def _take(self, line: Json) -> None:
        match line:
            case {"type": "thread.started", "thread_id": str(thread)}:
                if self.request.resume and thread != self.request.resume.lower():
                    raise failures.failure({"message": f"no rollout found for {self.request.resume}."})
                self.start(thread, self.request.model)
            case {"type": "turn.completed", "usage": usage}:
                self._streamed_usage = {"total": camel_keys(usage), "last": camel_keys(usage)}
        if self.tail.path is None and self.translator.thread and not self.request.resume:
            self.tail.path = find_rollout(self._home, self.translator.thread, days=2)
        if notification := as_notification(line):
            self.notify(*notification)

    async def _failure_at_exit(self, child: Child) -> HubError:
        crash = await child.crashed()
        error = {"message": child.stderr_tail.rpartition("\n")[2].removeprefix("Error: ")}
        known = self.translator.thread is None and failures.classify(error) != "agent_error"
        return failures.failure(error) if known else crash
