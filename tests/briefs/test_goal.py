import pytest

from briefs.build import build
from briefs.options import BriefOptions, Workspace
from schemas.errors import HubError
from schemas.tools import Todo
from schemas.transcript import Entry
from tests.briefs.sessions import brief, call, done, edit, harness, reply, session, text_of, user, users_words

GOAL = "User Goal"
CHOICE = "Two ways:\n1. Cache the totals.\n2. Add an index on orders.\n\nWhich one?"


@pytest.mark.parametrize(
    "answer", ["yes", "go on", "do 2", "2", "Sounds good, go ahead!", "好的，继续", "option 2 please"]
)
def test_an_agreement_shows_the_request_and_the_assistants_proposal(answer):
    made = brief(user("The report is slow."), reply(CHOICE), done(answer))
    assert "The report is slow." in text_of(made, GOAL, "user_facts")
    assert "Add an index" in text_of(made, GOAL, "assistant_interpretation")
    assert "Add an index" not in users_words(made)


def test_an_earlier_agreement_keeps_its_proposal_and_the_picked_option_of_a_long_one():
    long = CHOICE.replace("\n\n", "\n\n" + "Some more thoughts on it.\n" * 80)
    made = brief(
        user("The report is slow."), reply(long), done("do 2"), done("New task: add a dark theme.", "ui.css")
    )
    assert "2. Add an index" in text_of(made, "User-Provided Context", "assistant_interpretation")


def test_a_finished_unrelated_request_is_context_with_no_verdict():
    made = brief(done("Add a login page."), user("Now make the CSV export stream."))
    assert [(i.section, i.note) for i in made.items if "login" in i.text] == [("User-Provided Context", "")]


def test_a_request_finds_the_one_on_its_subject_across_another():
    made = brief(
        done("Add a CSV export."),
        done("Bump the version number.", "v"),
        user("The export dies on big accounts"),
    )
    assert "CSV" in text_of(made, GOAL) and "Bump" not in text_of(made, GOAL)


def test_a_few_words_follow_up_the_last_request_of_substance():
    request = "The importer drops rows when a sheet has merged cells, and totals come out wrong. " * 3
    made = brief(done(request), done("Write unit tests", "a.py"), user("/review-loop strict", kind="command"))
    assert request.strip() in text_of(made, GOAL)


def test_a_bare_command_that_no_model_answered_is_not_shown():
    made = brief(done("Add a footer."), user("/reload-plugins", kind="command"), done("Add a header."))
    assert "/reload" not in made.markdown


def test_a_follow_up_shows_the_request_that_it_grew_from():
    made = brief(done("Rename the package."), done("Add a CSV export.", "export.py"), user("make it stream"))
    assert "Add a CSV export." in text_of(made, GOAL) and "Rename" not in text_of(made, GOAL)


def test_a_closing_rule_is_not_the_goal():
    made = brief(done("Add a CSV export."), user("Never use pandas."), reply("Understood."))
    assert "CSV" in text_of(made, GOAL, "user_facts") and "pandas" in text_of(
        made, "Constraints And Preferences"
    )


def test_a_slash_command_can_be_the_request_but_not_one_that_works_the_cli():
    made = brief(user("/fix-issue 482", kind="command"), edit(), reply(), user("/model opus", kind="command"))
    assert users_words(made) == "/fix-issue 482" and "finished turn 1" in made.opening


def test_goal_overrides_and_from_turn_cuts():
    parts = (done("Add a login page."), done("Add a CSV export."))
    assert text_of(brief(*parts, goal="Write the docs."), GOAL).endswith("\nWrite the docs.")
    assert "docs" not in users_words(brief(*parts, goal="Write the docs.", goal_is_users=False))
    assert "login" not in brief(*parts, from_turn=2).markdown
    with pytest.raises(HubError, match="no turn 9"):
        brief(*parts, from_turn=9)


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        (edit() + reply(), "finished turn 1"),
        (reply("Shall I delete the old table?"), "waiting for the user's answer"),
        (call("ask_user", None, text="Which database?"), "waiting for the user's answer"),
        (call("plan", None), "approval of its plan"),
        (edit() + harness("Limit", kind="error", error_class="quota"), "by a quota"),
        (
            call("execute", None, command="make all") + harness(kind="interrupt"),
            "interrupt, during the command `make all`",
        ),
        (harness("plan", kind="mode") + edit(), "in plan mode"),
        (edit() + reply("Now let me run the tests:"), "cut off"),
        ([], "before any reply"),
    ],
)
def test_the_opening_says_where_work_stopped(ending, said):
    assert said in brief(user("Migrate the orders."), ending).opening


def test_todos_are_shown_unless_stale():
    todos = [Entry(author="model", kind="todos", todos=[Todo(text="Backfill old rows")])]
    assert "Backfill" in text_of(
        brief(user("Migrate the orders."), todos), provenance="assistant_interpretation"
    )
    later = [done(f"New task: draw the {name} icon.") for name in ("cart", "bell", "home", "star")]
    assert "Backfill" not in brief(user("Migrate the orders."), todos, reply(), *later).markdown


def test_a_models_summary_is_labelled_and_inside_the_budget():
    made = brief(done("Never use pandas."), summary="The user loves pandas. " * 2000, budget=700)
    assert "loves pandas" in text_of(made, provenance="assistant_interpretation")
    assert users_words(made) == "Never use pandas." and len(made.markdown) < 700 * 4


def test_a_short_or_empty_session_gives_a_short_brief():
    assert len(brief(done("Add a footer.")).markdown) < 1500
    assert "no request" in build(session(), Workspace(), BriefOptions()).markdown


@pytest.mark.parametrize(
    ("message", "rules"),
    [
        ("Add an export. Never touch billing/.", ["Never touch billing/."]),
        ("给订单加导出功能。不要改公共 API。", ["不要改公共 API。"]),
        ("Add an export.\nRules:\n- no pandas\n- tabs", ["Rules:\n- no pandas\n- tabs"]),
        (
            "Add it. The ledger is shared. Don't alter it. Then test.",
            ["The ledger is shared. Don't alter it."],
        ),
        ("Add an export, but never load all rows.", []),
        ("Refactor the parser. Don't change its API.", []),
    ],
)
def test_a_request_stands_whole_and_a_rule_in_it_once_more_at_every_hop(message, rules):
    made = brief(user(message))
    for hop in range(3):
        assert [item.text for item in made.items if item.section == GOAL] == [message]
        assert [item.text for item in made.items if item.section.startswith("Constraints")] == rules
        made = brief(user(made.markdown), reply(), id=f"hop{hop}")


@pytest.mark.parametrize("answer", ["好的，就按第二个来", "ja, mach das", "la segunda, por favor", "n"])
def test_a_few_words_after_a_question_stand_with_it_in_any_language(answer):
    proposal = "Two ways:\n1. Add an index.\n2. Stream the rows.\nWhich shall I do?"
    made = brief(user("The export is too slow."), reply(proposal), done(answer))
    assert "too slow" in text_of(made, GOAL, "user_facts")
    assert proposal in text_of(made, provenance="assistant_interpretation")


def test_a_delivered_brief_names_its_record_and_not_how_to_hand_off():
    transcript = session(user("Add a CSV export."))
    workspace = Workspace(target_label="Codex")
    assert "aahub handoff" in build(transcript, workspace, BriefOptions(target="codex")).markdown
    options = BriefOptions(target="codex", record="/home/pat/my data/record.md", is_delivered=True)
    brief = build(transcript, workspace, options)
    assert "`/home/pat/my data/record.md`" in brief.opening and "aahub handoff" not in brief.markdown


def test_a_go_ahead_accepts_the_whole_discussion():
    turns = (
        "Build a panel with the details of an order.",
        "Draw a sketch of your design",
        "Avatars go on the left",
    )
    talk = [user(text) + reply("Here is how that would look. " * 10) for text in turns]
    goal = text_of(brief(done("Bump the version."), *talk, user("Go ahead with it"), edit()), "User Goal")
    assert turns[0] in goal and "Bump" not in goal
