"""Puts the example adapter on one sandbox's path, as an installer would, and nowhere else."""

import os
import tomllib
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "examples" / "mini-adapter"


def install_example(sandbox):
    project = tomllib.loads((FOLDER / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    site = sandbox.root / "site"
    info = site / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    sandbox.write(info / "METADATA", f"Name: {project['name']}\nVersion: {project['version']}\n")
    lines = [
        f"[{group}]\n{name} = {target}\n"
        for group, entries in project["entry-points"].items()
        for name, target in entries.items()
    ]
    sandbox.write(info / "entry_points.txt", "".join(lines))
    sandbox.env["PYTHONPATH"] = os.pathsep.join([str(site), str(FOLDER)])
