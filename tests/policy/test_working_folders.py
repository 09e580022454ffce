"""The folders and tools that each CLI offers its model, as a real model uses them."""

import re
from importlib import import_module
from types import SimpleNamespace

import pytest

from adapters.claude_code.folders import working_folders
from adapters.protocol import WorkingFolder
from hub.policy.rules import judge
from schemas.policy import ACCESS_LEVELS, Rule
from schemas.tools import ToolCall
from tests.support import Call, Read, Say, Shell, Write

READS, OUTSIDE = "allow allow allow allow", "ask ask ask allow"
NOTE, CLOSED = "deny ask allow allow", "deny ask ask allow"


@pytest.fixture
def verdicts(tmp_path):
    """At read, ask, edit and full. `@` stands for the CLI's own folder."""
    home = tmp_path.resolve() / ".cli"
    for name in (
        "mine/memory/a.md",
        "mine/results/out.txt",
        "other/memory/a.md",
        "plans/x.md",
        "settings.md",
    ):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    (home / "mine/memory/link.md").symlink_to(home / "settings.md")
    (home / "mine/memory/door").symlink_to(home / "other/memory")
    (home / "linked").symlink_to(home / "other/memory")
    (tmp_path / "project").mkdir()
    working = [
        WorkingFolder(home / "mine/memory", for_notes=True),
        WorkingFolder(home / "linked", for_notes=True),
        WorkingFolder(home / "mine/results"),
        WorkingFolder(home / "plans", for_notes=True, shared=True),
    ]

    def at_each_level(tool, text, rules=()):
        text = text.replace("@", str(home))
        given = {"command": text} if tool == "execute" else {"paths": [text]}
        call = ToolCall(id="1", name=tool, **given)
        facts = {"rules": list(rules), "workspace": tmp_path / "project", "working": working}
        return " ".join(judge(call, access=level, **facts).verdict for level in ACCESS_LEVELS)

    return at_each_level


@pytest.mark.parametrize(
    ("tool", "text", "expected"),
    [
        ("write_file", "@/mine/memory/new.md", NOTE),
        ("edit_file", "@/mine/memory/topics/a.md", NOTE),
        ("write_file", "@/plans/new.md", NOTE),
        ("write_file", "@/mine/memory/hook.sh", CLOSED),
        ("write_file", "@/mine/memory/.claude/skills/a/SKILL.md", CLOSED),
        ("write_file", "@/mine/memory/../../settings.md", CLOSED),
        ("write_file", "@/mine/memory-2/a.md", CLOSED),
        ("write_file", "@/mine/memory/link.md", CLOSED),
        ("write_file", "@/mine/memory/door/a.md", CLOSED),
        ("write_file", "@/linked/a.md", CLOSED),
        ("write_file", "@/other/memory/a.md", CLOSED),
        ("write_file", "@/mine/results/a.md", CLOSED),
        ("read_file", "@/mine/results/out.txt", READS),
        ("grep", "@/mine/memory", READS),
        ("grep", "@/plans/x.md", READS),
        ("grep", "@/plans", OUTSIDE),
        ("glob", "@/plans/*", OUTSIDE),
        ("read_file", "@/mine/memory/link.md", OUTSIDE),
        ("read_file", "@/other/memory/a.md", OUTSIDE),
        ("execute", "tail @/mine/results/out.txt @/plans/x.md | grep a", READS),
        ("execute", "cat @/plans/*", OUTSIDE),
        ("execute", "cat @/plans/* # x", OUTSIDE),
        ("execute", "cat @/mine/memory/*", OUTSIDE),
        ("execute", "cd @/mine/memory && git log", OUTSIDE),
        ("execute", "echo a > @/mine/memory/a.md", CLOSED),
    ],
)
def test_a_working_folder_opens_nothing_else(verdicts, tool, text, expected):
    assert verdicts(tool, text) == expected


def test_rules_hold_in_a_working_folder(verdicts):
    rules = [Rule(tool="write_file", decision="deny", unless=["docs/"])]
    assert verdicts("write_file", "@/mine/memory/a.md", rules) == "deny deny deny deny"


@pytest.mark.parametrize(("subtype", "opened"), [("hook_callback", 1), ("can_use_tool", 0)])
def test_a_model_cannot_name_a_working_folder(tmp_path, subtype, opened):
    request = SimpleNamespace(launch=SimpleNamespace(env={"CLAUDE_CONFIG_DIR": str(tmp_path)}), resume=None)
    asked = {"subtype": subtype, "input": {"transcript_path": str(tmp_path / "projects/other/id.jsonl")}}
    assert len(list(working_folders({"type": "control_request", "request": asked}, request))) == opened


def told(request, pattern):
    return re.findall(pattern, request.system + request.text)[-1]


def saved_output(request):
    return told(request, r"[Ff]ull output saved to:? ([^\s\]]+)")


def as_claude_code():
    memory = r"memory at `(\S+)`"
    return [
        lambda request: Shell(f"grep -c 7 {saved_output(request)}"),
        lambda request: Write(told(request, memory) + "taste.md", "kept"),
        Call("ListAgents", {}),
        Call("ReportFindings", {"findings": []}),
        Call("EnterPlanMode", {}),
        lambda request: Write(told(request, r"/\S+/plans/\S+\.md"), "kept"),
    ], 2


def as_gemini():
    memory = r"`(\S+/memory/MEMORY.md)`"
    return [
        lambda request: Write(told(request, memory), "kept"),
        lambda request: Read(told(request, memory)),
        Call("list_background_processes", {}),
    ], 1


def as_opencode():
    return [lambda request: Read(saved_output(request))], 0


# The tools that have no name of aahub's on purpose.
UNNAMED = {
    # These ask: they start later work, move the session, or reach a session with more access.
    "claude-code": "CronCreate CronDelete ScheduleWakeup Workflow EnterWorktree ExitWorktree SendMessage",
    # Codex never asks about these.
    "codex": "write_stdin list_agent_models close_agent resume_agent send_input wait_agent "
    "create_goal get_goal update_goal",
}


def test_a_model_may_use_what_its_cli_offers(agent, sandbox, model):
    uses = {"claude-code": as_claude_code, "gemini": as_gemini, "opencode": as_opencode}
    steps, notes = uses[agent]() if agent in uses else ([], 0)
    sandbox.write("long.txt", "".join(f"line {number}\n" for number in range(20_000)))
    script = model.script(Shell("cat long.txt"), *steps, Say("Done."))
    task = sandbox.aahub("run", "Go", "--agent", agent, "--access", "edit", "--json").ok().json
    assert not task["denied"] and len(model.last.tool_results) == 1 + len(steps)
    assert sum(path.read_text() == "kept" for path in sandbox.home.rglob("*.md")) == notes
    is_uncut = len(script.requests[1].tool_results[0]) > 100_000
    assert is_uncut == any("`cat long.txt`, since it shortens none" in each for each in task["warnings"])

    deferred = re.search(r"before calling them:\n(.*?)\n\n", model.last.system + model.last.text, re.S)
    offered = {*model.last.tool_names, *(deferred[1].split() if deferred else [])}
    names = import_module(f"adapters.{agent.replace('-', '_')}.tools").NAMES
    assert offered - names.keys() == set(UNNAMED.get(agent, "").split())
