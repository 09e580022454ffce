"""Whether the hooks that `aahub setup` installed really run."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from adapters.hooks.plugins import HOOK_SECONDS
from adapters.registry import Adapter
from adapters.settings.files import read_text
from hub.agents.plugins import launcher, launcher_text, receipt_for
from hub.config.hook_files import last_run_file
from schemas.agents import HookState, HookStatus


def hook_status(adapter: Adapter, env: Mapping[str, str]) -> HookStatus | None:
    """None where they are not set up. They count as running only once one has run."""
    if not adapter.installer or not (receipt := receipt_for(adapter, env)).digests:
        return None
    plugin, last_run = receipt.plugin(), None
    with suppress(OSError):
        ran = last_run_file(receipt.agent if receipt.agent != adapter.cli else adapter.id)
        last_run = datetime.fromtimestamp(os.stat(ran).st_mtime, UTC)  # noqa: PTH116

    def status(state: HookState, advice: str | None = None) -> HookStatus:
        return HookStatus(state=state, last_run_at=last_run, advice=advice)

    again = f"Run `aahub setup {adapter.id}`."
    if not _launcher_works():
        return status("broken", f"The program that its hooks call is gone. {again}")
    if not plugin.is_added or not all(path.exists() for path in plugin.files):
        return status("broken", f"A part of aahub's plugin is gone. {again}")
    if plugin.switched_off:
        return status("off", f"Its hooks do not run until you change {plugin.switched_off}.")
    if plugin.consent and not plugin.has_consent:
        return status("needs_consent", f"Its hooks do not run yet. {plugin.consent}")
    if any(read_text(path) != text for path, text in plugin.files.items()):
        return status("outdated", f"Its plugin is not the one that this aahub would write. {again}")
    if last_run is None:
        return status("not_seen", f"No hook has run since the setup. {plugin.consent or 'Send it a prompt.'}")
    return status("running")


def _launcher_works() -> bool:
    """One that another installation wrote may name a Python that is gone, or that has lost aahub."""
    if read_text(launcher()) == launcher_text():
        return os.access(launcher(), os.X_OK)
    with suppress(OSError, subprocess.TimeoutExpired):
        tried = subprocess.run(
            [launcher(), "--version"], input=b"", capture_output=True, timeout=HOOK_SECONDS
        )
        return tried.returncode == 0
    return False
