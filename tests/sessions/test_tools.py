import shlex
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.claude_code import tools as claude_code
from adapters.codex import tools as codex
from adapters.gemini import tools as gemini
from adapters.opencode import tools as opencode
from adapters.tool_calls import cut, excerpt, tool_result
from schemas.tools import EXCERPT_LIMIT
from tests.sessions.records import chained, of_kind, use

PATCH = """*** Begin Patch
*** Update File: a
*** Move to: b
+*** Add File: no
*** Delete File: c d
*** End Patch"""


@pytest.mark.parametrize(
    ("tools", "native", "arguments", "expected"),
    [
        (claude_code, "NotebookEdit", {"notebook_path": "n"}, ("edit_file", None, ["n"])),
        (claude_code, "mcp__db__query", {"path": "x"}, ("mcp__db__query", None, [])),
        (codex, "apply_patch", PATCH, ("edit_file", None, ["a", "b", "c d"])),
        (
            codex,
            "exec_command",
            {"cmd": f"apply_patch <<'E'\n{PATCH}\nE"},
            ("edit_file", None, ["a", "b", "c d"]),
        ),
        (codex, "shell", '{"command": ["bash", "-lc", "ls | wc"]}', ("execute", "ls | wc", [])),
        (gemini, "read_many_files", {"include": ["a", "b"]}, ("read_file", None, ["a", "b"])),
        (gemini, "mcp_db_run_query", {}, ("mcp__db__run_query", None, [])),
        (opencode, "apply_patch", {"patchText": PATCH}, ("edit_file", None, ["a", "b", "c d"])),
        (opencode, "bash", None, ("execute", "", [])),
    ],
)
def test_a_native_call_gets_the_shared_name_and_every_path(tools, native, arguments, expected):
    call = tools.tool_call("1", native, arguments)
    assert (call.name, call.command, call.paths) == expected


def test_a_patch_followed_by_a_command_is_a_command():
    assert (
        codex.tool_call("1", "exec_command", {"cmd": f"apply_patch <<'E'\n{PATCH}\nE\nrm x"}).name
        == "execute"
    )


@pytest.mark.parametrize(
    "command", ["./bash -c ls", "/tmp/bash -c ls", "bash --rcfile x -c ls", "bash -c ls ; rm x", "a 'b"]
)
def test_only_a_plain_system_shell_is_a_wrapper(command):
    assert codex.unwrap_shell(command) == command


@pytest.mark.posix("a shell on PATH")
def test_the_users_own_shell_is_a_wrapper_wherever_it_is_installed(monkeypatch):
    login = "/home/linuxbrew/.linuxbrew/bin/zsh"
    assert codex.unwrap_shell([login, "-lc", "ls"]) == f"{login} -lc ls"
    monkeypatch.setattr(codex, "login_shell", lambda: login)
    assert codex.unwrap_shell([login, "-lc", "ls"]) == "ls"
    assert codex.unwrap_shell([shutil.which("bash"), "-c", "ls"]) == "ls"


@given(st.text())
def test_any_script_survives_unwrapping(script):
    argv = ["/bin/zsh", "-lc", script]
    assert codex.unwrap_shell(argv) == codex.unwrap_shell(shlex.join(argv)) == script


def test_a_live_call_is_whole_and_a_stored_one_is_cut(read):
    content = "word " * 10_000
    assert claude_code.tool_call("1", "Write", {"content": content}).args["content"] == content
    stored = of_kind(read(chained(use("1", "Write", file_path="a", content=content))), "tool_call")[0]
    assert len(stored.tool_call.args["content"]) <= 300


def test_an_excerpt_keeps_the_lines_that_name_a_failure():
    noise = "".join(f"tests/test_errors.py::test_fails_{n} PASSED [ 5%]\n" for n in range(500))
    short = excerpt(f"pytest\n{noise}FAILED tests/test_a.py::test_sum\n{noise}1 failed, 1000 passed\n")
    assert short.startswith("pytest\n") and short.endswith("1 failed, 1000 passed\n")
    assert "FAILED tests/test_a.py::test_sum" in short


@given(st.lists(st.sampled_from(["error ", "fail", "\n", "İ", "x" * 90, " "]), max_size=200).map("".join))
def test_an_excerpt_keeps_to_its_limit(output):
    assert len(excerpt(output, 200)) <= 200


def test_a_cut_leaves_no_half_of_a_secret():
    assert cut("use ghp_" + "a" * 36, 20) == "use…"
    assert cut("a " + "汉字" * 20, 7) == "a 汉字汉字…"


def test_a_running_calls_result_says_whether_its_output_was_cut():
    results = [tool_result("c1", "ok", "x" * size) for size in (EXCERPT_LIMIT, EXCERPT_LIMIT + 1)]
    assert [result.truncated for result in results] == [False, True]
