import os

import pytest

from hub.config.settings import load_settings
from tests.sessions.test_unknown_stores import STEMS, put
from tests.ui.driver import dashboard

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_each_empty_screen_says_what_to_do_and_a_click_reaches_it(sandbox, inside):
    inside()
    async with dashboard("agents") as user:
        await user.see("No agent can be used yet", "Reason", "Impact", "Recovery")
        for tab, advice in {
            "2 Sessions": "Press x to see the brief of an example",
            "3 Tasks": "Press + to give one to an agent",
            "4 Chat": "aahub config set",
            "5 Schedules": "Press + to start a task at a time",
        }.items():
            await user.click(tab)
            await user.until(lambda advice=advice: advice in " ".join(user.text.split()), advice)
        await user.click("? Help")
        await user.see("Go to a screen")


@pytest.mark.real_cli
async def test_a_card_is_switched_given_a_binary_and_made_the_default(box, model):
    box.install("codex", model)
    moved = (box.bin / "codex").rename(box.root / "codex")
    os.environ.update(box.env)
    async with dashboard("agents", (130, 40)) as user:
        await user.see("`codex` was not found")
        await user.press("right", "d")
        await user.see("Codex is blocked, so it cannot be the default")
        await user.press("b")
        await user.submit(path="/nowhere/[b]codex")
        await user.see("/nowhere/[b]codex` is not a program")
        await user.submit(path=str(moved))
        await user.see("server, json-stream")
        await user.click("d Default")
        await user.until(lambda: load_settings().default_agent == "codex")
        await user.pilot.click(user.app.focused.query_one("Switch"))
        await user.see("You disabled it")
        await user.press("space")
        await user.see("selected (default)")
        await user.press("c")
        await user.until(lambda: "codex" in user.app.clipboard)
        assert str(box.root) not in user.app.clipboard


async def test_the_diagnostics_tell_of_unreadable_sessions_as_doctor_does(sandbox, inside):
    inside()
    put(sandbox.home / f"{STEMS['codex']}.jsonl")
    async with dashboard("agents") as user:
        await user.see("No agent can be used yet")
        await user.press("c")
        await user.until(lambda: user.app.clipboard)
        assert "Some sessions of codex cannot be read" in user.app.clipboard


async def test_a_hanging_probe_freezes_nothing(box):
    box.program("codex", f"touch {box.root}/probed; while [ ! -e {box.root}/go ]; do sleep 0.1; done")
    async with dashboard("agents") as user:
        await user.until((box.root / "probed").exists)
        await user.press("3")
        await user.see("No task yet")
        await user.press("1")
        await user.see("Looking for agents")
        (box.root / "go").touch()
        await user.see("Claude Code")


async def test_broken_settings_are_named_and_the_screen_recovers(box):
    config = box.aahub_home / "config.toml"
    good = config.read_text(encoding="utf-8")
    config.write_text("[[[", encoding="utf-8")
    async with dashboard("agents") as user:
        await user.until(
            lambda: user.app.screen.query("#problem") and user.app.screen.note("problem").display
        )
        config.write_text(good, encoding="utf-8")
        await user.press("r")
        await user.see("Claude Code")
        assert not user.app.screen.note("problem").display
