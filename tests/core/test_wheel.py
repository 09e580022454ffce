"""The built wheel, installed outside the checkout and used in an awkward project."""

import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support import Say, Write

ROOT = Path(__file__).parents[2]
PACKAGES = ("hub", "adapters", "briefs", "schemas")
RULE = "不要改公共 API"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    files = (path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file())
    expected = {path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts}
    assert expected | {"aahub.py"} <= set(zipfile.ZipFile(wheel).namelist())


@pytest.mark.real_cli
def test_the_main_job_works_from_the_wheel(wheel, sandbox, model):
    home = sandbox.root / "installed"
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-deps", "--no-index"]
    sandbox.run(*pip, wheel).ok()
    # The dependencies are borrowed; a plain path brings none of that environment's link to the checkout.
    (next(home.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    project = sandbox.root / "我的 project"
    for package in PACKAGES:
        sandbox.write(project / package / "__init__.py", "raise SystemExit('the project was imported')\n")
    for agent in ("codex", "claude-code"):
        sandbox.install(agent, model)
    model.script(Say("Understood."), Write(project / "导出.py", "pass\n"), Say("完成"))
    sandbox.bare("codex", f"Add a CSV export. {RULE}", cwd=project).ok()

    def aahub(*arguments):
        return (
            sandbox.run(home / "bin/aahub", *arguments, cwd=project, env={"LANG": "C", "LC_ALL": "C"})
            .ok()
            .stdout
        )

    assert "codex" in aahub("agents")
    assert RULE in aahub("brief")
    task = aahub(
        "run", "--from", "codex", "--agent", "claude-code", "--access", "edit", "--yes", "--detach"
    ).strip()
    assert aahub("tasks", "wait", task) == "完成\n"
    assert RULE in model.last.user_text and (project / "导出.py").exists()
    assert "导出.py" in aahub("tasks", "show", task)
