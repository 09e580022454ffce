"""Install what the tests need into .venv, then run pytest with the arguments. `--install` only installs."""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CLIS = ROOT / "tests" / "clis"


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    if code := subprocess.call(command, cwd=cwd):
        sys.exit(code)


def install_once(stamp: Path, inputs: list[Path], *commands: list[str | Path], cwd: Path = ROOT) -> None:
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    if not stamp.exists() or stamp.read_text(encoding="ascii") != digest:
        for command in commands:
            run(*command, cwd=cwd)
        stamp.write_text(digest, encoding="ascii")


def install() -> None:
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip: list[str | Path] = [PYTHON, "-m", "pip", "install", "--quiet"]
    install_once(VENV / "installed", [ROOT / "requirements.lock"], [*pip, "-r", "requirements.lock"])
    metadata = [ROOT / "pyproject.toml", ROOT / "hub/version.py"]
    install_once(VENV / "installed-aahub", metadata, [*pip, "--no-deps", "--editable", "."])
    if npm := shutil.which("npm"):
        flags = ["--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
        install_once(
            CLIS / "node_modules/installed", [CLIS / "package.json"], [npm, "install", *flags], cwd=CLIS
        )
    else:
        print("npm was not found, so the tests of the four real CLIs will be skipped.", flush=True)


if __name__ == "__main__":
    install()
    if sys.argv[1:] != ["--install"]:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each worker compiles every test each time
        workers = min((os.cpu_count() or 1) + 1, 8)  # a test often waits for a CLI
        run(PYTHON, "-m", "pytest", "-q", "-n", str(workers), "--dist", "worksteal", *sys.argv[1:])
