"""`aahub resume`: each real CLI's own UI on a pseudo-terminal, and the sessions that cannot be opened."""

import re
import shutil

import pytest

from hub.sessions.listing import list_sessions
from hub.work.person import Person
from hub.work.resume import prepare_resume
from schemas.errors import HubError
from tests.sessions.conftest import install_stored
from tests.sessions.records import assistant, chained, user, write_lines
from tests.support import Hang, Say, wait_until
from tests.support.clis import skip_first_run_screens


def command_lines(sandbox, word):
    return [each.cmdline() for each in sandbox.processes(where=lambda each: word in " ".join(each.cmdline()))]


def test_a_session_opens_in_its_own_cli_and_folder_from_anywhere(agent, sandbox, model, inside):
    skip_first_run_screens(sandbox)
    model.script(Say("Signer-is-half-done."))
    sandbox.bare(agent, "Change the signer.").ok()
    inside()
    (session,) = list_sessions(sandbox.project)
    terminal = sandbox.terminal("resume", session.id, cwd=sandbox.tmp)
    terminal.expect(f"in {sandbox.project}")
    terminal.expect("Signer-is-half-done.")
    narrowed = [line for line in command_lines(sandbox, session.id) if {"read-only", "default"} & {*line}]
    assert not narrowed


@pytest.mark.real_cli
def test_a_session_of_a_second_account_opens_in_that_account(sandbox, model):
    sandbox.install("claude-code", model)
    skip_first_run_screens(sandbox)
    home = sandbox.home / "work"
    sandbox.write(home / ".claude.json", (sandbox.home / ".claude.json").read_text(encoding="utf-8"))
    sandbox.write(
        sandbox.aahub_home / "config.toml", f'[agents.work]\nlike = "claude-code"\nhome = "{home}"\n'
    )
    model.script(Say("Signer-is-half-done."))
    sandbox.run("claude", "-p", "Change the signer.", env={"CLAUDE_CONFIG_DIR": str(home)}).ok()
    terminal = sandbox.terminal("resume")
    terminal.answer("Which session?", "")
    terminal.expect("Resuming work:")
    terminal.expect("Signer-is-half-done.")


@pytest.mark.real_cli
@pytest.mark.parametrize("cli", ["claude-code", "codex"])
def test_a_session_whose_folder_is_gone_goes_on_here(sandbox, model, cli):
    sandbox.install(cli, model)
    skip_first_run_screens(sandbox)
    gone = sandbox.root / "gone"
    sandbox.git("worktree", "add", "-q", str(gone))
    model.script(Say("Signer-is-half-done."))
    task = sandbox.aahub("run", "Change the signer.", "--agent", cli, "--cwd", gone, "--json").ok().json
    shutil.rmtree(gone)
    terminal = sandbox.terminal("resume", task["id"])
    terminal.answer(f"is gone. Resume it in {sandbox.project}?", "")
    terminal.expect("Signer-is-half-done.")


@pytest.mark.real_cli
def test_pickers_offer_only_the_users_own_and_a_running_task_is_taken_over_when_named(sandbox, model, inside):
    sandbox.install("claude-code", model)
    inside()
    skip_first_run_screens(sandbox)
    hang = Hang()
    model.script(Say("Signer-is-half-done."), Say("Footer-is-done."), hang)
    sandbox.bare("claude-code", "Change the signer.").ok()
    sandbox.bare("claude-code", "Add a footer.").ok()
    task = sandbox.aahub("run", "Nightly job.", "--agent", "claude", "--detach", "--json").ok().json
    wait_until(hang.reached.is_set)
    wait_until(lambda: len(list_sessions(sandbox.project)) == 3)
    titles = [line.split("ago")[1].strip() for line in sandbox.aahub("sessions").stdout.splitlines()[1:]]
    assert titles == ["Add a footer.", "Change the signer.", "(task) Nightly job."]

    picker = sandbox.terminal("resume")
    picker.answer("Which session?", "job nightly")
    picker.expect("No session that can be resumed")
    picker.answer("Which session?", "signers changed")
    picker.answer("Which session?", "")
    picker.expect("Signer-is-half-done.")
    handoff = sandbox.terminal("handoff", "--to", "claude")
    handoff.answer("Which session?", "")
    handoff.answer("Resume it instead?", "")
    handoff.expect("Footer-is-done.")
    assert "Nightly" not in picker.text + handoff.text

    (session_id,) = [each.id for each in list_sessions(sandbox.project) if each.is_task]
    declined = sandbox.terminal("resume", session_id)
    declined.answer("Cancel it and take over?", "")
    assert declined.wait() == 130 and sandbox.sql("SELECT status FROM tasks")[0][0] == "running"
    agreed = sandbox.terminal("resume", task["id"])
    agreed.answer("Cancel it and take over?", "y")
    wait_until(lambda: any("default" in line for line in command_lines(sandbox, f"--resume={session_id}")))
    assert sandbox.sql("SELECT status FROM tasks")[0][0] == "cancelled"

    sandbox.aahub("tasks", "prune", "--older-than", "0").ok()
    assert not sandbox.sql("SELECT * FROM tasks")
    own = sandbox.aahub("sessions", "--no-tasks", "--json").json["sessions"]
    assert len(own) == 2 and session_id not in [each["id"] for each in own]


@pytest.mark.real_cli
@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_tasks_session_is_the_users_once_they_type_in_it(sandbox, model, inside, is_pruned):
    sandbox.install("claude-code", model)
    inside()
    task = sandbox.aahub("run", "Nightly job.", "--agent", "claude", "--json").ok().json
    sandbox.aahub("tasks", "reply", task["id"], "And the rest.").ok()
    if is_pruned:
        sandbox.aahub("tasks", "prune", "--older-than", "0").ok()
    assert [row.is_task for row in list_sessions(sandbox.project)] == [True]
    sandbox.bare("claude-code", "I take it from here.", "--resume", task["session_id"]).ok()
    assert [row.is_task for row in list_sessions(sandbox.project)] == [False]


@pytest.mark.slow
def test_a_thread_goes_on_in_the_chat_and_is_titled_by_the_work_that_it_took_over(sandbox, model):
    sandbox.install("hub", model)
    model.script(Say("Half of it is there."), Say("All-done-now."))
    sandbox.aahub("chat", "--from", "example", "--yes", "-p", "go on").ok()
    terminal = sandbox.terminal("resume")
    terminal.answer("Which session?", "")
    assert re.search(r"hub .*Handoff: The export dies", terminal.text)
    terminal.expect("Half of it is there.")
    terminal.send("Finish it.\r")
    terminal.expect("All-done-now.")
    assert "Half of it is there." in model.last.text


def refusal(ref, cwd):
    with pytest.raises(HubError) as caught:
        prepare_resume(str(ref), cwd, Person())
    failure = caught.value.failure
    assert failure.class_ == "unsupported" and f"aahub handoff {ref} --to" in failure.recovery
    return failure.message


def test_what_no_cli_can_open_points_to_a_handoff(sandbox, inside):
    inside()
    here = sandbox.project
    install_stored(sandbox.home)
    sessions = list_sessions(here, everywhere=True, subagents=True)
    for agent in ("gemini", "opencode"):
        stored = next(each for each in sessions if each.agent == agent and not each.is_subagent)
        assert "only where it began" in refusal(f"{agent}:{stored.id}", here)
    for subagent in (each for each in sessions if each.is_subagent):
        assert "subagent's" in refusal(f"{subagent.agent}:{subagent.id}", here)
    file = write_lines(sandbox.tmp / "copy.jsonl", chained(user("Hi."), assistant("Hello."), cwd=str(here)))
    assert "no agent's store" in refusal(file, here) == refusal("example", here)


def test_with_no_terminal_or_nothing_to_pick_it_says_so(sandbox):
    assert "needs a terminal" in sandbox.aahub("resume", "codex").stderr
    terminal = sandbox.terminal("resume")
    terminal.expect("no session of your own")
    assert terminal.wait() == 2
