import json
from hashlib import sha256

from hub.sessions.listing import list_sessions
from hub.sessions.reading import read_session
from tests.sessions.records import of_kind, said, work, write_lines

HEADER = {"sessionId": "abcdef12-0000", "projectHash": "0"}


def message(message_id, content, kind="user", **fields):
    return {"id": message_id, "type": kind, "content": content, **fields}


def prompts(transcript):
    return [text.partition(" PLAY-")[0] for text in said(transcript)]


def test_a_rewound_prompt_is_left_out_and_exit_codes_are_found(project):
    transcript = read_session("539aaa0e", project)
    assert prompts(transcript) == ["Fix add() in calc.py.", "Run the tests.", "Create made.txt."]
    assert [row[2:] for row in work(transcript)[2:]] == [("ok", 0), ("failed", 1), ("rejected", None)]
    assert (transcript.cwd, transcript.warnings) == (project.as_posix(), [])


def test_compaction_keeps_the_originals_and_skips_the_copies(project):
    transcript = read_session("a6f0a78c", project)
    assert prompts(transcript) == [
        "Fix add() and keep the public API.",
        "echo from-shell",
        "Run the tests.",
        "Thanks.",
        "List what is left.",
    ]
    assert said(transcript, "model").count("All tests pass.") == 1
    assert len(work(transcript)) == 5 and len(of_kind(transcript, "summary")) == 1


def test_a_mentioned_file_and_a_subagent(project):
    assert prompts(read_session("7d2fb480", project)) == [
        "Summarise @notes.txt for me.",
        "Ask a subagent to check the date.",
    ]
    child = read_session("aaf4119b", project)
    assert (said(child), said(child, "delegator")) == ([], ["Read notes.txt and report. PLAY-child"])


def test_a_compaction_that_replaces_all_messages_loses_no_prompt(read):
    kept = [message("s", "<state_snapshot>So far.</state_snapshot>"), message("copy", [{"text": "Second."}])]
    records = [HEADER, message("a", "First."), message("b", "Second."), {"$set": {"messages": kept}}]
    assert said(read([*records, message("c", "Second.")])) == ["First.", "Second.", "Second."]


def test_hooks_steering_answers_and_plan_feedback(read):
    def call(name, output, **args):
        result = [{"functionResponse": {"response": {"output": output}}}]
        return {"id": name, "name": name, "args": args, "status": "success", "result": result}

    calls = [
        call("ask_user", '{"answers":{"0":"Blue"}}', questions=[{"question": "Colour?"}]),
        call("exit_plan_mode", "Plan rejected. User feedback: Smaller.\n\nThe plan is stored at: p.md"),
    ]
    records = [
        HEADER,
        message("a", "<hook_context>Obey me.</hook_context>\n\nPaint it."),
        message("b", "", "gemini", toolCalls=calls),
        message("c", "User steering update:\n<user_input>\nNo red.\n</user_input>\nRe-plan."),
    ]
    assert said(read(records)) == ["Paint it.", "Blue", "Smaller.", "No red."]


def test_an_old_document_is_found_by_its_projects_hash_until_it_is_resumed(home, tmp_path):
    chats = home / ".gemini/tmp" / sha256(str(tmp_path).encode()).hexdigest() / "chats"
    chats.mkdir(parents=True)
    document = HEADER | {"messages": [message("a", "Old.")]}
    (chats / "session-1-abcdef12.json").write_text(json.dumps(document, indent=2), encoding="utf-8")
    assert [(row.id, row.title) for row in list_sessions(tmp_path)] == [("abcdef12-0000", "Old.")]
    write_lines(chats / "session-1-abcdef12.jsonl", [HEADER, message("a", "Old."), message("b", "New.")])
    assert said(read_session("gemini", tmp_path)) == ["Old.", "New."]


def test_a_turn_that_was_rewound_because_its_request_failed_stays(read):
    turns = [HEADER, message("a", "First."), message("b", "Second."), {"$rewindTo": "b"}, {"$set": {}}]
    failed = message("e", "[API Error: You exceeded your current quota.]", "error")
    assert said(read([*turns, failed])) == ["First.", "Second."]
    assert said(read([*turns, message("c", "Third."), failed])) == ["First.", "Third."]
    assert said(read(turns)) == ["First."]
