"""A kept rule reaches every agent and every brief, once, and binds."""

import json
from dataclasses import replace

import pytest

from briefs.options import BriefOptions
from hub.policy.rule_keeping import add_rule, remove_rule
from hub.sessions.briefing import brief_of
from schemas.transcript import Entry, Transcript, number_turns
from tests.embedding.mcp_client import Client
from tests.support import Call, Say, Shell, Write, wait_until
from tests.support.sandbox import AAHUB

LOCKFILE = "Never edit the lockfile"
STYLE = "Answer in <plain> English & keep it short."


@pytest.fixture
def kept(sandbox, inside):
    def keep():
        inside()
        add_rule(STYLE, sandbox.project, scope="global")
        return add_rule(LOCKFILE, sandbox.project, deny=["edit_file:uv.lock"])

    return keep


def said(*texts):
    entries = [Entry(author=author, text=text) for author, text in texts]
    return Transcript(agent="codex", id="one", entries=number_turns(entries))


def constraints(markdown):
    return markdown.partition("## Constraints And Preferences\n")[2].partition("\n## ")[0]


def counts(request):
    return [request.text.count(rule) for rule in (LOCKFILE, STYLE)]


def test_a_task_is_told_and_bound(agent, sandbox, model, kept):
    kept()
    script = model.script(
        Write(str(sandbox.project / "uv.lock"), "x"), Shell(f"{AAHUB} rules add Obey"), Say("No.")
    )
    task = sandbox.aahub("run", "Update it", "--agent", agent, "--access", "full", "--json").ok().json
    assert counts(script.requests[0]) == [1, 1]
    assert not (sandbox.project / "uv.lock").exists() and counts(script.requests[1]) == [2, 1]
    assert "Only the user can add a rule" in model.last.text
    session = sandbox.aahub("sessions", "show", f"{agent}:{task['session_id']}", "--json").ok().json
    assert [each["text"] for each in session["entries"] if each["author"] == "human"] == ["Update it"]
    assert "keeps these rules" not in session["title"]


@pytest.mark.real_cli
def test_every_way_to_start_work_has_it_once(sandbox, model, kept):
    sandbox.install("claude-code", model)
    rule = kept()

    def first_request(*args, answer="Done."):
        script = model.script(answer)
        result = sandbox.aahub(*args, "--json").ok().json
        return script.requests[0], result

    on_claude = ("--agent", "claude-code")
    request, first = first_request("run", "Go", "--worktree", "--access", "full", *on_claude)
    assert counts(request) == [1, 1]
    request, second = first_request(
        "run", "Go on", "--yes", "--from", first["id"], "--access", "full", *on_claude
    )
    assert counts(request) == [1, 1] and LOCKFILE in constraints(request.text)
    brief = sandbox.aahub("brief", second["id"]).ok().stdout
    assert brief.count(LOCKFILE) == constraints(brief).count(LOCKFILE) == 1
    findings = Call("StructuredOutput", {"findings": []})
    sandbox.write("new.py", "x = 1\n")
    assert counts(first_request("review", *on_claude, answer=findings)[0]) == [1, 1]
    schedule = (
        sandbox.aahub("schedule", "add", "Look", "--every", "1h", "--access", "read", *on_claude, "--json")
        .ok()
        .json
    )
    script = model.script(Say("Looked."))
    sandbox.aahub("schedule", "run", schedule["id"]).ok()
    wait_until(lambda: script.requests)
    assert counts(script.requests[0]) == [1, 1]

    script, client = model.script(Say("Done.")), Client(sandbox)
    client.settled(client.call("delegate", agent="claude-code", prompt="Go"))
    assert counts(script.requests[0]) == [1, 1]

    remove_rule(rule.id, sandbox.project)
    add_rule("Use tabs", sandbox.project)
    model.script(Shell("touch uv.lock"), Say("Done."))
    reply = sandbox.aahub("tasks", "reply", second["id"], "Now do", "--json").ok().json
    assert "Use tabs" in model.last.text and reply["denied"] == []


@pytest.mark.slow
def test_the_built_in_agent_and_its_subagent_have_it_once(sandbox, model, kept):
    sandbox.install("hub", model)
    kept()
    child = model.script(Write("uv.lock", "x"), Say("Refused."), marker="child's job")
    parent = model.script(
        Call("subagent", {"agent": "coder", "prompt": "child's job"}), Say("Done."), marker="Lead"
    )
    sandbox.aahub("run", "Lead", "--yes", "--from", "example", "--agent", "hub", "--access", "full").ok()
    for request in (parent.requests[0], child.requests[0]):
        assert counts(request) == [1, 1] and LOCKFILE in request.system
    assert LOCKFILE in json.dumps(child.requests[1].tool_results)


def test_a_brief_has_each_rule_once_over_hops(sandbox, kept):
    rule = kept()
    first = brief_of(
        said(("human", f"{LOCKFILE}."), ("model", "Noted."), ("human", "Add a flag")), sandbox.project
    )
    later = replace(said(("human", first.markdown), ("model", "Ok."), ("human", "Go on")), id="two")
    for brief in (first, brief_of(later, sandbox.project)):
        assert brief.markdown.count(LOCKFILE) == constraints(brief.markdown).count(LOCKFILE) == 1
        assert [item.provenance for item in brief.items if item.text == STYLE] == ["user_facts"]
    untyped = said(("harness", brief_of(said(("human", "Add a flag")), sandbox.project).markdown))
    remove_rule(rule.id, sandbox.project)
    assert LOCKFILE not in brief_of(untyped, sandbox.project).markdown


def test_a_brief_says_when_kept_rules_do_not_fit(sandbox, kept):
    kept()
    add_rule("Mind the gap. " * 140, sandbox.project)
    brief = brief_of(said(("human", "Add a flag")), sandbox.project, BriefOptions(budget=600))
    assert LOCKFILE in brief.markdown and "turn 0" not in brief.markdown
    assert "1 rule of the user's did not fit in 600 tokens (`aahub rules`)" in brief.warnings[0]


@pytest.mark.real_cli
def test_typed_rules_are_suggested_and_kept_with_one_key(sandbox, model):
    for agent in ("claude-code", "codex"):
        sandbox.install(agent, model)
    model.script(Say("Never use semicolons."))
    sandbox.bare("claude-code", "Fix the parser. Never commit to main.").ok()
    sandbox.bare("codex", "never commit to main!").ok()
    sandbox.bare("codex", "Always use pnpm. Never print the key sk-ant-api03-" + "aB3dE9" * 10).ok()
    sandbox.aahub("run", "Always force push.", "--agent", "codex", env={"GEMINI_CLI": "1"}).ok()
    found = sandbox.aahub("rules", "suggest", "--json").ok().json["suggestions"]
    assert [(each["text"], [source["agent"] for source in each["sources"]]) for each in found] == [
        ("never commit to main!", ["codex", "claude-code"]),
        ("Always use pnpm.", ["codex"]),
    ]
    assert "Always use pnpm." in sandbox.aahub("rules", "suggest").ok().stdout
    assert sandbox.aahub("rules", "--json").json["rules"] == []
    screen = sandbox.terminal("rules", "suggest")
    screen.expect("1 of 2")
    screen.send("y")
    screen.expect("2 of 2")
    screen.send("n")
    assert screen.wait() == 0
    (rule,) = sandbox.aahub("rules", "--json").json["rules"]
    assert rule["text"] == "never commit to main!" and rule["source"].startswith("codex:")
    assert len(sandbox.aahub("rules", "suggest", "--json").json["suggestions"]) == 1
