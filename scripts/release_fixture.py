"""Use this release, and keep what it stored in tests/fixtures/release-VERSION for later ones to open.

Run `.venv/bin/python scripts/release_fixture.py` just before a release, and never for one that is out.
"""

import gzip
import json
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT))

from hub.version import VERSION  # noqa: E402
from tests.faults.releases import FIXTURES, PLACEHOLDER  # noqa: E402
from tests.runtime.long_chat import is_summary_request  # noqa: E402
from tests.support import Call, ModelServer, Quota, Sandbox, Say, Shell, Write, clis, wait_until  # noqa: E402

SETTINGS = {
    "default_agent": "hub",
    "agent_order": "codex,claude-code",
    "agents.gemini.enabled": "false",
    "agents.kimi.command": "kimi acp",
    "notify_command": "true",
    "tasks.max_parallel": "2",
    "tools.execute_timeout": "300",
    "compaction.instructions": "Keep every file's name.",
    "compaction.keep_recent_tokens": "200",
    "team.context_budget": "30000",
    "roles.coder.temperature": "0.2",
    "agents.work.like": "claude-code",
    "agents.work.home": "~/.claude-work",
    "notify_after": "30",
    "keep_sessions": "true",
}
PROJECT_FILES = (".aahub/config.toml", ".aahub/rules.toml", ".claude/settings.json", "brief.md", "brief.json")
DATA_FILES = ("rules.json", "hooks/plugins/*.json", "kept/**/*", "forgotten/**/*")
CLAUDE_SETTINGS = {"permissions": {"allow": ["Bash(make test:*)"], "deny": ["Bash(git push:*)"]}}


def use_rules_and_setup(box):
    box.write(".claude/settings.json", json.dumps(CLAUDE_SETTINGS))
    box.aahub("trust", "--yes", "--allow-rules").ok()
    box.aahub("rules", "add", "Never publish a package.", "--deny", "npm publish *").ok()
    box.aahub("rules", "add", "Write plain English.", "--global").ok()
    box.aahub("rules", "add", "Leave uv.lock alone.", "--deny", "edit_file:uv.lock", "--shared").ok()
    box.aahub("setup", "claude-code", "--yes").ok()


def use_questions_and_reviewers(box, model):
    def run(prompt, *options):
        return box.aahub("run", prompt, "--json", *options).ok().json

    question = Call("ask_user", {"question": "Commas or tabs?", "options": ["Commas", "Tabs"]})
    model.script(question, Shell("touch asked"), "Commas it is.")
    asking = run("Choose a separator.", "--agent", "hub", "--effort", "low", "--detach")["id"]
    box.waiting_task(asking)
    box.aahub("tasks", "answer", asking, "Commas").ok()
    wait_until(lambda: box.waiting_task(asking)["pending"][0].get("tool_call", {}).get("command"))
    box.aahub("tasks", "approve", asking, "--project").ok()
    box.aahub("tasks", "wait", asking).ok()

    finding = {"file": "quote.py", "line": 1, "severity": "low", "text": "Name the character."}
    model.script(Write("quote.py", "Q = 34\n"), "Quoted.", api="anthropic")
    model.script(json.dumps({"findings": [finding]}))
    reviewed = run(
        "Quote the fields.", "--agent", "work", "--access", "edit", "--worktree", "--reviewer", "hub"
    )
    assert reviewed["review"]["findings"], reviewed
    box.aahub("tasks", "accept", reviewed["id"], "--branch", "quotes").ok()


def use_sessions(box):
    """One that a task began and the user went on with, and one that is forgotten."""
    adopted, forgotten = (
        box.aahub("run", prompt, "--agent", "claude", "--json").ok().json["session_id"]
        for prompt in ("Name the columns.", "Forget this.")
    )
    box.bare("claude-code", "And their types?", "--resume", adopted).ok()
    box.aahub("sessions", "forget", forgotten).ok()


def use_tasks(box, model):
    def run(prompt, *options):
        return box.aahub("run", prompt, "--json", *options).json

    model.script(Write("export.py", "ROWS = 1\n"), Shell("rm README.md"), "I added the export.")
    first = run("Add a CSV export. Never change the schema. 导出要快。", "--agent", "claude", "--detach")[
        "id"
    ]
    for answer in (("approve", first), ("deny", first, "-m", "Keep the README.")):
        wait_until(lambda: box.aahub("tasks", "show", first, "--json").ok().json["pending"], "a request")
        box.aahub("tasks", *answer).ok()
    box.aahub("tasks", "wait", first).ok()
    box.aahub("tasks", "reply", first, "Is it done?").ok()
    box.write("brief.json", box.aahub("brief", first, "-o", "brief.md", "--json").ok().stdout)

    model.script(Write("notes.txt", "Streaming next.\n"), '{"rows": 1}')
    schema = box.write(box.tmp / "schema.json", '{"type": "object", "required": ["rows"]}')
    options = ("--from", first, "--yes", "--worktree", "--access", "edit", "--schema", schema)
    assert run("Count the rows.", "--agent", "hub", "--check", "true", *options)["structured"]

    model.script(Quota(), api="anthropic")
    assert run("Review the export.", "--agent", "claude", "--fallback", "hub")["previous"]


def use_a_thread(box, model):
    model.aside(is_summary_request, Say("The exporter was read and discussed."))
    todos = Call("write_todos", {"todos": [{"text": "Stream the rows", "status": "pending"}]})
    model.script(todos, Shell("cat export.py"), *(Say(f"Point {n} stands. " * 80, 1) for n in range(3)))
    prompts = ("Read the exporter. Always use tabs.", "What is slow?", "And then?")
    lines = [
        {"type": "session.continue" if n else "session.start", "prompt": p} for n, p in enumerate(prompts)
    ]
    commands = "".join(f"{json.dumps(line)}\n" for line in (*lines, {"type": "session.compact"}))
    events = box.aahub("chat", "--mode", "rpc", "--auto-approve", input=commands).ok().events
    assert any(event["type"] == "compaction" for event in events), events


def use_schedules(box):
    def add(prompt, *options):
        return box.aahub("schedule", "add", prompt, "--access", "read", "--json", *options).ok().json["id"]

    daily = add("Sum up the commits.", "--daily", "09:00", "--zone", "Europe/Berlin")
    watch = add("Say what changed.", "--every", "1h", "--zone", "UTC", "--watch-file", "export.py")
    box.aahub("schedule", "run", watch).ok()
    box.write("export.py", "ROWS = 2\n")
    for schedule in (daily, watch):
        box.aahub(
            "tasks", "wait", box.aahub("schedule", "run", schedule, "--json").ok().json["last_task_id"]
        ).ok()


def what_is_shown(box):
    """Each command that reads the store, with its JSON."""

    def show(command):
        shown[command] = box.aahub(*command.split(), "--json").ok().json
        return shown[command]

    shown = {}
    for task in show("tasks")["tasks"]:
        show(f"tasks log {task['id']} --keep-secrets")
    for schedule in show("schedule list")["schedules"]:
        show(f"schedule show {schedule['id']}")
    show(f"sessions show {next(t for t in show('chat threads')['threads'] if 'tabs' in t['title'])['id']}")
    show("trust")
    show("rules")
    show("config show")
    return shown


def dump(path, anonymous):
    with closing(sqlite3.connect(path)) as connection:
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        script = "\n".join([*connection.iterdump(), f"PRAGMA user_version = {version};", ""])

    def in_blob(found):
        return f"X'{anonymous(bytes.fromhex(found[1]).decode()).encode().hex()}'"

    return re.sub(r"\bX'([0-9A-Fa-f]+)'", in_blob, script)


def save(box, model, shown):
    places = {
        str(box.root): PLACEHOLDER,
        re.sub(r"\W|_", "-", str(box.root)): PLACEHOLDER.replace("/", "-"),  # as Claude Code names a project
        str(CHECKOUT): "/checkout",
        str(Path(clis.NODE).resolve()): "/bin/node",
        model.url: "http://127.0.0.1:9",
    }

    def anonymous(text):
        for real, placeholder in places.items():
            text = text.replace(real, placeholder)
        return text

    files = {
        "aahub.sql": dump(box.aahub_home / "aahub.db", anonymous),
        "config.toml": box.read(box.aahub_home / "config.toml"),
        "shown.jsonl": "".join(f"{json.dumps(pair, ensure_ascii=False)}\n" for pair in shown.items()),
        **{f"project/{name}": box.read(name) for name in PROJECT_FILES},
    }
    for path in (path for pattern in DATA_FILES for path in box.aahub_home.glob(pattern) if path.is_file()):
        name, content = f"data/{path.relative_to(box.aahub_home).as_posix()}", path.read_bytes()
        if path.suffix == ".gz":  # unpacked, so that the placeholders get in
            name, content = f"{name}.txt", gzip.decompress(content)
        files[name] = content.decode()
    folder = FIXTURES / f"release-{VERSION}"
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in files.items():
        assert box.root.name not in anonymous(text), f"{name} still names this machine"
        box.write(folder / name, anonymous(text))
    print(f"Wrote {folder}.")


def main():
    if reason := clis.why_missing():
        sys.exit(reason)
    with ModelServer() as model, Sandbox() as box:
        box.install("claude-code", model, subscription=True)
        box.install("hub", model, context_window=16_384)
        for key, value in SETTINGS.items():
            box.aahub("config", "set", key, value).ok()
        box.aahub("trust", "defaults", "--allow", "pytest *").ok()
        box.aahub("agents").ok()
        use_rules_and_setup(box)
        use_questions_and_reviewers(box, model)
        use_sessions(box)
        use_tasks(box, model)
        use_a_thread(box, model)
        use_schedules(box)
        box.aahub("sessions").ok()
        save(box, model, what_is_shown(box))


if __name__ == "__main__":
    main()
