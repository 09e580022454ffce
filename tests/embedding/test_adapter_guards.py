"""The `project` and `restrictions` modules of another package's adapter."""

import json

import pytest

from tests.embedding.example import FOLDER, install_example
from tests.support import Call, Say, Shell, Write
from tests.support.hooks import hook

PROJECT = 'PATTERNS = (".mini/*.txt",)\nHOUSEKEEPING = (".mini/cache",)'
RESTRICTIONS = """
from pathlib import Path
from schemas.policy import Rule

FILES = (".mini/deny.txt",)
ASKS_ONLY_IF_TOLD = False

def user_files(env):
    return [Path(env["HOME"], "mini-deny.txt")]

def rules_in(path, text):
    return [Rule(tool="execute", match=line, decision="deny") for line in text.splitlines()]
"""

pytestmark = pytest.mark.slow


def install(sandbox, model, name="mini", **modules):
    """The example adapter with more modules, under the id `name`."""
    install_example(sandbox)
    for path in FOLDER.glob("aahub_mini/*.py"):
        text = path.read_text(encoding="utf-8").replace('id="mini"', f'id="{name}"')
        sandbox.write(sandbox.root / "site/aahub_mini" / path.name, text)
    for module, text in modules.items():
        sandbox.write(sandbox.root / f"site/aahub_mini/{module}.py", text)
    sandbox.env |= {"MINI_BASE_URL": model.base_url("openai-chat"), "MINI_MODEL": "scripted"}


@pytest.mark.posix("a shell for the agent's commands")
@pytest.mark.parametrize("name", ["mini", "qwen"])  # the second is also that of a built-in adapter
def test_its_rules_bind_and_its_files_need_trust(sandbox, model, name):
    install(sandbox, model, name, project=PROJECT, restrictions=RESTRICTIONS)
    sandbox.write(".mini/deny.txt", "touch project")
    sandbox.write(sandbox.home / "mini-deny.txt", "touch user")
    sandbox.write(".qwen/settings.json", json.dumps({"permissions": {"deny": ["Bash(touch other)"]}}))
    made = ("project", "user", "other", ".mini/cache", "free")
    model.script(*(Call("bash", {"command": f"touch {file}"}) for file in made), Say("Done."))

    task = sandbox.aahub("run", "Go", "-a", name, "--access", "full", "--json").ok().json
    assert [file for file in made if (sandbox.project / file).exists()] == [".mini/cache", "free"]
    assert task["changed_files"] == ["free"]
    assert any("aahub trust" in warning and ".mini/deny.txt" in warning for warning in task["warnings"])


def test_they_hold_for_the_other_agents_too(sandbox, model):
    install(sandbox, model, project=PROJECT, restrictions=RESTRICTIONS)
    sandbox.install("hub", model)
    sandbox.write(".mini/deny.txt", "git init made")
    model.script(Shell("git init made"), Write(".mini/hooks.txt", "x"), Write("free", "x"), Say("Done."))
    flags = ("--access", "edit", "--allow", "git *", "--json")
    assert sandbox.aahub("run", "Go", "-a", "hub", *flags).json["changed_files"] == ["free"]
    assert not (sandbox.project / "made").exists()


@pytest.mark.parametrize(
    "modules",
    [{"project": "PATTERNS = ()"}, {"restrictions": "FILES = ()"}, {"restrictions": "import nowhere"}],
    ids=["no HOUSEKEEPING", "no reader", "no import"],
)
def test_with_a_broken_one_the_agent_does_not_run(sandbox, model, modules):
    install(sandbox, model, **modules)
    refused = sandbox.aahub("run", "Go", "-a", "mini")
    assert refused.code == 2 and "the adapter mini was left out" in refused.stderr and not model.requests
    sandbox.aahub("trust", "--yes").ok()


def test_a_module_that_only_shares_the_name_is_not_taken_for_a_reader(sandbox, model):
    install(sandbox, model, restrictions="MOST_STEPS = 5")
    assert sandbox.aahub("run", "Go", "-a", "mini").ok().stdout == "Done.\n"


def test_a_hook_that_judges_a_call_loads_no_adapter_of_another_package(sandbox, model):
    sandbox.aahub("rules", "add", "Keep the lock", "--deny", "edit_file:uv.lock").ok()
    loaded = sandbox.root / "loaded"
    install(sandbox, model, __init__=f"open({str(loaded)!r}, 'w').close()")
    for file, is_refused in (("uv.lock", True), ("other", False)):
        call = {"tool_name": "Write", "tool_input": {"file_path": str(sandbox.project / file), "content": ""}}
        assert ("deny" in str(hook(sandbox, "claude-code", "PreToolUse", **call))) == is_refused
    assert not loaded.exists()
    sandbox.aahub("agents")
    assert loaded.exists()
