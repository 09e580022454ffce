"""docs/limits.md says what the code does, and what is past a limit is refused in little time and memory."""

import inspect
import json
import re
import sys
from datetime import timedelta
from importlib import import_module
from pathlib import Path

import pytest

from hub.config.settings import Settings
from tests.faults.checks import assert_nothing_runs
from tests.faults.seeds import SEED, cases
from tests.support import Call, Read, Shell
from tests.support.sandbox import AAHUB

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
UNITS = {"kB": 10**3, "MB": 10**6, "KiB": 2**10, "MiB": 2**20, "min": 60, "h": 3600}
HUGE = 2**30
LONG_LINE = 500 * 2**20 if SEED else 65 * 2**20  # it has to be read to its end

under_a_cap = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
pytestmark = pytest.mark.slow


def figures_in(text):
    found = re.findall(rf"(\d+(?:,\d{{3}})*(?:\.\d+)?)(?: ({'|'.join(UNITS)})\b)?", text)
    return [float(number.replace(",", "")) * UNITS.get(unit, 1) for number, unit in found]


def figures_named(names):
    """Each is `module:NAME`, or `:NAME` in the same module. A dot leads to a key or a default."""
    for name in names.split():
        module, path = name.split(":")
        if module:
            holder = Settings() if module == "settings" else import_module(module)
        value = holder
        for part in path.split("."):
            if isinstance(value, type):
                value = value.model_fields[part].default
            elif callable(value):
                value = inspect.signature(value).parameters[part].default
            else:
                value = value[part] if isinstance(value, dict) else getattr(value, part)
        yield value.total_seconds() if isinstance(value, timedelta) else value


def test_every_figure_of_the_page_is_the_codes():
    table = PAGE.read_text(encoding="utf-8").partition("\n## ")[0]
    rows = [line for line in table.splitlines() if line.startswith("| ") and not line.startswith("| **")][2:]
    assert len(rows) > 70
    for row in rows:
        assert figures_in(row.split("|")[2]) == list(figures_named(re.search("<!--(.*)-->", row)[1])), row


def capped(sandbox, command, *, megabytes=400, seconds=10):
    """Run `aahub COMMAND` through the shell. The time is CPU time, which a busy machine does not stretch."""
    line = f'ulimit -d {megabytes * 1024} -t {seconds}; exec "$0" {command}'
    done = sandbox.run("bash", "-c", line, AAHUB, env={"MALLOC_ARENA_MAX": "2"})
    assert done.code >= 0 and not re.search("Traceback|MemoryError|hit a bug", done.stdout + done.stderr), (
        done
    )
    return done


def write_huge(sandbox, path, start="", size=HUGE):
    """It takes no room: after `start`, the file is a hole."""
    with sandbox.write(path, start).open("r+b") as file:
        file.truncate(size)


RUN = "run Go --agent hub"
WATCH = "schedule add Go --agent hub --access read --every 1h"
# name: (the file, its start or a function that gives all of it, the command, words of the refusal)
REFUSALS = {
    "settings": ("../aahub/config.toml", "", "agents", "over 262,144"),
    "import": ("in.toml", "", "config import in.toml", "over 262,144"),
    "deep settings": ("in.toml", lambda: "a = " + "[" * 100_000, "config import in.toml", "in.toml"),
    "deep JSON settings": ("in.json", lambda: '{"a":' * 40_000, "config import in.json", "in.json"),
    "document": ("chat.json", '[\n {"role": "user",\n "content": "Hi"},\n', "brief chat.json", "256 MiB"),
    "deep session": ("chat.json", lambda: "[" * 1_000_000, "brief chat.json", "chat.json"),
    "no session": ("blob.bin", "", "brief blob.bin", "blob.bin"),
    "brief": ("brief.md", "---\n", "brief check brief.md", "over 4,194,304"),
    "deep brief": ("brief.md", lambda: f"---\na: {'[' * 500_000}\n---\n", "brief check brief.md", "brief.md"),
    "stdin": ("input", "", f"{RUN} < input", "4,000,000"),
    "schema": ("schema.json", "{", f"{RUN} --schema schema.json", "over 200,000"),
    "deep schema": (
        "schema.json",
        lambda: '{"not":' * 900 + "{}" + "}" * 900,
        f"{RUN} --schema schema.json",
        "schema",
    ),
    "policy": ("policy.json", "{", f"{RUN} --permission-policy policy.json", "over 1,000,000"),
    "deep policy": (
        "policy.json",
        lambda: "[" * 900_000,
        f"{RUN} --permission-policy policy.json",
        "policy.json",
    ),
    "rules": (
        "policy.json",
        lambda: json.dumps({"rules": [{"tool": "ls", "decision": "ask"}] * 2_001}),
        f"{RUN} --permission-policy policy.json",
        "2,000",
    ),
    "pattern": (None, "", f"{RUN} --allow {'a' * 2_001}", "2,000"),
    "agent settings": (".claude/settings.json", "{", "trust --yes", "over 50,000,000"),
    "role": ("../aahub/roles/big.md", "---\n", "chat -p Go --role big", "over 65,536"),
    "watched": (None, "", f"{WATCH} --watch-file {'a' * 8_001}", "8,000"),
    "time": (None, "", f"schedule add Go --access read --at {'1' * 201}", "200 characters"),
    "interval": (None, "", "schedule add Go --access read --every 9s --watch-file a", "10"),
    "watch timeout": (None, "", f"{WATCH} --watch-file a --watch-timeout 3601", "3600"),
    "image prompt": (None, "", f"gen {'a' * 2_001} --out a.png", "2,000"),
}
QUICK_REFUSALS = ("settings", "document", "no session", "brief", "stdin", "deep schema", "policy", "role")


@under_a_cap
@pytest.mark.parametrize("name", cases(QUICK_REFUSALS, REFUSALS))
def test_input_past_a_limit_is_refused(sandbox, model, name):
    path, content, command, words = REFUSALS[name]
    sandbox.install("hub", model)
    sandbox.env |= {"AAHUB_HORDE_URL": model.url, "AAHUB_POLLINATIONS_URL": model.url}
    if callable(content):
        sandbox.write(path, content())
    elif path:
        write_huge(sandbox, path, content)
    done = capped(sandbox, command)
    assert done.code == 2 and words in done.stderr and len(done.stderr) < 1_000, done
    assert not model.requests


@under_a_cap
def test_a_list_of_a_million_and_a_half_messages_is_briefed(sandbox):
    turn = '{"role":"user","content":"hi"},{"role":"assistant","content":"ok"},'
    sandbox.write(
        "chat.json", f'[{turn * 750_000}{{"role":"user","content":"Keep the export synchronous."}}]'
    )
    done = capped(sandbox, "brief chat.json", megabytes=1_000, seconds=60).ok()
    assert "Keep the export synchronous." in done.stdout
    assert "not enough memory" in capped(sandbox, "brief chat.json", megabytes=200).stderr


@under_a_cap
def test_a_huge_line_of_a_session_is_skipped(sandbox):
    said = json.dumps({"role": "user", "content": "Keep the export synchronous."})
    write_huge(sandbox, "chat.jsonl", f"{said}\n{said}\n", LONG_LINE)
    done = capped(sandbox, "brief chat.jsonl", seconds=30).ok()
    assert "Keep the export synchronous." in done.stdout and "64 MiB" in done.stderr


@under_a_cap
@pytest.mark.parametrize(("command", "words"), [("mcp", "32 MiB"), ("chat --mode rpc", "notice")])
def test_a_server_outlives_a_huge_line(sandbox, model, command, words):
    sandbox.install("hub", model)
    after = (
        {"jsonrpc": "2.0", "id": "after", "method": "ping"} if command == "mcp" else {"type": "session.list"}
    )
    write_huge(sandbox, "input", size=LONG_LINE)
    with (sandbox.project / "input").open("a", encoding="utf-8") as file:
        file.write(f"\n{json.dumps(after)}\n")
    refusal, answer = capped(sandbox, f"{command} < input", seconds=30).stdout.splitlines()
    assert words in refusal and re.search('"after"|"threads"', answer)


@under_a_cap
def test_the_built_in_agents_tools_keep_to_their_limits(sandbox, model):
    sandbox.install("hub", model)
    for name in ("big.py", "AGENTS.md"):
        write_huge(sandbox, name, "text\n" * 10_000)
    sandbox.write(".gitignore", "AGENTS.md\n")
    model.script(
        Read("big.py"),
        Call("edit_file", {"path": "big.py", "old_string": "text", "new_string": "x"}),
        Call("grep", {"pattern": "absent"}),
        Shell(f"yes | head -c {LONG_LINE}"),
    )
    done = capped(sandbox, f"{RUN} --auto-approve", megabytes=600, seconds=60).ok()
    read, edited, _, flooded = model.last.tool_results
    assert "AGENTS.md is over" in done.stderr and "10,485,760" in read and "10,485,760" in edited
    assert "cut" in flooded and len(flooded) < 110_000
    assert_nothing_runs(sandbox)


@under_a_cap
@pytest.mark.parametrize(
    ("watch", "words"),
    cases(
        [("--watch-command yes --yes", "1 MiB")],
        [
            ("--watch-file big --compare regex --select a", "10 MiB"),
            ("--watch-file many --compare regex --select a", "too much"),
        ],
    ),
)
def test_a_check_past_a_limit_fails(sandbox, model, watch, words):
    sandbox.install("hub", model)
    write_huge(sandbox, "big")
    sandbox.write("many", "a" * 5_000_000)
    added = sandbox.aahub(*f"{WATCH} {watch} --json".split()).ok().json
    assert words in capped(sandbox, f"schedule run {added['id']} --json").ok().json["last_error"]
    assert_nothing_runs(sandbox)
