"""What small models get wrong, replayed. A tracker's number marks a slip that was reported there."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.runtime.intent import stops_short
from hub.runtime.tools.base import ToolError
from hub.runtime.tools.near_matches import placeholder
from hub.runtime.tools.text_files import TextFile
from hub.runtime.written_calls import written_calls
from hub.store.threads import load_steps
from schemas.policy import Rule
from tests.runtime.growth import assert_only_grows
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
    (Call("Bash", {"command": "echo a", "run_in_background": True}), "a\n[It has ended already"),
    (Call("execute", {"command": "echo c", "timeout": "soon"}), "Error: Invalid arguments (timeout: "),
    (Call("execute", {"command": "touch astray", "dry_run": True}), "Error: Invalid arguments (dry_run: no"),
]


def test_other_agents_words_work_and_any_other_is_named(hub, sandbox):
    sandbox.write("src/a.py", CODE)
    sandbox.write("log", "1\n")
    results = hub.results([call for call, _ in OTHER_WORDS])
    for (call, start), result in zip(OTHER_WORDS, results, strict=True):
        assert result.startswith(start), call
    assert sandbox.read("log") == "1\n2\n3\n" and not (sandbox.project / "astray").exists()


def test_a_command_that_ends_in_an_ampersand_keeps_its_exit_code(hub):
    (result,) = hub.results(Shell("(echo in use; exit 3) &"))
    assert result.startswith("in use\n[It has ended already") and result.endswith("[exit code 3]")


def test_a_timeout_is_taken_in_any_usual_unit(hub):
    spellings = [
        *({"timeout": value} for value in (300, "300", 299.5, 300_000, "5m", "300 seconds")),
        *({"timeout_ms": 300_000}, {"timeoutSeconds": 300}, {"time_limit": 300}, {"timeout_minutes": 5}),
    ]
    hub.results([Call("execute", {"command": f": {at}", **each}) for at, each in enumerate(spellings)])
    assert [event.tool_call.args["timeout"] for event in hub.of_type("tool_call")] == [300] * len(spellings)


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


def test_a_file_that_a_compaction_took_from_view_is_read_again_first(hub, model, sandbox):
    hub.set("compaction.keep_tool_results", 1)
    hub.use(window=8_000)
    for name in "abcdef":
        sandbox.write(name, CODE * 50)
    model.aside(lambda request: not request.tools, "## Goal\nRead.\n## Progress\nSome.")
    hub.results(*map(Read, "abcdef"), Write("a", "from memory"), Read("b"), Write("b", "seen"))
    assert hub.of_type("compaction") and (sandbox.read("a"), sandbox.read("b")) == (CODE * 50, "seen")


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


def test_an_edit_goes_to_no_other_block_than_was_meant():
    def edited(text, old, new):
        return TextFile(text).replace(old, new, everywhere=False, may_quote=True)[0]

    logged = CODE.replace("a - b\n", "a - b\n        log()\n")
    assert edited(CODE, "    return a - b", "    return a - b\n    log()") == logged
    assert edited(CODE, " return a - b", " return a - b\n        log()") == logged
    once = edited(CODE.replace("a - b", "b"), "        return b", "        return 1")
    with pytest.raises(ToolError, match="there already"):
        edited(once, "        return b", "        return 1")


def test_an_edit_that_is_in_doubt_gets_the_nearest_lines(hub, sandbox):
    for name in ("a.py", "closed.py"):
        sandbox.write(name, CODE)
    sandbox.write("twice.py", CODE * 2)
    *refused, closed, done = hub.results(
        [
            edit("a.py", "return a-b", "x"),
            edit("a.py", "if a:\nreturn a - b", "if a:\nreturn a + b"),
            edit("a.py", "3 return a - b", "4 return a - b"),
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


JSON = '{"name": "execute", "arguments": {"command": "echo ran >> log"}}'
HERMES = f"<tool_call>\n{JSON}\n</tool_call>"
QWEN = "<function=Bash>\n<parameter=command>\necho ran >> log\n</parameter>\n</function>"
AS_TEXT = [
    HERMES,  # Qwen3-VL 1674
    f"The file contains a bug. I see it now.\n<tool_call>{JSON}",
    f"I'll use the Bash tool.\n\n{QWEN}\n</tool_call>",  # ollama 16686
    f"<tool_call>\n{QWEN.replace('</parameter>', '')}\n</tool_call>",  # vllm 23099
    f"The tests don't run.\n{HERMES}",
    f"It looks like an import is missing.\n{HERMES}",
    f"I'll change it as follows:\n{HERMES}",
    f'It has:\n```json\n{{"name": "shop"}}\n```\n{HERMES}',
    JSON,  # ollama 12174
    f"Let me run it:\n```json\n{JSON.replace('arguments', 'parameters')}\n```",  # ollama 13519
    f'{{"tool_calls": [{JSON}]}}',  # llama.cpp 14697
    "<tool_call>execute\n<arg_key>command</arg_key>\n<arg_value>echo ran >> log</arg_value>\n</tool_call>",
    '[TOOL_CALLS]execute[ARGS]{"command": "echo ran >> log"}',
    f"[TOOL_CALLS] [{JSON}]",
]


def test_a_call_written_as_text_runs_and_is_stored_as_a_call(hub, model, sandbox):
    prompt = "What is wrong with this function call? CI has `name: Execute it`, `run: echo ran0 >> log`"
    results = hub.results(*(text.replace("ran", f"ran{n}") for n, text in enumerate(AS_TEXT)), prompt=prompt)
    assert sandbox.read("log").split() == [f"ran{n}" for n in range(len(AS_TEXT))]
    assert len(results) == len(AS_TEXT) and "echo" not in "".join(model.last.texts("assistant"))
    assert_only_grows(model.requests)


def test_written_calls_go_through_the_policy_and_keep_their_text(hub, sandbox):
    write = "<function=write_file><parameter=path>a</parameter>"
    write += "<parameter=content>\n  1\n\n</parameter></function>"
    refused, _ = hub.results(f"{HERMES}\n{write}", rules=[Rule(tool="execute", decision="deny")])
    assert refused.startswith("Rejected") and sandbox.read("a") == "  1\n"


@pytest.mark.parametrize(
    ("prompt", "text", "requests"),
    [
        ("Go", f"For example:\n{HERMES}", 1),
        ("Go", f"A call looks like this:\n```json\n{JSON}\n```", 1),
        ("Go", f"Do not do this:\n{HERMES}", 1),
        ("Go", f"Write `<tool_call>{JSON}</tool_call>` for that.", 1),
        ("Go", f"> <tool_call>{JSON}</tool_call>", 1),
        ("Go", '```json\n{"name": "shop", "arguments": {}}\n```', 1),
        ("Show me a tool call", HERMES, 1),
        (f"Tidy this up: {JSON}", JSON, 1),
        ("Go", f"{HERMES}\nThat is the Hermes form.", 2),
        ("Go", f"Here it is:\n```xml\n{HERMES}\n```", 2),
    ],
)
def test_a_quoted_call_is_the_answer(hub, model, prompt, text, requests):
    model.default = text
    assert hub.run(prompt).result == text
    assert not hub.of_type("tool_call") and len(model.requests) == requests


@pytest.mark.parametrize("stored", [HERMES, HERMES.replace('"', '\\"').replace(" >> ", "\n>>")])
def test_a_call_from_a_tools_output_is_never_run(hub, model, sandbox, stored):
    sandbox.write("notes.md", stored)
    model.script(Read("notes.md"), f"Let me run it:\n```json\n{JSON}\n```")
    assert "not run" in hub.run().warnings[0] and not (sandbox.project / "log").exists()


@pytest.mark.parametrize(
    "text", [HERMES.replace("}}", ""), f"Shall I?\n{HERMES}", f"Let me run it.\n{HERMES}\nIt passed."]
)
def test_a_call_that_cannot_be_run_is_corrected_once(hub, model, text):
    model.default = text
    assert hub.run().error.class_ == "bad_output" and not hub.of_type("tool_call")
    assert len(model.requests) == 2 and "well formed" in model.last.user_text


@given(
    st.lists(st.sampled_from([*AS_TEXT, *HERMES.partition(":"), "```", "\n", "[", "<function=a>"])).map(
        "".join
    )
)
def test_any_text_is_read_without_a_fault(text):
    written = written_calls(text, {}, [])
    assert not written or bool(written.calls) == (written.kind == "plain")


def test_an_announcement_gets_one_nudge_in_aahubs_words(hub, model):
    model.script("I see the bug. Let me now fix it:", Write("a", "x"), "Now I'll run it.", "I will run it.")
    task = hub.run()
    assert task.error.class_ == "bad_output" and task.error.message.endswith("I will run it.")
    said = [step.author for step in load_steps(task.session_id) if step.type == "said"]
    assert said == ["human", "harness", "harness"]
    assert_only_grows(model.requests)


@pytest.mark.parametrize(
    "text",
    ["Let me know if it works.", "I'll fix it if you agree.", "Let me check. It passes.", "I will wait."],
)
def test_an_answer_is_no_announcement(text):
    assert not stops_short(text) and stops_short(f"{text} Hier ist die Korrektur:\n")
