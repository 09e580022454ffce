"""The goal and its state, as work moves between agents."""

from pathlib import Path

import pytest

from briefs.parse import parse
from tests.briefs.sessions import brief, done, edit, harness, reply, shell, text_of, user
from tests.support import Quota, Say, Write

GOAL = "User Goal"
CUT_OFF = (user("Add key rotation."), edit("keys.py"), harness("Limit", kind="error", error_class="quota"))
SAVED = Path(__file__).parents[1] / "fixtures/release-0.1.0/project/brief.md"


def goals(made):
    return [(i.text, i.unfinished) for i in made.items if i.section == GOAL and i.provenance == "user_facts"]


def in_codex(**options):
    told = (harness(brief(*CUT_OFF).markdown), done("write the tests", "test_keys.py"))
    return brief(*told, agent="codex", id="second", **options)


def test_an_unfinished_goal_survives_a_side_job_and_every_later_hop():
    made = in_codex()
    for hop in range(3):
        assert goals(made) == [("Add key rotation.", True), ("write the tests", False)]
        assert "marked unfinished" in text_of(made, "Suggested Next Step")
        made = brief(user(made.markdown), reply("Read it."), id=f"hop{hop}")


@pytest.mark.parametrize("since", [[], ["Fix the login page.", "Bump the version number."]])
def test_it_survives_going_back_and_moving_on(since):
    news = user(in_codex(known_to=("claude-code:first",)).markdown)
    made = brief(*CUT_OFF, news, reply("I see the tests."), *(done(text, text[:3]) for text in since))
    assert goals(made)[0] == ("Add key rotation.", True) and "istory" not in made.markdown
    assert goals(brief(harness(made.markdown), id="third"))[0] == ("Add key rotation.", True)


def test_work_that_the_next_agent_did_to_its_end_is_no_longer_unfinished():
    handed = harness(brief(*CUT_OFF).markdown)
    assert goals(brief(handed, reply("I have read it."), id="b")) == [("Add key rotation.", True)]
    assert goals(brief(handed, edit(), reply(), id="b")) == [("Add key rotation.", False)]


@pytest.mark.parametrize("options", [{}, {"goal": "Write the docs."}])
def test_a_goal_that_the_user_put_aside_keeps_its_mark_under_context(options):
    made = brief(user(in_codex().markdown), reply(), done("New task: a dark theme."), id="c", **options)
    [item] = [item for item in made.items if "rotation" in item.text]
    assert item.unfinished and item.section == "User-Provided Context"


def test_a_picked_answer_does_not_become_the_request_a_hop_later():
    first = brief(user("Add a cache."), user("On disk", kind="answer", in_reply_to="Where?"), edit())
    made = brief(harness(first.markdown), id="b")
    assert [item.text for item in made.items if item.why == "latest request"] == ["Add a cache."]
    assert "Where?" in text_of(made, GOAL) and "On disk" in text_of(made, GOAL)


def test_an_earlier_failure_and_its_claim_are_carried_until_the_check_runs_again():
    first = brief(user("Fix the sum."), shell("pytest", 1, "FAILED test_sum"), reply("All tests pass."))
    carried = brief(harness(first.markdown), edit(), id="b").markdown
    assert "test_sum" in carried and "Contradicted" in carried
    mended = brief(harness(first.markdown), edit(), shell("pytest"), reply(), id="b").markdown
    assert "test_sum" not in mended and "Contradicted" not in mended


def test_a_brief_of_version_0_1_is_an_earlier_hop_without_its_verdicts():
    old = SAVED.read_text(encoding="utf-8").replace("; the assistant has replied", ", not finished")
    history = "- [user_facts, turn 0] History: finished.\n  > Prices are in euros.\n"
    claim = "- [unverified_assumption, turn 2] Never run: the session records no test command.\n  > Green.\n"
    old = old.replace("Context\n", f"Context\n{history}").replace("Questions\n", f"Questions\n{claim}")
    assert len(parse(old).items) == 13
    made = brief(user(f"{old.rstrip()} Now write the tests."), reply(), id="b")
    assert goals(made) == [("Add a CSV export. […] 导出要快。", True), ("Now write the tests.", False)]
    assert "Never change the schema." in text_of(made, "Constraints And Preferences")
    assert "Prices are in euros." in made.markdown and "`export.py`" in made.markdown
    assert "History" not in made.markdown and "Never run" not in made.markdown


@pytest.mark.real_cli
def test_the_goal_survives_real_agents_there_and_back(sandbox, model):
    for agent in ("claude-code", "codex"):
        sandbox.install(agent, model)
    flags = ("--access", "full", "--yes", "--json")
    started = Write(sandbox.project / "keys.py", "1\n")
    model.script(started, lambda request: Quota(), api="anthropic")
    model.script(
        Write(sandbox.project / "t.py", "1\n"), Say("The tests are written."), api="openai-responses"
    )
    first = sandbox.aahub("run", "Add key rotation", "--agent", "claude-code", *flags).json
    second = (
        sandbox.aahub("run", "write the tests", "--from", first["id"], "--agent", "codex", *flags).ok().json
    )
    third = sandbox.aahub("run", "--from", second["id"], "--agent", "claude-code", *flags).ok().json
    for ref in (second["id"], third["id"], "claude-code"):
        made = parse(sandbox.aahub("brief", ref).ok().stdout)
        assert goals(made) == [("Add key rotation", True), ("write the tests", False)], made.markdown
    for stored in (sandbox.home / ".claude").rglob(f"{third['session_id']}.jsonl"):
        stored.unlink()
    made = sandbox.aahub("brief", third["id"], "--json").ok().json
    assert "no longer stored" in made["warnings"][0] and "no longer stored" in made["markdown"]
