import pytest

from hub.sessions.brief_files import load_brief
from hub.tasks.control import list_tasks
from tests.sessions.records import assistant
from tests.sessions.records import user as said
from tests.ui.driver import HOSTILE, HOSTILE_SHOWN, dashboard
from tests.ui.stored import store_session

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SECRET = "ghp_" + "a1B2c3D4e5" * 4


async def test_sessions_are_searched_and_previewed_as_text(box):
    store_session(box, "1", said("Fix the parser"), assistant("It was a walrus."))
    store_session(box, "2", said(HOSTILE), assistant(f"The token is {SECRET}"))
    store_session(box, "3", said("Work of another project"), cwd=box.home)
    async with dashboard("sessions") as user:
        await user.see("Sessions (2)", "The token is")
        assert user.text.count(HOSTILE_SHOWN) == 2 and SECRET not in user.text and "\x1b" not in user.text
        await user.click("Fix the parser")
        await user.see("It was a walrus.")
        await user.press("a")
        await user.see("Sessions (3)", "Work of another project")
        await user.press("slash", *"walrus")
        await user.see("Sessions (1)", "Fix the parser")
        await user.press(*"[/xq]")
        await user.see("No session mentions “walrus[/xq]”")
        await user.press("ctrl+u")
        await user.see("Sessions (3)")
        await user.click("Work of another project  ~", times=2)
        await user.see("Brief of Work of another project")


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
async def test_a_search_opens_on_the_match_however_deep_it_lies(box, size):
    talk = [each for n in range(1, 200) for each in (said(f"Step {n}."), assistant(f"Did step {n}."))]
    talk[41] = assistant("Filler.\n" * 90 + "The signer retried forever.\n" + "Filler.\n" * 90)
    store_session(box, "1", *talk)
    store_session(box, "2", said("Add a footer"), assistant("Done."))
    async with dashboard("sessions", size) as user:
        await user.see("Sessions (2)")
        await user.press("slash", *"retry signer", "enter")
        await user.see("Sessions (1)", "Match in turn 21: model", "signer retried", "From turn 21 of 199")
        await user.see("Step 21.", "r Resume")


async def test_resume_asks_about_a_lost_folder_and_explains_what_it_cannot_open(box):
    store_session(box, "1", said("Work in a lost folder"), cwd=box.project / "gone")
    async with dashboard("sessions") as user:
        await user.see("Sessions (1)")
        await user.press("r")
        await user.see("Go on?", "gone")
        await user.press("n")
        await user.see("nothing was opened")
        await user.press("r")
        await user.see("Go on?")
        await user.press("y")
        await user.see("Claude Code")


async def test_a_dropped_item_stays_out_through_a_new_target_the_copy_the_file_and_the_run(
    box, model, threaded
):
    store_session(
        box, "1", said("Add an export"), said("Never touch zebra.py."), assistant("Done."), said(HOSTILE)
    )
    async with dashboard("sessions", (100, 50)) as user:
        await user.see("Sessions (1)", "b Brief")
        await user.press("b")
        await user.see("you said", "● user_facts", "? unverified_assumption", "tokens", HOSTILE_SHOWN)
        review = user.app.screen
        await user.click("zebra")
        await user.see("The record goes along")
        await user.press("d")
        await user.see_no("zebra")
        await user.see("The record is withheld. It still holds what you took out")
        await user.press("w")
        await user.see("The record goes along")
        await user.press("u")
        await user.click("zebra")
        await user.click("d Drop item")
        await user.see_no("zebra")
        for label in ("Gemini CLI", review.target.label):
            await user.press("t")
            await user.see("Who takes it over?")
            await user.click(f"  {label:<20}", offset=2)
            await user.see(f"claude-code → {label}")
            assert review.brief.markdown.count("To continue in") == 1
            assert f"To continue in {label}" in review.brief.markdown
        await user.press("escape")
        await user.see("Leave the brief?")
        await user.press("n", "c")
        await user.until(lambda: user.app.clipboard)
        box.write("brief.md", "mine")
        await user.press("x")
        await user.submit()
        await user.see("Replace the file?")
        await user.press("y")
        await user.until(lambda: user.app.screen is review)
        assert load_brief(box.project / "brief.md", strict=True).markdown == user.app.clipboard
        await user.press("r")
        await user.submit(prompt="Go on", access="read")
        await user.see("✓ succeeded")
    assert "Go on" in model.last.user_text and "[red]x[/nope]" in model.last.user_text
    assert "zebra" not in model.last.text + user.app.clipboard
    assert "record.md" not in model.last.text + user.app.clipboard
    assert list_tasks()[0].access == "read"


async def test_the_example_shows_its_warnings_and_goes_on_in_the_chat(box, model):
    async with dashboard("sessions") as user:
        await user.click("x Example")
        await user.see("! Secrets were redacted", "h Hand off")
        await user.press("h")
        await user.see("gets the brief with your first")
        await user.press(*"go", "enter")
        await user.see("Done.")
    assert "agent-task-brief" in model.last.text
