"""What is settled before Claude Code or Codex starts, and how a faulty start ends."""

import json
import os
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.claude_code import native as claude_native
from adapters.claude_code.instructions import project_instructions
from adapters.codex import native as codex_native
from adapters.codex.config import override_flags
from adapters.codex.run import PROMPT_LIMIT
from adapters.codex.saved_rules import allow_rules
from schemas.policy import Rule
from tests.adapters.task_driver import drive


def test_instructions_come_from_parents_rules_and_imports_but_not_from_outside(sandbox):
    outside = sandbox.write(sandbox.home / "private.txt", "Private words")
    sandbox.write("CLAUDE.md", f"\ufeffOuter @docs/more.md `@quoted.md` @{outside} @../home/private.txt")
    sandbox.write("docs/more.md", "Imported @../CLAUDE.md".encode("utf-16"))
    sandbox.write("quoted.md", "Not imported")
    sandbox.write("app/AGENTS.md", "Inner")
    sandbox.write("app/.claude/rules/deep/style.md", "Ruled")
    (sandbox.project / "CLAUDE.local.md").symlink_to(outside)
    text = project_instructions(sandbox.project / "app", sandbox.home / ".claude")
    assert text.index("Outer") < text.index("Imported") < text.index("Inner") < text.index("Ruled")
    assert text.count("Outer") == 1 and "Private words" not in text and "Not imported" not in text


def saved(folder, text):
    (folder / "rules").mkdir(exist_ok=True)
    (folder / "rules/default.rules").write_bytes(text.encode())
    return allow_rules(folder)


@pytest.mark.parametrize(
    ("text", "glob", "clashes"),
    [
        ('prefix_rule(pattern=["git", "push"], decision="allow")', "git push --force*", True),
        ('prefix_rule(pattern=["git", "status"])', "git push *", False),
        ('\ufeffprefix_rule(\r\n  pattern=["git", ["pull", "push"]],\r\n)', "git pus*", True),
        ('prefix_rule(["/bin/rm"])', "rm *", True),
        ('prefix_rule(["rmdir"])', "rm *", False),
        ('prefix_rule(["ls"])', "*secret*", True),
        ('prefix_rule(["bash", "-lc", "rm x > y"])', "rm *", True),
        ('prefix_rule(pattern=["rm"], decision="forbidden")', "rm *", False),
        ('# prefix_rule(pattern=["rm"])', "rm *", False),
        ('[prefix_rule(pattern=["git", x]) for x in ["push"]]', "git push", True),
        ("not (readable", "rm *", True),
    ],
)
def test_a_saved_rule_against_a_denial(tmp_path, text, glob, clashes):
    assert any(rule.may_allow(glob) for rule in saved(tmp_path, text)) == clashes


@given(st.lists(st.text("abc-", min_size=1), min_size=1, max_size=4), st.integers(0, 20))
def test_a_saved_rule_clashes_with_every_glob_on_the_start_of_its_command(tmp_path, words, length):
    (rule,) = saved(tmp_path, f"prefix_rule(pattern={json.dumps(words)})")
    assert rule.may_allow(" ".join([*words, "more"])[:length] + "*")


@given(st.dictionaries(st.text(), st.text() | st.booleans()))
def test_overrides_are_toml(table):
    assert tomllib.loads(override_flags({"key": table})[1]) == {"key": table}


def test_codex_refuses_before_it_starts(sandbox):
    assert "1,048,576" in drive(sandbox, "codex", "x" * (PROMPT_LIMIT + 1)).failure.message
    sandbox.write(sandbox.home / ".codex/rules/default.rules", 'prefix_rule(pattern=["cat"])')
    old = {"features": frozenset({"exec", "--json"})}
    assert "default.rules" in drive(sandbox, "codex", access="read", launch=old).failure.message
    rules = [Rule(tool="read_file", match=".env", decision="deny")]
    assert "`cat`" in drive(sandbox, "codex", access="full", rules=rules).failure.message


@pytest.mark.parametrize(("script", "starts"), [("npm test > log", True), ("cat .env > log", False)])
def test_a_saved_line_clashes_only_with_a_denial_of_what_it_names(sandbox, script, starts):
    sandbox.program("codex", "exit 1")
    sandbox.write(sandbox.home / ".codex/rules/a.rules", f'prefix_rule(["/bin/zsh", "-lc", "{script}"])')
    rules = [Rule(tool="read_file", match=".env", decision="deny", source="opencode.json")]
    rules.append(Rule(tool="execute", match="curl *", decision="deny"))
    failure = drive(sandbox, "codex", rules=rules).failure
    assert failure.class_ == "crashed" if starts else "opencode.json" in failure.recovery


def test_claude_code_refuses_without_a_flag_that_it_needs(sandbox):
    features = frozenset({"--input-format", "--output-format", "--permission-mode", "--settings"})
    for options, flag in (({"access": "read"}, "--tools"), ({"trusted": False}, "--setting-sources")):
        failure = drive(sandbox, "claude-code", launch={"features": features}, **options).failure
        assert failure.class_ == "unsupported" and flag in failure.message


@pytest.mark.parametrize(
    ("agent", "program", "access"),
    [("claude-code", "claude", "ask"), ("codex", "codex", "ask"), ("codex", "codex", "read")],
)
def test_a_crash_has_the_end_of_stderr(sandbox, agent, program, access):
    sandbox.program(program, "echo 'not json'; echo 'out of cheese' >&2; exit 0")
    failure = drive(sandbox, agent, "x" * 500_000, access=access).failure
    assert failure.class_ == "crashed" and "out of cheese" in failure.message


def test_a_feature_that_codex_does_not_know_is_left_out(sandbox):
    sandbox.program(
        "codex",
        """case "$*" in *features.apps*)
        echo 'Error: unknown configuration field `features.apps` for -c/--config.' >&2; exit 1;; esac
        echo "started with $*" >&2""",
    )
    assert (
        "features.hooks=false"
        in drive(sandbox, "codex", access="read", launch={"connection": "json-stream"}).failure.message
    )


def test_a_nested_cli_keeps_its_login_but_not_the_outer_session():
    env = {
        "CLAUDE_CODE_SESSION_ID": "a",
        "CLAUDE_CODE_OAUTH_TOKEN": "t",
        "CODEX_THREAD_ID": "b",
        "CODEX_HOME": "h",
    }
    assert (claude_native.outer_session(env), codex_native.outer_session(env)) == ("a", "b")
    cleaned = codex_native.without_outer_session(claude_native.without_outer_session(env))
    assert cleaned == {"CLAUDE_CODE_OAUTH_TOKEN": "t", "CODEX_HOME": "h"}


@pytest.mark.parametrize(
    ("message", "claude", "codex"),
    [
        ("Write to dev@example.com", True, True),
        ("Look at @notes.md", False, True),
        ("Use $tidy here", True, False),
        ("/clear it", False, False),
    ],
)
def test_what_each_ui_takes_as_text(message, claude, codex):
    assert (claude_native.takes_as_text(message), codex_native.takes_as_text(message)) == (claude, codex)


def test_a_record_from_before_its_pid_was_reused_is_no_open_session(sandbox):
    record = json.dumps({"pid": os.getpid(), "sessionId": "one"})
    path = sandbox.write(sandbox.home / ".claude/sessions/1.json", record)
    assert claude_native.is_open("one", sandbox.env) and not claude_native.is_open("two", sandbox.env)
    os.utime(path, (1, 1))
    assert not claude_native.is_open("one", sandbox.env)
