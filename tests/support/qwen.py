"""How Qwen Code is pointed at the scripted model, and kept off the network and the machine's own settings."""

import json


def configure(sandbox, model):
    sandbox.env |= {
        "OPENAI_BASE_URL": model.base_url("openai-chat"),
        "OPENAI_API_KEY": "dummy-key-for-tests",
        "OPENAI_MODEL": "scripted",
        "QWEN_CODE_SYSTEM_SETTINGS_PATH": str(sandbox.root / "etc/qwen-code/settings.json"),
    }
    settings = {
        "$version": 4,
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    sandbox.write(sandbox.home / ".qwen/settings.json", json.dumps(settings))
