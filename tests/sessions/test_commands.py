import pytest

from tests.sessions.records import chained, result, tree, use, user, write_lines
from tests.support import Say, Shell, Write

pytestmark = pytest.mark.slow

SECRET = "ghp_" + "aB3dE6gH9" * 4


def test_an_id_from_the_table_shows_one_turn(stocked):
    table = stocked.aahub("sessions", "--agent", "claude", "--search", "pytest OR nothing").ok()
    assert table.stdout == "" and "No sessions" in table.stderr
    short_id = (
        stocked.aahub("sessions", "--search", "no new dependencies").ok().stdout.splitlines()[1].split()[0]
    )
    turn = stocked.aahub("sessions", "show", short_id, "--turn", "4", "--json").ok().json
    assert [entry["text"] for entry in turn["entries"]] == ["never delete calc.py", "I will keep calc.py."]
    beyond = stocked.aahub("sessions", "show", short_id, "--turn", "99")
    assert beyond.code == 2 and "1 to 8" in beyond.stderr


def test_shown_text_stays_text_and_has_no_secrets(sandbox):
    prompt = user(f"[/bold] \x1b]0;title\x07list[int]\u202e {SECRET}\nhuman\rforged")
    call = use("1", "mcp__db__connect", password="hunter2hunter2", host="db")
    reads = [use(path, "Read", file_path=path) for path in ("/work/src/a.py", "/workshop/b.py")]
    records = chained(prompt, call, result("1", f"key {SECRET}"), *reads)
    file = write_lines(sandbox.project / "s.jsonl", records)
    shown = sandbox.aahub("sessions", "show", file).ok().stdout
    assert "    [/bold] list[int] " in shown and "host=db" in shown
    assert "    src/a.py\n" in shown and "    /workshop/b.py\n" in shown
    assert shown.splitlines().count("human") == 1
    assert not any(text in shown for text in ("\x1b", "\u202e", SECRET, "hunter2"))
    assert SECRET in sandbox.aahub("sessions", "show", file, "--keep-secrets").ok().stdout


def test_a_session_fresh_from_the_real_cli(agent, sandbox, model):
    prompt = "Write made.txt. 不要改公共 API."
    failing = "echo '1 failed, 3 passed'; exit 3"
    model.script(Write(str(sandbox.project / "made.txt"), "made\n"), Shell(failing), Say("All tests pass."))
    sandbox.bare(agent, prompt).ok()
    (sandbox.project / "src").mkdir()
    before = tree(sandbox.home)

    [row] = sandbox.aahub("sessions", "--json", cwd=sandbox.project / "src").ok().json["sessions"]
    transcript = sandbox.aahub("sessions", "show", row["id"], "--json").ok().json

    entries = transcript["entries"]
    assert (row["agent"], transcript["warnings"]) == (agent, [])
    assert [entry["text"] for entry in entries if entry["author"] == "human"] == [prompt]
    calls = [entry["tool_call"] for entry in entries if entry["tool_call"]]
    assert calls[0]["name"] in ("write_file", "edit_file") and calls[0]["paths"][0].endswith("made.txt")
    assert [call["command"] for call in calls[1:]] == [failing]
    results = [entry["tool_result"] for entry in entries if entry["tool_result"]]
    assert [result["outcome"] for result in results] == ["ok", "failed"]
    assert results[1]["exit_code"] == 3 and "1 failed" in results[1]["excerpt"]
    assert entries[-1]["text"] == "All tests pass." and transcript["finished"] is not False
    assert transcript["model"]
    after = tree(sandbox.home)
    assert {
        file: state for file, state in after.items() if not file.is_relative_to(sandbox.aahub_home)
    } == before


def test_inside_a_task_the_default_is_that_task(stocked, model):
    stocked.install("hub", model)
    task = stocked.aahub("run", "Say hello.", "--agent", "hub", "--json").ok().json
    for ref, env in (([task["id"]], {}), ([], {"AAHUB_TASK": task["id"]})):
        transcript = stocked.aahub("sessions", "show", *ref, "--json", env=env).ok().json
        assert (transcript["id"], transcript["entries"][0]["text"]) == (task["id"], "Say hello.")
