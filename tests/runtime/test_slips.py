"""What small models get wrong, replayed. A tracker's number marks a slip that was reported there."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.runtime.tools.base import ToolError
from hub.runtime.tools.near_matches import placeholder
from hub.runtime.tools.text_files import TextFile
from schemas.policy import Rule
from tests.runtime.test_tools import edit
from tests.support import Call, Read, Shell, Write

CODE = "def add(a, b):\n    if a:\n        return a - b\n    return b\n"
FIXED = CODE.replace("a - b", "a + b")

OTHER_WORDS = [
    (Call("read_file", {"file": "src/a.py"}), "def add"),  # odysseus 5918
    (
        Call("Read", {"filePath": "src/a.py", "end_line": 3, "start_line": 3}),
        "        return a - b\n[Lines 3-3",
    ),
    (Call("read_file<|channel|>commentary", {"path": "README.md"}), "# Project"),  # movieclaw 224
    (Call("functions.ls", {"directory": "src"}), "a.py"),
    (Call("container.exec", {"cmd": ["bash", "-lc", "echo a b"]}), "a b\n"),
    (Call("shell", {"command": ["echo", "a;b"]}), "a;b\n"),
    (Call("Bash", {"command": "ls", "cwd": "src", "description": "List", "is_background": False}), "a.py\n"),
    (Call("execute", {"command": "true; touch astray", "workdir": "missing"}), "[stderr]"),
    (Call("grep", {"query": "PROJECT|add", "include": "*.md", "-i": True}), "README.md:1: # Project"),
    (Call("grep", {"pattern": "add", "include": "*.md"}), "No match."),
    (Call("TodoWrite", {"todos": '[{"content": "Test", "id": 1}]'}), "Saved"),
    (Call("write_file", {"path": "log", "content": "2\n", "append": True}), "Appended"),
    (Call("write_file", {"path": "log", "text": "3\n", "mode": "a"}), "Appended"),
    (
        Call("write_file", {"path": "log", "content": "x", "line": 2}),
        "Error: Invalid arguments (line: no such",
    ),
    (
        Call("write_file", {"path": "a", "file": "b", "content": "x"}),
        "Error: Invalid arguments (file: no such",
    ),
    (Call("execute", {"command": "touch astray", "dry_run": True}), "Error: Invalid arguments (dry_run: no"),
]


def test_other_agents_words_work_and_any_other_is_named(hub, sandbox):
    sandbox.write("src/a.py", CODE)
    sandbox.write("log", "1\n")
    results = hub.results([call for call, _ in OTHER_WORDS])
    for (call, start), result in zip(OTHER_WORDS, results, strict=True):
        assert result.startswith(start), call
    assert sandbox.read("log") == "1\n2\n3\n" and not (sandbox.project / "astray").exists()


def test_an_alias_is_judged_as_the_tool_that_it_means(hub, sandbox):
    calls = [Call("Bash", {"cmd": "touch a", "cwd": "src"}), Call("Write", {"file_path": "a", "content": ""})]
    rules = [Rule(tool="execute", match="touch *", decision="deny"), Rule(tool="write_file", decision="deny")]
    assert [result[:8] for result in hub.results(calls, rules=rules)] == ["Rejected"] * 2
    hub.set("tools.disabled", ["execute"])
    assert "Unknown tool 'Bash'" in hub.results(calls[0])[0]


def test_a_file_is_replaced_only_once_all_of_it_was_seen(hub, sandbox):
    sandbox.write("a.py", CODE)
    sandbox.write("b.py", CODE)
    write = Write("a.py", "new\n")
    results = hub.results(
        write,
        [edit("a.py", "a - b", "a + b"), write],
        [Call("read_file", {"path": "a.py", "offset": 4}), write],
        [Call("read_file", {"path": "a.py", "limit": 2}), write],
        [Read("b.py"), Write("b.py", "new\n")],
        Call("read_file", {"path": "a.py", "offset": 3}),
        Write("a.py", "def add(a, b):\n    # ... rest unchanged\n"),
        write,
    )
    assert all("not read all" in results[at] for at in (0, 2, 4)) and "past line 2" in results[6]
    assert "before you saw" in results[8] and sandbox.read("b.py") == CODE
    assert "place of real text" in results[10] and results[11] == "Replaced a.py."


@pytest.mark.parametrize(
    ("line", "stands_in"),
    [
        ("// ... existing code ...", True),
        ("# rest of the file remains the same", True),
        ("<!-- Rest of the code -->", True),
        ("{/* other methods unchanged */}", True),
        ("... (remaining functions omitted for brevity)", True),
        ("[rest unchanged]", True),
        ("# ...", True),
        ("# The rest of the list is sorted later", False),
        ("# Returns the input unchanged", False),
        ("...rest,", False),
        ("print('rest unchanged')", False),
    ],
)
def test_placeholders(line, stands_in):
    assert bool(placeholder(CODE, line)) == stands_in
    assert not placeholder(CODE, CODE + line) and not placeholder(CODE + line, line)


NEAR = {
    "trailing spaces": ("    if a: \n        return a - b  \n", "    if a:\n        return a + b\n"),
    "no indentation": ("if a:\n    return a - b", "if a:\n    return a + b"),
    "narrower": ("  if a:\n    return a - b", "  if a:\n    return a + b"),
    "tabs, LLMKube 916": ("\tif a:\n\t\treturn a - b", "\tif a:\n\t\treturn a + b"),
    "cat -n, OpenHands 7888": ("     3\t        return a - b", "     3\t        return a + b"),
    "numbers in the old only": ("2:     if a:\n3:         return a - b", "    if a:\n        return a + b"),
    "from grep": ("a.py:3:         return a - b", "        return a + b"),
}


@pytest.mark.parametrize(("old", "new"), NEAR.values(), ids=NEAR)
@pytest.mark.parametrize(("usual", "own"), [("", ""), ("\n", "\r\n"), ("    ", "\t")])
def test_a_near_match_keeps_the_files_own_spacing(old, new, usual, own):
    text, _ = TextFile(CODE.replace(usual, own)).replace(old, new, everywhere=False, may_quote=True)
    assert text == FIXED.replace(usual, own)


def test_an_edit_that_is_in_doubt_gets_the_nearest_lines(hub, sandbox):
    for name in ("a.py", "closed.py"):
        sandbox.write(name, CODE)
    sandbox.write("twice.py", CODE * 2)
    *refused, closed, done = hub.results(
        [
            edit("a.py", "return a-b", "x"),
            edit("a.py", "if a:\nreturn a - b", "if a:\nreturn a + b"),
            edit("twice.py", "return a - b ", "x"),
            edit("closed.py", "return a-b", "x"),
            edit("a.py", *NEAR["tabs, LLMKube 916"]),
        ],
        rules=[Rule(tool="read_file", match="closed.py", decision="deny")],
    )
    assert all("nearest lines" in each and "\n        return a - b\n" in each for each in refused)
    assert "a - b" not in closed and "edited a.py" in done and sandbox.read("a.py") == FIXED


@given(*[st.text("ab1: \t\n", min_size=1, max_size=12)] * 3)
def test_any_edit_stays_within_its_lines_or_is_corrected(text, old, new):
    try:
        edited, places = TextFile(f"X\n{text}\nY").replace(old, new, everywhere=False, may_quote=True)
    except ToolError:
        return
    assert places or (edited.startswith("X\n") and edited.endswith("\nY"))


LOOPS = {
    "one failing call, gemini-cli 5220": lambda n: edit("README.md", "absent", "x"),
    "a test that takes another time": lambda n: Shell("echo failed in 0.$$s; false"),
    "two in turn": lambda n: Shell("false") if n % 2 else Read("README.md"),
    "unknown tools, gemini-cli 6897": lambda n: Call(f"github_list_{n}"),
}


@pytest.mark.parametrize("step", LOOPS.values(), ids=LOOPS)
def test_a_loop_is_corrected_and_then_fails(hub, model, step):
    model.default = lambda request: step(len(request.tool_results))
    error = hub.run().error
    assert error.class_ == "step_limit" and "stuck" in error.message
    assert len(model.requests) <= 11 and model.last.tool_results[-1].startswith("Error:")


def test_a_check_may_fail_alike_after_each_new_edit(hub):
    steps = [
        step for n in range(4) for step in (Write("a", str(n)), Call("nope"), Call("nope"), Shell("false"))
    ]
    assert hub.results(*steps)[-1] == "[exit code 1]"
