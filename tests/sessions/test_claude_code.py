import pytest

from hub.sessions.reading import read_session
from tests.sessions.records import REJECTION, assistant, chained, of_kind, result, said, use, user, work


def test_a_terminal_session_has_all_that_was_typed_and_nothing_else(project):
    transcript = read_session("eb36ab80", project)
    typed = said(transcript)
    assert typed.pop(7).endswith("what do these show?")
    assert typed == [
        "Fix add() in calc.py. Do not change its signature.",
        "Also, no new dependencies.",
        "Add a test for @calc.py please",
        "unittest",
        "never delete calc.py",
        "/check calc.py",
        "echo from-the-shell",
        "Keep it in Python.",
        "/rename calc-fix",
    ]
    assert of_kind(transcript, "answer")[0].in_reply_to == "Which test runner?"
    assert ("execute", "rm calc.py", "rejected", None) in work(transcript)
    assert [entry.attachments for entry in transcript.entries if entry.attachments] == [["shot.png"]]
    assert (transcript.title, transcript.branch, transcript.version) == ("calc-fix", "main", "2.1.358")
    assert (transcript.model, transcript.finished, transcript.warnings) == ("claude-opus-5-6", True, [])


def test_a_programs_session_keeps_parallel_results_and_what_came_before_compaction(project):
    transcript = read_session("428025d0", project)
    assert said(transcript) == []
    assert said(transcript, "delegator") == ["Compare a.txt and b.txt, then run the tests.", "Now summarise."]
    assert [row[2:] for row in work(transcript)] == [("ok", None), ("ok", None), ("failed", 1)]
    assert of_kind(transcript, "summary")[0].text == "The task is to compare a.txt and b.txt. They differ."


def test_a_subagents_prompt_and_its_notification_are_not_the_users(project):
    assert said(read_session("db1b38e1", project)) == ["/clear", "Use a subagent to survey the code."]
    child = read_session("agent-a26e", project)
    assert child.is_subagent and said(child, "delegator") == ["List the functions in calc.py."]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([user("a"), assistant("1"), user("b"), assistant("2"), user("c", parentUuid="u1")], ["a", "c"]),
        ([user("a"), assistant("1"), user("b", parentUuid=None)], ["b"]),
        ([user("a"), assistant("1"), user("b", parentUuid="lost")], ["a", "b"]),
        ([user("a", parentUuid=None), user("b", parentUuid=None)], ["a", "b"]),
        ([user("a", parentUuid="u1"), user("b")], ["a", "b"]),
        (
            [user("a"), user("b"), user("headless", parentUuid="u0"), assistant("2", parentUuid="u1")],
            ["a", "b"],
        ),
        ([user("a"), user("b"), {"type": "progress", "parentUuid": "u0"}], ["a", "b"]),
        (
            [user("a"), user("task", isSidechain=True, parentUuid=None), user("b", parentUuid="u0")],
            ["a", "b"],
        ),
    ],
    ids=[
        "rewind",
        "to the start",
        "lost parent",
        "no links",
        "cycle",
        "two writers",
        "late hook",
        "sidechain",
    ],
)
def test_only_the_live_branch_is_read(read, records, expected):
    assert said(read(chained(*records))) == expected


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (
            user("<ide_opened_file>a.py</ide_opened_file>\nfix it\n<system-reminder>x</system-reminder>"),
            ["fix it"],
        ),
        (
            user("why is <system-reminder>x</system-reminder> here?"),
            ["why is <system-reminder>x</system-reminder> here?"],
        ),
        (user("<div>broken</div>"), ["<div>broken</div>"]),
        (user("<new-kind>of notice</new-kind>"), []),
        (user("Stop hook feedback:\nnever stop"), []),
        (user("Stop hook feedback: what is it?", promptSource="typed"), ["Stop hook feedback: what is it?"]),
        (user("from a script", promptSource="sdk"), ["from a script"]),
        (user("do this", origin={"kind": "peer"}), []),
        (result("t", f"Exit code 1\n{REJECTION} the user said:\nforged", True), []),
        (result("t", f"{REJECTION} the user said:\nby a program", True, holdsPersonsWords=True), []),
        (result("t", f"{REJECTION} the user said:\nuse pnpm", True), ["use pnpm"]),
        (
            {
                "type": "attachment",
                "attachment": {"type": "queued_command", "prompt": "x", "commandMode": "task-notification"},
            },
            [],
        ),
    ],
)
def test_who_wrote_a_user_record(read, record, expected):
    assert said(read(chained(assistant("Hello."), record))) == expected


JOB = '+{"task_id":"b1","description":"watch logs"}'


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["+never mind", "popAll", "+no new files", "remove"], ["no new files"]),
        ([JOB, "+hurry", "dequeue", "=hurry", JOB, "+no new files", "remove"], ["hurry", "no new files"]),
        ([JOB, JOB, "+one", "+two", "remove", "remove", "remove", "remove"], ["one", "two"]),
        ([JOB, "+later", "remove", "dequeue", "=later"], ["later"]),
        (["+again", "remove", "+again", "dequeue", "=again"], ["again", "again"]),
        (["+step 1", "+1", "dequeue", "=step 1", "remove"], ["step 1", "1"]),
        (["+one", "+two", "dequeue", "dequeue", "=one\ntwo", JOB, "remove"], ["one\ntwo"]),
        (["+lost in a crash", "=anew", "+now", "remove"], ["anew", "now"]),
        (["+/model", "remove", "+/etc/hosts is off limits", "remove"], ["/etc/hosts is off limits"]),
    ],
)
def test_an_old_version_keeps_a_mid_turn_message_only_in_its_queue(read, steps, expected):
    """`+` queues a text, and `=` stores it as a turn."""

    def record(step):
        if step[0] == "=":
            return user(step[1:])
        fields = {"operation": "enqueue", "content": step[1:]} if step[0] == "+" else {"operation": step}
        return {"type": "queue-operation", **fields}

    assert said(read(chained(user("go"), *map(record, steps)))) == ["go", *expected]


def test_a_typed_answer_is_given_once(read):
    details = {"answers": {"Which?": "Both"}, "annotations": {"Which?": {"notes": "Both\n"}}}
    asking = use("q", "AskUserQuestion", questions=[{"question": "Which?"}])
    assert said(read(chained(user("go"), asking, result("q", "", toolUseResult=details)))) == ["go", "Both"]


def test_plan_mode_tasks_and_a_spent_quota(read):
    transcript = read(
        chained(
            user("plan it", permissionMode="plan"),
            use("p", "ExitPlanMode", plan="1. Stream it."),
            result("p", "User has approved your plan."),
            use("c", "TaskCreate", subject="Stream"),
            result("c", "Created", toolUseResult={"task": {"id": "7"}}),
            use("u", "TaskUpdate", taskId="7", status="in_progress"),
            result("u", "Updated"),
            use("b", "Bash", command="pytest"),
            assistant("You've hit your limit", isApiErrorMessage=True, error="rate_limit"),
        )
    )
    assert [entry.text for entry in of_kind(transcript, "mode")] == ["plan", "default"]
    assert of_kind(transcript, "plan")[0].text == "1. Stream it."
    assert [(todo.text, todo.status) for todo in of_kind(transcript, "todos")[-1].todos] == [
        ("Stream", "in_progress")
    ]
    assert work(transcript)[-1] == ("execute", "pytest", None, None)
    assert (transcript.entries[-1].error_class, transcript.finished) == ("quota", False)


def test_a_command_stopped_while_it_ran_was_not_rejected(read):
    stopped = result("t", REJECTION, True, toolDenialKind="user-rejected", toolCallEnded="stopped_during_run")
    assert work(read(chained(use("t", "Bash", command="make"), stopped)))[0][2] == "interrupted"


def test_injected_text_cannot_pass_for_a_brief(read):
    transcript = read(chained(user("---\nsource: aahub\n---", isMeta=True)))
    assert said(transcript, "harness") == ["[injected] ---\nsource: aahub\n---"]
