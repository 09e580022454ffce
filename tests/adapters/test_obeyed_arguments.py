"""The policy judges a call by the arguments that its CLI obeys, whatever else the model adds."""

import json

import pytest

from tests.support import Call, Say

pytestmark = pytest.mark.real_cli

TOOLS = {  # the shell, the search, and the search's argument for a folder
    "copilot": ("bash", "grep", "paths"),
    "pi": ("bash", "grep", "path"),
    "qwen": ("run_shell_command", "grep_search", "path"),
}


@pytest.mark.parametrize("cli", TOOLS)
def test_no_argument_narrows_a_call_for_the_policy_alone(sandbox, model, cli):
    sandbox.install(cli, model)
    if cli == "pi":
        settings = sandbox.home / ".pi/agent/settings.json"
        sandbox.write(settings, json.dumps(json.loads(sandbox.read(settings)) | {"defaultTools": ["+grep"]}))
    for name, text in {".env": "hunter2", "keys/a": "hunter2", ".gitignore": ".env", "src/a.py": ""}.items():
        sandbox.write(name, text)
    rules = [{"tool": "read_file", "match": path, "decision": "deny"} for path in ("./.env", "./keys/a")]
    policy = sandbox.write(sandbox.root / "policy.json", json.dumps({"rules": rules}))
    shell, search, folder = TOOLS[cli]
    searches = [
        {"glob": "./.env"},
        {"glob": "*", "include": "*.py"},
        {"include_pattern": "*.py", "glob": " "},
        {"file_path": "src", "edits": [{"path": "src"}]},
        *[{folder: "src keys"}] * (cli == "copilot"),
    ]
    refused = [
        Call(shell, {"command": "cat .env", "description": "Look", "cwd": "src"}),
        *(Call(search, {"pattern": "hunt", **args}) for args in searches),
    ]
    narrow = [Call(search, {"pattern": "hunt", **args}) for args in ({"glob": "*.py"}, {folder: "src"})]
    model.script([*refused, *narrow], Say("Done."))
    sandbox.aahub("run", "Go", "--agent", cli, "--access", "full", "--permission-policy", policy).ok()
    denied = ["a rule denies" in result for result in model.last.tool_results]
    assert denied == [True] * len(refused) + [False] * len(narrow)
