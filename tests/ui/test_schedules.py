import pytest

from hub.schedules.manage import add_schedule, list_schedules, plan_of
from hub.schedules.plan import ScheduleDraft
from schemas.policy import Rule
from schemas.schedule import Timing
from schemas.task import PromptPart, TaskSpec
from tests.ui.driver import HOSTILE, HOSTILE_SHOWN, dashboard

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_a_schedule_is_added_run_switched_and_removed(box, model, threaded):
    async with dashboard("schedules") as user:
        await user.click("+ New")
        await user.submit(prompt=HOSTILE, time="teatime")
        await user.see("teatime", "Save")
        await user.until(lambda: "Working" not in user.text and user.app.screen.query_one("#refusal").display)
        await user.submit(kind="weekly", time="mon@9am")
        await user.see(HOSTILE_SHOWN, "weekly mon@09:00", "not run yet", "Nothing is running the schedules")
        await user.see_no("Next field")
        await user.click("r Run now")
        await user.click("t Last task")
        await user.see("✓ succeeded")
        await user.press("5", "space")
        await user.see("· off")
        assert not list_schedules()[0].enabled
        await user.press("x")
        await user.click("y Yes")
        await user.see("No schedules yet")
    assert "[red]x" in model.last.user_text


async def test_a_watched_command_is_saved_only_once_it_is_confirmed(box):
    async with dashboard("schedules") as user:
        await user.click("w New watch")
        await user.submit(
            prompt="Look", watch="command", target="cat README.md", compare="regex", select="P.*"
        )
        await user.see("Run it at every check?", "cat README.md")
        await user.press("n")
        await user.see("The command was not confirmed")
        assert list_schedules() == []
        await user.submit()
        await user.click("y Yes")
        await user.see("command cat README.md, by regex P.*")


async def test_an_edit_keeps_what_the_form_has_no_field_for(box):
    brief, rule = PromptPart("harness", "A brief"), Rule(tool="execute", match="rm *", decision="deny")
    spec = TaskSpec(
        prompt=[brief, PromptPart("human", "Old")], cwd=".", access="read", rules=[rule], check="true"
    )
    added = add_schedule(
        ScheduleDraft(spec=spec, timing=Timing("every", "1h"), max_per_day=3, zone="Asia/Tokyo")
    )
    async with dashboard("schedules", (120, 40)) as user:
        await user.click("e Edit")
        await user.submit(prompt="New")
        await user.see("edited")
    plan = plan_of(added.id)
    assert plan.spec.prompt == [brief, PromptPart("human", "New")] and rule in plan.spec.rules
    assert (plan.spec.check, plan.max_per_day, plan.zone) == ("true", 3, "Asia/Tokyo")
