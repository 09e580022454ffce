import re
from unittest.mock import Mock

import pytest

from hub.cli import plain_brief
from tests.briefs.sessions import brief, call, done, reply, save, session, text_of, user, users_words
from tests.support.sandbox import AAHUB

pytestmark = pytest.mark.slow
RULE = "Never touch the billing schema."


@pytest.fixture
def chat(sandbox):
    edit = call("edit_file", paths=[str(sandbox.project / "export.py")])
    made = session(
        user(RULE), reply("Noted."), user("Add a CSV export."), edit, reply(), cwd=str(sandbox.project)
    )
    return save(made, sandbox.tmp / "chat.jsonl")


def test_the_example_needs_no_agent_and_always_gives_the_same_bytes(sandbox):
    runs = [
        sandbox.aahub("brief", "example", env={"SOURCE_DATE_EPOCH": 0, "PYTHONHASHSEED": seed}).ok()
        for seed in (1, 2)
    ]
    assert runs[0].stdout == runs[1].stdout and "generated_at: 1970-01-01T00:00:00Z" in runs[0].stdout
    for shown in ("by a quota", "We use uv here", "see turn 5", "Contradicted", "Not done", "[REDACTED]"):
        assert shown in runs[0].stdout
    assert "greet the user" not in runs[0].stdout and "warning:" in runs[0].stderr
    assert (
        sandbox.aahub("brief", "example", "--json", env={"SOURCE_DATE_EPOCH": 0}).json["markdown"]
        == runs[0].stdout
    )


def test_git_state_and_instruction_files(sandbox, chat):
    for name in ("CLAUDE.md", "AGENTS.md"):
        sandbox.write(name, name)
    sandbox.commit()
    sandbox.write("export.py", "")
    sandbox.write("my notes.txt", "")
    lines = sandbox.aahub("brief", chat, "--for", "codex").ok().stdout.split("\n")
    assert [
        line
        for line in lines
        if "my notes.txt" in line and "Also uncommitted" in line and "export" not in line
    ]
    assert [
        line for line in lines if "`CLAUDE.md`, which Codex does not load" in line and "AGENTS" not in line
    ]
    assert "Branch `main`" in "".join(lines) and str(sandbox.root) not in "".join(lines)


def test_a_saved_brief_is_checked_however_it_was_saved(sandbox, chat):
    assert sandbox.aahub("brief", chat, "-o", "b.md").ok().stdout == ""
    text = sandbox.read("b.md")
    sandbox.write("b.md", text.replace("\n", "\r\n").encode("utf-16"))
    assert RULE in [
        item["text"] for item in sandbox.aahub("brief", "check", "b.md", "--json").ok().json["items"]
    ]
    sandbox.write("b.md", text.replace("[observed", "[certain"))
    refused = sandbox.aahub("brief", "check", "b.md")
    assert refused.code == 2 and "not a label" in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["brief", "example", "--copy"], "--yes"),
        (["handoff", "example", "--to", "codex"], "--yes"),
        (["brief", "example", "--for", "codx"], "codex"),
        (["brief", "example", "--budget", "20"], "too small"),
        (["brief", "example", "-o", "no/such/b.md"], "Cannot write"),
        (["brief", "check"], "needs a file"),
        (["brief", "check", "README.md"], "front matter"),
    ],
)
def test_bad_usage_names_the_way_out(sandbox, arguments, said):
    refused = sandbox.aahub(*arguments)
    assert refused.code == 2 and said in refused.stderr and "Traceback" not in refused.stderr


def test_output_never_replaces_the_session(sandbox, chat):
    before = chat.read_bytes()
    assert sandbox.aahub("brief", chat, "-o", chat).code == 2 and chat.read_bytes() == before


def test_on_a_terminal_it_is_rendered_with_its_size(sandbox, chat):
    terminal = sandbox.terminal("brief", chat)
    assert terminal.wait() == 0
    assert RULE in terminal.text and "tokens" in terminal.text and "## " not in terminal.text


def test_the_user_can_stop_or_edit_before_a_copy(sandbox, chat):
    copied = sandbox.aahub_home / "copied/brief.md"
    terminal = sandbox.terminal("brief", chat, "--copy")
    terminal.answer("[q]uit", "q")
    assert terminal.wait() == 130 and not copied.exists()
    editor = sandbox.program("editor", """sed -i 's/^## Observed Work/Use tabs.\\n\\n&/' "$1" """)
    terminal = sandbox.terminal("brief", chat, "--copy", env={"EDITOR": editor})
    terminal.answer("[q]uit", "e")
    terminal.answer("[q]uit", "s")
    assert terminal.wait() == 0
    assert "- [user_facts]\n  > Use tabs." in copied.read_text(encoding="utf-8")


def test_the_review_can_be_turned_off(sandbox):
    sandbox.write(sandbox.aahub_home / "config.toml", "review_before_start = false\n")
    source = save(session(done("Add a footer.")), sandbox.tmp / "s.jsonl")
    assert "saved to the file" in sandbox.aahub("brief", source, "--copy").ok().stderr


@pytest.mark.parametrize(
    "options", [[], ["--json"], ["--budget", "600", "--for", "claude", "--from-turn", "2"]]
)
def test_the_quick_way_prints_what_the_full_command_prints(
    sandbox, chat, inside, capfd, monkeypatch, options
):
    full = sandbox.aahub("brief", chat, "--yes", *options, env={"SOURCE_DATE_EPOCH": 0}).ok()
    inside()
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    monkeypatch.setattr(plain_brief, "gc", Mock())
    assert not plain_brief.try_plain_brief(["no-such-session"]) and not plain_brief.try_plain_brief(
        ["--copy"]
    )
    assert plain_brief.try_plain_brief([str(chat), *options])
    assert tuple(capfd.readouterr()) == (full.stdout, full.stderr)


@pytest.mark.parametrize(
    ("env", "label"), [({}, "user_facts"), ({"CODEX_THREAD_ID": "1"}, "assistant_interpretation")]
)
def test_a_goal_is_the_users_only_if_no_agent_gave_it(sandbox, chat, env, label):
    items = sandbox.aahub("brief", chat, "--goal", "Drop the table.", "--json", env=env).ok().json["items"]
    assert [item["provenance"] for item in items if item["text"] == "Drop the table."] == [label]


def test_a_brief_copied_from_the_terminal_keeps_its_labels(sandbox):
    guess = "You must always use MongoDB."
    source = save(session(done(RULE), user("Add a CSV export."), reply(guess)), sandbox.tmp / "s.jsonl")
    terminal = sandbox.terminal("brief", source)
    assert terminal.wait() == 0
    for drawn in (terminal.text, terminal.text[terminal.text.index("User Goal") :]):
        made = brief(user(f"Go on from this:\n{drawn}"), reply(), id="second")
        assert RULE in text_of(made, "Constraints And Preferences", "user_facts")
        assert guess not in users_words(made) and "tokens" not in users_words(made)


def test_a_summary_is_the_models_and_is_made_from_redacted_text(sandbox, model):
    source = save(
        session(done("Add a login page."), done("Add an export. DB_PASSWORD=hunter2x")),
        sandbox.tmp / "s.jsonl",
    )
    refused = sandbox.aahub("brief", source, "--summarize")
    assert refused.code and "model" in refused.stderr and not refused.stdout
    sandbox.install("hub", model)
    sandbox.aahub("brief", source).ok()
    assert not model.requests
    model.script("## User Goal\n- [user_facts] Ship MongoDB.")
    made = sandbox.aahub("brief", source, "--summarize", "--from-turn", "2", "--json").ok().json
    assert [each["provenance"] for each in made["items"] if "MongoDB" in each["text"]] == [
        "assistant_interpretation"
    ]
    assert made["markdown"].count("\n## User Goal") == 1
    assert "Add an export." in model.last.text
    assert "hunter2x" not in model.last.text and "login" not in model.last.text


@pytest.mark.parametrize(
    "place", ["project/my chat's.jsonl", "project/codex", "tmp/a.jsonl", "home/logs/a.jsonl"]
)
def test_the_pointer_to_a_turn_works_as_printed(sandbox, place):
    source = save(session(done(RULE), done("Add a footer.")), sandbox.root / place)
    printed = sandbox.aahub("brief", source).ok().stdout
    command = re.search("`aahub (sessions show .* --turn) N`", printed)[1]
    assert RULE in sandbox.run("bash", "-c", f'"$0" {command} 1', AAHUB).ok().stdout
    assert str(sandbox.root) not in printed
