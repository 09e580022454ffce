import codecs
import os
import re
from fnmatch import fnmatchcase

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.driver.diffs import unified_diff
from hub.runtime.tools.base import Room, ToolError
from hub.runtime.tools.search import glob_matcher
from hub.runtime.tools.text_files import parse_text
from schemas.policy import Decision, Rule
from tests.support import Call, Read, Shell, Write

APPROVE = Decision(decision="approve")


def edit(path, old, new, **more):
    return Call("edit_file", {"path": str(path), "old_string": old, "new_string": new, **more})


def grep(pattern, **more):
    return Call("grep", {"pattern": pattern, **more})


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "cp1252": lambda text: text.encode("cp1252"),
}


def test_a_stray_byte_leaves_a_file_utf8_and_stays(hub, sandbox):
    path = sandbox.write("a.txt", "é 日本\n".encode() + b"\xff\n")
    steps = Read("a.txt"), edit("a.txt", "日本", "中"), grep("中")
    results = hub.results(*steps, access="ask", answers=[APPROVE])
    assert results[0] == "é 日本\n\ufffd" and results[2] == "a.txt:1: é 中"
    assert path.read_bytes() == "é 中\n".encode() + b"\xff\n"


def test_odd_writes(hub, sandbox):
    path = sandbox.write("a.txt", codecs.BOM_UTF8 + b"a")
    results = hub.results(
        Read("a.txt"), Write("a.txt", "\ufeffb"), Write("new/", "x"), Write("a.txt/b/c", "x")
    )
    assert path.read_bytes() == codecs.BOM_UTF8 + b"b" and not (sandbox.project / "new").exists()
    assert "folder's name" in results[2] and "a.txt is not a folder" in results[3]


def test_a_secret_that_a_resumed_thread_shows_masked_is_not_overwritten(hub, model, sandbox, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "plain-words-here")
    sandbox.write("deploy.ini", "a=plain-words-here\n")
    model.script(Read("deploy.ini"))
    thread = hub.run().session_id
    results = hub.results(Write("deploy.ini", "a=[REDACTED]\nb=1\n"), resume=thread)
    assert results[0] == "a=[REDACTED]" and sandbox.read("deploy.ini") == "a=plain-words-here\n"


def test_a_search_says_what_it_left_out_and_takes_names_with_brackets(hub, sandbox):
    hub.set("tools.max_file_bytes", 50)
    sandbox.write("big.log", "needle\n" * 10)
    sandbox.write("app/[id]/page.tsx", "needle")
    results = hub.results(
        grep("needle"),
        grep("needle", path="big.log"),
        grep("needle", path="nope"),
        grep("needle", glob="./app/**"),
        Call("glob", {"pattern": "app/[id]/*.tsx"}),
    )
    assert "not searched: big.log" in results[0] and "over the limit" in results[1]
    assert results[2].startswith("Error:")
    assert results[3:] == ["app/[id]/page.tsx:1: needle", "app/[id]/page.tsx"]


def test_todos_are_taken_as_other_agents_name_them(hub):
    hub.results(Call("write_todos", {"todos": [{"content": "Test it", "activeForm": "Testing"}]}))
    assert hub.of_type("todos")[0].todos[0].text == "Test it"


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_edits_keep_encoding_line_endings_and_mode(hub, sandbox, saved):
    path = sandbox.write("a.txt", saved("one\ncafé\ntwo\n"))
    path.chmod(0o751)
    results = hub.results(Read("a.txt"), edit("a.txt", "café\ntwo", "thé\n2\n3"), grep("^thé$"))
    assert results[0] == "one\ncafé\ntwo" and results[2] == "a.txt:2: thé"
    assert path.read_bytes() == saved("one\nthé\n2\n3\n") and path.stat().st_mode & 0o777 == 0o751
    hub.results(Read("a.txt"), Write("a.txt", "né\nw\n"))
    assert path.read_bytes() == saved("né\nw\n")


def test_an_edit_leaves_mixed_line_endings_alone(hub, sandbox):
    path = sandbox.write("a.txt", "a\r\nb\r\nc\nd\ne\r\n")
    hub.results(edit("a.txt", "c\nd", "C\nD"))
    assert path.read_bytes() == b"a\r\nb\r\nC\nD\ne\r\n"


def test_unsafe_edits_are_refused(hub, sandbox):
    sandbox.write("a.txt", "aaa b b\n")
    sandbox.write("old.txt", "é".encode("cp1252"))
    results = hub.results(
        edit("a.txt", "b", "c"),
        edit("a.txt", "aa", "c"),
        edit("a.txt", "zzz", "c"),
        edit("old.txt", "é", "中"),
        Read("a.txt"),
        Shell("echo more >> a.txt"),
        edit("a.txt", "aaa", "c"),
        Write("a.txt", "gone"),
        Read("a.txt"),
        edit("a.txt", "b", r"\1", replace_all=True),
    )
    assert "matches 2 places" in results[0] and "ambiguous" in results[1] and "not in the file" in results[2]
    assert "cp1252" in results[3]
    assert "changed since" in results[6] and "changed since" in results[7]
    assert sandbox.read("a.txt") == "aaa \\1 \\1\nmore\n"


def test_a_file_that_changes_during_the_approval_is_not_overwritten(hub, sandbox):
    def change_then_approve(approval):
        sandbox.write("README.md", "The user's work\n")
        return APPROVE

    results = hub.results(edit("README.md", "Project", "App"), access="ask", answers=[change_then_approve])
    assert "-# Project\n+# App" in hub.asked[0].tool_call.diff
    assert "changed since" in results[0] and sandbox.read("README.md") == "The user's work\n"


def test_reading_goes_by_pages_and_has_limits(hub, sandbox):
    sandbox.write("long.txt", "".join(f"line {number}\n" for number in range(1, 5_001)))
    sandbox.write("huge.txt", b"x" * (10 * 1024 * 1024 + 1))
    sandbox.write("one-line.txt", "x" * 500_000)
    sandbox.write("a.bin", b"\x7fELF\0\0\0")
    os.mkfifo(sandbox.project / "pipe")
    first, later, *others = hub.results(
        Read("long.txt"),
        Call("read_file", {"path": "long.txt", "offset": "4999", "limit": None}),
        *map(Read, ("huge.txt", "one-line.txt", "a.bin", "pipe", ".", "missing", "a\0b")),
    )
    assert first.endswith("line 2000\n[Lines 1-2000 of 5000. Go on with offset=2001.]")
    assert later == "line 4999\nline 5000"
    expected = ("over the limit", "characters cut", "binary", "regular file", "folder", "No such file", "NUL")
    assert [words in result for words, result in zip(expected, others, strict=True)] == [True] * 7


def test_leaving_the_workspace_asks(hub, sandbox):
    outside = sandbox.write(sandbox.root / "outside" / "note.txt", "private words")
    (sandbox.project / "link").symlink_to(outside.parent)
    (sandbox.project / "file-link").symlink_to(outside)
    calls = [
        *map(Read, ("../outside/note.txt", "link/note.txt", outside)),
        Write("link/new.txt", "x"),
        edit(outside, "a guess", "x"),
        Call("glob", {"pattern": "../outside/*"}),
        grep("private", path="link"),
    ]
    results = hub.results(*calls, grep("private"), access="edit", answers=[Decision(decision="reject")] * 7)
    assert all(result.startswith("Rejected") for result in results[:-1]) and results[-1] == "No match."
    assert os.listdir(outside.parent) == ["note.txt"]  # noqa: PTH208


def test_virtual_mode_maps_the_root_to_the_workspace(hub, sandbox):
    hub.set("tools.virtual_paths", True)
    results = hub.results(Write("/src/a.py", "x"), Call("glob", {"pattern": "/src/*.py"}), access="edit")
    assert sandbox.read("src/a.py") == "x" and results == ["Created /src/a.py.", "/src/a.py"]


def test_aahubs_own_folders_are_out_of_reach_even_with_full_access(hub, sandbox):
    (sandbox.project / "link").symlink_to(sandbox.aahub_home)
    before = hub.config.read_bytes()
    *refused, found = hub.results(
        Read(hub.config),
        Write("link/config.toml", "x"),
        Call("ls", {"path": str(sandbox.aahub_home)}),
        Write(".aahub/config.toml", "x"),
        grep("api_key_env", path=str(sandbox.root), glob="*.toml"),
    )
    assert all("own folders" in result for result in refused) and found == "No match."
    assert hub.config.read_bytes() == before


def test_settings_that_link_into_the_workspace_are_out_of_reach_too(hub, sandbox):
    hub.config.symlink_to(hub.config.rename(sandbox.project / "dotfile.toml"))
    assert "own folders" in hub.results(Write("dotfile.toml", "x"))[0]


def test_searches_skip_what_git_ignores_and_what_a_rule_withholds(hub, sandbox):
    for name in ("src/a.py", "src/deep/b.ts", "build/c.py", "secret.py"):
        sandbox.write(name, "first\nNeedle here\n")
    sandbox.write(".gitignore", "build/\n")
    results = hub.results(
        Call("ls", {"path": "src"}),
        Call("glob", {"pattern": "src/**/*.{py,ts}"}),
        grep("needle", ignore_case=True, glob="*.py"),
        grep("Needle", path="build"),
        grep("(?<=a)b"),
        rules=[Rule(tool="read_file", match="secret.py", decision="deny")],
    )
    assert results[:3] == ["a.py\ndeep/", "src/a.py\nsrc/deep/b.ts", "src/a.py:2: Needle here"]
    assert results[3] == "build/c.py:2: Needle here" and "Bad pattern" in results[4]


def test_execute_reports_streams_exit_codes_and_cuts(hub):
    failed, long, _ = hub.results(Shell("echo out; echo err >&2; exit 3"), Shell("seq 200000"), Shell("cat"))
    assert failed == "out\n[stderr] err\n[exit code 3]"
    assert (
        long.startswith("1\n2\n")
        and long.endswith("[exit code 0, output truncated]")
        and "200000\n[All of it is in " in long
    )
    assert 40_000 < len(long) < 100_300
    results = [event.tool_result for event in hub.of_type("tool_result")]
    assert [(each.exit_code, each.truncated) for each in results] == [(3, False), (0, True), (0, False)]
    hub.use(window=16_384)
    assert len(hub.results(Shell("seq 200000"))[0]) < 10_000


@pytest.mark.slow
def test_a_timeout_ends_the_whole_tree(hub, model, sandbox):
    hub.set("tools.execute_timeout", 2)

    def check(request):
        pid = int(sandbox.read("pid"))
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        return "Done."

    results = hub.results(Shell("setsid sleep 600 & echo $! > pid; echo begun; sleep 600"), check)
    assert results[0].startswith("begun\n[Set timeout to allow up to 3600 s")
    assert results[0].endswith("[timed out after 2 s, exit code null]") and "2 seconds" in model.last.system
    assert hub.of_type("tool_result")[0].tool_result.exit_code is None


def test_provider_keys_reach_no_command_no_model_and_no_file(hub, model, sandbox, monkeypatch):
    key = sandbox.env["LOCAL_KEY"]
    monkeypatch.setenv("ANTHROPIC_API_KEY", "another-dummy-key")
    monkeypatch.setenv("COPY", key)
    sandbox.write(".env", f"KEY={key}\n")
    environment, _, overwrite = hub.results(
        Shell("env"), Read(".env"), Write(".env", "KEY=[REDACTED]\nA=1\n")
    )
    assert not re.search("LOCAL_KEY|ANTHROPIC_API_KEY|COPY", environment) and "PATH=" in environment
    assert key not in model.last.text and "would be lost" in overwrite
    assert all(
        key.encode() not in path.read_bytes() for path in sandbox.aahub_home.rglob("*") if path.is_file()
    )


def test_the_model_hears_of_feedback_and_of_edits(hub, sandbox):
    results = hub.results(
        Shell("touch a"),
        Shell("touch b"),
        Write("c", "theirs"),
        access="ask",
        answers=[
            Decision(decision="reject", feedback="Never touch a."),
            Decision(decision="edit", edited_args={"command": "touch mine"}),
            Decision(decision="edit", edited_args={"content": "mine"}),
        ],
    )
    assert results[0] == "Rejected by the user, and not run. The user says: Never touch a."
    assert "user edited" in results[1] and "touch mine" in results[1]
    assert {path.name for path in sandbox.project.iterdir()} == {".git", "README.md", "mine", "c"}
    assert sandbox.read("c") == "mine"


def test_an_edited_path_is_judged_again(hub, sandbox):
    results = hub.results(
        Write("a.txt", "x"),
        access="ask",
        answers=[Decision(decision="edit", edited_args={"path": "locked.txt"})],
        rules=[Rule(tool="write_file", match="locked.txt", decision="deny")],
    )
    assert results[0].startswith("Rejected by a rule, and not run: a rule denies write_file")
    assert not (sandbox.project / "locked.txt").exists()


def test_todos_become_an_event(hub):
    todos = [{"text": "Plan", "status": "completed"}, {"text": "Build"}]
    assert hub.results(Call("write_todos", {"todos": todos}), access="read") == ["Saved: 1 of 2 done."]
    assert [todo.status for todo in hub.of_type("todos")[0].todos] == ["completed", "pending"]


@given(st.binary(max_size=40) | st.text(max_size=20).map(lambda text: text.encode("utf-16")))
def test_any_text_file_is_written_back_byte_for_byte(data):
    file = parse_text(data)
    assert file is None or file.encode(file.text) == data


@given(st.text("ab*?", min_size=1, max_size=6), st.text("ab.", min_size=1, max_size=6))
def test_globs_agree_with_fnmatch(pattern, name):
    assert glob_matcher(pattern, at_any_depth=False)(name) == fnmatchcase(name, pattern)


@given(st.text("a/*?[]{},!^-\\é", max_size=10))
def test_any_glob_works_or_is_corrected(pattern):
    try:
        assert glob_matcher(pattern, at_any_depth=True)("a/é") in (True, False)
    except ToolError as error:
        assert "Bad pattern" in str(error)


@given(st.text(max_size=3_000), st.integers(200, 2_000), st.integers(60, 500))
def test_output_is_made_to_fit(text, size, tokens):
    room = Room(size, tokens)
    assert room.share(room.fit(text * 20)) <= 1


def test_a_diff_of_a_long_file_has_the_right_line_numbers():
    before = "".join(f"{number}\n" for number in range(1, 100_001))
    diff = unified_diff("a", before, before.replace("\n70000\n", "\nnew\n"))
    assert "@@ -69997,7 +69997,7 @@\n 69997\n 69998\n 69999\n-70000\n+new\n" in diff


def test_a_search_obeys_a_rule_that_is_kept_during_the_task(hub, sandbox):
    sandbox.write("closed.txt", "Project secret\n")

    def keep_a_rule(request):
        sandbox.aahub("rules", "add", "Keep out", "--deny", "read_file:closed.txt").ok()
        return Call("grep", {"pattern": "Project"})

    assert hub.results(keep_a_rule) == ["README.md:1: # Project"]
