"""The commands that OpenCode's config allows by name."""

from collections.abc import Iterator
from pathlib import Path

from adapters.opencode.restrictions import config_of, permissions_in
from adapters.settings.allowed import Allowed, on_command


def allowed_in(path: Path, text: str) -> Iterator[Allowed]:
    """To allow a whole tool is its default, and says nothing."""
    for name, pattern, verdict in permissions_in(config_of(text)):
        if verdict == "allow" and pattern.strip("*"):
            entry = f"{name}: {pattern}"
            yield on_command(pattern.replace("[", "[[]"), entry) if name == "bash" else entry
