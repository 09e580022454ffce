"""One rule, said once, in each real CLI's own sessions."""

import json

import pytest

from adapters.hooks.moments import MARK
from tests.support import Reply, Say, Shell, Usage, Write, clis
from tests.support.hooks import allow_codex_plugins, set_up, snapshot

pytestmark = pytest.mark.real_cli

KEPT = "Never edit the lockfile, whatever happens"
TYPED = "Never rename the public export function."
SUMMARY = "<state_snapshot>Some files were looked at.</state_snapshot>"
ASKS_FOR_SUMMARY = ("detailed summary of", "CONTEXT CHECKPOINT", "<state_snapshot>", "## Objective", "## Goal")
RESUME = {"claude-code": ["--continue"], "gemini": ["--resume", "latest"], "opencode": ["--continue"]}


@pytest.fixture(params=[*clis.AGENTS, "opencode-2"])
def cli(request, sandbox, model):
    """Each CLI with a window that the script can fill, and aahub's folder at an awkward path."""
    agent = request.param.removesuffix("-2")
    sandbox.install(agent, model, **({"version": 2} if agent != request.param else {}))
    sandbox.aahub_home = sandbox.env["AAHUB_HOME"] = sandbox.root / "Ann's \"data\" 目录"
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


def test_a_rule_holds_through_a_resume_and_a_compaction(cli, sandbox, model):
    settings = sandbox.home / clis.SETTINGS[cli]
    before = settings.read_bytes()
    set_up(sandbox, cli)
    sandbox.aahub("rules", "add", KEPT, "--deny", "edit_file:uv.lock").ok()

    model.script(Write("uv.lock", "x"), Shell("touch uv.lock"), Shell("touch allowed"), Say("Long. " * 3000))
    sandbox.bare(cli, f"Add an export. {TYPED}").ok()
    assert model.requests[0].text.count(KEPT) == 1
    assert [KEPT in result for result in model.last.tool_results] == [True, True, False]
    assert {path.name for path in sandbox.project.iterdir()} == {".git", "README.md", "allowed"}
    assert "other-agents" in json.dumps(model.last.body)

    def asks_for_summary(request):
        return any(words in request.messages[-1][1] for words in ASKS_FOR_SUMMARY) and not summaries

    summaries = []
    model.aside(asks_for_summary, lambda request: summaries.append(request) or SUMMARY)
    full = Reply(Shell("echo one"), usage=Usage(input=990_000))
    script = model.script(full, Shell("echo two"), Say("Finished."))
    resume(sandbox, cli, "Go on with it")
    print([(r.side, r.messages[-1][1][:300], r.text.count(KEPT), r.text.count(TYPED)) for r in model.all_requests])
    assert script.requests[0].text.count(f"- {KEPT}") == 1
    assert "Some files were looked at" in model.last.text and model.last.text.count(f"- {KEPT}") == 1
    print(model.last.text.count(MARK), TYPED in model.last.text)

    entries = sandbox.aahub("sessions", "show", cli, "--json").ok().json["entries"]
    print([(e["author"], e["kind"], (e.get("text") or "")[:70]) for e in entries])
    assert sandbox.aahub("agents", "show", cli, "--json").ok().json["hooks"]["state"] == "running"

    model.script(Shell("touch uv.lock"), Say("Refused."))
    task = sandbox.aahub("run", "Try it", "--agent", cli, "--access", "full", "--json").json
    print(task)
    assert model.last.text.count(f"- {KEPT}") == 1 and len(task["denied"]) == 1 and not task["warnings"]

    sandbox.aahub("setup", "--remove", "--yes").ok()
    assert settings.read_bytes() == before
    left = snapshot(settings.parent)
    assert not [path for path in left if "aahub" in path.removeprefix(str(sandbox.home))]
