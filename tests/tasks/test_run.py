"""What `aahub run` promises, on each of the four real CLIs."""

import json
import time

from tests.support import Call, Fail, Quota, Say, Shell, Wait, Write


def test_every_agent_gives_the_same_events(agent, sandbox, model):
    sandbox.write("dirty.txt", "was dirty before\n")
    model.script(
        Write(sandbox.project / "made.txt", "made\n"),
        Shell("python -c 'raise SystemExit(7)'"),
        Say("I changed dirty.txt."),
    )
    done = sandbox.aahub("run", "Go", "--agent", agent, "--auto-approve", "--mode", "json").ok()
    events = done.events
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    steps = [event for event in events if event["type"] not in ("token", "token_usage", "notice")]
    assert [event["type"] for event in steps] == [
        *("started", "tool_call", "tool_result", "tool_call", "tool_result", "message", "workspace", "done")
    ]
    write, written, command, failed = steps[1:5]
    assert write["tool_call"]["name"] in ("write_file", "edit_file")
    assert written["tool_result"]["outcome"] == "ok"
    assert (command["tool_call"]["name"], command["tool_call"]["command"]) == (
        "execute",
        "python -c 'raise SystemExit(7)'",
    )
    assert (failed["tool_result"]["outcome"], failed["tool_result"]["exit_code"]) == ("failed", 7)
    assert "".join(event["text"] for event in events if event["type"] == "token") == "I changed dirty.txt."

    task = sandbox.aahub("tasks", "show", "last", "--json").json
    assert (task["status"], task["result"]) == ("succeeded", "I changed dirty.txt.")
    assert task["changed_files"] == ["made.txt"]
    assert (task["usage"]["input_tokens"], task["usage"]["output_tokens"]) == (300, 30)
    assert sandbox.aahub("tasks", "log", "last", "--mode", "json").events == events
    assert sandbox.processes() == []


def test_a_prompt_arrives_whole_as_text_and_in_no_argument_list(agent, sandbox, model):
    sandbox.write("notes.txt", "CONTENT-OF-NOTES\n")
    filler = "".join(f"line {number} 中文 of the prompt\n" for number in range(17_000))
    prompt = f"/init -rf @notes.txt \"quoted\" 'too' $(touch pwned) `touch pwned` a@b.com\n{filler}the end"
    assert len(prompt.encode()) > 500_000
    pause = Wait()
    model.script(pause, Say("Read it."))
    process = sandbox.popen(
        "run", "-", "--agent", agent, stdin=sandbox.write(sandbox.tmp / "p", prompt).open("rb")
    )
    assert pause.reached.wait(120)
    assert not sandbox.processes(lambda process: "@notes.txt" in " ".join(process.cmdline()))
    pause.release()
    assert process.communicate()[0] == "Read it.\n"
    assert prompt in model.last.user_text
    assert "CONTENT-OF-NOTES" not in model.last.text
    assert sandbox.git("status", "--porcelain") == "?? notes.txt\n"


def test_a_false_claim_is_a_warning_and_a_passing_error_is_no_failure(run, sandbox, model):
    sandbox.program("pytest", "echo 'FAILED test_a.py::test_a'; exit 1")
    model.script(Fail(500), Shell("pytest -q"), Fail(429, {"retry-after": "1"}), Say("All tests pass."))
    task = run("Go", "--auto-approve").ok().json
    assert task["status"] == "succeeded"
    assert any("pytest -q" in warning for warning in task["warnings"]), task["warnings"]
    events = sandbox.aahub("tasks", "log", "last", "--json").json["events"]
    assert [event for event in events if event["type"] == "notice" and event["level"] == "retry"]


def test_a_bad_key_ends_as_auth_without_minutes_of_retries(run, model):
    model.script(Fail(401))
    done = run("Go")
    assert (done.code, done.json["status"], done.json["error"]["class"]) == (3, "failed", "auth")
    assert len(model.requests) <= 3


def test_a_spent_quota_ends_as_quota(agent, run, sandbox, model):
    if agent == "claude-code":
        del sandbox.env["ANTHROPIC_API_KEY"]
        sandbox.install(agent, model, subscription=True)
    model.script(Quota(resets_at=int(time.time()) + 7200))
    done = run("Go")
    assert (done.code, done.json["error"]["class"]) == (5, "quota")
    assert done.json["error"]["resets_at"]
    status = sandbox.aahub("agents", "show", agent, "--json").json
    assert status["state"] == "degraded" and status["limits"]["spent"]


def test_a_failed_check_and_a_bad_answer_go_back_to_the_same_session(run, sandbox, model):
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    sandbox.write(sandbox.tmp / "schema.json", json.dumps(schema))

    def answer(request):
        if "NO-FILE-YET" not in request.user_text:
            return Say("First try.")
        if not (sandbox.project / "made.txt").exists():
            return Write(sandbox.project / "made.txt", "made\n")
        if "StructuredOutput" in request.tool_names and not answered:
            answered.append(True)
            return Call("StructuredOutput", {"count": 3})
        return Say('Here it is:\n```json\n{"count": 3}\n```')

    answered = []
    model.default = answer
    check = "test -f made.txt || { echo NO-FILE-$(echo YET); exit 1; }"
    flags = ("--access", "edit", "--check", check, "--retries", 1, "--schema", sandbox.tmp / "schema.json")
    task = run("Count the REQUEST-WORD", *flags).ok().json
    assert (task["structured"], task["check"]["exit_code"], task["changed_files"]) == (
        {"count": 3},
        0,
        ["made.txt"],
    )
    assert "REQUEST-WORD" in model.last.text and "First try." in model.last.text


def test_it_works_from_inside_another_agent(agent, run, sandbox, model):
    outer = {
        "CLAUDECODE": "1",
        "CLAUDE_CODE_ENTRYPOINT": "claude-vscode",
        "CLAUDE_CODE_SESSION_ID": "11111111-1111-4111-8111-111111111111",
        "CODEX_THREAD_ID": "22222222-2222-4222-8222-222222222222",
        "GEMINI_CLI": "1",
        "GEMINI_CLI_IN_SHELL": "1",
        "OPENCODE": "1",
    }
    task = run("Never use tabs.", env=outer).ok().json
    for reference in (task["id"], f"{agent}:{task['session_id']}"):
        entries = sandbox.aahub("sessions", "show", reference, "--json").ok().json["entries"]
        assert [entry["author"] for entry in entries if "Never use tabs." in entry["text"]] == ["delegator"]
