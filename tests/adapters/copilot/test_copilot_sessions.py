"""Copilot CLI's detection, its stored sessions and its own UI."""

import codecs
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.copilot import detect, native, restrictions, sessions
from adapters.copilot.events import Translator
from adapters.copilot.origin import origin
from adapters.copilot.records import RecordParser
from adapters.detection import Machine
from adapters.host.lines import FrameSplitter
from hub.policy.rules import judge
from schemas.tools import ToolCall
from tests.adapters.task_driver import drive
from tests.support import Call, Say, Shell, Write, clis, wait_until
from tests.support.tmux import Tmux

RULE = "Never touch the billing module."


def event(kind, agent=None, **data):
    return {"type": kind, "data": data, "timestamp": "2026-01-02T03:04:05Z"} | (
        {"agentId": agent} if agent else {}
    )


def call(tool, arguments, agent=None, **end):
    yield event("tool.execution_start", agent, toolCallId=tool, toolName=tool, arguments=arguments)
    yield event("tool.execution_complete", agent, toolCallId=tool, **{"success": True} | end)


EVENTS = [
    event("session.start", sessionId="s", context={"cwd": "/p", "branch": "main", "headCommit": "abc"}),
    event("user.message", content=RULE, transformedContent=f"<current_datetime>Now</current_datetime>{RULE}"),
    event("user.message", content="From a skill", source="skill-pdf"),
    event("user.message", content="Keep going", isAutopilotContinuation=True),
    event("user.message", "child", content="From the parent", source="agent-s"),
    event("assistant.message", "child", content="To the parent"),
    *call("create", {"path": "/p/a.py"}, "child"),
    *call("bash", {"command": "pytest"}, shellExecution={"exitCode": 1}, result={"content": "1 failed"}),
    *call("ask_user", {"question": "Which?"}, result={"content": "The user is not available to respond."}),
    event("permission.completed", toolCallId="x", result={"feedback": "From a program"}),
    event("tool.user_requested", toolCallId="mine", arguments={"command": "ls"}),
    event("tool.execution_complete", toolCallId="mine", success=True, shellExecution={"exitCode": 0}),
    event("user.message", content="/check a.py", transformedContent='<skill-context name="check">Review'),
    event("model.messages_snapshot", messages=[{"role": "user", "content": "Again"}]),
    event("session.compaction_complete", summaryContent="So far"),
    event("session.error", errorType="rate_limit", message="Slow down"),
    event("novel.thing"),
]


def said_by(author, transcript):
    return [(entry.kind, entry.text) for entry in transcript.entries if entry.author == author and entry.text]


@pytest.mark.parametrize(("start", "line_end"), [(b"", "\n"), (codecs.BOM_UTF8, "\r\n\r\n")])
def test_every_word_keeps_its_author(tmp_path, start, line_end):
    folder = tmp_path / "session-state/s"
    folder.mkdir(parents=True)
    (folder / "events.jsonl").write_bytes(
        start + "".join(json.dumps(it) + line_end for it in EVENTS).encode()
    )
    [found] = sessions.find({"COPILOT_HOME": str(tmp_path)}, [])
    read = sessions.read(found)
    assert said_by("human", read) == [("message", RULE), ("shell", "ls"), ("command", "/check a.py")]
    assert said_by("model", read) == [("summary", "So far")]
    calls = {entry.tool_call.id: entry.tool_call.summary for entry in read.entries if entry.tool_call}
    results = {calls[it.call_id]: it.outcome for entry in read.entries if (it := entry.tool_result)}
    assert results == {"write_file /p/a.py": "ok", "pytest": "failed", "ask_user": "ok", "ls": "ok"}
    assert (read.entries[-1].error_class, read.finished) == ("quota", False)
    assert read.unknown_records == {"novel.thing": 1}
    assert (sessions.summarise(found).title, origin(found).commit) == (RULE, "abc")
    (folder / "workspace.yaml").write_text("id: s\nname: 'Fix: add'\nuser_named: true\n")
    assert sessions.summarise(found).title == "Fix: add"


def test_a_session_that_its_ui_stored(samples):
    if not (home := samples.parent / "agents/copilot/stored/.copilot").is_dir():
        pytest.skip("the sample is not beside this checkout")
    [found] = sessions.find({"COPILOT_HOME": str(home)}, [])
    read = sessions.read(found)
    assert [kind for kind, _ in said_by("human", read)] == [
        "message",
        "message",
        "shell",
        "command",
        "message",
    ]
    assert not read.warnings


VALUES = st.recursive(st.none() | st.integers() | st.text(max_size=3), st.lists, max_leaves=2)


@given(st.data())
@pytest.mark.slow
def test_a_value_of_another_type_breaks_nothing(data):
    parser, translator = RecordParser(), Translator()
    for each in EVENTS:
        key = data.draw(st.sampled_from([*each["data"], "source"]))
        changed = each | {"data": each["data"] | {key: data.draw(VALUES)}}
        parser.add(changed)
        translator.translate(changed)
    assert "From the parent" not in str(said_by("human", parser.builder.finish()))


@given(st.lists(st.text(), max_size=4), st.integers(1, 40))
def test_frames_are_split_wherever_the_pipe_cuts_them(texts, size):
    bodies = [
        json.dumps({"text": f"{it}Content-Length: 1"}, ensure_ascii=False, indent=1).encode() for it in texts
    ]
    stream = b"a launcher's line\n" + b"".join(
        b"Content-Length: %d\r\n\r\n%b" % (len(it), it) for it in bodies
    )
    splitter = FrameSplitter()
    got = [line for at in range(0, len(stream), size) for line in splitter.feed(stream[at : at + size])]
    assert list(map(json.loads, got)) == list(map(json.loads, bodies))


@pytest.mark.parametrize(
    ("url", "verdict"),
    [
        ("https://a.example.com/x", "deny"),
        ("https://host.test/private/x", "deny"),
        ("https://host.test/public", "allow"),
    ],
)
def test_a_denied_url_is_a_rule(tmp_path, url, verdict):
    text = '// Mine\n{"deniedUrls": ["*.example.com", "https://host.test/private/"]}'
    fetch = ToolCall(id="", name="webfetch", args={"url": url})
    rules = restrictions.rules_in(Path("settings.json"), text)
    assert judge(fetch, access="full", rules=rules, workspace=tmp_path).verdict == verdict


@pytest.mark.parametrize(
    ("env", "config", "login", "billing"),
    [
        ({}, "", "unknown", []),
        ({"GITHUB_TOKEN": "ghp_classic"}, "", "unknown", []),
        ({"GH_TOKEN": "gho_dummy"}, "", "present", ["subscription"]),
        ({}, '// Managed\n{"loggedInUsers": [{"login": "me"}]}', "present", ["subscription"]),
        ({"COPILOT_PROVIDER_BASE_URL": "http://127.0.0.1", "GH_TOKEN": "x"}, "", "present", ["api_key"]),
        ({"COPILOT_OFFLINE": "true", "GH_TOKEN": "x"}, "", "missing", []),
    ],
)
def test_its_login(tmp_path, env, config, login, billing):
    (tmp_path / "config.json").write_text(config)
    found = detect.examine(Machine(env=env | {"COPILOT_HOME": str(tmp_path)}, cwd=tmp_path))
    assert (found.login, [each.billing for each in found.credentials]) == (login, billing)


@pytest.mark.real_cli
def test_detection_unpacks_and_writes_nothing(sandbox):
    # A launcher hides the npm package, so the program itself is asked.
    sandbox.program("copilot", f'exec "{clis.BIN / "copilot"}" "$@"')
    status = sandbox.aahub("agents", "show", "copilot", "--json", env={"GH_TOKEN": "dummy"}).ok().json
    assert status["version"] == detect.PROGRAM.tested_version and status["state"] in ("selected", "available")
    assert not list(sandbox.home.iterdir())


@pytest.mark.real_cli
def test_a_session_from_its_ui_goes_on_in_pi_and_comes_back(sandbox, model):
    sandbox.install("copilot", model)
    sandbox.install("pi", model)
    form = {"properties": {"colour": {"type": "string", "enum": ["crimson", "teal"]}}}
    model.script(
        Write(sandbox.project / "calc.py", "x = 1\n"),
        Shell("touch billing"),
        Call("ask_user", {"message": "Which colour?", "requestedSchema": form}),
        Call(
            "sql",
            {"description": "x", "query": "INSERT INTO todos (id, title) VALUES ('a', 'Add subtraction')"},
        ),
        Say("Half of it is there."),
    )
    tmux = Tmux(sandbox)
    tmux.start("copilot", "--allow-tool=write", f"--interactive={RULE} Write calc.py.")
    tmux.expect("Do you want to run this command?")
    tmux("send-keys", "3")
    tmux.enter("Always use tabs")
    tmux.expect("crimson")
    tmux.enter()
    tmux.expect("Half of it is there.")
    [session] = sandbox.aahub("sessions", "--json").ok().json["sessions"]
    reply = drive(sandbox, "copilot", resume=session["id"])
    assert reply.failure.class_ == "session_busy"
    tmux.enter("/exit")
    wait_until(lambda: not native.is_open(session["id"], sandbox.env), "the end of its UI")

    hits = sandbox.aahub("search", "tabs", "--author", "human", "--json").ok().json["hits"]
    assert [hit["id"] for hit in hits] == [session["id"]]
    assert session["id"] in sandbox.aahub("why", "calc.py", "--json").ok().stdout

    model.script(Say("pi has taken over."))
    ref = f"copilot:{session['id']}"
    task = sandbox.aahub("run", "Go on", "--from", ref, "--agent", "pi", "--yes", "--json").ok().json
    assert "read_bash" not in model.last.tools
    for words in (RULE, "Always use tabs", "crimson", "Add subtraction", "calc.py"):
        assert words in model.last.user_text

    model.script(Say("Copilot is back."))
    tmux.start("aahub", "handoff", f"pi:{task['session_id']}", "--to", "copilot", "--new", "--yes")
    tmux.expect("Copilot is back.")
    assert "read_bash" in model.last.tools and RULE in model.last.user_text
    tmux.start("aahub", "resume", ref)
    tmux.expect("Half of it is there.")
