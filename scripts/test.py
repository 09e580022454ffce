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
NODE_MAJOR = 22  # pi and Qwen Code start on nothing older


def run(*command: str | Path, cwd: Path = ROOT) -> None:
    if code := subprocess.call(command, cwd=cwd):
        sys.exit(code)


def install_once(stamp: Path, inputs: list[Path], *commands: list[str | Path], cwd: Path = ROOT) -> None:
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    if not stamp.exists() or stamp.read_text(encoding="ascii") != digest:
        for command in commands:
            run(*command, cwd=cwd)
        stamp.write_text(digest, encoding="ascii")


def has_recent_node() -> bool:
    node = shutil.which("node")
    version = subprocess.check_output([node, "--version"], text=True) if node else "v0"
    return int(version.removeprefix("v").split(".")[0]) >= NODE_MAJOR


def install_node() -> None:
    """Where the machine's own Node is too old, the tests get conda-forge's."""
    prefix = CLIS / "node"
    if not has_recent_node() and not prefix.exists() and (micromamba := shutil.which("micromamba")):
        channel = ["--override-channels", "--channel", "conda-forge"]
        run(micromamba, "create", "--yes", "--quiet", "--prefix", prefix, *channel, f"nodejs={NODE_MAJOR}")
    if prefix.exists():
        os.environ["PATH"] = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"


def install() -> None:
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip: list[str | Path] = [PYTHON, "-m", "pip", "install", "--quiet"]
    install_once(VENV / "installed", [ROOT / "requirements.lock"], [*pip, "-r", "requirements.lock"])
    metadata = [ROOT / "pyproject.toml", ROOT / "hub/version.py"]
    install_once(VENV / "installed-aahub", metadata, [*pip, "--no-deps", "--editable", "."])
    install_node()
    if has_recent_node() and (npm := shutil.which("npm")):
        flags = ["--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
        install_once(
            CLIS / "node_modules/installed", [CLIS / "package.json"], [npm, "install", *flags], cwd=CLIS
        )
    else:
        print(f"The tests of the real CLIs need Node {NODE_MAJOR}, or micromamba to install it.", flush=True)


if __name__ == "__main__":
    install()
    if sys.argv[1:] != ["--install"]:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each worker compiles every test each time
        workers = min((os.cpu_count() or 1) + 1, 8)  # a test often waits for a CLI
        run(PYTHON, "-m", "pytest", "-q", "-n", str(workers), "--dist", "worksteal", *sys.argv[1:])
