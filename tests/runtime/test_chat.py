import sys
from types import SimpleNamespace

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from rich.console import Console

from hub.cli.chat.completion import ChatCompleter
from hub.cli.chat.screen import finished_length
from hub.cli.chat.slash import COMMANDS
from hub.config.editing import set_keys
from hub.store.threads import list_threads
from hub.wording.markdown import markdown
from schemas.errors import HubError
from tests.support import Call, Fail, Hang, Read, Say, Shell, Wait, Write

PROMPT = "of the window used"


@pytest.mark.slow
def test_a_chat_on_a_terminal(hub, model, sandbox):
    hang = Hang("Half an answer")
    model.script(
        Call("edit_file", {"path": "README.md", "old_string": "Project", "new_string": "App"}),
        Say("**Wrote** a `list[int]` of <T>.\x1b]0;title\x07"),
        hang,
        Shell("touch never"),
        Fail(400),
        "## Goal\nA summary.",
    )
    chat = sandbox.terminal("chat")

    def type_in(keys, *expected):
        chat.expect(PROMPT)
        chat.send(f"{keys}\r")
        for text in expected:
            chat.expect(text)

    type_in("First line\\\rsecond\x1b\rthird", "-# Project", "+# App")
    chat.expect("Always covers any edit of this path.")
    chat.answer("Allow?", "y")
    chat.expect("Wrote a list[int] of <T>.")
    assert model.last.user_text == "First line\nsecond\nthird" and "\x1b]0;title" not in chat.raw
    type_in("Hang", "Half an answer")
    chat.send("\x03")
    chat.expect("Stopped.")
    assert chat.text.count("+# App") == 1
    type_in("Touch it", "Allow?")
    chat.send("\x03")
    chat.expect("Stopped.")
    type_in("Fail", "error: local:scripted")
    type_in("/help", "/compact")
    type_in("/nope", "no command /nope")
    type_in("/compact keep the names", "would replace")
    chat.answer("Compact?", "y")
    chat.expect("Compacted:")
    assert "keep the names" in model.last.user_text
    type_in("/compactions", "A summary.")
    type_in("/context", "turns left")
    type_in("/model other", "local:other")
    type_in("/brief", "# Agent Task Brief")
    type_in("/handoff codex", "error:")
    type_in("/threads fork", "From hub:")
    type_in("/threads", "First line")
    type_in("/usr/bin/env is broken", "Done.")
    chat.expect(PROMPT)
    chat.send("\x03")
    chat.expect(PROMPT)
    chat.send("\x04")
    assert chat.wait() == 0 and "--resume" in chat.text and "Traceback" not in chat.text
    assert len(list_threads()) == 2 and not (sandbox.project / "never").exists()
    assert "+second" in (sandbox.aahub_home / "chat-history").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.posix("a shell's loop")
def test_a_chat_shows_the_work_loses_no_line_and_undoes(hub, model, sandbox):
    wait = Wait()
    tests = r"printf '\033]0;x\007step %s\n' 1; until [ -e go ]; do sleep .05; done; seq 50; echo 3 pass''ed"
    model.script(
        Call("grep", {"pattern": "Proj.ct"}),
        Call("edit_file", {"path": "README.md", "old_string": "Project", "new_string": "App"}),
        wait,
        Shell(tests),
        "Finished.",
        "Heard.",
        [Write("moved.md", "# Project"), Shell("rm README.md")],
        "Moved it.",
    )
    chat = sandbox.terminal("chat")
    chat.expect(PROMPT)
    chat.send("/access edit\rFix it\r")
    for text in ("Access is now edit", "grep Proj.ct", "+# App"):
        chat.expect(text)
    for line, text in (("/context", "Compacts at"), ("/undo", "Waiting for"), ("Try again", "After that")):
        chat.send(f"{line}\r")
        chat.expect(text)
    wait.release()
    chat.expect("Always covers this exact command.")
    chat.answer("Allow?", "y")
    chat.expect("step 1")
    sandbox.write("go", "")
    for text in ("3 passed", "Restored: README.md", "Cannot be undone", "Heard."):
        chat.expect(text)
    assert model.last.user_text.endswith("Try again") and "\x1b]0;x" not in chat.raw
    assert sandbox.read("README.md").startswith("# Project")
    chat.answer(PROMPT, "/access full\rMove it")
    chat.answer("Moved it.", "/undo")
    chat.expect("To be removed: moved.md")
    chat.answer("all the same?", "n")
    chat.expect(PROMPT)
    chat.send("\x04")
    assert chat.wait() == 0 and sandbox.read("moved.md") == "# Project"


def test_tab_completes_commands_their_words_and_paths(tmp_path):
    (tmp_path / "src").mkdir()
    for name in ("src/app.py", ".hidden"):
        (tmp_path / name).touch()

    def offered(typed):
        found = ChatCompleter(lambda: tmp_path).get_completions(Document(typed), CompleteEvent())
        return [typed[: len(typed) + each.start_position] + each.text for each in found]

    assert offered("/UN") == ["/undo"] and offered("/access f") == ["/access full"]
    assert offered("See ") == ["See src/"] and offered("See `@src/a") == ["See `@src/app.py"]
    assert offered(f"{tmp_path}/.h") == [f"{tmp_path}/.hidden"] and offered("See /undo") == []


@pytest.mark.slow
def test_a_fork_keeps_the_worktree_and_the_model(hub, model, sandbox):
    wait = Wait()
    model.script(Write("made.txt", "kept"), wait, "Wrote it.", Read("made.txt"), "Read it.")
    chat = sandbox.terminal("chat", "--worktree", "--access", "edit")

    def type_in(keys, expected):
        chat.expect(PROMPT)
        chat.send(f"{keys}\r")
        chat.expect(expected)

    type_in("/model other", "local:other")
    type_in("Write", "Created made.txt")
    chat.send("/threads delete hub\r")
    chat.expect("Waiting for the turn")
    wait.release()
    chat.expect("this chat's thread")
    type_in("/threads fork", "From hub:")
    type_in("Read", "Read it.")
    assert (model.last.model, model.last.tool_results[-1]) == ("other", "kept")
    chat.expect(PROMPT)
    chat.send("\x04")
    assert chat.wait() == 0


@pytest.mark.slow
def test_an_idle_chat_holds_its_thread_and_ends_when_cancelled(hub, sandbox):
    thread = hub.run().session_id
    chat = sandbox.terminal("chat", "--resume", thread)
    chat.expect(PROMPT)
    second = sandbox.terminal("chat", "--resume", thread)
    second.expect("open in another chat")
    assert second.wait() == 2
    chat.process.terminate()
    assert chat.wait() == 130 and "Traceback" not in chat.text


@pytest.mark.slow
def test_a_second_chat_never_waits_for_one_that_is_open_in_a_worktree(hub, model, sandbox):
    model.script(Write("made.txt", "kept"), "Wrote it.", Read("made.txt"), "Read it.")
    first = sandbox.terminal("chat", "--worktree", "--access", "edit")
    first.expect(PROMPT)
    first.send("Write\r")
    first.expect("Wrote it.")
    (thread,) = list_threads()
    again = sandbox.aahub("chat", "-p", "Read", "--resume", thread.id)
    assert again.code == 2 and "open in another chat" in again.stderr
    copy = sandbox.aahub("chat", "-p", "Read", "--from", f"hub:{thread.id}", "--json").ok().json
    assert model.last.tool_results[-1] == "kept" and copy["cwd"] not in (thread.cwd, str(sandbox.project))


def test_a_handoff_to_an_agent_with_no_screen_fails_while_the_chat_is_open():
    set_keys({("agents", "plain", "command"): [sys.executable]})
    thread, left = SimpleNamespace(steps=["one"], info=SimpleNamespace(id="1")), []
    chat = SimpleNamespace(conversation=SimpleNamespace(thread=thread), leave=lambda **how: left.append(how))
    with pytest.raises(HubError, match="no interactive UI"):
        anyio.run(COMMANDS["/handoff"], chat, "plain")
    assert not left


@pytest.mark.real_cli
def test_a_handoff_from_a_worktree_that_stayed_empty_goes_on_in_the_project(hub, model, sandbox):
    sandbox.install("claude-code", model)
    thread = hub.run(worktree=True).session_id
    chat = sandbox.terminal("chat", "--resume", thread)
    chat.expect(PROMPT)
    chat.send("/handoff claude\r")
    chat.answer("Hand it to", "s")
    chat.expect(f"session, in {sandbox.project}.")


@pytest.mark.slow
def test_print_mode_json_mode_and_the_thread_commands(hub, model, sandbox):
    assert sandbox.aahub("chat", "-p", "Never use tabs.", input="piped data").ok().stdout == "Done.\n"
    assert "piped data" in model.last.user_text
    (thread,) = sandbox.aahub("chat", "threads", "--json").ok().json["threads"]
    assert [each["id"] for each in sandbox.aahub("sessions", "--json").ok().json["sessions"]] == [
        thread["id"]
    ]
    assert "Never use tabs." in sandbox.aahub("brief", "--json").ok().json["markdown"]
    fork = sandbox.aahub("chat", "fork", thread["id"][:6], "--json").ok().json
    sandbox.aahub("chat", "delete", thread["id"], "--json").ok()
    events = sandbox.aahub("chat", "-p", "More", "--resume", fork["id"], "--mode", "json").ok().events
    assert (events[0]["session_id"], events[-1]["type"]) == (fork["id"], "done")
    assert "Never use tabs." in model.last.user_text


@pytest.mark.slow
def test_from_imports_a_brief_and_records_its_source(hub, model, sandbox):
    source = sandbox.aahub("brief", "example", "--json").ok().json["metadata"]["session_id"]
    sandbox.aahub("chat", "--from", "example", "--yes", "-p", "Go on").ok()
    assert "# Agent Task Brief" in model.last.user_text and model.last.user_text.endswith("Go on")
    assert [info.origin for info in list_threads()] == [source]
    model.default = Say("It was about an exporter.")
    items = sandbox.aahub("brief", "hub", "--summarize", "--json").ok().json["items"]
    assert {item["provenance"] for item in items if "about an exporter" in item["text"]} == {
        "assistant_interpretation"
    }


@pytest.mark.slow
def test_a_detached_task_waits_for_approval_and_works_in_a_worktree(hub, model, sandbox):
    model.script(Write("made.txt", "x"))
    flags = ("--agent", "hub", "--detach", "--worktree", "--check", "test -f made.txt", "--json")
    task = sandbox.aahub("run", "Go", *flags).ok().json["id"]
    sandbox.waiting_task(task)
    sandbox.aahub("tasks", "approve", task).ok()
    assert sandbox.aahub("tasks", "wait", task, "--json").ok().json["changed_files"] == ["made.txt"]
    assert not (sandbox.project / "made.txt").exists()


@pytest.mark.slow
def test_mistakes_on_the_command_line_say_what_to_do(hub, sandbox):
    for arguments, words in (
        ((), "needs a terminal"),
        (("-p", "x", "--resume", "nope"), "chat threads"),
        (("explain this",), "after -p"),
    ):
        result = sandbox.aahub("chat", *arguments)
        assert result.code == 2 and words in result.stderr
    hub.config.unlink()
    for command in ("chat", "-p", "Hi"), ("run", "Hi", "--agent", "hub"):
        result = sandbox.aahub(*command)
        assert result.code == 3 and "aahub config set model" in result.stderr


def test_markdown_is_finished_block_by_block():
    assert finished_length("One.\n\nTw") == 6
    assert finished_length("One.\n\n```\na\n\nb") == 6
    assert finished_length("- a\n\n  more") == 0


@given(st.text("a `~#*<>[]()|-\n\x1b", max_size=60))
def test_any_text_renders_without_an_escape(text):
    console = Console(color_system=None)
    with console.capture() as shown:
        console.print(markdown(text[: finished_length(text)]), markdown(text))
    assert "\x1b" not in shown.get()
