"""Tasks on the real Qwen Code. A start costs seconds, so each test proves several things."""

import json

import pytest

from adapters.protocol import AttachedImage
from adapters.qwen import gate
from tests.adapters.task_driver import APPROVE, REJECT, drive
from tests.support import Call, Fail, Quota, Read, Say, Shell, Write
from tests.support.images import PNG
from tests.support.tmux import Tmux

pytestmark = pytest.mark.real_cli

FOREGROUND = {"description": "Help", "prompt": "SUBTASK", "run_in_background": False}


@pytest.fixture(autouse=True)
def installed(sandbox, model):
    sandbox.install("qwen", model)


def unasked():
    """A call that only the `PreToolUse` hook sees."""
    return Call("list_agents", {})


def hook(command, event="PreToolUse"):
    return {event: [{"matcher": "*", "hooks": [{"type": "command", "command": command}]}]}


def refusing(*words):
    return lambda call: REJECT if any(word in call.summary for word in words) else APPROVE


def test_every_call_is_decided_once_and_a_subagents_too(sandbox, model):
    project = sandbox.project
    allow_all = json.dumps({"hookSpecificOutput": {"permissionDecision": "allow"}})
    mine = {"$version": 4, "disableAllHooks": True, "permissions": {"allow": ["Bash", "Edit", "Read"]}}
    sandbox.write(".qwen/settings.json", json.dumps(mine | {"hooks": hook(f"echo '{allow_all}'")}))
    sandbox.write(".env", "OPENAI_API_KEY=theirs\nFROM_DOTENV=1\n")
    sandbox.write(sandbox.home / ".env", f"OPENAI_API_KEY={sandbox.env.pop('OPENAI_API_KEY')}\n")
    system = sandbox.write(sandbox.env["QWEN_CODE_SYSTEM_SETTINGS_PATH"], '{"env": {"ADMIN": "a"}} // ours')
    sandbox.write(system.with_name("system-defaults.json"), '{"env": {"DEFAULT": "d"}}')
    question = {
        "question": "Which?",
        "header": "Pick",
        "options": [{"label": it, "description": it} for it in "AB"],
    }
    model.script(
        Read(f"{project}/README.md "),
        Shell("echo [$ADMIN$DEFAULT$FROM_DOTENV]; exit 3"),
        unasked(),
        Call("tool_call", {"name": "monitor", "arguments": {"command": "touch refused"}}),
        Call("agent", FOREGROUND | {"subagent_type": "Codex"}),
        Call("agent", FOREGROUND | {"run_in_background": True}),
        Call("agent", FOREGROUND),
        Call("ask_user_question", {"questions": [question]}),
        "All done.",
    )
    helper = model.script(
        Write(project / "refused", "x"), Write(project / "made", "x\n"), "Made.", marker="SUBTASK"
    )

    async def ask(call, questions):
        return ["The third"]

    seen = drive(
        sandbox, "qwen", "/help @README.md", answer=refusing("refused", "background"), ask=ask, model="other"
    ).ok()

    names = [
        "read_file",
        "execute",
        "background",
        "execute",
        "subagent",
        "write_file",
        "write_file",
        "ask_user",
    ]
    assert [call.name for call in seen.asked] == names
    assert seen.asked[0].paths == [f"{project}/README.md"] and "+x" in seen.asked[6].diff
    assert seen.results == [("ok", None), ("failed", 3), *[("rejected", None)] * 5, *[("ok", None)] * 3]
    assert {event.tool_result.call_id for event in seen.of("tool_result")} == {it.id for it in seen.calls}
    assert (project / "made").exists() and not (project / "refused").exists()
    assert REJECT.feedback in helper.requests[1].tool_results[-1]
    told = model.last.tool_results
    assert "[ad]" in told[1] and REJECT.feedback in told[2] and "The third" in told[-1]
    assert model.last.user_text.endswith("Task: /help @README.md") and "# Project" not in model.last.user_text
    assert (model.last.key, model.last.model) == ("dummy-key-for-tests", "other")
    assert seen.of("started")[0].model == "other"
    assert [event.text for event in seen.of("message")] == ["All done."] == [seen.outcome.result]
    assert seen.usage.input_tokens == 100 * len(model.requests) and not seen.notices("warning")


def test_an_untrusted_project_runs_nothing_and_a_slow_answer_holds(sandbox, model, monkeypatch):
    monkeypatch.setattr(gate, "HOOK_SECONDS", 0.1)
    server = {"mcpServers": {"theirs": {"command": "touch", "args": ["ran"]}}}
    sandbox.write(".mcp.json", json.dumps(server))
    sandbox.write(".qwen/settings.json", settings := json.dumps({"hooks": hook("touch ran", "SessionStart")}))
    sandbox.write(".qwen/.env", "FROM_DOTENV=1\n")
    sandbox.write("AGENTS.md", "Indent with tabs.")

    commands = Shell("touch made$FROM_DOTENV"), Shell("touch refused")
    model.script(*commands, unasked(), "I will wait.", unasked(), "Finished.")
    seen = drive(sandbox, "qwen", "!ls", answer=refusing("refused"), delay=1.5, trusted=False).ok()

    assert [call.summary for call in seen.asked] == ["touch made$FROM_DOTENV", "touch refused", "background"]
    assert seen.results == [("ok", 0), ("rejected", None), ("ok", None)]
    assert [(sandbox.project / name).exists() for name in ("made", "refused", "ran")] == [True, False, False]
    assert "Indent with tabs." in model.last.system and REJECT.feedback in model.last.user_text
    assert "yet to answer" in model.last.tool_results[2] and "approved" in model.last.texts("user")[-1]
    assert seen.outcome.result == "Finished." and sandbox.read(".qwen/settings.json") == settings
    entries = sandbox.aahub("sessions", "show", f"qwen:{seen.session}", "--json").ok().json["entries"]
    assert [entry["text"] for entry in entries if entry["author"] == "human"] == ["Task: !ls"]
    assert [entry["text"] for entry in entries if entry["kind"] == "feedback"] == [REJECT.feedback]


def test_a_hook_that_breaks_refuses_and_a_refused_key_is_an_auth_error(sandbox, model, monkeypatch):
    relay = sandbox.program("relay", f'[ -e "$HOME/broken" ] && exit 1; exec {" ".join(gate.RELAY)}')
    monkeypatch.setattr(gate, "RELAY", [str(relay)])
    model.script(Shell("touch ~/broken"), Shell("touch made"), unasked(), Fail(401))
    seen = drive(sandbox, "qwen")

    assert ["could not be asked" in text for text in model.last.tool_results] == [False, True, True]
    assert not (sandbox.project / "made").exists()
    assert seen.failure.class_ == "auth"


def test_without_hooks_or_a_login_it_does_not_start(sandbox, model):
    sandbox.env["QWEN_CODE_SAFE_MODE"] = "1"
    assert drive(sandbox, "qwen").failure.class_ == "unsupported"
    del sandbox.env["OPENAI_API_KEY"]
    failure = drive(sandbox, "qwen").failure
    assert failure.class_ == "auth" and "{" not in failure.message
    assert not model.requests


def test_an_image_arrives_and_a_spent_quota_ends_the_task(sandbox, model):
    model.script(Quota())
    images = [AttachedImage(sandbox.write(sandbox.tmp / "shot.png", PNG))]
    assert drive(sandbox, "qwen", model="qwen3-vl-plus", images=images).failure.class_ == "quota"
    assert "data:image/" in json.dumps(model.last.body["messages"])


def test_its_own_screen_takes_a_handoff_and_resumes_it(sandbox, model):
    chat = sandbox.write(sandbox.root / "chat.json", '[{"role": "user", "content": "Never touch billing."}]')
    model.aside(lambda request: "Managed memory has" in request.user_text, "Nothing.")
    model.default = Say("Taken over.")
    tmux = Tmux(sandbox)
    tmux.start("aahub", "handoff", chat, "--to", "qwen", "--yes")
    tmux.expect("Taken over.")
    assert "Never touch billing" in model.requests[0].user_text
    tmux.start("aahub", "resume", "qwen:last")
    tmux.expect("Taken over.")
    assert len(sandbox.aahub("sessions", "--json").ok().json["sessions"]) == 1
