"""A task succeeds on evidence: an answer, or else work that can be seen."""

import json

import anyio
import pytest

from adapters.protocol import Outcome
from hub.tasks.runner import run_task
from schemas.events import ToolCalled, ToolFinished
from schemas.task import PromptPart, TaskSpec
from schemas.tools import ToolCall, ToolResult
from tests.support import Call, Reply, Shell, clis


@pytest.mark.parametrize(
    ("result", "calls", "writes", "check", "error_class"),
    [
        ("An answer.", [], False, None, None),  # an adapter need not emit anything
        (" \n", [], False, None, "agent_error"),
        ("", [], True, None, "agent_error"),  # a hook's log, say
        ("", [], False, "exit 0", "agent_error"),
        ("", ["ok"], False, None, "agent_error"),
        ("", ["failed", "ok"], True, None, None),
        ("", ["ok", "failed"], True, None, "agent_error"),
        ("", ["ok", "rejected"], True, None, "agent_error"),
        ("", ["ok", None], True, None, "agent_error"),
        ("", ["ok"], False, "exit 0", None),
        ("", ["ok"], False, "exit 1", "check_failed"),
    ],
)
def test_any_adapters_turn_needs_evidence(sandbox, model, inside, result, calls, writes, check, error_class):
    async def run(request, emit):
        for number, outcome in enumerate(calls):
            emit(ToolCalled(tool_call=ToolCall(id=str(number), name="execute", native_name="sh")))
            if outcome:
                emit(ToolFinished(tool_result=ToolResult(call_id=str(number), outcome=outcome)))
        if writes:
            sandbox.write("made", "x")
        return Outcome(result=result)

    sandbox.install("hub", model)
    inside()
    spec = TaskSpec(prompt=[PromptPart("human", "Go")], cwd=str(sandbox.project), agent="hub", check=check)
    task = anyio.run(lambda: run_task(spec, run=run))
    assert (task.error and task.error.class_) == error_class
    if not error_class:
        assert any("without an answer" in warning for warning in task.warnings) == (not result)


def test_a_commit_is_work_that_shows(sandbox, model, inside):
    async def run(request, emit):
        emit(ToolCalled(tool_call=ToolCall(id="1", name="execute", native_name="sh")))
        sandbox.commit()
        emit(ToolFinished(tool_result=ToolResult(call_id="1", outcome="ok")))
        return Outcome(result="")

    sandbox.install("hub", model)
    sandbox.write("mine", "x")
    inside()
    spec = TaskSpec(prompt=[PromptPart("human", "Commit this")], cwd=str(sandbox.project), agent="hub")
    task = anyio.run(lambda: run_task(spec, run=run))
    assert (task.status, task.changed_files) == ("succeeded", [])


@pytest.mark.parametrize("command", ["make", "git push"])
def test_a_call_that_a_rule_asks_about_is_not_blamed_on_the_access_level(sandbox, model, inside, command):
    async def run(request, emit):
        await request.decide(ToolCall(id="1", name="execute", command=command))
        return Outcome(result="I could not.")

    sandbox.install("hub", model)
    sandbox.write(".claude/settings.json", '{"permissions": {"ask": ["Bash(git push:*)"]}}')
    inside()
    spec = TaskSpec(prompt=[PromptPart("human", "Go")], cwd=str(sandbox.project), agent="hub", access="edit")
    recovery = anyio.run(lambda: run_task(spec, run=run)).error.recovery
    assert ("--access full" in recovery) != (".claude/settings.json" in recovery)
    assert ("--access full" in recovery) == (command == "make")


def test_what_it_said_before_its_last_call_is_no_answer(run, model):
    model.default = Reply()
    model.script(["Let me look.", Shell("ls")])
    done = run("Explain this", "--access", "full")
    assert (done.code, done.json["error"]["class"], done.json["result"]) == (1, "agent_error", "")


@pytest.mark.real_cli
@pytest.mark.parametrize(
    ("cli", "how"), [("claude-code", "truncated"), ("claude-code", "filtered"), ("codex", "filtered")]
)
def test_half_a_reply_is_no_answer_when_the_next_try_is_empty(sandbox, model, cli, how):
    sandbox.install(cli, model)
    model.default = Reply()
    model.script(Reply("The answer is", **{how: True}))
    assert "no answer" in sandbox.aahub("run", "Go", "--agent", cli, "--json").json["error"]["message"]


@pytest.mark.real_cli
def test_a_model_may_answer_and_then_tick_off_its_list(claude, model):
    model.default = Reply()
    model.script(["It is 42.", Call("TaskUpdate", {"taskId": "1", "status": "completed"})])
    assert claude("Go").ok().json["result"] == "It is 42."


@pytest.mark.real_cli
@pytest.mark.parametrize(
    ("event", "command", "said"),
    [
        ("UserPromptSubmit", "cat ~/reason >&2; exit 2", "Not today"),
        ("PostToolUse", """echo '{"continue": false}'""", "a hook or plugin stopped it"),
    ],
)
def test_a_turn_that_a_hook_ends_is_blocked_whatever_it_changed(claude, sandbox, model, event, command, said):
    hooks = {event: [{"hooks": [{"type": "command", "command": command}]}]}
    sandbox.write(sandbox.home / clis.SETTINGS["claude-code"], json.dumps({"hooks": hooks}))
    sandbox.write(sandbox.home / "reason", "Not today")
    model.script(Shell("touch made"))
    done = claude("My own words", "--access", "full", "--check", "true")
    error = done.json["error"]
    assert (done.code, error["class"]) == (1, "blocked")
    assert said in error["message"] and "My own words" not in error["message"]
