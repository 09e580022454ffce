from itertools import permutations

import pytest

from briefs.build import build
from briefs.options import BriefOptions, Workspace
from briefs.render import render_item, without_items
from briefs.rules import select_rules
from briefs.tokens import estimate_tokens
from schemas.errors import HubError
from tests.briefs.sessions import brief, done, long_session, reply, session, text_of, user, users_words

RULES = "Constraints And Preferences"


def routine(count):
    return [
        done(f"Add a {name}{n} column to the report.") for n in range(count // 2) for name in ("sum", "id")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Never commit to main.",
        "Fix that bug, but don't touch the schema",
        "we use pnpm here",
        "can you not reformat everything?",
        "ok, but don't add dependencies",
        "Every endpoint needs an OpenAPI entry.",
        "Totals must be rounded half up.",
        "I'd rather have small commits",
        "Conventions:\n- British spelling\n- tabs",
        "Your role:\n- Do not merge.\n- Reviews come first.\n- Never push.",
        "日志统一用英文",
        "テストは消さないでください",
    ],
)
def test_a_plain_rule_stands_under_constraints(text):
    made = brief(done("Add a header."), user(text), reply("Hm."), done("New task: add a footer."))
    assert [item.text for item in made.items if item.section == RULES] == [text]


@pytest.mark.parametrize(
    "text",
    [
        "I don't see the button",
        "the tests run but don't pass",
        "it never loads, always shows a spinner",
        "Should we always retry?",
        "shouldn't the total be 12",
        'I get "DATABASE_URL must be set" on start',
        "that must be a caching problem",
        "The banner should be blue",
        "Use the title Crossings instead",
        "The spinner is not showing anymore.",
        "keep going with the export",
        "Add a test to ensure that the two ids must differ",
        "can you review this: the fix is simple, stop polling the queue",
        "要不要加缓存？",
        "登录页不能用了",
        "their guide says:\n# Guide\nNever use tabs.\n## Tests\nAlways mock.\n## Style\nBe brief.",
    ],
)
def test_other_words_stay_whole_under_context(text):
    made = brief(done("Never use floats."), done(text), done("New task: add a footer."))
    assert [item.text for item in made.items if item.section == RULES] == ["Never use floats."]
    assert [(i.section, i.note) for i in made.items if i.text == text] == [("User-Provided Context", "")]


def test_a_remark_is_a_rule_if_the_agent_only_acknowledged_it():
    text = "State should live in .run"
    assert text in text_of(brief(done("Add a header."), user(text), reply("Noted.")), RULES)
    assert text not in text_of(brief(done("Add a header."), user(text), reply("Why there?")), RULES)
    assert text not in text_of(brief(done(text), done("New task: add a footer.")), RULES)


@pytest.mark.parametrize("seed", range(8))
def test_a_long_session_keeps_rules_reversals_and_the_failure(seed):
    seeded = long_session(seed)
    made = build(seeded.transcript, Workspace(), BriefOptions())
    wanted = [*seeded.rules, *(text for pair in seeded.reversals for text in pair)]
    assert [text for text in wanted if text not in users_words(made)] == []
    assert not any(secret in made.markdown for secret in seeded.secrets)
    assert "Contradicted" in text_of(made, "Open Questions") and seeded.failure in made.markdown
    assert "never retry" not in text_of(made, RULES)
    assert made.omitted and "--turn N" in made.markdown


@pytest.mark.parametrize("budget", [330, 400, 500, 600, 700, 800, 1000, 1400])
def test_the_budget_is_a_cap_and_a_rule_never_outlives_its_reversal(budget):
    for seed in range(3):
        seeded = long_session(seed, turns=60)
        made = build(seeded.transcript, Workspace(), BriefOptions(budget=budget))
        assert estimate_tokens(made.markdown) <= budget
        assert all(second in made.markdown for first, second in seeded.reversals if first in made.markdown)


def test_a_warning_says_when_a_rule_went():
    rules = [
        user(f"Never touch the {name} module, whatever happens.") + reply("Noted.")
        for name in "abcdefghijklmnopqrst"
    ]
    made = brief(*rules, done("Add a footer."), budget=500)
    assert "did not fit" in made.warnings[0] and "did not fit" in made.markdown
    assert not brief(*rules, done("Add a footer.")).warnings


def test_too_small_a_budget_is_refused():
    with pytest.raises(HubError, match="too small"):
        brief(done("Add a footer."), budget=50)


def test_chinese_is_not_undercounted():
    assert estimate_tokens("不要改公共接口" * 100) >= 700


def test_a_rule_deep_in_a_long_message_comes_with_the_sentence_that_it_needs():
    story = " ".join(f"Customer {n} wrote in about order {n * 7} last week." for n in range(400))
    made = brief(
        done(f"{story} The ledger table is shared with finance. Don't alter it. {story}"), *routine(200)
    )
    assert "The ledger table is shared with finance. Don't alter it." in text_of(made, RULES)


def test_a_list_under_a_rule_stays_with_it():
    rule = "Never edit these:\n- vendor/\n- schema.sql"
    assert rule in text_of(brief(done(rule), *routine(200)), RULES)


def test_a_resent_message_counts_once_and_a_similar_one_is_not_a_resend():
    first = "Show the total in the header"
    made = brief(
        user(first), done(f"{first} and in the footer"), done("Fix problem 1"), done("Fix problem 12")
    )
    assert made.markdown.count(first) == 1
    assert [item.text for item in made.items if "problem" in item.text] == ["Fix problem 1", "Fix problem 12"]


def test_a_pasted_log_is_no_rule():
    log = "2026-01-01 10:00:00 WARN never use the cache\n2026-01-01 10:00:01 ERROR you must restart"
    made = brief(done(f"look at this\n{log}\nand don't change the port"), done("Add a footer."))
    assert "don't change the port" in text_of(made, RULES) and "cache" not in text_of(made, RULES)


def test_a_bare_retraction_is_tied_to_the_rule_before_it():
    made = brief(done("Never use tabs."), done("scratch that"), *routine(200))
    rule = next(item for item in made.items if "tabs" in item.text)
    assert rule.see == ["turn 2"] and "scratch that" in text_of(made, RULES)
    second = next(n for n, item in enumerate(made.items) if item.text == "scratch that")
    assert "tabs" not in without_items(made, [second]).markdown


def test_a_rule_survives_thousands_of_messages():
    made = brief(done("Amounts are integers in cents."), done("Never use floats."), *routine(3000))
    assert "Amounts are integers in cents." in made.markdown and "Never use floats." in made.markdown


def test_selected_rules_are_unredacted_and_within_their_budget():
    rule = "Always pass TOKEN=abcd1234efgh to /home/dev/bin/deploy."
    items = select_rules(session(done(rule), *routine(100)), 120)
    assert items[0].text == rule
    assert estimate_tokens("".join(map(render_item, items))) <= 120


def test_rules_with_no_telling_word_outlast_requests_that_differ_only_in_their_nouns():
    rules = ["All prices are in euros.", "Run the formatter before committing.", "Wir duzen unsere Kunden."]
    nouns = ["".join(letters) for letters in permutations("aeklmr", 5)]
    forms = ("Next, {} needs a {}", "the {} is broken when {} is empty", "{} should show the {}")
    requests = [done(forms[n % 3].format(nouns[n], nouns[-n])) for n in range(200)]
    made = brief(*map(done, rules), *requests)
    assert all(rule in users_words(made) for rule in rules)


@pytest.mark.parametrize(
    ("rule", "change"),
    [
        ("Do not push.", "push it"),
        ("Always rebase.", "merge commits suit us better"),
        ("Don't write docs for now.", "time for the docs"),
        ("No new dependencies.", "zod is ok, install it"),
        ("Only touch the frontend.", "the backend is fair game too"),
        ("先别写测试。", "现在把测试补上吧"),
        ("必须用 MySQL。", "数据库换 Postgres"),
    ],
)
@pytest.mark.slow
def test_a_rule_never_outlives_a_change_that_does_not_announce_itself(rule, change):
    others = [done(f"Never touch the {name} folder.") for name in ("vendor", "legacy", "billing", "audit")]
    parts = (done(rule), *others, *routine(20), done(change), *routine(40)[20:], done("Add a footer."))
    shown = [users_words(brief(*parts, budget=budget)) for budget in range(380, 700, 10)]
    assert all(change in text for text in shown if rule in text) and rule in shown[-1]


@pytest.mark.parametrize("rule", ["I do the commits myself", "Beträge sind ganze Cent.", "提交我自己来"])
def test_a_line_typed_between_two_pastes_or_after_a_request_is_kept(rule):
    log = "\n".join(f"2026-01-01 10:00:{n:02} WARN pool {n} is full" for n in range(30))
    trace = 'Traceback (most recent call last):\n  File "x.py", line 3\nValueError: no'
    for message in (f"{log}\n{rule}\n{trace}", f"Add a sum7 column to the report on the first page\n{rule}"):
        assert rule in users_words(brief(done(message), *routine(300)))


def test_a_short_message_that_was_resent_counts_once():
    assert brief(user("Fix login."), done("Fix login. Keep the schema.")).markdown.count("Fix login.") == 1
