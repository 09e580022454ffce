"""Stored sessions: small made-up ones for each kind of fault, and public ones where they are present."""

import json
from collections import Counter
from pathlib import Path

import pytest

from benchmarks import takeover
from briefs.options import DEFAULT_BUDGET, BriefOptions
from briefs.parse import parse
from briefs.tokens import estimate_tokens
from hub.sessions.briefing import make_brief
from tests.briefs.sessions import text_of, users_words

FAULTS = Path(__file__).with_name("faults")


@pytest.mark.parametrize("budget", [DEFAULT_BUDGET, 1_200])
@pytest.mark.parametrize(
    "case", json.loads((FAULTS / "expected.json").read_text(encoding="utf-8")), ids=lambda case: case["file"]
)
def test_a_known_kind_of_fault_is_gone(case, budget):
    made = make_brief(case["file"], FAULTS, BriefOptions(budget=budget))
    assert [text for text in case.get("has", ()) if text not in made.markdown] == [], case["right"]
    assert [text for text in case.get("lacks", ()) if text in made.markdown] == [], case["right"]
    assert [text for text in case.get("goal", ()) if text not in text_of(made, "User Goal")] == []
    assert not case.get("not_rules") or not text_of(made, "Constraints And Preferences")


def test_whole_sessions_keep_the_users_words_and_give_them_no_others(samples):
    for name, expected in json.loads((samples / "expected.json").read_text(encoding="utf-8")).items():
        made = make_brief(str(samples / name), samples)
        assert [text for text in expected["human"] if text not in users_words(made)] == []
        assert [text for text in expected["not_human"] if text in users_words(made)] == []
        assert estimate_tokens(made.markdown) <= DEFAULT_BUDGET and "Contradicted" not in made.markdown
        assert "/Users/" not in made.markdown and "/home/" not in made.markdown
        assert parse(made.markdown).items == made.items, name


@pytest.mark.slow
def test_cut_sessions_meet_the_targets_and_do_not_with_the_selection_off(samples):
    cases = list(takeover.cases())
    for budget in (DEFAULT_BUDGET, takeover.TIGHT_BUDGET):
        scores = [takeover.score(case, budget) for case in cases]
        assert [row for row in takeover.rows(scores, budget) if not row.met] == []
        total = sum(scores, Counter())
        assert total["needed_unranked"] < 0.8 * total["needed_kept"]
