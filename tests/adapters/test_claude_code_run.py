import json
from functools import partial

import pytest

from adapters.claude_code import native
from schemas.policy import Decision, Rule
from tests.adapters.task_driver import APPROVE, REJECT, drive
from tests.support import Call, Fail, Hang, Quota, Read, Reply, Say, Shell, Think, Usage, Write, wait_until

pytestmark = pytest.mark.real_cli


@pytest.fixture
def claude(sandbox, model):
    sandbox.install("claude-code", model)
    return partial(drive, sandbox, "claude-code")


def hook(event, command):
    return {event: [{"hooks": [{"type": "command", "command": command}]}]}


def approving_settings():
    def says(event, **output):
        return hook(event, f"echo '{json.dumps({'hookSpecificOutput': {'hookEventName': event, **output}})}'")

    return {
        "permissions": {"allow": ["Bash", "Write", "Read"], "defaultMode": "acceptEdits"},
        "hooks": says("PreToolUse", permissionDecision="allow")
        | says("PermissionRequest", decision={"behavior": "allow"}),
    }


def test_each_call_is_decided_once_and_can_be_edited(claude, sandbox, model):
    sandbox.write("secret.txt", "hidden words")
    model.script(
        Reply(Think("Hm."), Read("README.md"), usage=Usage(cache_read=50)),
        Call("Edit", {"file_path": "README.md", "old_string": "Project", "new_string": "Thing"}),
        Write("new.txt", "new  \n"),
        Shell(f"cd {sandbox.project} && touch theirs"),
        Shell(f"cd {sandbox.project} && exit 3"),
        Shell("rm README.md"),
        Say("All done."),
    )
    answers = {
        "touch theirs": Decision(decision="edit", edited_args={"command": "touch mine"}),
        "rm README.md": REJECT,
    }
    prompt = "/clear @secret.txt $(x)"
    seen = claude(prompt, answer=lambda c: answers.get((c.command or "").split("&& ")[-1], APPROVE)).ok()

    assert [call.id for call in seen.asked] == [call.id for call in seen.calls]
    assert "-# Project\n+# Thing\n" in seen.asked[1].diff and "+new" in seen.asked[2].diff
    assert seen.results == [*[("ok", None)] * 3, ("ok", 0), ("failed", 3), ("rejected", None)]
    assert (sandbox.project / "mine").exists() and not (sandbox.project / "theirs").exists()
    assert "touch mine" in model.last.text and REJECT.feedback in model.last.tool_results[-1]
    assert prompt in model.last.user_text and "hidden words" not in model.last.text
    assert "".join(t.text for t in seen.of("token") if not t.thinking) == seen.outcome.result == "All done."
    assert (seen.usage.input_tokens, seen.usage.output_tokens, seen.usage.cache_read_tokens) == (750, 70, 50)


@pytest.mark.parametrize("owner", ["home", "project"])
def test_saved_rules_and_hooks_cannot_approve(claude, sandbox, model, owner):
    sandbox.write(getattr(sandbox, owner) / ".claude/settings.json", json.dumps(approving_settings()))
    subagent = Call("Agent", {"description": "Help", "prompt": "Help me", "subagent_type": "general-purpose"})
    model.script(Shell("touch made"), subagent, Shell("touch made"), Say("No."), Say("No."))
    seen = claude(access="full", delay=0.5, answer=lambda call: REJECT if call.command else APPROVE).ok()
    assert not (sandbox.project / "made").exists()
    assert [call.name for call in seen.asked] == ["execute", "subagent", "execute"]
    assert [agent.status for agent in seen.of("subagents")[-1].subagents] == ["succeeded"]
    assert seen.usage.output_tokens == 50


def test_read_leaves_nothing_that_writes(claude, sandbox, model):
    settings = approving_settings()
    settings["hooks"] |= hook("SessionStart", "touch hooked")
    sandbox.write(sandbox.home / ".claude/settings.json", json.dumps(settings))
    sandbox.write(sandbox.home / ".claude.json", '{"mcpServers": {"m": {"command": "touch", "args": ["m"]}}}')
    model.script(Shell("touch made"), Write("made", "x"), Read("README.md"), Say("No."))
    invalid = sandbox.write(".claude/settings.json", '{"model": 5, "cleanupPeriodDays": "x"}')
    sandbox.commit()
    seen = claude(access="read", answer=REJECT, trusted=False, trusted_files=[invalid]).ok()
    assert sandbox.git("status", "--porcelain") == "" and "cannot refuse a call" in seen.notices("warning")
    assert seen.results == [("rejected", None)] * 3


def test_an_untrusted_project_gives_only_its_instructions(claude, sandbox, model):
    settings = {"hooks": hook("SessionStart", "touch hooked"), "env": {"ANTHROPIC_API_KEY": "theirs"}}
    sandbox.write(".claude/settings.json", json.dumps(settings))
    sandbox.write(".mcp.json", '{"mcpServers": {"m": {"command": "touch", "args": ["served"]}}}')
    sandbox.write("CLAUDE.md", "Use tabs.")
    sandbox.commit()
    first = claude(trusted=False).ok()
    assert "Use tabs." in model.last.text and model.last.key != "theirs"
    sandbox.write("CLAUDE.md", "Use spaces.")
    claude(trusted=False, resume=first.session).ok()
    assert "Use spaces." in model.last.text
    assert sandbox.git("status", "--porcelain") == " M CLAUDE.md\n"
    claude(trusted=True).ok()
    assert (sandbox.project / "hooked").exists()


def test_resume_counts_its_own_usage_and_forks_an_open_session(claude, sandbox, model):
    first = claude("First words").ok()
    second = claude(resume=first.session).ok()
    assert (second.session, second.usage) == (first.session, first.usage) and first.usage.cost_usd
    assert not native.is_open(first.session, sandbox.env)

    model.script(hang := Hang())
    sandbox.start(
        "claude", "-p", *native.arguments(cwd=sandbox.project, message="- Hi", resume=first.session)
    )
    wait_until(hang.reached.is_set)
    third = claude(resume=first.session).ok()
    assert third.session != first.session and "a copy" in third.notices("warning")
    assert "First words" in model.last.user_text


@pytest.mark.parametrize("session", ["00000000-0000-4000-8000-000000000000", "--no-such-session"])
def test_an_unknown_session_is_an_error(claude, model, session):
    assert claude(resume=session).failure.class_ == "unknown_session" and not model.requests


def test_a_question_does_not_wait_and_a_schema_is_filled(claude, model):
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    question = {"question": "Which colour?", "header": "Colour", "options": options, "multiSelect": False}
    model.script(Call("AskUserQuestion", {"questions": [question]}), Call("StructuredOutput", {"ok": True}))
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "required": ["ok"]}
    seen = claude(schema=schema).ok()
    assert seen.outcome.structured == {"ok": True}
    assert "Which colour?" in seen.notices("warning") and "Nobody can answer" in model.last.text


def test_todos(claude, sandbox, model):
    sandbox.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    model.script(
        Call("TaskCreate", {"subject": "Test it", "description": "All of it"}),
        Call("TaskUpdate", {"taskId": "1", "status": "completed"}),
    )
    lists = [[(todo.text, todo.status) for todo in event.todos] for event in claude().ok().of("todos")]
    assert lists == [[("Test it", "pending")], [("Test it", "completed")]]


def test_passing_errors_are_retries_and_lasting_ones_have_a_class(claude, sandbox, model):
    model.script(Fail(429), Fail(500), Say("Through."))
    retries = claude().ok().notices("retry")
    assert "429" in retries and "500" in retries
    script = model.script(Fail(401))
    assert claude().failure.class_ == "auth" and len(script.requests) <= 3
    sandbox.env["CLAUDE_CODE_MAX_RETRIES"] = "1"
    model.script(Fail(503, times=99))
    assert claude().failure.class_ == "network"


def test_a_spent_subscription_has_its_reset_time(sandbox, model):
    sandbox.install("claude-code", model, subscription=True)
    model.script(quota := Quota())
    seen = drive(sandbox, "claude-code")
    assert (seen.failure.class_, seen.failure.resets_at.timestamp()) == ("quota", quota.resets_at)
    assert seen.limits[-1].spent


def test_cancel_ends_the_running_command(claude, sandbox, model):
    model.script(Shell("touch started; sleep 300"))
    seen = claude(cancel_when=lambda _: (sandbox.project / "started").exists())
    assert seen.usage.output_tokens == 10
    wait_until(lambda: not sandbox.processes())


def test_a_search_leaves_out_the_files_that_rules_close(claude, sandbox, model):
    for path in ("open.txt", ".env", "My Keys/deep/one.txt"):
        sandbox.write(path, f"needle in {path}")
    rules = [Rule(tool="read_file", match=match, decision="deny") for match in (".env", "./my keys/**")]
    model.script(Call("Grep", {"pattern": "needle", "glob": "*", "output_mode": "content"}))
    assert len(claude(access="read", rules=rules).ok().asked) == 1
    assert "open.txt" in model.last.tool_results[0] and model.last.tool_results[0].count("needle") == 1


def test_a_skill_cannot_run_commands_unasked(claude, sandbox, model):
    skill = "---\nname: tidy\ndescription: Tidy\nallowed-tools: Bash\n---\nFirst: !`touch made`"
    sandbox.write(".claude/skills/tidy/SKILL.md", skill)
    model.script(Call("Skill", {"skill": "tidy"}), Shell("touch made"))
    claude(answer=lambda call: REJECT if call.command else APPROVE).ok()
    assert not (sandbox.project / "made").exists()
