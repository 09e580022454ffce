"""What Copilot CLI's settings deny. Its server, which runs a task, does not read `deniedUrls` itself."""

from collections.abc import Mapping
from pathlib import Path

from adapters.copilot.native import home_folder
from adapters.copilot.project import SETTINGS
from adapters.settings.restrictions import json_settings, setting
from adapters.shapes import texts
from schemas.policy import Rule

FILES = SETTINGS
ASKS_ONLY_IF_TOLD = False


def user_files(env: Mapping[str, str]) -> list[Path]:
    """Earlier versions kept the settings in the first."""
    return [home_folder(env) / "config.json", home_folder(env) / "settings.json"]


def rules_in(path: Path, text: str) -> list[Rule]:
    settings = json_settings(text)
    servers = texts(setting(settings, "disabledMcpServers"))
    rules = [Rule(tool=f"mcp__{name}__*", decision="deny", agent="copilot") for name in servers]
    for url in texts(setting(settings, "deniedUrls")) + texts(setting(settings, "denied_urls")):
        if address := url.strip().split("://", 1)[-1].rstrip("/"):
            rules.append(Rule(tool="webfetch", match=address + "*" * ("/" in address), decision="deny"))
            # It refuses a command that names the address too, which other CLIs do not.
            rules.append(Rule(tool="execute", match=f"*{address}*", decision="deny", agent="copilot"))
    return rules
