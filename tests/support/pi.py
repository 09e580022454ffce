"""Points pi at the scripted model."""

import json


def configure(sandbox, model):
    sandbox.env["PI_OFFLINE"] = "1"
    provider = {
        "baseUrl": f"{model.url}/v1",
        "api": "openai-completions",
        "apiKey": "dummy-key-for-tests",
        "models": [{"id": "scripted", "input": ["text", "image"]}],
    }
    settings = {"defaultProvider": "local", "defaultModel": "scripted", "retry": {"baseDelayMs": 10}}
    sandbox.write(sandbox.home / ".pi/agent/models.json", json.dumps({"providers": {"local": provider}}))
    sandbox.write(sandbox.home / ".pi/agent/settings.json", json.dumps(settings))
