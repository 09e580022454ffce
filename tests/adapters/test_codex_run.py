import base64
import json
import re
import subprocess
import sys
from functools import partial

import pytest

from adapters.codex import native
from schemas.policy import Rule
from tests.adapters.task_driver import APPROVE, REJECT, drive
from tests.support import Call, Fail, Hang, Quota, Read, Say, Shell, Write, notes_server, wait_until

pytestmark = pytest.mark.real_cli

ONE_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
EXEC = {"connection": "json-stream"}
both_ways = pytest.mark.parametrize("launch", [{"connection": "server"}, EXEC], ids=["server", "exec"])


both_models = pytest.mark.parametrize("codex", ["scripted", "default"], indirect=True)


@pytest.fixture
def codex(request, sandbox, model):
    """The default model is the one that people use. Any other name gets plain tool calls."""
    sandbox.install("codex", model, default_model=getattr(request, "param", "default") == "default")
    return partial(drive, sandbox, "codex")


def configure(sandbox, text):
    path = sandbox.home / ".codex/config.toml"
    return sandbox.write(path, f"{path.read_text(encoding='utf-8')}\n{text}\n")


def allow_touch(sandbox, folder):
    sandbox.write(folder / ".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")')


@both_models
def test_calls_are_decided_and_feedback_reaches_the_model(codex, sandbox, model):
    config = configure(sandbox, "").read_bytes()
    model.script(
        Write("new.txt", "new\n"),
        Shell("touch made; exit 3"),
        Shell("ls", escalate=False),
        Shell("rm README.md"),
        Say("All done."),
    )
    seen = codex(answer=lambda call: REJECT if call.command == "rm README.md" else APPROVE).ok()
    assert [call.command for call in seen.asked] == [None, "touch made; exit 3", "ls", "rm README.md"]
    assert "+new\n" in seen.asked[0].diff
    assert seen.results == [("ok", None), ("failed", 3), ("ok", 0), ("rejected", None)]
    assert sandbox.git("status", "--porcelain") == "?? made\n?? new.txt\n"
    assert REJECT.feedback in model.last.user_text and not seen.notices("warning")
    assert "".join(token.text for token in seen.of("token")) == seen.outcome.result == "All done."
    assert (seen.usage.input_tokens, seen.usage.output_tokens) == (500, 50)
    assert (sandbox.home / ".codex/config.toml").read_bytes() == config


@both_models
def test_exec_holds_read_against_saved_rules_and_shows_what_was_blocked(codex, sandbox, model):
    allow_touch(sandbox, sandbox.home)
    model.script(Shell("touch a"), Write("c", "x"), Shell("false"), Say("Made."))
    seen = codex(access="read", launch=EXEC).ok()
    assert sandbox.git("status", "--porcelain") == ""
    assert [call.command or call.paths for call in seen.calls] == ["touch a", ["c"], "false"]
    assert seen.results == [("failed", 1), ("rejected", None), ("failed", 1)]
    # Codex sometimes streams the blocked command itself, and the patch is then the first to be named.
    assert "policy stopped" in seen.notices("warning") and "outside the workspace" in seen.notices("warning")


def test_under_read_an_approved_command_stays_in_the_sandbox(codex, sandbox, model):
    outside = sandbox.write(sandbox.home / "notes.txt", "a note")
    model.script(Shell("touch a"), Shell(f"touch b; cat {outside}"))
    seen = codex(access="read", answer=APPROVE).ok()
    assert len(seen.asked) == 2 and "a note" in model.last.tool_results[-1]
    assert sandbox.git("status", "--porcelain") == ""


def test_the_server_holds_read_against_saved_rules_and_the_session_goes_on(codex, sandbox, model):
    allow_touch(sandbox, sandbox.home)
    config = sandbox.home / ".codex/config.toml"
    sandbox.write(config, f'sandbox_mode = "danger-full-access"\n{sandbox.read(config)}')
    session = None
    for access in ("read", "read", "edit"):
        model.script(Shell("touch a"), Shell("touch b", escalate=True), Read("README.md"))
        seen = codex(access=access, resume=session, answer=REJECT).ok()
        session = seen.session
        assert (sandbox.git("status", "--porcelain") == "") == (access == "read")
        assert seen.asked[-1].command == "cat README.md"
        if access == "read":
            assert sandbox.cli("codex", "exec", "resume", session, "Hello").code == 0


@both_models
def test_a_rule_switches_off_each_tool_that_never_asks(codex, sandbox, model):
    def offered():
        text = json.dumps(model.last.tools) + " ".join(re.findall(r"### `\w+`", json.dumps(model.last.body)))
        return {name for name in ("view_image", "spawn_agent") if name in text}

    codex(access="full").ok()
    assert offered() == {"view_image", "spawn_agent"}
    model.script(Read("README.md"), Say("No."))
    rules = [Rule(tool="*", match="*README*", decision="deny")]
    seen = codex(access="full", rules=rules, answer=REJECT).ok()
    assert seen.results == [("rejected", None)] and "# Project" not in model.last.text
    assert not offered() and "web_search" not in model.last.tool_names
    configure(sandbox, "[features.multi_agent_v2]\nenabled = true")
    codex(access="full", rules=[Rule(tool="subagent", decision="deny")], launch=EXEC).ok()
    assert offered() == {"view_image"}


def test_saved_rules_are_named_or_stop_the_start(codex, sandbox):
    allow_touch(sandbox, sandbox.home)
    clashing, other = ([Rule(tool="execute", match=match, decision="deny")] for match in ("touch *", "rm *"))
    assert "default.rules" in codex(access="full", rules=clashing).failure.message
    assert "`touch`" in codex(access="full", rules=other).ok().notices("warning")
    assert codex(access="full", rules=other, launch=EXEC).failure.class_ == "unsupported"


@both_ways
def test_a_project_needs_the_hubs_trust_whatever_codex_has_saved(codex, sandbox, model, launch):
    configure(sandbox, f'[projects."{sandbox.project}"]\ntrust_level = "trusted"')
    settings = 'model = "theirs"\nsandbox_mode = "danger-full-access"\napproval_policy = "never"'
    sandbox.write(".codex/config.toml", settings)
    sandbox.write("AGENTS.md", 'Use "tabs" \\ é.')
    codex(trusted=False, launch=launch).ok()
    usual = model.last.model
    assert usual != "theirs" and model.last.text.count('Use "tabs" \\ é.') == 1

    for expected in ("theirs", usual):
        model.script(Shell("touch made", escalate=False))
        codex(trusted=True, launch=launch, answer=REJECT)
        assert model.last.model == expected and model.last.text.count('Use "tabs"') == 1
        assert not (sandbox.project / "made").exists()
        allow_touch(sandbox, sandbox.project)


@both_models
def test_mcp_tools_ask_and_are_off_under_read(codex, sandbox, model):
    args = json.dumps([notes_server.__file__, str(sandbox.project)])
    configure(
        sandbox,
        f"[mcp_servers.notes]\ncommand = {json.dumps(sys.executable)}\nargs = {args}\nrequired = true\n"
        'tools.save.approval_mode = "approve"',
    )
    for answer, outcome in ((REJECT, "rejected"), (APPROVE, "ok")):
        model.script(Call("save", {"text": "x"}, namespace="mcp__notes"))
        seen = codex(answer=answer, access="full").ok()
        assert [(call.name, call.args) for call in seen.asked] == [("mcp__notes__save", {"text": "x"})]
        assert seen.results == [(outcome, None)] and (sandbox.project / "save.txt").exists() == (
            answer is APPROVE
        )
    codex(access="read").ok()
    assert "mcp__notes" not in json.dumps(model.last.body)


@both_ways
def test_resume_has_its_own_usage_access_and_folder(codex, sandbox, model, launch):
    config = configure(sandbox, "").read_bytes()
    first = codex("First words", access="full", launch=launch).ok()
    codex(access="full", resume=first.session, launch=launch).ok()
    assert (sandbox.home / ".codex/config.toml").read_bytes() == config
    elsewhere = sandbox.write("sub/here.txt", "x").parent
    model.script(Shell("touch made"), Shell("ls"))
    only_ls = lambda call: APPROVE if call.command == "ls" else REJECT  # noqa: E731
    second = codex(access="read", resume=first.session, cwd=elsewhere, launch=launch, answer=only_ls).ok()
    assert second.session == first.session and "First words" in model.last.user_text
    assert (first.usage.input_tokens, second.usage.input_tokens) == (100, 300)
    assert not (elsewhere / "made").exists() and "here.txt" in model.last.tool_results[-1]


@both_ways
def test_unknown_and_open_sessions_are_errors(codex, sandbox, model, launch):
    for session in ("00000000-0000-7000-8000-000000000000", "no-such-session"):
        assert codex(resume=session, launch=launch).failure.class_ == "unknown_session"
    session = codex(launch=launch).ok().session
    assert not native.is_open(session, sandbox.env)
    model.script(hang := Hang())
    sandbox.start("codex", "exec", "resume", session, "Hold it")
    wait_until(hang.reached.is_set)
    assert native.is_open(session, sandbox.env)
    assert codex(resume=session, launch=launch).failure.class_ == "session_busy"


@both_ways
def test_lasting_errors_have_a_class(codex, model, launch):
    refusals = model.script(Fail(401))
    assert codex(launch=launch).failure.class_ == "auth" and len(refusals.requests) <= 3
    model.script(quota := Quota())
    seen = codex(launch=launch)
    assert (seen.failure.class_, seen.failure.resets_at.timestamp()) == ("quota", quota.resets_at)
    assert seen.limits[-1].spent


@both_ways
@pytest.mark.parametrize("status", [429, 500])
def test_a_passing_error_is_a_retry(codex, model, launch, status):
    model.script(Shell("ls"), Fail(status), Say("Through."))
    seen = codex("The only prompt", launch=launch, access="full").ok()
    assert seen.outcome.result == "Through." and seen.notices("retry")
    assert model.last.user_text.count("The only prompt") == 1
    assert len(seen.of("started")) == 1 and seen.usage.input_tokens == 200


@both_ways
def test_only_a_strict_schema_goes_to_the_provider(codex, model, launch):
    loose = {"type": "object", "properties": {"ok": {"type": "boolean"}}}
    strict = loose | {"required": ["ok"], "additionalProperties": False}
    for schema, sent in ((strict, strict), (loose, None)):
        codex(schema=schema, launch=launch).ok()
        assert model.last.body.get("text", {}).get("format", {}).get("schema") == sent


@both_models
def test_a_subagent_asks_too_and_does_not_end_the_task(codex, model):
    def spawn(request):
        if "exec" in request.tools:
            args = {"message": "Child job", "task_name": "child", "fork_turns": "none"}
            return Call("spawn_agent", args, namespace="collaboration")
        return Call("spawn_agent", {"message": "Child job"}, namespace="multi_agent_v1")

    def wait(request):
        if "exec" in request.tools:
            return Call("wait_agent", {}, namespace="collaboration")
        targets = [json.loads(request.tool_results[-1])["agent_id"]]
        return Call("wait_agent", {"targets": targets}, namespace="multi_agent_v1")

    model.script(spawn, wait, Say("Parent."))
    model.script(Shell("touch made"), Say("Child."), marker="Child job")
    seen = codex(answer=REJECT, access="full").ok()
    assert [call.command for call in seen.asked] == ["touch made"] and seen.outcome.result == "Parent."
    assert [agent.status for agent in seen.of("subagents")[-1].subagents] == ["succeeded"]
    assert seen.usage.output_tokens == 50


@both_ways
def test_cancel_leaves_nothing_behind(codex, sandbox, model, launch):
    model.script(Shell("touch started; sleep 300"))
    codex(access="edit", launch=launch, cancel_when=lambda _: (sandbox.project / "started").exists())
    wait_until(lambda: not sandbox.processes())
    assert {path.name for path in sandbox.project.iterdir()} == {".git", "README.md", "started"}


def test_a_hook_cannot_approve(codex, sandbox, model):
    output = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
    hook = {"type": "command", "command": f"echo '{json.dumps({'hookSpecificOutput': output})}'"}
    hooks = {"hooks": {"PermissionRequest": [{"hooks": [hook]}]}}
    path = sandbox.write(sandbox.home / ".codex/hooks.json", json.dumps(hooks))
    server = sandbox.start("codex", "app-server", stdin=subprocess.PIPE)
    hello = {"clientInfo": {"name": "test", "version": "1"}}
    for number, (method, params) in enumerate([("initialize", hello), ("hooks/list", {})]):
        print(json.dumps({"id": number, "method": method, "params": params}), file=server.stdin, flush=True)
        reply = next(line for line in map(json.loads, server.stdout) if line.get("id") == number)
    listed = reply["result"]["data"][0]["hooks"][0]
    configure(sandbox, f'[hooks.state."{listed["key"]}"]\ntrusted_hash = "{listed["currentHash"]}"')

    model.script(Shell("touch made"))
    seen = codex(answer=REJECT).ok()
    assert not (sandbox.project / "made").exists() and str(path) in seen.notices("warning")


def test_a_plan_a_skill_and_an_image_from_outside_are_shown(codex, sandbox, model):
    configure(sandbox, "[tools.update_plan]\nenabled = true")
    image = sandbox.write(sandbox.home / "photo.png", base64.b64decode(ONE_PIXEL))
    sandbox.write(".agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy\n---\nBe tidy.")
    model.script(
        Call("update_plan", {"plan": [{"step": "Look", "status": "in_progress"}]}),
        Call("view_image", {"path": str(image)}),
    )
    seen = codex("echo $tidy").ok()
    assert [(todo.text, todo.status) for todo in seen.of("todos")[0].todos] == [("Look", "in_progress")]
    assert "$tidy" in seen.notices("warning") and "photo.png" in seen.notices("warning")
