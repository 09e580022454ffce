"""Codex's configuration, read and never written."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from adapters.settings.files import read_inside
from adapters.shapes import Json, as_dict, texts
from schemas.text import decode

INSTRUCTIONS_LIMIT = 32_768  # Codex's own


def read_config(folder: Path) -> Json:
    """Codex reports a broken file itself, and does not start."""
    try:
        return tomllib.loads(decode((folder / "config.toml").read_bytes()))
    except (OSError, ValueError, RecursionError):
        return {}


def project_folders(cwd: Path, config: Json) -> list[Path]:
    """From the project's root down to `cwd`: where Codex looks for `.codex` and for instructions."""
    markers = texts(config.get("project_root_markers", [".git"]))
    folders = [cwd, *cwd.parents]
    roots = (n for n, folder in enumerate(folders) if any(os.path.lexists(folder / m) for m in markers))
    return folders[next(roots, 0) :: -1]


def is_distrusted(folders: list[Path], config: Json) -> bool:
    projects = as_dict(config.get("projects"))
    return any(as_dict(projects.get(str(folder))).get("trust_level") == "untrusted" for folder in folders)


def instructions(folders: list[Path], config: Json) -> str:
    """The project's instruction files, which Codex skips together with its settings."""
    names = ["AGENTS.override.md", "AGENTS.md", *texts(config.get("project_doc_fallback_filenames"))]
    sections = []
    room = INSTRUCTIONS_LIMIT
    for folder in folders:
        for name in names:
            if data := read_inside(folder / name, folders[0], room):
                sections.append(f"# AGENTS.md instructions for {folder}\n\n{decode(data)}")
                room -= len(data)
                break
    return "\n\n".join(sections)


def override_flags(overrides: Json) -> list[str]:
    return [word for key, value in overrides.items() for word in ("-c", f"{key}={_toml(value)}")]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
