"""Quitting and crashing lose nothing unasked, and give nothing away."""

import asyncio

import pytest

from hub.ui.dialogs import Field, Form
from hub.ui.threads import spawn
from schemas.errors import HubError
from tests.ui.driver import dashboard

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_quitting_asks_about_a_changed_brief_until_that_version_is_copied(box):
    async def refuses_to_quit(key):
        await user.press(key)
        await user.see("Quit?", "Your changes to the brief")
        await user.press("n")

    async def drop():
        before = review.brief
        await user.press("d")
        await user.until(lambda: review.brief is not before and not review.jobs and review.focused)

    async with dashboard("sessions") as user:
        await user.click("x Example")
        await user.see("d Drop item")
        review = user.app.screen
        await drop()
        await refuses_to_quit("ctrl+c")
        await user.press("escape")
        await user.see("Leave the brief?")
        await refuses_to_quit("ctrl+q")
        await user.press("n")
        await drop()
        await user.press("c")
        await user.until(lambda: not review.unsent)
        await user.press("u")
        await user.until(lambda: review.unsent)
        await user.press("u")
        await user.until(lambda: not review.unsent)
        await user.press("ctrl+q")
        assert user.app.return_code == 0


async def test_a_form_that_ends_behind_the_question_closes_itself_and_not_the_question(box):
    done = asyncio.Event()
    async with dashboard("chat") as user:
        await user.see("Send")
        await user.press("x", "f3")
        user.app.push_screen(Form("Slow", [Field("name", "Name")], lambda _: done.wait(), button="Go"))
        await user.submit(name="typed")
        await user.press("ctrl+q")
        await user.see("Your message in the chat", "What you typed in the form")
        done.set()
        await user.pilot.pause()
        await user.click("n No")
        await user.until(lambda: len(user.app.screen_stack) == 1)
        await user.press("ctrl+q")
        await user.see("Quit?")
        await user.press("ctrl+q")
        assert user.app.return_code == 0


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (KeyError("ghp_" + "a1B2c3D4e5" * 4), "error: aahub hit a bug: KeyError"),
        (HubError("It broke.", recovery="Mend it."), "error: It broke.\nMend it."),
    ],
)
async def test_a_crash_is_a_message_without_a_traceback_or_secrets(error, said, capfd):
    async def crash():
        raise error

    with pytest.raises(Exception, match="Worker raised"):
        async with dashboard("schedules") as user:
            spawn(user.app, crash)
            await user.app._exception_event.wait()
    printed = capfd.readouterr().err
    assert said in printed and "a1B2" not in printed and "Traceback" not in printed
    assert user.app.return_code == 1
