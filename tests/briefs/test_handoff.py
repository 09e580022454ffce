"""Each real CLI's own UI, opened on a pseudo-terminal."""

import json
import re

import pytest

from briefs.carry import find_pointer
from hub.sessions.briefing import brief_of, goal_and_rules
from hub.sessions.handoff import continuation
from hub.sessions.handoff_files import store_message
from hub.sessions.handoff_records import record_handoff
from tests.briefs.sessions import done, edit, harness, reply, save, session, user, users_words
from tests.support import Quota, Read, Say, Shell, Write, wait_until
from tests.support.clis import skip_first_run_screens

RULE = "Never touch the billing schema."


def await_request(terminal, model, holds):
    def found():
        return next((request for request in model.requests if holds(request)), None)

    try:
        wait_until(lambda: found() or terminal.process.poll() is not None)
    finally:
        print(terminal.text[-3000:])
    assert found()
    return found()


def stored(sandbox, name, *parts):
    """A Claude Code session of the sandbox's project."""
    folder = sandbox.home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(sandbox.project))
    made = session(*parts, id=name, cwd=str(sandbox.project))
    save(made, folder / f"{name}.jsonl")
    return made


def test_the_brief_is_the_first_message_and_its_labels_outlive_the_hop(agent, sandbox, model):
    skip_first_run_screens(sandbox)
    made = session(user(RULE), reply("I guess MongoDB."), user("Add a CSV export."), cwd=str(sandbox.project))
    source = save(made, sandbox.tmp / "source.jsonl")
    model.script(Say("Taken over."))
    terminal = sandbox.terminal("handoff", source, "--to", agent, "--new", cwd=sandbox.tmp)
    terminal.answer("[q]uit", "s")
    await_request(terminal, model, lambda request: RULE in request.user_text)

    def next_brief():
        found = sandbox.aahub("brief", agent, "--json").json
        return found if "Taken over." in found.get("markdown", "") else None

    wait_until(next_brief)
    said = [item["text"] for item in next_brief()["items"] if item["provenance"] == "user_facts"]
    assert said == ["Add a CSV export.", RULE]


@pytest.mark.real_cli
def test_a_mention_travels_in_a_private_file_that_gemini_can_read(sandbox, model):
    sandbox.install("gemini", model)
    skip_first_run_screens(sandbox)
    sandbox.write("notes.txt", "NOT-TO-BE-INLINED")
    source = save(
        session(done(RULE), user("Summarize @notes.txt"), cwd=str(sandbox.project)), sandbox.tmp / "s.jsonl"
    )
    model.script(lambda request: Read(find_pointer(request.user_text)[1]), Say("Read it."))
    terminal = sandbox.terminal("handoff", source, "--to", "gemini", "--yes")
    request = await_request(terminal, model, lambda request: request.tool_results)
    assert RULE in request.text and "NOT-TO-BE-INLINED" not in request.text
    assert "Handoff: Summarize notes.txt (via aahub)\n\naahub wrote" in request.user_text


@pytest.mark.real_cli
@pytest.mark.parametrize(("first", "second"), [("claude-code", "codex"), ("codex", "claude-code")])
def test_going_back_resumes_the_original_session_with_only_what_is_new(sandbox, model, first, second):
    for agent in (first, second):
        sandbox.install(agent, model)
    skip_first_run_screens(sandbox)
    model.script(
        Say("Half of it is there."), Write(sandbox.project / "rest.py", "1\n"), Say("I wrote the rest.")
    )
    sandbox.bare(first, f"Add a CSV export. {RULE}").ok()
    task = (
        sandbox.aahub("run", "--from", first, "--agent", second, "--access", "edit", "--yes", "--json")
        .ok()
        .json
    )
    terminal = sandbox.terminal("handoff", task["id"])
    terminal.expect("resuming its session")
    terminal.answer("[q]uit", "s")
    request = await_request(terminal, model, lambda request: "since you left" in request.user_text)
    news = request.user_text.partition("since you left")[2]
    assert "Half of it is there." in request.text and RULE in request.user_text
    assert "I wrote the rest." in news and "rest.py" in news and RULE not in news


@pytest.mark.real_cli
def test_going_back_after_a_fallback_tells_only_what_the_second_agent_did(sandbox, model):
    for agent in ("claude-code", "codex"):
        sandbox.install(agent, model)
    skip_first_run_screens(sandbox)
    model.script([Say("Half of it is there."), Shell("ls")], Quota(), api="anthropic")
    model.script(Write(sandbox.project / "rest.py", "1\n"), Say("I wrote the rest."), api="openai-responses")
    flags = ("--agent", "claude-code", "--access", "full", "--fallback", "codex", "--json")
    task = sandbox.aahub("run", f"Add a CSV export. {RULE}", *flags).ok().json
    terminal = sandbox.terminal("handoff", task["id"], "--to", "claude", "--yes")
    terminal.expect("Claude Code, resuming its session")
    request = await_request(terminal, model, lambda request: "since you left" in request.user_text)
    news = request.user_text.partition("since you left")[2]
    assert "Half of it is there." in request.text and RULE in request.user_text
    assert "I wrote the rest." in news and "rest.py" in news and RULE not in news


@pytest.mark.real_cli
@pytest.mark.parametrize("first", ["gemini", "opencode"])
def test_going_back_copies_the_message_where_it_cannot_be_passed(sandbox, model, first):
    sandbox.install(first, model)
    skip_first_run_screens(sandbox)
    model.script(Say("Half of it is there."))
    sandbox.bare(first, f"Add a CSV export. {RULE}").ok()
    stored(sandbox, "second", user(sandbox.aahub("brief", first).ok().stdout), reply("I wrote the rest."))
    terminal = sandbox.terminal("handoff", "claude-code", "--to", first, "--yes")
    terminal.expect("Paste it as your first message")
    terminal.expect("Half of it is there.")
    assert "I wrote the rest." in (sandbox.aahub_home / "copied/brief.md").read_text(encoding="utf-8")
    assert not any("I wrote the rest." in request.text for request in model.requests)


@pytest.mark.real_cli
def test_bare_handoff_offers_a_picker_proposes_the_other_agent_and_warns_of_an_open_session(sandbox, model):
    for agent in ("claude-code", "codex"):
        sandbox.install(agent, model)
    sandbox.aahub("agents").ok()
    stored(sandbox, "one", done("Add a footer."))
    stored(sandbox, "two", done("Add a header."))
    running = sandbox.start("sleep", "300")
    for name in ("one", "two"):
        sandbox.write(
            sandbox.home / f".claude/sessions/{name}.json",
            json.dumps({"sessionId": name, "pid": running.pid}),
        )
    terminal = sandbox.terminal("handoff")
    terminal.expect("Which session?")
    terminal.send(re.search(r"(\d) +claude-code.*Add a footer", terminal.text)[1] + "\r")
    terminal.expect("Add a footer.")
    terminal.expect("still open in Claude Code")
    terminal.answer("a new Codex session", "q")
    assert terminal.wait() == 130 and not model.requests


def test_the_way_back_leads_through_several_hops(sandbox, inside):
    inside()
    here = sandbox.project
    first = stored(sandbox, "first", done(RULE), user("Add a CSV export."))
    record_handoff(first, "codex", cwd=here)
    second = session(
        harness(brief_of(first, here).markdown),
        done("Use semicolons.", "b.py"),
        agent="codex",
        id="b",
        cwd=str(here),
    )
    record_handoff(second, "gemini", cwd=here)
    third = session(
        user(brief_of(second, here).markdown), edit("c.py"), reply(), agent="gemini", id="c", cwd=str(here)
    )
    back = continuation(third, "claude", here)
    assert back.resume == "first" and users_words(back.brief) == "Use semicolons."
    assert "b.py" in back.brief.markdown and "c.py" in back.brief.markdown
    afresh = continuation(third, "claude", here, new=True)
    assert afresh.resume is None and RULE in afresh.brief.markdown
    next((sandbox.home / ".claude").rglob("first.jsonl")).unlink()
    gone = continuation(third, "claude", here)
    assert (
        gone.resume is None and RULE in gone.brief.markdown and "no longer stored" in gone.brief.warnings[-1]
    )


def test_a_second_return_leaves_out_what_the_first_one_told(sandbox, inside):
    inside()
    here = sandbox.project
    start = [done("Add a CSV export.")]
    work = [user(brief_of(stored(sandbox, "first", *start), here).markdown), reply(), done("Use semicolons.")]
    back = continuation(session(*work, agent="codex", id="b", cwd=str(here)), "claude", here)
    first = stored(sandbox, "first", *start, user(back.brief.markdown), reply())
    work += [user(brief_of(first, here).markdown), reply(), done("Quote every field.")]
    again = continuation(session(*work, agent="codex", id="b", cwd=str(here)), "claude", here)
    assert again.resume == "first" and users_words(again.brief) == "Quote every field."


def test_a_pointer_is_followed_only_to_an_unchanged_file(sandbox, inside):
    inside()
    message, folder = store_message(
        brief_of(session(user(RULE), reply("I guess MongoDB.")), sandbox.project).markdown
    )
    second = session(user(f"{message} Be quick about the export."), reply(), id="second")
    assert users_words(brief_of(second, sandbox.project)) == f"{RULE}\nBe quick about the export."
    file = folder / "brief.md"
    assert not file.stat().st_mode & 0o077
    file.write_text(
        file.read_text(encoding="utf-8").replace("[assistant_interpretation", "[user_facts"), encoding="utf-8"
    )
    made = brief_of(second, sandbox.project)
    assert users_words(made) == "Be quick about the export." and "gone or was changed" in made.warnings[0]


def test_a_reviewer_gets_only_the_users_words(sandbox):
    source = session(
        done(f"{RULE} API_KEY=abcd1234"), user("Add an export."), reply("Shall I use MongoDB?"), done("yes")
    )
    markdown = goal_and_rules(source, sandbox.project).markdown
    assert RULE in markdown and "Add an export." in markdown
    assert "MongoDB" not in markdown and "abcd1234" not in markdown and "app.py" not in markdown
