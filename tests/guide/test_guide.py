"""The day of docs/guide.md, played from that page with the real CLIs."""

import re
from pathlib import Path

import pytest

from tests.guide import shop
from tests.guide.reader import Reader, pattern_of

GUIDE = Path(__file__).parents[2] / "docs/guide.md"


@pytest.mark.real_cli
def test_the_day_goes_as_the_guide_shows(sandbox, model):
    shop.open_shop(sandbox, model)
    quota = shop.morning(model)
    reader = Reader(sandbox, GUIDE.read_text(encoding="utf-8"))
    reader.follow(through="Codex has room")
    reader.quit("/exit")
    reader.follow(through="Hooks need review")
    reader.choose("2")
    reader.follow(through="Both tests pass")
    assert "It must be divided." in model.last.user_text
    reader.quit("/quit")

    shop.reset(sandbox, quota)
    shop.afternoon(model)
    reader.follow(through="tasks accept")
    assert not reader.blocks
    assert sandbox.read("uv.lock") == shop.FILES["uv.lock"] and not sandbox.git("status", "--short")
    assert sandbox.git("show", "HEAD:shop/discount.py") == shop.DISCOUNT_HALF_UP


@pytest.mark.parametrize(
    ("screen", "fits"),
    [
        ("Kept as 99ffee00, 2m ago\nany\nlines\n  the end\n", True),
        ("Kept as 99ffee00, just now\nthe end\n", True),
        ("Saved as 99ffee00, 2m ago\nthe end\n", False),
        ("Kept as 99ffee00, 2m ago, and more\nthe end\n", False),
        ("Kept as 99ffee00, 2m ago\nnot the end\n", False),
    ],
)
def test_only_ids_times_and_cuts_may_differ(screen, fits):
    assert bool(re.fullmatch(pattern_of("Kept as 0514981f, 6s ago\n…\nthe end\n"), screen)) == fits
