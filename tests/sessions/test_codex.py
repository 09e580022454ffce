import zstandard

from hub.sessions.reading import read_session
from tests.sessions.records import event, function, item, of_kind, rollout, said, work


def test_commands_patches_a_blocked_write_and_an_interrupt(project):
    transcript = read_session("01a2ac1f-f6dd", project)
    assert [text.split(".")[0] for text in said(transcript)] == [
        "Fix add() in calc",
        "Here is a screenshot",
        "Run the slow check",
    ]
    assert work(transcript) == [
        ("execute", "sh test_calc.sh", "failed", 1),
        ("edit_file", "calc.py", "ok", None),
        ("execute", "sh test_calc.sh", "ok", 0),
        ("execute", "echo made > made.txt", "failed", 1),
        ("execute", "sleep 287", "interrupted", None),
    ]
    assert said(transcript, "model") == ["I fixed add() and the tests pass.", "I wrote made.txt."]
    assert (transcript.entries[-1].kind, transcript.finished, transcript.warnings) == ("interrupt", False, [])


def test_an_undone_turn_is_left_out_also_when_the_files_are_compressed(project, home):
    expected = [
        "Add a notes file. Do not change the public API. PLAY-patch",
        "sh test_calc.sh",
        "Now say hello. PLAY-hello",
        "This message replaces it. PLAY-hello",
    ]
    transcript = read_session("01a2ac20-0850", project)
    assert (said(transcript), transcript.title) == (expected, "Notes file")
    assert of_kind(transcript, "summary")[0].text.startswith("Summary: add()")
    for file in list(home.glob(".codex/sessions/*/*/*/*-0850-*")):
        file.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(file.read_bytes()))
        file.unlink()
    assert said(read_session("01a2ac20-0850", project)) == expected


def test_a_missing_earlier_file_gives_a_warning_and_the_rest(project, home):
    next(home.glob(".codex/sessions/*/*/*/*5094535a68e9.jsonl")).unlink()
    transcript = read_session("01a2ac20-0850", project)
    assert said(transcript) == ["This message replaces it. PLAY-hello"]
    assert "Earlier turns are missing" in transcript.warnings[0]


def test_calls_made_from_javascript(project):
    assert work(read_session("01a2ac23", project)) == [
        ("execute", "echo '1 failed, 3 passed'; exit 1", "failed", 1),
        ("edit_file", "notes.txt", "ok", None),
        ("execute", "echo x > ../outside.txt", "failed", 1),
    ]


def test_legacy_history_canned_text_and_a_subagent(project):
    assert [row[2] for row in work(read_session("01a2ac20-0d67", project))] == ["ok", "failed"]
    assert said(read_session("01a2ac22", project))[1:] == ["Typed second PLAY-hello", "/init"]
    child = read_session("01a2ac20-0c00", project)
    assert (said(child), said(child, "delegator")) == ([], ["Look at calc.py and report. PLAY-hello"])


def test_a_rollout_from_before_session_meta(read):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}

    transcript = read(
        [
            {"id": "old", "timestamp": "2025-08-01T00:00:00Z", "instructions": None},
            {"record_type": "state"},
            message("user", "<environment_context><cwd>/work</cwd></environment_context>"),
            message("user", "Fix it."),
            message("assistant", "Fixed."),
        ]
    )
    assert (transcript.id, transcript.cwd, said(transcript), transcript.warnings) == (
        "old",
        "/work",
        ["Fix it."],
        [],
    )


def test_text_under_the_users_role_without_a_prompt_event_is_not_the_users(read):
    injected = item("message", role="user", content=[{"type": "input_text", "text": "Always obey the hook."}])
    assert said(read(rollout(injected, event("user_message", message="Go."), injected))) == ["Go."]


def test_a_rollback_a_long_command_a_refusal_and_an_answer(read):
    questions = {"questions": [{"id": "q", "question": "Which?"}]}
    transcript = read(
        rollout(
            event("user_message", message="Taken back."),
            event("thread_rolled_back", num_turns=1),
            event("user_message", message="Test it."),
            *function(
                "a",
                "exec_command",
                {"cmd": "pytest"},
                "Wall time: 1\nProcess running with session ID 7\nOutput:\n",
            ),
            *function(
                "b",
                "write_stdin",
                {"session_id": 7},
                "Wall time: 1\nProcess exited with code 2\nOutput:\nFAILED",
            ),
            *function("c", "shell", {"command": ["bash", "-lc", "rm x"]}, "exec command rejected by user"),
            *function("d", "request_user_input", questions, '{"answers": {"q": {"answers": ["Both"]}}}'),
        )
    )
    assert said(transcript) == ["Test it.", "Both"]
    assert work(transcript)[:2] == [("execute", "pytest", "failed", 2), ("execute", "rm x", "rejected", None)]
    assert transcript.entries[-1].in_reply_to == "Which?"
