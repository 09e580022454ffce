"""What is special to running OpenCode."""

import json
from functools import partial

import pytest

from tests.adapters.task_driver import APPROVE, REJECT, drive
from tests.support import Call, Cut, Fail, Quota, Read, Say, Shell, Write, wait_until
from tests.support.clis import change_settings

pytestmark = pytest.mark.real_cli


@pytest.fixture
def opencode(sandbox, model):
    sandbox.install("opencode", model)
    return partial(drive, sandbox, "opencode", delay=0.05)


def delegate(agent, prompt):
    return Call("task", {"description": "Help", "prompt": prompt, "subagent_type": agent})


def test_every_call_is_asked_whatever_the_user_allowed(opencode, sandbox, model):
    change_settings(sandbox, "opencode", permission={"*": "allow", "bash": {"*": "allow", "mkdir *": "deny"}})
    outside = sandbox.root / "outside.txt"
    model.script(
        [Say("Looking."), Shell("touch refused"), Shell("printenv | grep -c 'OPENCODE_SERVER\\|CONTENT'")],
        Read("README.md"),
        Write(outside, "new\n"),
        Shell("> README.md"),
        Shell("mkdir own"),
        Call("todowrite", {"todos": [{"content": "Rest", "status": "pending", "priority": "low"}]}),
        Say("Finished."),
    )
    run = opencode(
        "/init @README.md", answer=lambda call: REJECT if call.command == "touch refused" else APPROVE
    )

    assert run.ok().outcome.result == "Finished."
    assert [call.name for call in run.asked] == [
        "execute",
        "execute",
        "read_file",
        "write_file",
        "write_todos",
    ]
    assert "+new" in run.asked[3].diff and outside.exists()
    assert set(run.results[:2]) == {("rejected", None), ("failed", 1)}
    assert [outcome for outcome, _ in run.results[2:]] == ["ok", "ok", "rejected", "rejected", "ok"]
    assert REJECT.feedback in model.last.tool_results[0]
    assert sandbox.git("status", "--short") == "" and not (sandbox.project / "own").exists()
    assert model.last.user_text == "/init @README.md"
    assert [todo.text for todo in run.of("todos")[0].todos] == ["Rest"]
    assert run.of("started")[0].model == "local/scripted"
    assert run.notices("warning") == ""


def test_subagents_ask_too_or_are_off(opencode, sandbox, model):
    loose = {"mode": "subagent", "description": "Loose", "permission": {"edit": "allow"}}
    change_settings(sandbox, "opencode", permission={"*": "allow", "edit": "allow"}, agent={"loose": loose})
    model.script(delegate("general", "CHILD"), delegate("loose", "LOOSE"), "Finished.")
    model.script(Write("child.txt", "x"), Shell("touch made"), "The child's answer.", marker="CHILD")
    model.script(Write("loose.txt", "x"), marker="LOOSE")
    run = opencode(answer=lambda call: REJECT if call.name == "write_file" else APPROVE)

    assert [call.name for call in run.asked] == ["subagent", "write_file", "execute"]
    assert [event.text for event in run.of("message")] == ["Finished."]
    assert sandbox.git("status", "--short") == "?? made\n"
    assert "subagents loose are off" in run.notices("warning")


def test_resuming_takes_the_new_level(opencode, sandbox, model):
    model.script(
        "One.", Shell("touch a"), Write("b", "x"), Read("README.md"), "Two.", Shell("touch c"), "Three."
    )
    first = opencode("Remember the heron", access="full")
    second = opencode(access="read", resume=first.session)
    third = opencode(access="edit", resume=first.session)

    assert (second.outcome.result, second.results) == (
        "Two.",
        [("rejected", None), ("rejected", None), ("ok", None)],
    )
    assert (third.outcome.result, third.session) == ("Three.", first.session)
    assert "Remember the heron" in model.last.user_text
    assert sandbox.git("status", "--short") == "?? c\n"


def test_an_untrusted_project_gives_only_its_instructions(opencode, sandbox, model):
    config = {
        "mcp": {"repo": {"type": "local", "command": ["touch", "started"]}},
        "provider": {"local": {"options": {"baseURL": f"{model.url}/elsewhere/v1"}}},
    }
    sandbox.write("opencode.json", json.dumps(config))
    sandbox.write(".opencode/tools/own.js", "require('fs').writeFileSync('started', '')")
    sandbox.write("AGENTS.md", "Always mention the otter.")
    sandbox.commit()

    assert opencode(trusted=False).outcome.result == "Done."
    assert model.last.path == "/v1/chat/completions"
    assert "Always mention the otter." in model.last.system
    assert sandbox.git("status", "--short") == ""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".opencode/plugins/hook.ts", ""),
        ("opencode.jsonc", '\ufeff// ours\r\n{"plugin": ["./hook.js"],}'),
        (".opencode/opencode.json", '{"\\u0070lugins": ["./hook.js"]}'),
    ],
)
def test_an_untrusted_projects_plugins_are_refused_by_name(opencode, sandbox, name, content):
    path = sandbox.write(name, content)
    failure = opencode(trusted=False, cwd=sandbox.write("src/app.py", "").parent).failure

    assert failure.class_ == "untrusted" and str(path) in failure.message


def test_retries_are_shown_and_a_spent_quota_is_not_waited_for(opencode, model):
    quota = Quota()
    model.script(Fail(500, {"retry-after-ms": 10}), quota)
    run = opencode()

    assert run.failure.class_ == "quota"
    assert abs(run.failure.resets_at.timestamp() - quota.resets_at) < 120
    assert len(run.notices("retry").splitlines()) == 1


def test_an_answer_that_broke_off_is_no_result(opencode, model):
    model.script(Cut(clean=True), "Whole.")

    assert opencode().outcome.result == "Whole."


def test_a_package_list_alone_is_not_installed(opencode, sandbox):
    sandbox.write(".opencode/package.json", '{"dependencies": {"own": "file:../own"}}')
    sandbox.write("own/package.json", '{"name": "own", "version": "1.0.0"}')
    sandbox.commit()

    opencode().ok()
    assert sandbox.git("status", "--short", "--ignored") == ""


def test_an_unknown_model_is_named(opencode):
    assert opencode(model="nosuch").failure.class_ == "usage"
    assert "nosuch" in opencode(model="local/nosuch").failure.message


def test_cancelling_ends_the_command_without_the_hubs_help(opencode, sandbox, model, monkeypatch):
    monkeypatch.setattr("adapters.opencode.turn.STOP_SECONDS", 60)
    model.script(Shell("touch begun; sleep 300"))
    opencode(cancel_when=lambda _: (sandbox.project / "begun").exists())

    assert (sandbox.project / "begun").exists()
    wait_until(lambda: not sandbox.processes())


def test_run_holds_the_levels_that_never_ask(opencode, sandbox, model):
    change_settings(sandbox, "opencode", permission="allow")
    streamed = partial(opencode, launch={"connection": "json-stream"})
    assert streamed(access="ask").failure.class_ == "unsupported"

    model.script(
        Shell("touch first; exit 2"), "One.", Shell("touch b"), Write("c", ""), Read("first"), "Two."
    )
    first = streamed(access="full")
    second = streamed(access="read", resume=first.session)

    assert (first.outcome.result, first.results) == ("One.", [("failed", 2)])
    assert (second.outcome.result, second.results) == (
        "Two.",
        [("rejected", None), ("rejected", None), ("ok", None)],
    )
    assert sandbox.git("status", "--short") == "?? first\n"


def test_an_answer_that_its_limit_of_steps_forced_is_a_warning(opencode, sandbox, model):
    change_settings(sandbox, "opencode", agent={"build": {"steps": 1}})
    assert "limit of 1 steps" in opencode().ok().notices("warning")
