"""Whether the work is really done: the user's check, and the agent's claims against its tool results."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

import anyio

from adapters.shell import run_shell
from hub.config.secrets import without_secrets
from hub.tasks import findings
from hub.tasks.changes import changed_since, snapshot
from hub.tasks.prompts import as_data
from hub.tasks.record import TaskRecord
from schemas.codec import adapter_for
from schemas.errors import HubError
from schemas.events import Message, Notice, Started, TokenUsage
from schemas.task import CheckResult, PromptPart, Task, TaskSpec
from schemas.text import head_and_tail, printable, some_of

CHECK_OUTPUT_KEEP = 6_000
_RECENT_EVENTS = 5_000
_TOKENS_IN_THE_ERROR = 100


async def run_check(record: TaskRecord, command: str, env: Mapping[str, str]) -> None:
    """Raises HubError `check_failed`."""
    task = record.task
    record.emit(Notice(text=f"Checking: {command}"))
    before = await anyio.to_thread.run_sync(snapshot, Path(task.cwd))
    done = await run_shell(command, cwd=Path(task.cwd), env=env, timeout=None, merge_stderr=True)
    if written := await anyio.to_thread.run_sync(changed_since, before):
        record.warn(f"The check itself changed files that git does not ignore: {some_of(written, 10)}")
    output = head_and_tail(without_secrets(printable(done.stdout)), CHECK_OUTPUT_KEEP)
    task.check = CheckResult(command=command, exit_code=done.exit_code, output=output)
    if done.exit_code != 0:
        from briefs.outputs import telling_lines

        lines = "".join(f"\n  {line}" for line in telling_lines(output, _TOKENS_IN_THE_ERROR))
        by_itself = "" if record.spec.retries else ", or use --retries N"
        raise HubError(
            f"The check `{command}` exited {done.exit_code}.{lines}",
            recovery=f'Send it back with `aahub tasks reply {task.id} "..."`{by_itself}.',
            error_class="check_failed",
        )


def correction(task: Task, error: HubError) -> list[PromptPart]:
    """What the agent is told when its work is sent back."""
    if error.failure.class_ == "check_failed" and task.check:
        told = (
            f"The check `{task.check.command}` exited {task.check.exit_code}. Fix the cause, not the check."
        )
        return [PromptPart("harness", told), as_data(task.check.output, "The check's output")]
    if error.failure.class_ == "review_failed":
        return [*findings.still_open(task), findings.ADVICE]
    return [PromptPart("harness", f"{error.failure.message} Answer again.")]


def load_claim_check() -> None:
    """Pay for its slow imports while the agent starts up, and not while the user waits for the result."""
    import_module("briefs.claims")
    import_module("hub.sessions.task_sessions")
    for kind in (TaskSpec, list[PromptPart], Started, Message, TokenUsage):
        adapter_for(kind)


def warn_of_false_claims(record: TaskRecord) -> None:
    from briefs.claims import contradicted_claims
    from hub.sessions.task_sessions import own_transcript

    record.flush()
    for claim in contradicted_claims(own_transcript(record.task, after=max(0, record.seq - _RECENT_EVENTS))):
        record.warn(claim)
