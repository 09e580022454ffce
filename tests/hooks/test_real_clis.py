"""One rule, said once, in each real CLI's own sessions."""

import json

import pytest

from adapters.hooks.moments import MARK
from tests.support import Call, Reply, Say, Shell, Usage, Write, clis
from tests.support.hooks import allow_codex_plugins, set_up, snapshot, trust_codex_hooks

pytestmark = pytest.mark.real_cli

KEPT = "Never edit the lockfile, whatever happens"
TYPED = "Never rename the public export function."
SUMMARY = "## Objective\n- Some files were looked at.\n\n## Next Move\n1. Go on."
RESUME = {"claude-code": ["--continue"], "gemini": ["--resume", "latest"], "opencode": ["--continue"]}


@pytest.fixture(params=[*clis.AGENTS, "opencode-2"])
def cli(request, sandbox, model):
    """Each CLI with a window that the script can fill, and aahub's folder at an awkward path."""
    agent = request.param.removesuffix("-2")
    sandbox.install(agent, model, **({"version": 2} if agent != request.param else {}))
    sandbox.aahub_home = sandbox.env["AAHUB_HOME"] = sandbox.root / 'Ann\'s "data" 目录'
    settings = sandbox.home / clis.SETTINGS[agent]
    if agent == "codex":
        allow_codex_plugins(sandbox)
        sandbox.write(settings, "# Mine\nmodel_auto_compact_token_limit = 900000\n" + sandbox.read(settings))
    elif agent == "opencode":
        limit = '"scripted": {"limit": {"context": 900000, "output": 1000}}'
        sandbox.write(settings, sandbox.read(settings).replace('"scripted": {}', limit))
    elif agent == "claude-code":
        sandbox.write(settings, '{"theme": "dark"}')
    return agent


def resume(sandbox, cli, prompt):
    if cli == "codex":
        return sandbox.cli(cli, *clis.BARE[cli].split()[:-1], "resume", "--last", "-", input=prompt).ok()
    return sandbox.bare(cli, prompt, *RESUME[cli]).ok()


def asks_for_summary(request):
    role, text = request.messages[-1]
    is_first = "summar" in text.lower() and SUMMARY not in request.text
    return role == "user" and (is_first or "<state_snapshot>" in text)


def summary_for(request):
    tag = {"claude-code": "summary", "gemini": "state_snapshot"}.get(request.client)
    return f"<{tag}>{SUMMARY}</{tag}>" if tag else SUMMARY


def test_a_rule_holds_through_a_resume_and_a_compaction(cli, sandbox, model):
    settings = sandbox.home / clis.SETTINGS[cli]
    before = settings.read_bytes()
    set_up(sandbox, cli)
    sandbox.aahub("rules", "add", KEPT, "--deny", "edit_file:uv.lock").ok()

    calls = (Write("uv.lock", "x"), Shell("touch uv.lock"), Shell("touch allowed"))
    model.script(*calls, Say(" ".join(map(str, range(4000)))))
    sandbox.bare(cli, f"Add an export. {TYPED}").ok()
    assert model.requests[0].text.count(KEPT) == 1
    assert [KEPT in result for result in model.last.tool_results] == [True, True, False]
    assert {path.name for path in sandbox.project.iterdir()} == {".git", "README.md", "allowed"}
    assert "other-agents" in json.dumps(model.last.body)

    model.aside(asks_for_summary, summary_for)
    full = Reply(Shell("echo one"), usage=Usage(input=990_000))
    script = model.script(full, Shell("echo two; exit 3"), Say("Finished."))
    resume(sandbox, cli, "Go on with it")
    assert script.requests[0].text.count(f"- {KEPT}") == 1
    # Gemini CLI has no hook between a compaction and the next request.
    after = script.requests[2 if cli == "gemini" else 1].text
    assert SUMMARY in after and after.count(f"- {KEPT}") == model.last.text.count(f"- {KEPT}") == 1
    assert after.count(f"The user's rules:\n[turn 1] {TYPED}\n") == 1

    entries = sandbox.aahub("sessions", "show", cli, "--json").ok().json["entries"]
    typed = [entry["text"] for entry in entries if entry["author"] == "human"]
    assert typed == [f"Add an export. {TYPED}", "Go on with it"]
    last_result = [entry["tool_result"] for entry in entries if entry["kind"] == "tool_result"][-1]
    assert last_result["exit_code"] == 3 and MARK not in last_result["excerpt"]

    sandbox.aahub("setup", "--remove", "--yes").ok()
    assert settings.read_bytes() == before
    left = (path.removeprefix(str(sandbox.home)) for path in snapshot(settings.parent))
    assert not [path for path in left if "aahub" in path and "project" not in path]


def test_codex_needs_consent_once_and_its_tasks_get_nothing_twice(sandbox, model):
    def state():
        return sandbox.aahub("agents", "show", "codex", "--json").ok().json["hooks"]["state"]

    sandbox.install("codex", model)
    allow_codex_plugins(sandbox)
    assert "Hooks need review" in sandbox.aahub("setup", "--yes").ok().stdout
    assert state() == "needs_consent"
    trust_codex_hooks(sandbox)
    sandbox.aahub("rules", "add", KEPT, "--deny", "edit_file:uv.lock").ok()
    model.script(Shell("touch uv.lock"), Say("Refused."))
    task = sandbox.aahub("run", "Try it", "--agent", "codex", "--access", "full", "--json").json
    assert (model.requests[0].text.count(KEPT), len(task["denied"]), task["warnings"]) == (1, 1, [])

    (sandbox.aahub_home / "hooks/aahub").unlink()  # an upgrade changes this file at the most
    assert not sandbox.aahub("setup", "--yes", "--json").ok().json["agents"][0]["commands"]
    assert state() == "not_seen"
    sandbox.bare("codex", "Hello").ok()
    assert (model.last.text.count(KEPT), state()) == (1, "running")


@pytest.mark.parametrize(
    ("agent", "tool", "kind"), [("claude-code", "Agent", "general-purpose"), ("opencode", "task", "general")]
)
def test_a_clis_own_subagent_in_a_task_is_told_once(sandbox, model, agent, tool, kind):
    sandbox.install(agent, model)
    set_up(sandbox, agent)
    sandbox.aahub("rules", "add", KEPT).ok()
    child = model.script(Say("Looked."), marker="child's job")
    job = {"description": "Look", "prompt": "child's job", "subagent_type": kind}
    parent = model.script(Call(tool, job), Say("Done."), marker="Lead")
    sandbox.aahub("run", "Lead", "--agent", agent, "--access", "full").ok()
    assert [each.text.count(KEPT) for each in (child.requests[0], parent.requests[-1])] == [1, 1]
