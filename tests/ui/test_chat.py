import os
import threading

import pytest

from hub.config.settings import load_settings
from hub.tasks.control import get_task
from hub.ui.chat_session import ChatSession
from tests.support import Call, Hang, Read, Say, Shell, Think, Wait
from tests.support.waiting import PATIENCE
from tests.ui.driver import HOSTILE, HOSTILE_SHOWN, dashboard

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def say(user, text):
    await user.see("Send")
    user.app.screen.query_one("Composer").text = text
    await user.press("enter")


async def test_thinking_details_and_todos_show_and_typing_never_approves(box, model):
    todos = Call("write_todos", {"todos": [{"text": "[b]Plan[/x]", "status": "in_progress"}]})
    model.script([Think("Pondering."), todos], Read("README.md"), Shell("touch made"), Say(HOSTILE))
    async with dashboard("chat", (120, 40)) as user:
        await say(user, "Hello")
        await user.see("The agent asks to run", "● [b]Plan[/x]", "/200k")
        assert "Pondering." not in user.text and "# Project" not in user.text
        await user.press("y", "ctrl+t", "ctrl+o")
        await user.see("Pondering.", "# Project")
        assert get_task("last").pending
        await user.press("escape")
        await user.see("y Approve")
        await user.press("y")
        await user.see(HOSTILE_SHOWN)
    assert (box.project / "made").exists() and get_task("last").status == "succeeded"


async def test_a_turn_is_stopped_and_its_thread_is_compacted_and_taken_up_again(box, model):
    box.install("hub", model, context_window=16_000)
    model.script(Hang("Half a"), *(Say("word " * 1_700 + f"End {number}.") for number in range(3)))
    async with dashboard("chat", (120, 40)) as user:
        await say(user, "Remember the walrus")
        await user.see("Half a")
        await user.press("ctrl+q")
        await user.see("The chat is working")
        await user.press("n", "ctrl+c")
        await user.see("Stopped.", "Half a", "^r Compact")
        await user.press("ctrl+c")
        await user.see("to quit the app")
        user.app.clear_notifications()
        for number in range(3):
            await say(user, "More")
            await user.see(f"{number}.", "Compact")
            await user.until(
                lambda number=number: len(model.requests) > number + 1 and "Stop " not in user.text
            )
        await user.click("^r Compact")
        await user.see("manual")
    async with dashboard("chat", (120, 40)) as user:
        await user.click("New chat")
        await user.submit(thread=get_task("last").session_id)
        await user.see("manual", "End")
        await say(user, "What was it?")
        await user.until(lambda: "What was it?" in model.last.user_text)


async def test_a_message_shows_while_the_chat_starts_and_comes_back_if_that_fails(box, model, monkeypatch):
    del os.environ["LOCAL_KEY"]
    seen, run = threading.Event(), ChatSession._run
    monkeypatch.setattr(ChatSession, "_run", lambda chat: seen.wait(PATIENCE) and run(chat))
    async with dashboard("chat") as user:
        await say(user, "Precious words")
        await user.see("› Precious words")
        seen.set()
        await user.see("LOCAL_KEY")
        await user.until(lambda: user.app.screen.query_one("Composer").text == "Precious words")


async def test_subagents_are_opened_aborted_and_tick_their_todo(box, model):
    box.write("TODO.md", "- [ ] T1. Ship [b]it\n")
    gate = Wait()
    spawns = [
        Call("spawn", {"agent": "coder", "prompt": "T1: JOB-A", "description": "[/x] first"}),
        Call("spawn", {"agent": "coder", "prompt": "JOB-B", "description": "second"}),
    ]
    model.script(gate, Say("DONE: T1"), marker="JOB-A")
    model.script(Hang("Stuck here"), marker="JOB-B")
    model.script(spawns, Say("They are at it."), Say("Heard of one."), Say("Heard of both."))
    async with dashboard("chat", (120, 40)) as user:
        await user.click("^s Team settings")
        await user.click("Cap and budget")
        await user.submit(max_running="2")
        await user.see("max_running 2")
        await user.press("escape")
        await user.click("New chat")
        await user.submit(role="orchestrator")
        await user.see_no("Another chat")
        await say(user, "Lead")
        await user.see("They are at it.", "● coder#1", "● coder#2", "[/x] first", "○ T1 Ship [b]it")
        await user.press("ctrl+g", "down", "o")
        await user.see("Stuck here", "└ JOB-B")
        await user.press("f4")
        await user.click("x Abort")
        await user.see("– coder#2", "Heard of one.")
        gate.release()
        await user.see("✓ coder#1", "✓ T1 Ship", "Heard of both.")


async def test_sampling_changes_the_next_call_and_is_reset(box, model):
    async def temperature_of_a_turn(user, text):
        await user.press("escape")
        await user.see_no("Cap and budget")
        await say(user, text)
        await user.until(
            lambda: model.requests and text in model.last.user_text and "^r Compact" in user.text
        )
        return model.last.body.get("temperature")

    async def open_role(user):
        await user.click("^s Team settings")
        await user.click("default   ")

    async with dashboard("chat") as user:
        await open_role(user)
        await user.submit(temperature="9")
        await user.see("roles.default.temperature")
        await user.submit(temperature="0.25", chat_template_kwargs='{"enable_thinking": false}')
        await user.see("temperature 0.25")
        assert await temperature_of_a_turn(user, "First") == 0.25
        assert load_settings().roles["default"].chat_template_kwargs == {"enable_thinking": False}
        await open_role(user)
        await user.click("^r Reset all")
        await user.see_no("Reset all")
        await user.see("Cap and budget")
        assert await temperature_of_a_turn(user, "Second") is None
