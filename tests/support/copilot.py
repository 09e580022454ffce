"""Points Copilot CLI at the scripted model, and gives its own calls for the script's steps."""

import json
from pathlib import Path

from tests.support.steps import Call, Read, Shell, Write

UNPACKED = Path(__file__).parents[1] / "clis/node_modules/.cache/copilot"
"""Its first start unpacks 235 MB, so all tests share the result."""


def configure(sandbox, model):
    sandbox.env |= {
        "COPILOT_PROVIDER_BASE_URL": f"{model.url}/v1",
        "COPILOT_PROVIDER_API_KEY": "dummy-key-for-tests",
        "COPILOT_MODEL": "scripted",
        "COPILOT_OFFLINE": "true",
        "COPILOT_PKG_CACHE_HOME": str(UNPACKED),
    }
    # As its user has long since answered. That is not aahub's trust.
    sandbox.write(
        sandbox.home / ".copilot/config.json", json.dumps({"trustedFolders": [str(sandbox.project)]})
    )


def native_call(part):
    match part:
        case Shell(command):
            return Call("bash", {"command": command, "description": "Run it"})
        case Write(path, content):
            return Call("create", {"path": str(path), "file_text": content})
        case Read(path):
            return Call("view", {"path": str(path)})
    return part
