"""Draw docs/dashboard.svg: the real dashboard on made-up tasks. Run `python -m scripts.screenshot`."""

import asyncio
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hub.store import tasks as store
from hub.tasks.record import TaskRecord, new_task
from schemas import events
from schemas.errors import Failure
from schemas.policy import Approval
from schemas.task import PromptPart, TaskSpec, Usage, Worktree
from schemas.tools import ToolCall, ToolResult
from tests.support import ModelServer, Sandbox
from tests.ui.driver import dashboard

PICTURE = Path(__file__).parents[1] / "docs" / "dashboard.svg"
SIZE = (104, 36)
DIFF = """\
--- a/shop/payments.py
+++ b/shop/payments.py
@@ -41,3 +41,4 @@ def charge(order):
     for attempt in range(3):
-        reply = gateway.post(order)
+        key = f"order-{order.id}"
+        reply = gateway.post(order, idempotency_key=key)
         if reply.ok:"""


def task(agent: str, prompt: str, minutes: int, tokens: int, **options: str) -> TaskRecord:
    spec = TaskSpec(prompt=[PromptPart("human", prompt)], cwd="/shop", agent=agent, access="ask", **options)
    made = new_task(spec, f"t{tokens * 2654435761 % 16**10:010x}")
    made.status, made.created_at = "running", datetime.now(UTC) - timedelta(minutes=minutes)
    made.started_at = made.created_at
    record = TaskRecord(made, spec, owns_process=False)
    usage = Usage(input_tokens=tokens, output_tokens=tokens // 17)
    record.emit(events.TokenUsage(usage=usage, context_tokens=tokens, context_window=200_000))
    record.save()
    return record


def end(record: TaskRecord, error: Failure | None = None) -> None:
    record.finish(error)
    record.task.ended_at = record.task.created_at + timedelta(minutes=4)
    store.save(record.task)


def made_up_tasks() -> list[TaskRecord]:
    summary = task("opencode", "Sum up this week's commits", 400, 9_100)
    summary.task.result = "14 commits, most of them on refunds."
    end(summary)
    spent = Failure("quota", "The quota is spent.", "Wait, or name a --fallback.")
    end(task("gemini", "Translate the checkout page", 190, 21_400), spent)
    upgrade = task("codex", "Upgrade to Django 6", 52, 88_200)
    upgrade.task.worktree = Worktree(path="/worktree", repository="/shop", base="main")
    upgrade.task.result = "All 212 tests pass."
    end(upgrade)
    team = task("hub", "Work through TODO.md", 14, 12_300)
    parent = team.task.id
    task("hub", "T1: plan the refund flow", 13, 18_700, parent=parent, name="planner#1").finish(None)
    coder = task("hub", "T2: add partial refunds", 6, 31_900, parent=parent, name="coder#1")
    tester = task("codex", "T3: test the refund API", 5, 24_600, parent=parent, name="codex#1")
    return [team, coder, tester, waiting_task()]


def waiting_task() -> TaskRecord:
    record = task("claude-code", "Fix the double charge on retry", 3, 46_800)
    edit = ToolCall(id="3", name="edit_file", paths=["shop/payments.py"], diff=DIFF)
    failed = ToolResult(call_id="2", outcome="failed", exit_code=1, excerpt="1 failed, 23 passed")
    for event in (
        events.Message(text="I'll reproduce it first."),
        events.ToolCalled(tool_call=ToolCall(id="1", name="read_file", paths=["shop/payments.py"])),
        events.ToolCalled(
            tool_call=ToolCall(id="2", name="execute", command="pytest tests/test_payments.py")
        ),
        events.ToolFinished(tool_result=failed),
        events.Message(
            text="A retry after a timeout **posts the order again**. An `idempotency_key` stops that."
        ),
        events.Interrupt(id="a1", tool_call=edit, allowed_decisions=["approve", "reject", "edit"]),
    ):
        record.emit(event)
    record.task.status = "waiting"
    record.task.pending = [Approval(id="a1", tool_call=edit, allowed_decisions=["approve", "reject", "edit"])]
    record.save()
    return record


async def draw() -> str:
    async with dashboard("inbox", SIZE) as user:
        await user.see("1 waiting", "a1", "y Approve")
        await user.pilot.pause()
        svg = user.app.export_screenshot(title="aahub ui", simplify=True)
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)  # it would fetch a font
    return svg.replace("Fira Code, monospace", "Menlo, 'DejaVu Sans Mono', Consolas, monospace")


def main(picture: Path = PICTURE) -> None:
    with Sandbox() as sandbox, ModelServer() as model:
        sandbox.install("hub", model)
        os.environ.clear()
        os.environ.update(sandbox.env)
        live = made_up_tasks()
        picture.write_text(asyncio.run(draw()), encoding="utf-8")
        for record in live:
            record.finish(None)


if __name__ == "__main__":
    main()
