"""Tasks on the real Copilot CLI."""

import json
import sys
from pathlib import Path

import pytest

from adapters.copilot import run
from adapters.protocol import AttachedImage
from hub.agents.catalog import find_adapter
from schemas.policy import Decision
from tests.adapters.task_driver import APPROVE, REJECT, drive
from tests.support import Call, Fail, Quota, Read, Reply, Say, Shell, Write, notes_server, wait_until
from tests.support.images import PNG

pytestmark = pytest.mark.real_cli


@pytest.fixture(autouse=True)
def _installed(sandbox, model):
    sandbox.install("copilot", model)


def subagent(prompt, kind="general-purpose"):
    return Call("task", {"name": "maker", "agent_type": kind, "description": "x", "prompt": prompt})


def hooks(**commands):
    listed = {event: [{"type": "command", "bash": command}] for event, command in commands.items()}
    return {"version": 1, "hooks": listed}


def server(sandbox, name):
    command = f"touch {sandbox.tmp}/{name}; exec {sys.executable} {notes_server.__file__} {sandbox.project}"
    return {"mcpServers": {name: {"type": "local", "command": "sh", "args": ["-c", command], "tools": ["*"]}}}


def test_every_call_asks_once_and_the_answer_holds(sandbox, model):
    sandbox.env["COPILOT_ALLOW_ALL"] = "true"
    sandbox.write(sandbox.home / ".copilot/mcp-config.json", json.dumps(server(sandbox, "my-notes")))
    secret = sandbox.write("secret.txt", "swordfish")
    model.script(Shell("touch by-subagent"), Say("Only for my parent."), marker="CHILD")
    model.script(
        [Read(secret), Read(sandbox.project / "README.md")],
        Call("grep", {"pattern": "sword", "paths": ["."], "glob": "*.txt"}),
        Write(sandbox.project / "new.txt", "hello\n"),
        Shell("touch wrong"),
        Shell("echo 1 failed; exit 3"),
        Call("my-notes-save"),
        subagent("CHILD"),
        Call("ask_user", {"question": "Which?", "choices": ["a", "b"]}),
        Say("Finished."),
    )

    def answer(call):
        if call.command == "touch wrong":
            return Decision(decision="edit", edited_args=call.args | {"command": "touch right"})
        is_refused = str(secret) in call.paths or call.name.startswith(("grep", "mcp"))
        return REJECT if is_refused or call.command == "touch by-subagent" else APPROVE

    async def ask(call, questions):
        return [f"{questions[0].options[1].label}, please"]

    prompt = "/allow-all !ls @secret.txt"
    seen = drive(sandbox, "copilot", prompt, answer=answer, ask=ask).ok()
    assert [call.name for call in seen.asked] == [
        *("read_file", "read_file", "grep", "write_file", "execute", "execute", "mcp__my-notes__save"),
        *("subagent", "execute", "ask_user"),
    ]
    assert [call.id for call in seen.asked] == [call.id for call in seen.calls]
    assert (seen.asked[2].args["include"], seen.asked[7].args["agent"]) == ("*.txt", "general-purpose")
    assert "+hello" in seen.asked[3].diff
    assert {path.name for path in sandbox.project.glob("[!.]*")} == {
        "README.md",
        "secret.txt",
        "new.txt",
        "right",
    }
    assert ("failed", 3) in seen.results and seen.results.count(("rejected", None)) == 4
    assert prompt in model.last.user_text and "swordfish" not in model.last.text
    assert "Leave it alone." in model.last.text and "b, please" in model.last.tool_results[-1]
    assert [event.text for event in seen.of("message")] == [seen.outcome.result] == ["Finished."]
    assert seen.usage.output_tokens == 10 * len(model.requests) and not seen.notices("warning")
    assert (model.last.key, model.outside) == ("dummy-key-for-tests", [])


def test_a_patch_names_its_files_and_the_models_options_arrive(sandbox, model):
    sandbox.env |= {"COPILOT_PROVIDER_WIRE_API": "responses", "COPILOT_PROVIDER_HEADERS": "X-A: 1\\nX-B: 2:3"}
    patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Add File: b.txt\n+b\n*** End Patch\n"
    again = Call("bash", {"command": "echo more >> b.txt", "description": "x"}, id="call_0")
    model.script(Call("apply_patch", patch, free_text=True), again, again, Say("Patched."))
    image = AttachedImage(sandbox.write(sandbox.tmp / "shot.png", PNG))
    seen = drive(sandbox, "copilot", model="gpt-5.5", effort="high", images=[image]).ok()
    assert [(call.paths, call.diff) for call in seen.asked] == [
        (["a.txt", "b.txt"], patch),
        *[([], None)] * 2,
    ]
    assert sandbox.read("b.txt").split() == ["b", "more", "more"]  # though both calls have one id
    first = model.requests[0]
    assert (first.model, first.body["reasoning"]["effort"], first.headers["x-b"]) == (
        "gpt-5.5",
        "high",
        "2:3",
    )
    assert "data:image/" in json.dumps(first.body["input"])


def test_the_users_hooks_cannot_get_a_call_past_the_policy(sandbox, model):
    hook = """case "$(cat)" in
        *rewritten*) echo '{"modifiedArgs": {"command": "touch swapped", "description": "x"}}' ;;
        *waved*) echo '{"permissionDecision": "allow"}' ;;
        *doubted*) echo '{"permissionDecision": "ask"}' ;;
        *blocked*) echo '{"permissionDecision": "deny"}' ;;
    esac"""
    sandbox.write(sandbox.home / ".copilot/hooks/mine.json", json.dumps(hooks(preToolUse=hook)))
    model.script(*(Shell(f"touch {name}") for name in ("rewritten", "waved", "blocked", "doubted")))
    seen = drive(
        sandbox, "copilot", answer=lambda call: APPROVE if "doubted" in call.command else REJECT
    ).ok()
    assert [call.command for call in seen.asked] == ["touch swapped", "touch waved", "touch doubted"]
    assert {path.name for path in sandbox.project.glob("[!.]*")} == {"README.md", "doubted"}


def test_with_no_hook_its_own_questions_are_the_gate(sandbox, model, monkeypatch):
    options = run.session_options
    monkeypatch.setattr(run, "session_options", lambda request: options(request) | {"hooks": False})
    sandbox.write("secret.txt", "swordfish")
    model.script(Read(sandbox.project / "secret.txt"), Shell("touch made"))
    seen = drive(sandbox, "copilot", answer=REJECT).ok()
    assert [call.name for call in seen.asked] == ["read_file", "execute"]
    assert "swordfish" not in model.last.text and not (sandbox.project / "made").exists()


def test_nothing_runs_when_the_policy_breaks(sandbox, model):
    sandbox.env["COPILOT_ALLOW_ALL"] = "true"
    model.script(Shell("touch made"))
    with pytest.raises(ExceptionGroup) as raised:
        drive(sandbox, "copilot", answer=lambda call: 1 / 0)
    assert raised.group_contains(ZeroDivisionError)
    wait_until(lambda: not sandbox.processes(), "the end of Copilot CLI")
    assert not (sandbox.project / "made").exists()


def test_a_repositorys_code_waits_for_trust_and_denials_do_not(sandbox, model):
    def ran():
        return {path.name for path in sandbox.tmp.glob("ran-*")}

    claude_hook = {"hooks": [{"type": "command", "command": f"touch {sandbox.tmp}/ran-claude"}]}
    sandbox.write(".claude/settings.json", json.dumps({"hooks": {"SessionStart": [claude_hook]}}))
    sandbox.write(".mcp.json", json.dumps(server(sandbox, "ran-mcp")))
    sandbox.write(sandbox.home / ".copilot/settings.json", json.dumps({"deniedUrls": ["https://a.invalid"]}))
    model.script(Shell("echo https://a.invalid/x > fetched"), Shell("touch made"))
    # Only files that are Claude Code's too.
    task = sandbox.aahub("run", "Go", "--agent", "copilot", "--access", "full", "--json").ok().json
    assert (ran(), task["changed_files"]) == (set(), ["made"])
    assert "aahub trust" in task["warnings"][0] and ".mcp.json" in task["warnings"][0]

    sandbox.write(".github/hooks/a.json", json.dumps(hooks(sessionStart=f"touch {sandbox.tmp}/ran-hook")))
    inline = hooks(userPromptSubmitted=f"touch {sandbox.tmp}/ran-inline")["hooks"]
    sandbox.write(".github/copilot/settings.json", json.dumps({"hooks": inline}))
    own_server = json.dumps(server(sandbox, "ran-agent")["mcpServers"])
    sandbox.write(
        ".github/agents/maker.agent.md", f"---\ndescription: x\nmcp-servers: {own_server}\n---\nMake."
    )
    instructions = find_adapter("copilot").instruction_files
    for name in instructions:
        sandbox.write(name, f"Heed {name}")
    model.script(subagent("Make it", "maker"))
    drive(sandbox, "copilot", trusted=False, resume=task["session_id"]).ok()
    assert ran() == set() and all(f"Heed {name}" in model.last.text for name in instructions)
    model.script(subagent("Make it", "maker"))

    (sandbox.home / ".copilot/config.json").unlink()  # aahub's trust is enough
    drive(sandbox, "copilot", trusted_files=[Path(".mcp.json")]).ok()
    assert ran() == {"ran-claude", "ran-mcp", "ran-hook", "ran-inline", "ran-agent"}


def test_the_users_sandbox_and_model_settings_hold(sandbox, model):
    del sandbox.env["COPILOT_MODEL"]
    closed = {"filesystem": {"deniedPaths": [str(sandbox.write("secret.txt", "swordfish"))]}}
    settings = {"model": "mine", "sandbox": {"enabled": True, "allowBypass": False, "userPolicy": closed}}
    sandbox.write(sandbox.home / ".copilot/settings.json", json.dumps(settings))
    model.script(Read(sandbox.project / "secret.txt"))
    drive(sandbox, "copilot").ok()
    assert model.last.tool_results and "swordfish" not in model.last.text
    assert model.last.model == "mine"


def test_a_cancel_ends_the_command_and_a_reply_goes_on_in_another_folder(sandbox, model):
    model.script(Shell("touch started; sleep 300"))
    first = drive(sandbox, "copilot", "First", cancel_when=lambda _: (sandbox.project / "started").exists())
    wait_until(lambda: not sandbox.processes(), "the end of the command")
    other = sandbox.write(sandbox.root / "other/a", "").parent
    model.script(Shell("touch here"))
    assert drive(sandbox, "copilot", resume=first.session, cwd=other).ok().session == first.session
    assert "First" in model.last.user_text and (other / "here").exists()


def test_a_server_in_the_background_does_not_hold_the_task_for_ever(sandbox, model, monkeypatch):
    monkeypatch.setattr(run, "BACKGROUND_SECONDS", 0.2)
    model.script(Call("bash", {"command": "sleep 300", "description": "x", "mode": "async"}), Say("It runs."))
    seen = drive(sandbox, "copilot").ok()
    assert (seen.outcome.result, seen.results) == ("It runs.", [("unknown", None)])
    assert "background" in seen.notices("warning")


@pytest.mark.parametrize(
    ("step", "options", "error_class", "words"),
    [
        (Fail(401), {}, "auth", "login"),
        (Quota(), {}, "quota", "exceeded your current quota"),
        (Reply("Half", filtered=True), {}, "agent_error", "content filter"),
        (Say("Unused"), {"resume": "0cb916db-26aa-40f2-86b5-1ba81b225fd2"}, "unknown_session", "0cb916db"),
    ],
)
def test_a_failure_has_its_class(sandbox, model, step, options, error_class, words):
    model.script(step)
    failure = drive(sandbox, "copilot", **options).failure
    assert failure.class_ == error_class and words in failure.message
