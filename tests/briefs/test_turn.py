"""The turn that was cut off: what was said in it, its calls and their results."""

import pytest

from schemas.tools import Todo
from schemas.transcript import Entry
from tests.briefs.sessions import brief, call, done, edit, harness, reply, shell, text_of, user

SAID, WORK = "Assistant Interpretation", "Observed Work"
CAUSE = (
    "The cause is that the cursor sorts by a time that is not unique, so ties at a page's edge are skipped."
)


def test_a_finding_outlasts_narration_in_a_long_turn():
    steps = [reply(f"Now I read file {n}.") + call("read_file", paths=[f"f{n}.py"]) for n in range(120)]
    made = brief(user("Rows are lost."), reply(f"{CAUSE} {CAUSE}"), *steps, budget=1_000)
    assert CAUSE in text_of(made, SAID) and "file 119." in text_of(made, SAID)
    assert "file 5." not in made.markdown and "remarks of the unfinished turn" in made.markdown


def test_the_last_calls_stand_in_order_with_their_outcome():
    made = brief(
        user("Deploy."),
        edit("a.py", "failed"),
        shell("ssh stage-7 uptime", 0, "up 3 days"),
        shell("./bounce.sh", 127, "Exit code 127\nbash: ./bounce.sh: No such file"),
        call("execute", None, command="make deploy"),
    )
    assert next(item.text for item in made.items if item.section == WORK).split("\n")[1:] == [
        "edit_file `a.py` → failed",
        "$ ssh stage-7 uptime → ok",
        "  up 3 days",
        "$ ./bounce.sh → exit 127",
        "  bash: ./bounce.sh: No such file",
        "$ make deploy → no result: it may have run in part",
    ]


def test_of_a_long_result_the_failure_and_the_end_are_shown():
    noise = [f"compiling module number {n}" for n in range(200)]
    output = "\n".join([*noise[:100], "1) Cart", "adds tax once", *noise[100:], "done in 3 s"])
    work = text_of(brief(user("Go"), shell("./ci", 1, output)), WORK)
    assert "1) Cart\n  adds tax once" in work and "done in 3 s" in work and "number 50" not in work


def test_a_turn_that_was_stopped_and_retried_is_one_piece_of_work():
    stopped = (reply(CAUSE), shell("./migrate.sh", 1, "locked"), harness(kind="interrupt"))
    made = brief(user("Rows are lost."), *stopped, user("retry"), edit())
    assert made.markdown.count(CAUSE) == 1 and "./migrate.sh → exit 1" in made.markdown


def test_a_result_that_came_after_the_last_words_leaves_the_turn_open():
    run = shell("pytest", 1, "1 failed")
    assert "cut off" in brief(user("Go"), run[:1], reply("The run is under way."), run[1:]).opening


def test_after_a_finished_turn_the_reply_takes_the_place_of_the_calls():
    made = brief(user("Go"), call("read_file", paths=["tax.py"]), shell("./seed.sh --fast"), reply(CAUSE))
    assert CAUSE in text_of(made, SAID) and "tax.py" not in made.markdown
    assert "$ ./seed.sh --fast → ok" in text_of(made, WORK)


def test_a_subagents_report_is_a_models_view():
    made = brief(user("Go"), call("subagent", output=CAUSE, args={"description": "Find it"}), edit())
    assert CAUSE in text_of(made, SAID) and CAUSE not in text_of(made, provenance="observed")


def test_a_todo_list_has_its_details_and_says_how_old_it_is():
    created = call("write_todos", args={"subject": "Backfill", "description": "Rows before May only"})
    todos = [Entry(author="model", kind="todos", todos=[Todo(text="Backfill")])]
    said = text_of(brief(user("Migrate."), created, todos, edit(), edit()), SAID)
    assert "Backfill: Rows before May only" in said and "2 edits came after" in said


@pytest.mark.parametrize("heading", ["7. Pending Tasks:", "## Next Steps", "<task_state>", "これから"])
def test_a_request_that_only_a_summary_holds_stands_under_the_goal(heading):
    summary = (
        "".join(f"- file {n} was read and holds a layer\n" for n in range(400))
        + f"{heading}\n- Fix dark mode"
    )
    parts = (user("Add a tooltip."), edit(), reply(summary, kind="summary"), edit())
    assert "Fix dark mode" in text_of(brief(*parts, budget=900), "User Goal", "assistant_interpretation")
    assert "dark mode" not in text_of(brief(*parts, reply(), done("New task: a footer.")), "User Goal")


def test_pastes_are_shortened_before_any_typed_word_goes():
    log = "\n".join(f"2026-01-01 10:00:{n % 60:02} INFO worker {n} polled the queue" for n in range(300))
    pasted = [
        done(f"Look at run {name}:\n{log}\nIt stalls near {name}.") for name in ("alpha", "beta", "gamma")
    ]
    made = brief(*pasted, done("New task: add a footer."), budget=1_000)
    for name in ("alpha", "beta", "gamma"):
        assert f"Look at run {name}:" in made.markdown and f"It stalls near {name}." in made.markdown


def test_a_pasted_document_as_the_request_leaves_room_for_the_turn():
    parts = (f"## Part {n}\n\n" + f"Layer {n} hands its rows to the next one. " * 6 for n in range(60))
    remarks = [f"Finding {n}: {CAUSE} {CAUSE}" for n in range(10)]
    work = [reply(text) + edit(f"f{n}.py") for n, text in enumerate(remarks)]
    made = brief(user("Apply this guide:\n" + "\n\n".join(parts)), *work, budget=2_500)
    assert "Apply this guide:" in text_of(made, "User Goal") and "Layer 0" in text_of(made, "User Goal")
    assert [text for text in remarks if text not in made.markdown] == []


def test_a_file_that_the_shell_printed_does_not_push_out_a_result():
    read = shell("sed -n '1,80p' tax.py", 0, "raise ValueError: no rate\nreturn total")
    work = text_of(brief(user("Go"), shell("./probe", 0, "rate is 19"), read), WORK)
    assert "rate is 19" in work and "tax.py" in work and "return total" not in work


def test_each_pasted_log_shows_its_failure_before_any_grows_to_its_full_length():
    log = "\n".join(f"2026-01-01 10:00:{n:02} INFO worker {n} polled the queue" for n in range(60))
    error = "ERROR jobs.py:{}: cannot take the lock on the table of jobs, since another worker still holds it"
    failures = [error.format(n) for n in range(9)]
    pasted = [done("\n".join([log, *failures[n : n + 3], log])) for n in (0, 3, 6)]
    made = brief(*pasted, done("New task: a footer."), budget=3_000)
    assert [text for text in failures if text not in made.markdown] == []


@pytest.mark.parametrize("place", [20, 110, 150, 270])
def test_an_error_stays_wherever_it_stands_in_a_long_log(place):
    log = [f"2026-01-01 10:00:00 INFO worker {n} polled the queue" for n in range(300)]
    log[place] = "2026-01-01 10:00:21 ERROR queue.py:3: cannot take the lock"
    goal = text_of(brief(user("\n".join(["Look:", *log, "why?"])), edit(), budget=700), "User Goal")
    assert all(text in goal for text in ("Look:", log[place], "why?")) and goal.count("[…]") == 2
