"""`aahub hook`, called as each CLI calls it."""

import json
import sys
from importlib import import_module

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from adapters.hooks.moments import MARK
from hub.policy.binding_rules import refusal
from schemas.quick_json import loads
from tests.support import clis
from tests.support.hooks import hook

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def keep(sandbox, *texts, deny=()):
    rules = [{"text": text, "scope": "global", "deny": list(deny)} for text in texts]
    sandbox.write(sandbox.aahub_home / "rules.json", json.dumps({"rules": rules}))


def added(reply):
    return reply["hookSpecificOutput"]["additionalContext"] if reply else ""


def test_rules_are_told_once_and_then_only_what_changes(sandbox):
    def told(event, **fields):
        return added(hook(sandbox, "codex", event, **fields))

    keep(sandbox, "First rule", "Second rule")
    assert told("SessionStart").startswith(MARK)
    assert told("UserPromptSubmit") == told("SessionStart", source="resume") == ""
    keep(sandbox, "First rule", "Third rule")
    new, _, gone = told("UserPromptSubmit").partition("were removed")
    assert "Third" in new and "Second" in gone and "First" not in new + gone
    for again in (told("SubagentStart"), told("SessionStart", source="compact")):
        assert again.endswith("- First rule\n- Third rule")
    assert told("SessionStart", session_id="in a task", env={"AAHUB_TASK": "t1"}) == ""


def test_rules_that_do_not_fit_are_left_out_whole(sandbox):
    keep(sandbox, *(f"{number} {'规则' * 500}。" for number in range(9)))
    text = added(hook(sandbox, "claude-code", "SessionStart"))
    assert 9_000 < len(text.encode()) <= 10_000 and text.count("。") == 3 and "6 more" in text


def test_gemini_is_told_again_when_a_failed_prompt_takes_the_rules_with_it(sandbox):
    def told(*records):
        with sandbox.project.joinpath("chat").open("a") as file:
            file.writelines(json.dumps(each, separators=(",", ":")) + "\n" for each in records)
        return added(hook(sandbox, "gemini", "BeforeAgent", prompt="Go", transcript_path=file.name))

    keep(sandbox, "A rule")
    with_rules = {"id": "1", "type": "user", "content": [{"text": f"<hook_context>{told()}</hook_context>"}]}
    assert "A rule" in told(with_rules, {"$rewindTo": "1"})
    assert told(with_rules) == told({"id": "2", "type": "user"}, {"$rewindTo": "2"}) == ""


@pytest.mark.parametrize(
    "payload", ["", "[1]", '{"hook_event_name": "PreToolUse", "tool_input": 7, "cwd": 1}']
)
def test_a_payload_that_makes_no_sense_gets_no_answer(sandbox, payload):
    keep(sandbox, "A rule", deny=["git push *"])
    assert sandbox.aahub("hook", "codex", input=payload).ok().stdout == ""


@pytest.mark.parametrize(
    ("cli", "tool", "arguments", "is_refused"),
    [
        ("gemini", "run_shell_command", {"command": "cat a.key", "cwd": "src"}, True),
        ("gemini", "run_shell_command", {"command": "cat a.key", "dir_path": "src"}, False),
        ("gemini", "grep_search", {"pattern": "x", "path": "src"}, True),
        ("gemini", "web_fetch", {"prompt": "Get https://closed.test/", "url": "https://open.test/"}, True),
        ("gemini", "google_web_search", {"query": "private", "url": "https://open.test/"}, True),
        ("gemini", "invoke_agent", {"agent_name": "risky", "agent": "safe"}, True),
        ("opencode", "bash", {"command": "cat a.key", "cwd": "src"}, True),
        ("opencode", "bash", {"command": "cat a.key", "workdir": "src"}, False),
        ("opencode", "task", {"subagent_type": "risky", "agent": "safe"}, True),
        ("claude-code", "Agent", {"subagent_type": "risky"}, True),
        ("claude-code", "Grep", {"pattern": "x", "path": "src", "glob": "*.py,.env"}, True),
        ("claude-code", "Grep", {"pattern": "x", "glob": "*.{py,js}"}, False),
    ],
)
def test_a_call_is_judged_as_its_cli_runs_it(sandbox, inside, cli, tool, arguments, is_refused):
    closed = ["read_file:./a.key", "read_file:.env", "webfetch:closed.test", "web_search:private"]
    keep(sandbox, "Keep out.", deny=[*closed, "subagent:risky"])
    for name in ("a.key", "src/.env", ".gitignore"):
        sandbox.write(name, ".env")
    inside()
    event = "BeforeTool" if cli == "gemini" else "PreToolUse"
    payload = {"hook_event_name": event, "tool_name": tool, "tool_input": arguments}
    hooks = import_module(f"adapters.{cli.replace('-', '_')}.hooks")
    (moment,) = hooks.moments(payload, hooks.session_of(payload))
    assert bool(refusal(moment.call(), sandbox.project)) == is_refused


def test_the_user_is_told_of_rules_that_do_not_hold(sandbox):
    def notice(event, session):
        return (hook(sandbox, "claude-code", event, session_id=session) or {}).get("systemMessage", "")

    shared = sandbox.write(".aahub/rules.toml", '[[rules]]\ntext = "Do not push"\n')
    assert "aahub trust" in notice("SessionStart", "one") and not notice("UserPromptSubmit", "one")
    sandbox.write(shared, "<<<<<<< HEAD\n")
    assert "rules.toml cannot be read" in notice("SessionStart", "two")
    sandbox.write(sandbox.aahub_home / "rules.json", "{")
    for said in (notice("UserPromptSubmit", "two"), notice("SessionStart", "three")):
        assert said.count("rules.json cannot be read") == 1


def test_damaged_files_let_the_work_go_on(sandbox):
    keep(sandbox, "A rule")
    sandbox.write(sandbox.aahub_home / "hooks", "in the way of the notes")
    start = json.dumps({"hook_event_name": "SessionStart"})
    assert "A rule" in sandbox.aahub("hook", "codex", input=start).ok().stdout
    sandbox.write(sandbox.aahub_home / "rules.json", "{")
    result = sandbox.aahub("hook", "codex", input=json.dumps({"hook_event_name": "PreToolUse"})).ok()
    assert not result.stdout and "rules.json" in result.stderr


@pytest.mark.parametrize("cli", clis.AGENTS)
def test_a_tool_call_with_no_binding_rule_imports_nothing_slow(sandbox, cli):
    keep(sandbox, "A rule")
    event = "BeforeTool" if cli == "gemini" else "PreToolUse"
    code = "import sys; had = set(sys.modules); import aahub; aahub.main(); print(*set(sys.modules) - had)"
    payload = json.dumps({"hook_event_name": event, "session_id": "s1", "tool_name": "Bash"})
    loaded = sandbox.run(sys.executable, "-Iu", "-c", code, "hook", cli, input=payload).ok().stdout.split()
    assert "hub.hooks.binding_rules" in loaded
    assert not {"re", "json", "typing", "dataclasses", "pathlib", "sqlite3"} & set(loaded)


@seed(1)
@settings(max_examples=60, deadline=None, database=None)
@given(VALUES, st.sampled_from(["", "\ufeff", " \r\n"]), st.booleans())
def test_quick_json_reads_what_json_does(value, before, is_ascii):
    text = json.dumps(value, ensure_ascii=is_ascii)
    assert loads(f"{before}{text}\n".encode()) == value
    with pytest.raises(ValueError):
        loads(f"{text} ]".encode())
