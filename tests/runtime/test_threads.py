from dataclasses import replace

import pytest

from hub.sessions.reading import read_session
from hub.sessions.threads import resolve_thread
from hub.store import threads
from schemas.errors import HubError
from schemas.policy import Decision
from schemas.task import PromptPart
from tests.runtime.long_chat import assert_calls_are_paired
from tests.support import Read, Shell, Write, wait_until


def test_a_thread_resumes_from_every_checkpoint_and_runs_nothing_again(api, hub, model, sandbox):
    model.script([Shell("echo a >> log"), Shell("echo b >> log")], "Both ran.")
    original = threads.find_thread(hub.run().session_id)
    steps = threads.load_steps(original.id)
    assert [step.type for step in steps] == ["said", "framed", "reply", *["began", "returned"] * 2, "reply"]
    for length in range(1, len(steps)):
        cut = replace(original, id=f"cut-{length}")
        threads.save_thread(cut, steps[:length])
        assert hub.run("Go on", resume=cut.id).status == "succeeded"
        assert_calls_are_paired(model.last)
        assert ("may have run" in model.last.text) == (steps[length - 1].type == "began")
    assert sandbox.read("log") == "a\nb\n"


@pytest.mark.slow
def test_resume_goes_on_after_kill_9(hub, model, sandbox):
    model.script(Shell("echo ran >> log; sleep 600"), "Checked.")
    process = sandbox.popen("chat", "-p", "Deploy it", "--auto-approve")
    wait_until((sandbox.project / "log").exists)
    assert "another chat" in hub.run(resume=resolve_thread("hub", sandbox.project).id).error.message
    process.kill()
    process.wait()
    result = sandbox.aahub("chat", "--resume", "hub", "--auto-approve").ok()
    assert result.stdout == "Checked.\n" and "may have run" in result.stderr
    assert "may have run" in model.last.tool_results[0] and sandbox.read("log") == "ran\n"


def test_what_was_read_is_remembered_across_a_resume(hub, sandbox):
    hub.model.script(Read("README.md"))
    thread = hub.run().session_id
    sandbox.write("README.md", "Changed by hand\n")
    assert "changed since" in hub.results(Write("README.md", "x"), resume=thread)[-1]


def test_a_thread_is_a_session_with_true_authors(hub, model, sandbox):
    model.script(Shell("rm -r src"), Shell("rm -r docs"), Write("a.txt", "x"), "Written.")
    answers = [
        Decision(decision="reject", feedback="Keep src."),
        Decision(decision="reject"),
        Decision(decision="approve"),
    ]
    task = hub.run(
        [PromptPart("delegator", "Tidy up"), PromptPart("tool", "piped")], access="ask", answers=answers
    )
    transcript = read_session(f"hub:{task.session_id[:8]}", sandbox.project)
    spoken = [(entry.author, entry.text) for entry in transcript.entries if entry.text]
    assert spoken == [
        ("delegator", "Tidy up"),
        ("tool", "piped"),
        ("human", "Keep src."),
        ("model", "Written."),
    ]
    assert transcript.finished and resolve_thread(task.id, sandbox.project).id == task.session_id


def test_a_fork_goes_its_own_way_and_outlives_the_original(hub, model):
    original = threads.find_thread(hub.run("Shared start").session_id)
    fork = threads.fork_thread(original)
    hub.run("Only in the original", resume=original.id)
    threads.delete_thread(original)
    hub.run("In the fork", resume=fork.id[:8])
    assert model.last.texts("user") == ["Shared start", "In the fork"]
    assert [info.origin for info in threads.list_threads()] == [f"hub:{original.id}"]
    assert threads.load_steps(original.id) == []
    with pytest.raises(HubError, match="no thread"):
        threads.find_thread(original.id)


def test_a_step_from_a_newer_format_is_refused(hub):
    thread = hub.run().session_id
    hub.sandbox.sql("UPDATE thread_steps SET format = format + 1 WHERE position = 1")
    assert "newer aahub" in hub.run(resume=thread).error.message
