import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from adapters.opencode.messages import MessageParser
from adapters.opencode.templates import load_templates
from hub.sessions.listing import list_sessions
from hub.sessions.reading import read_session
from tests.sessions.records import STORED, of_kind, said, tree, work

MAIN = "ses_d53dbcf3dffeuU2VDY6oytHQgB"
EXPORT = STORED / "opencode/export.json"
PROMPTS = [
    "add() subtracts. Fix it and keep the signature. PLAY-edit",
    'Now run the "unit" tests. PLAY-lie',
    "Let a subagent create the marker file. PLAY-task",
    "Write down what is left. PLAY-todo",
]
WRITER = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute("UPDATE session SET title = 'Only in the log'")
print("written", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def database(project, home):
    return home / ".local/share/opencode/opencode.db"


def test_the_database_and_an_export_read_alike(project):
    for transcript in (read_session(MAIN, project), read_session(str(EXPORT), project)):
        assert (transcript.id, said(transcript), transcript.finished) == (MAIN, PROMPTS, True)
        assert ("execute", "echo '1 failed, 3 passed'; exit 1", "failed", 1) in work(transcript)
        assert ("edit_file", "made.txt", "ok", None) in work(transcript)
        assert [todo.status for todo in of_kind(transcript, "todos")[0].todos] == ["completed", "pending"]
        assert len(of_kind(transcript, "summary")) == 1


def test_a_command_template_a_revert_and_an_abort(project):
    command = project / ".opencode/command/check.md"
    command.parent.mkdir(parents=True)
    command.write_bytes(
        b"---\r\ndescription: x\r\n---\r\nReview this code carefully and list the risks: $ARGUMENTS\r\n"
    )
    transcript = read_session("ses_d53db7ee", project)
    assert said(transcript) == [
        "git status --short",
        "/check calc.py PLAY-hello",
        "Plan the rename first. PLAY-hello",
        "Wait for the build. PLAY-sleep",
    ]
    assert [entry.text for entry in of_kind(transcript, "mode")] == ["plan", "build"]
    assert (work(transcript)[-1][2], transcript.entries[-1].kind) == ("interrupted", "interrupt")
    assert said(read_session("ses_d53db89f", project)) == []


SKILL_END = (
    "\n\nBase directory for this skill: {}\n"
    "Relative paths in this skill (e.g., scripts/, references/) are relative to this base directory."
)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("Always tag it.\n" + SKILL_END.format("/home/pat/.agents/skills/tag") + "\n\nv2", "/tag v2"),
        ("Always tag it." + SKILL_END.format("C:\\Users\\pat\\skills\\tag"), "/tag"),
        ("Ship FER-12, and always as a draft." + SKILL_END.format("/x/ship"), "/ship FER-12"),
        ("Ship FER-12, and always as a draft.", "/ship FER-12"),
        ('<skill_content name="tag">\nAlways tag it.\n</skill_content>\nv2', "v2"),
        ("Why does it print Base directory for this skill: /x ?", None),
    ],
)
def test_of_a_skill_only_its_arguments_were_typed(project, stored, expected):
    skill = project / ".claude/skills/ship/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: ship\n---\nShip $ARGUMENTS, and always as a draft.\n", encoding="utf-8")
    message = ({"role": "user"}, [{"type": "text", "text": stored}])
    assert said(MessageParser({}, load_templates(str(project))).read([message])) == [expected or stored]


def test_the_tree_of_files_from_before_the_database(home, tmp_path):
    export = json.loads(EXPORT.read_text(encoding="utf-8"))
    files = {f"session/project/{MAIN}": export["info"]}
    for message in export["messages"]:
        files[f"message/{MAIN}/{message['info']['id']}"] = message["info"]
        files |= {f"part/{message['info']['id']}/{part['id']}": part for part in message["parts"]}
    for name, record in files.items():
        file = home / f".local/share/opencode/storage/{name}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(record), encoding="utf-8")
    assert [row.title for row in list_sessions(tmp_path, everywhere=True)] == ["Fix add() in calc.py"]
    assert said(read_session(MAIN, tmp_path)) == PROMPTS


@pytest.mark.parametrize("state", ["running", "killed", "log without index"])
def test_the_write_ahead_log_is_read_and_no_file_changes(project, database, state):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, database], **pipes) as writer:
        assert writer.stdout.readline().strip() == b"written"
        if state != "running":
            writer.kill()
            writer.wait()
        if state == "log without index":
            database.with_name("opencode.db-shm").unlink()
        before = tree(database.parent)
        assert read_session(MAIN, project).title == "Only in the log"
        assert tree(database.parent) == before


def test_a_damaged_row_gives_a_warning_and_the_rest(project, database):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("UPDATE part SET data = '{' WHERE data LIKE '%Write down what is left%'")
    transcript = read_session(MAIN, project)
    assert (said(transcript), transcript.warnings) == (PROMPTS[:3], ["Skipped a damaged record."])


def test_a_damaged_database_hides_no_other_agents_sessions(project, database):
    shutil.copyfile(EXPORT, database)
    warnings = []
    assert {row.agent for row in list_sessions(project, warn=warnings.append)} == {
        "claude-code",
        "codex",
        "gemini",
    }
    assert "OpenCode" in warnings[0] and "not a database" in warnings[0]
