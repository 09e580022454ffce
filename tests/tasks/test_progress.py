import threading
from types import SimpleNamespace

import pytest

from hub.cli.progress import Progress
from hub.cli.task_views import announce_request
from schemas import events
from schemas.errors import Failure
from schemas.policy import Approval, Question
from schemas.tools import ToolCall


@pytest.mark.parametrize(("error_class", "shown"), [("timeout", "I dropped it.\n"), ("check_failed", "")])
def test_the_last_message_of_a_failed_task_is_shown_unless_it_follows_as_the_result(
    capsys, error_class, shown
):
    progress = Progress(threading.Event())
    progress.show(events.Message(text="I dropped it."))
    progress.show(events.Failed(error=Failure(error_class, "It failed.", "Try again.")))
    assert capsys.readouterr().err == shown


def test_work_that_is_sent_back_names_its_author_and_repeats_no_warning(capsys):
    progress = Progress(threading.Event())
    for event in (
        events.Notice(text="No images.", level="warning"),
        events.Message(text="It works."),
        events.Notice(text="codex reviews the work."),
        events.Notice(text="Sending it back.", level="retry"),
        events.Notice(text="No images.", level="warning"),
    ):
        progress.show(event)
    assert capsys.readouterr().err.splitlines() == [
        "warning: No images.",
        "codex reviews the work.",
        "The agent had said: It works.",
        "Sending it back.",
    ]


def test_wait_tells_of_the_newest_request_as_what_it_is(capsys):
    call = Approval(id="a", tool_call=ToolCall(id="a", name="execute", command="make"))
    question = Approval(id="q", tool_call=ToolCall(id="q", name="ask_user"), question=Question(text="Why?"))
    for pending, told in (([call, question], "asks: Why?"), ([question, call], "waits for approval: make")):
        announce_request(SimpleNamespace(id="t1", pending=pending))
        assert capsys.readouterr().err.startswith(f"t1 {told}")
