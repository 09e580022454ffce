import threading

import pytest

from hub.cli.progress import Progress
from schemas import events
from schemas.errors import Failure


@pytest.mark.parametrize(("error_class", "shown"), [("timeout", "I dropped it.\n"), ("check_failed", "")])
def test_the_last_message_of_a_failed_task_is_shown_unless_it_follows_as_the_result(
    capsys, error_class, shown
):
    progress = Progress(threading.Event())
    progress.show(events.Message(text="I dropped it."))
    progress.show(events.Failed(error=Failure(error_class, "It failed.", "Try again.")))
    assert capsys.readouterr().err == shown
