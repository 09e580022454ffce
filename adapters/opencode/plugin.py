"""aahub as a plugin of OpenCode: a file that both versions load with no setting, and one for 2's screen."""

import json
from collections.abc import Mapping
from pathlib import Path

from adapters.hooks.plugins import HOOK_SECONDS, NAME, PROMPT_SECONDS, Plugin, Site
from adapters.host.folders import named_folder

HOME_VARIABLE = "XDG_CONFIG_HOME"  # not that of its accounts, which therefore share one plugin


def home(env: Mapping[str, str]) -> Path:
    return named_folder(env, HOME_VARIABLE, ".config") / "opencode"


def plugin(site: Site) -> Plugin:
    values = {
        "aahub": site.aahub,
        "hook": site.hook,
        "accounts": site.accounts,
        "seconds": HOOK_SECONDS,
        "promptSeconds": PROMPT_SECONDS,
    }
    script = Path(__file__).with_name("aahub.js").read_text(encoding="utf-8")
    screen = Path(__file__).with_name("tui.js").read_text(encoding="utf-8")
    return Plugin(
        files={
            home(site.env) / f"plugins/{NAME}.js": script.replace(
                "SITE = {}", f"SITE = {json.dumps(values)}"
            ),
            home(site.env) / f"plugins/{NAME}/tui.js": screen,
            home(site.env) / f"skills/{NAME}/other-agents/SKILL.md": site.skill,
        }
    )
