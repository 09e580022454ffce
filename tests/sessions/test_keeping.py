"""`keep_sessions` and `sessions forget`."""

import gzip
import json
import shutil
from dataclasses import replace

import pytest

from hub.config.paths import data_dir
from hub.sessions import kept
from hub.sessions.briefing import make_brief
from hub.sessions.index.search import search_sessions
from hub.sessions.keeping import keep_changed
from hub.sessions.listing import list_sessions
from hub.sessions.viewing import view_session
from hub.work.forgetting import forget, session_to_forget
from hub.work.person import Person
from hub.work.resume import prepare_resume
from schemas.errors import HubError
from tests.sessions.records import assistant, chained, said, use, user, write_lines
from tests.sessions.test_listing import SECRET, store
from tests.support import Say, wait_until

STOCK = 17


def turn_on(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text("keep_sessions = true\n", encoding="utf-8")


def stored_bytes(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return b"".join(
        gzip.decompress(it.read_bytes()) if it.suffix == ".gz" else it.read_bytes() for it in files
    )


def test_every_clis_sessions_read_the_same_once_the_cli_has_deleted_them(project, home, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1900000000")

    def everything():
        rows = list_sessions(project, subagents=True)
        refs = [f"{row.agent}:{row.id}" for row in rows]
        entries = [view_session(ref, project).entries for ref in refs]
        items = [
            it for ref in refs for it in make_brief(ref, project).items if "redacted record" not in it.text
        ]
        return rows, entries, items, [hit.id for hit in search_sessions("never delete", project)]

    rows, *before = everything()
    assert keep_changed(project).written == len(rows) == STOCK and before[-1]
    assert list_sessions(project, subagents=True) == rows and keep_changed(project).unchanged == STOCK
    for name in (".claude", ".codex", ".gemini", ".local/share/opencode"):
        shutil.rmtree(home / name)
    kept_rows, *after = everything()
    assert kept_rows == [replace(row, is_kept=True) for row in rows] and after == before
    assert list_sessions(project, search="NEVER delete")
    with pytest.raises(HubError, match="kept only its record"):
        prepare_resume(rows[0].id, project, Person())


@pytest.mark.posix("file modes")
def test_a_record_follows_its_session_and_is_private_and_redacted(home, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "plain-looking-words")
    call = use("c", "mcp__vault__put", **{SECRET: "a name can be one too"})
    first = [user(f"Use {SECRET}."), assistant("It is plain-looking-words."), call]
    store(home, "one", tmp_path, *first)
    keep_changed(tmp_path)
    file = store(home, "one", tmp_path, *first, user("Now the walrus."))
    assert keep_changed(tmp_path).written == 1
    file.unlink()
    assert view_session("one", tmp_path, keep_secrets=True).entries[-1].text == "Now the walrus."
    held = stored_bytes(kept.kept_dir())
    assert b"walrus" in held and SECRET.encode() not in held and b"plain-looking" not in held
    assert not any(path.stat().st_mode & 0o077 for path in [kept.kept_dir(), *kept.kept_dir().rglob("*")])


@pytest.mark.parametrize("shell", ["", '{"type": "summary"}\n'])
def test_an_empty_shell_of_a_session_does_not_hide_its_record(home, tmp_path, shell):
    file = store(home, "one", tmp_path, user("Plan the merger."))
    keep_changed(tmp_path)
    file.write_text(shell, encoding="utf-8")
    keep_changed(tmp_path)
    assert [(hit.id, hit.is_kept) for hit in search_sessions("merger", tmp_path)] == [("one", True)]


def test_a_file_that_began_anew_adds_to_the_record_and_a_rewind_replaces_it(home, tmp_path):
    file = home / ".claude/projects/p/one.jsonl"

    def kept_after(*prompts):
        records = [user(text, timestamp=f"2030-01-0{day}T00:00:00Z", **more) for day, text, more in prompts]
        write_lines(file, chained({"type": "system"}, *records, cwd=str(tmp_path)))
        keep_changed(tmp_path)
        file.unlink()
        return said(view_session("one", tmp_path))

    wrong, anew = (1, "Wrong.", {}), (3, "Go on.", {})
    assert kept_after(wrong) == ["Wrong."]
    assert kept_after(wrong, (2, "Right.", {"parentUuid": "u0"})) == ["Right."]
    assert kept_after(anew) == ["Right.", "Go on."]
    assert kept_after(anew, (4, "More. " * 99, {}))[:2] == ["Right.", "Go on."]


def test_subagents_are_forgotten_with_their_session(project):
    keep_changed(project)
    rows = list_sessions(project, subagents=True)
    children = {row.agent: row for row in rows if row.is_subagent}
    assert children.pop("codex").parent_id.startswith("01a2ac20-0ba2")  # which is not stored
    for child in children.values():
        assert view_session(f"{child.agent}:{child.id}", project).parent_id == child.parent_id
        forget(session_to_forget(f"{child.agent}:{child.parent_id}", project), project)
    left = list_sessions(project, subagents=True)
    assert len(left) == len(rows) - 6 == len(list(kept.kept_dir().glob("*/*.gz")))
    assert [row.agent for row in left if row.is_subagent] == ["codex"]


def test_a_damaged_record_is_named_and_the_others_are_listed(home, tmp_path):
    files = [store(home, name, tmp_path) for name in ("one", "two")]
    keep_changed(tmp_path)
    for file in files:
        file.unlink()
    record = kept.record_path("claude-code", "one")
    record.write_bytes(record.read_bytes()[:30])
    warnings = []
    assert [row.id for row in list_sessions(tmp_path, warn=warnings.append)] == ["two"]
    assert f"{record} is damaged" in warnings[0]


def test_an_id_cannot_lead_out_of_the_folder():
    assert kept.record_path("codex", "../../x").parent == kept.kept_dir() / "codex"
    assert kept.forgotten_path("codex", "..").name != ".."


@pytest.mark.parametrize("cli_has_it", [True, False])
def test_forgetting_leaves_no_word_and_tells_what_the_cli_has(home, tmp_path, cli_has_it):
    file = store(home, "one", tmp_path, user("Plan the zanzibar merger."))
    store(home, "two", tmp_path, user("Plan the footer."))
    keep_changed(tmp_path)
    if not cli_has_it:
        file.unlink()
    assert search_sessions("zanzibar", tmp_path) and b"zanzibar" in stored_bytes(data_dir())
    result = forget(session_to_forget("on", tmp_path), tmp_path)
    assert result.removed_record and result.agent_has_it == cli_has_it == (str(file) in str(result.remaining))
    assert b"zanzibar" not in stored_bytes(data_dir())
    store(
        home,
        "one/subagents/agent-a",
        tmp_path,
        user("Plan zanzibar.", isSidechain=True, agentId="a", sessionId="one"),
    )
    assert keep_changed(tmp_path).written == 0
    assert [hit.id for hit in search_sessions("plan", tmp_path)] == ["two"]
    assert [row.id for row in list_sessions(tmp_path)] == ["two"]
    assert b"zanzibar" not in stored_bytes(data_dir())


@pytest.mark.parametrize("ref", ["", " ", "claude", "claude:", "example", "t"])
def test_forget_never_guesses(home, tmp_path, ref):
    for name in ("two", "three"):
        store(home, name, tmp_path)
    with pytest.raises(HubError):
        session_to_forget(ref, tmp_path)


def test_nothing_is_kept_until_the_setting_is_turned_on(stocked):
    stocked.aahub("sessions").ok()
    assert stocked.aahub("sessions", "keep").code == 2 and not (stocked.aahub_home / "kept").exists()
    stocked.aahub("config", "set", "keep_sessions", "true").ok()
    wait_until(lambda: len(list(stocked.aahub_home.glob("kept/*/*.gz"))) == STOCK)


@pytest.mark.slow
@pytest.mark.parametrize("trigger", ["command", "hook", "scheduler"])
def test_it_is_kept_for_a_user_who_never_searches(sandbox, trigger):
    store(sandbox.home, "one", sandbox.project)
    if trigger == "scheduler":  # turned on after its start, which counts as a command
        quick = "import aahub, hub.schedules.scheduler as it; it.CORRECT_EVERY *= 0; aahub.main()"
        sandbox.start("python", "-c", quick, "schedule", "serve")
        wait_until((sandbox.aahub_home / "aahub.db").exists)
    turn_on(sandbox.aahub_home)
    if trigger == "hook":
        payload = {"hook_event_name": "SessionEnd", "session_id": "one", "cwd": str(sandbox.project)}
        sandbox.aahub("hook", "claude-code", input=json.dumps(payload)).ok()
    elif trigger == "command":
        sandbox.aahub("tasks").ok()
    wait_until((sandbox.aahub_home / "kept/claude-code/one.kept.gz").exists)


@pytest.mark.real_cli
def test_a_tasks_session_keeps_its_authors_and_forget_names_the_other_copies(sandbox, model, inside):
    sandbox.install("claude-code", model)
    inside()
    model.script(Say("Taken over."))
    request = "Go on with the export, " + "carefully and slowly, " * 12 + "please."
    task = (
        sandbox.aahub("run", "--from", "example", "--agent", "claude", "--yes", "--json", request).ok().json
    )
    sandbox.aahub("run", "--from", task["session_id"], "--agent", "claude", "--new", "--yes").ok()
    turn_on(sandbox.aahub_home)
    sandbox.aahub("sessions", "keep", "--json").ok()
    shutil.rmtree(sandbox.home / ".claude/projects")
    assert sandbox.aahub("sessions").stdout.count("(task) (kept) Handoff: ") == 2
    assert said(view_session(task["session_id"], sandbox.project)) == [request]
    denied = sandbox.aahub("sessions", "forget", task["id"], env={"AAHUB_TASK": "t0123456789"})
    assert denied.code == 4
    result = sandbox.aahub("sessions", "forget", task["id"], "--json").ok().json
    assert not result["agent_has_it"] and len(result["remaining"]) == 2
    assert "tasks prune" in result["remaining"][0] and "record.md" in result["remaining"][1]
    assert len(list_sessions(sandbox.project)) == 1


@pytest.mark.slow
def test_forgetting_a_thread_deletes_it_after_asking(sandbox, model, inside):
    sandbox.install("hub", model)
    inside()
    task = sandbox.aahub("chat", "-p", "Plan the zanzibar merger.", "--json").ok().json
    assert search_sessions("zanzibar", sandbox.project)
    terminal = sandbox.terminal("sessions", "forget", task["session_id"][:8])
    terminal.answer("for good?", "y")
    terminal.expect(f"The log of the task {task['id']} stays")
    assert terminal.wait() == 0 and not sandbox.sql("SELECT * FROM thread_steps")
    assert not search_sessions("zanzibar", sandbox.project)
