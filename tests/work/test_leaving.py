"""Handing off from inside a CLI, and from a screen that a quota has ended."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.briefs.sessions import done, user
from tests.briefs.test_handoff import RULE, await_request, stored
from tests.support import Quota, Reply, Say, Shell, wait_until
from tests.support.clis import skip_first_run_screens
from tests.support.hooks import set_up
from tests.support.tmux import Tmux

pytestmark = pytest.mark.real_cli

IN_CLAUDE = {"CLAUDE_CODE_SESSION_ID": "mine"}


@pytest.fixture
def two(sandbox, model):
    sandbox.install("claude-code", model, subscription=True)
    sandbox.install("codex", model)
    skip_first_run_screens(sandbox)
    stored(sandbox, "mine", done(RULE), user("Add a CSV export."))
    stored(sandbox, "other", done("Add a footer."))
    return sandbox


def test_a_handoff_is_made_ready_for_this_project_alone_and_taken_once(two, model):
    said = two.aahub("handoff", "--to", "codex", "--goal", "Ship it.", env=IN_CLAUDE).ok().stdout
    assert "to Codex is ready" in said and "run `aahub handoff`" in said
    elsewhere = two.terminal("handoff", cwd=two.tmp)
    assert elsewhere.wait() == 2 and "No session was found" in elsewhere.text
    assert two.aahub("handoff").code == 2  # a script neither takes it nor makes one ready
    terminal = two.terminal("handoff", "--no-record", cwd=two.home)
    terminal.answer("a new Codex session? [s]end", "s")
    request = await_request(terminal, model, lambda request: RULE in request.user_text)
    assert "Ship it." in request.user_text and "[user_facts] Ship it." not in terminal.text
    assert "footer" not in request.user_text and "[r]ecord" not in terminal.text
    assert not list((two.aahub_home / "ready").iterdir())


def test_a_stale_or_damaged_one_is_forgotten_and_a_task_makes_none(two):
    two.aahub("handoff", env=IN_CLAUDE).ok()
    (file,) = (two.aahub_home / "ready").iterdir()
    long_ago = (datetime.now(UTC) - timedelta(minutes=61)).isoformat()
    two.write(file, json.dumps(json.loads(file.read_bytes()) | {"at": long_ago}))
    two.write(file.with_name("damaged.json"), "{")
    assert two.aahub("handoff", env=IN_CLAUDE | {"AAHUB_TASK": "t0123456789"}).code == 2
    two.terminal("handoff").expect("Which session?")
    assert not list(file.parent.iterdir())


@pytest.mark.parametrize(
    ("variable", "start"),
    [
        ("ZELLIJ", "zellij run --close-on-exit --name aahub --"),
        ("WEZTERM_PANE", "wezterm cli split-pane --right --"),
        ("KITTY_LISTEN_ON", "kitty @ launch --type=window --"),
    ],
)
def test_a_terminal_that_refuses_a_pane_leaves_the_handoff_ready(sandbox, variable, start):
    stored(sandbox, "mine", done(RULE))
    sandbox.program(start.split()[0], 'echo "${0##*/} $*" >&2; exit 1')
    said = sandbox.aahub("handoff", env=IN_CLAUDE | {variable: "0"}).ok().stdout
    assert "is ready. No pane was opened" in said and f"said: {start} " in said


def test_the_review_changes_the_target_and_keeps_the_edits(two, model):
    editor = two.program("editor", 'sed -i.old "s/billing schema/payments table/" "$1"')
    terminal = two.terminal("handoff", "mine", "--to", "claude", "--new", env={"EDITOR": editor})
    terminal.answer("a new Claude Code session?", "e")
    terminal.answer("another [a]gent", "a")
    terminal.answer("Which agent?", "1")
    terminal.answer("a new Codex session?", "s")
    request = await_request(terminal, model, lambda request: "payments table" in request.user_text)
    assert request.api == "openai-responses" and "To continue in Codex" in request.user_text
    assert "billing" not in request.user_text and "To continue in Claude" not in request.user_text
    assert "add the [r]ecord" in terminal.text.rpartition("a new Codex session?")[2]


def test_a_screen_that_exits_on_a_spent_quota_offers_the_next_agent(two, model):
    model.script(Quota(), api="anthropic")
    tmux = Tmux(two)
    tmux.start("aahub", "handoff", "mine", "--to", "claude", "--new", "--yes")
    tmux.expect("limit")
    tmux.enter("/exit")
    tmux.expect("Go on in Codex?")
    tmux.enter()
    wait_until(lambda: any(each.api != "anthropic" and RULE in each.user_text for each in model.requests))


def test_one_command_in_claude_codes_screen_goes_on_in_codexs(two, model):
    set_up(two, "claude-code")
    window = {"5h-utilization": 0.42, "5h-reset": Quota().resets_at, "status": "allowed"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in window.items()}
    claude = model.script(Reply("Half of it is there.", headers=headers), Quota(), api="anthropic")
    model.script(Say("Codex has taken over."), api="openai-responses")
    tmux = Tmux(two)
    tmux.start("claude", "Use semicolons in the export.")
    tmux.expect("claude-code 42% used · codex no reading")
    assert two.aahub("agents", "show", "claude", "--json").json["limits"]["used_percent"] == 42
    tmux.enter("Now quote every field.")
    tmux.expect("Codex has room. To go on, type: /aahub handoff codex")
    tmux.enter("/aahub handoff codex")
    tmux.expect("a new Codex session?")
    tmux.enter()
    tmux.expect("Codex has taken over.")
    told = next(each.user_text for each in model.requests if each.api != "anthropic")
    assert "Use semicolons" in told and "Now quote every field." in told and "by a quota" in told
    assert not any("aahub handoff codex" in each.text for each in claude.requests)
    assert "Cut off" not in two.aahub().ok().stdout


def test_a_shell_command_in_codexs_screen_needs_no_hooks(two, model):
    model.script(Quota(), api="openai-responses")
    tmux = Tmux(two)
    tmux.start("codex", "Use semicolons in the export.")
    tmux.expect("usage limit")
    tmux.enter("!aahub handoff --to claude --yes")
    wait_until(
        lambda: any(each.api == "anthropic" and "semicolons" in each.user_text for each in model.requests)
    )


def test_the_pane_opens_beside_the_screen_in_use_though_codex_shares_a_server(two, model):
    set_up(two, "codex")
    model.script(Say("First answer"), Say("Second answer"), api="openai-responses")
    tmux = Tmux(two)
    tmux.start("codex", "Add a header.")
    tmux.expect("First answer")
    tmux.start("codex", "Use semicolons.")
    tmux.expect("Second answer")
    tmux.enter("aahub handoff claude")
    tmux.expect("a new Claude Code session?")
    assert tmux("list-windows", "-a", "-F", "#{window_panes}").split() == ["1", "2"]


@pytest.mark.parametrize("version", [1, 2])
def test_opencodes_screen_sends_a_claim_back_and_hands_off_at_a_spent_quota(two, model, version):
    two.install("opencode", model, version=version)
    two.program("pytest", "echo '1 failed'; exit 1")
    set_up(two, "opencode")
    script = model.script(Shell("pytest"), Say("All tests pass."), Quota(), api="openai-chat")
    tmux = Tmux(two)
    tmux.start("opencode", *["--standalone"] * (version == 2), "--prompt", "Fix the tests.")
    tmux.expect("Claude Code has room")
    assert script.requests[2].user_text.count("`pytest` exited 1") == 1
    tmux.enter("/aahub handoff codex")
    tmux.expect("a new Codex session?")
