"""What a brief still learns from the early part of a very large session."""

import json
import sqlite3
from contextlib import closing

import pytest

from adapters.opencode import tables as opencode
from adapters.reading import session_files, skim
from hub.sessions.reading import read_session
from tests.sessions.records import (
    REJECTION,
    assistant,
    chained,
    event,
    function,
    of_kind,
    result,
    rollout,
    said,
    use,
    user,
    work,
)

COMMIT = "git -C api commit -m Fix"
COMMITTED = "lint passed\n" * 60 + "[main 1a2b3c4] Fix\n 1 file changed"


@pytest.fixture
def skimming(monkeypatch):
    monkeypatch.setattr(session_files, "SKIM_ABOVE", 20_000)
    monkeypatch.setattr(session_files, "DETAILED_END", 3_000)


def claude_turns(count):
    for n in range(count):
        yield from (user(f"Rule {n}"), use(f"e{n}", "Edit", file_path=f"f{n % 3}"), result(f"e{n}", "Done"))
        yield from (use(f"t{n}", "Bash", command=f"pytest {n}"), result(f"t{n}", "Exit code 1\nFAILED", True))
        yield assistant(f"Shall I do {n + 1}?")


def codex_turns(count):
    for n in range(count):
        yield event("user_message", message=f"Rule {n}")
        yield from function(f"e{n}", "apply_patch", {"input": f"*** Add File: f{n % 3}"}, "Success.")
        yield from function(f"t{n}", "exec_command", {"cmd": f"pytest {n}"}, "Exit code: 1\nOutput:\nFAILED")
        yield event("agent_message", message=f"Shall I do {n + 1}?")


def gemini_turns(count):
    yield {"sessionId": "s", "projectHash": "0"}
    for n in range(count):
        failed = [{"functionResponse": {"response": {"output": "Output: FAILED\nExit Code: 1"}}}]
        calls = [
            {"id": f"e{n}", "name": "replace", "args": {"file_path": f"f{n % 3}"}, "status": "success"},
            {
                "id": f"t{n}",
                "name": "run_shell_command",
                "args": {"command": f"pytest {n}"},
                "result": failed,
            },
        ]
        yield {"id": f"u{n}", "type": "user", "content": f"Rule {n}"}
        yield {"id": f"m{n}", "type": "gemini", "content": f"Shall I do {n + 1}?", "toolCalls": calls}


@pytest.mark.parametrize(
    "records",
    [chained(*claude_turns(600)), rollout(*codex_turns(600)), list(gemini_turns(600))],
    ids=["claude-code", "codex", "gemini"],
)
def test_skimming_keeps_every_prompt_every_edited_file_and_the_end(skimming, read, records):
    skimmed, whole = read(records), read(records, whole=True)
    assert said(skimmed) == said(whole) == [f"Rule {n}" for n in range(600)]
    assert "Shall I do 5?" in said(skimmed, "model")
    assert work(skimmed)[:3] == [("edit_file", f"f{n}", "ok", None) for n in range(3)]
    assert work(skimmed)[-1] == ("execute", "pytest 599", "failed", 1)
    assert len(work(skimmed)) < len(work(whole)) / 2
    assert "skimmed" in skimmed.warnings[0] and not whole.warnings


def test_skimming_follows_rewinds_and_keeps_feedback(skimming, read):
    early = [user("a"), assistant("1"), user("taken back"), assistant("2"), user("b", parentUuid="u1")]
    refusal = [use("r", "Bash", command="rm x"), result("r", f"{REJECTION} the user said:\nkeep x", True)]
    assert said(read(chained(*early, *refusal, *claude_turns(50))))[:4] == ["a", "b", "keep x", "Rule 0"]


def learned(transcript):
    commits = [e.tool_result.excerpt for e in of_kind(transcript, "tool_result") if e.tool_result.excerpt]
    texts = [entry.text for entry in transcript.entries if entry.text]
    return [row[1] for row in work(transcript)[:2]], commits[0], texts[texts.index("yes") - 1]


def test_edits_commits_and_proposals_outlast_skimming_in_records_of_several_blocks(skimming, read):
    edit, commit = use("e", "Write", file_path="a.py"), use("c", "Bash", command=COMMIT)
    edit["message"]["content"].insert(0, {"type": "text", "text": "Writing."})
    proposal = assistant({"type": "thinking", "thinking": "Hm."}, "Shall I push?")
    early = [user("Go"), edit, result("e", "Done"), commit, result("c", COMMITTED), proposal, user("yes")]
    transcript = read(chained(*early, *claude_turns(100)))
    assert learned(transcript) == (["a.py", COMMIT], "[main 1a2b3c4] Fix", "Shall I push?")


def test_the_same_outlasts_skimming_in_codex(skimming, read):
    early = [
        *function("e", "apply_patch", {"input": "*** Add File: a.py"}, "Success."),
        *function("c", "exec_command", {"cmd": COMMIT}, f"Exit code: 0\nOutput:\n{COMMITTED}"),
        event("agent_message", message="Shall I push?"),
        event("user_message", message="yes"),
    ]
    transcript = read(rollout(*early, *codex_turns(100)))
    assert learned(transcript) == (["a.py", COMMIT], "[main 1a2b3c4] Fix", "Shall I push?")


def test_the_same_outlasts_skimming_in_opencode(monkeypatch, project, home):
    def tool(name, output="", **arguments):
        state = {"status": "completed", "input": arguments, "output": output, "metadata": {"exit": 0}}
        return "assistant", {"type": "tool", "tool": name, "state": state}

    def text(role, words):
        return role, {"type": "text", "text": words}

    messages = [
        tool("bash", command="ls"),
        tool("write", filePath="a.py"),
        tool("bash", COMMITTED, command=COMMIT),
    ]
    messages += [text("assistant", "Shall I push?"), text("user", "yes"), *[text("user", "more")] * 5]
    session = "ses_d53dbcf3dffeuU2VDY6oytHQgB"
    with closing(sqlite3.connect(home / ".local/share/opencode/opencode.db")) as db, db:
        db.execute("DELETE FROM message")
        for n, (role, part) in enumerate(messages):
            columns, row = "id, session_id, time_created, time_updated, data", (f"m{n}", session, n, n)
            db.execute(
                f"INSERT INTO message ({columns}) VALUES (?,?,?,?,?)", (*row, json.dumps({"role": role}))
            )
            db.execute(
                f"INSERT INTO part ({columns}, message_id) VALUES (?,?,?,?,?,?)",
                (*row, json.dumps(part), row[0]),
            )
    monkeypatch.setattr(opencode, "SKIM_ABOVE_MESSAGES", 5)
    monkeypatch.setattr(opencode, "DETAILED_MESSAGES", 2)
    transcript = read_session(session, project)
    assert learned(transcript) == (["a.py", COMMIT], "[main 1a2b3c4] Fix", "Shall I push?")
    assert "skimmed" in transcript.warnings[0]


def test_a_proposal_is_kept_wherever_the_skimming_ends(skimming, monkeypatch, read):
    records = chained(*claude_turns(100))
    for size in range(3_000, 4_400, 100):
        monkeypatch.setattr(session_files, "DETAILED_END", size)
        assert said(read(records), "model") == [f"Shall I do {n + 1}?" for n in range(100)]


def test_a_rewound_reply_or_edit_does_not_stand_for_a_later_one(skimming, read):
    def edit(call_id):
        return use(call_id, "Edit", file_path="a.py"), result(call_id, "Done")

    early = [user("a"), assistant("1"), user("b"), *edit("x"), assistant("Drop it?")]
    transcript = read(chained(*early, user("yes", parentUuid="u1"), *edit("y"), *claude_turns(100)))
    assert of_kind(transcript, "tool_call")[0].tool_call.id == "y"
    assert "Drop it?" not in said(transcript, "model")


def test_past_the_limit_on_prompts_new_words_are_kept_under_their_true_turn(skimming, monkeypatch, read):
    monkeypatch.setattr(skim, "MOST_PROMPTS", 10)
    transcript = read(chained(*claude_turns(100), user("Never push."), *claude_turns(100)))
    turns = {entry.text: entry.turn for entry in transcript.entries if entry.author == "human"}
    assert (turns["Never push."], turns["Rule 99"], "Rule 50" in turns) == (101, 201, False)
    assert f"{201 - len(said(transcript))} prompts are left out" in transcript.warnings[0]


def test_many_tiny_records_are_skimmed_in_a_small_file_too(monkeypatch, read):
    monkeypatch.setattr(session_files, "SKIM_AFTER_LINES", 60)
    monkeypatch.setattr(session_files, "DETAILED_END", 3_000)
    transcript = read(chained(*claude_turns(100)))
    assert said(transcript) == [f"Rule {n}" for n in range(100)]
    assert len(work(transcript)) < 40 and "skimmed" in transcript.warnings[0]
