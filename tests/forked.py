"""The `aahub` command in a fork of a process that has its libraries loaded, which is most of a start.

None of aahub's own modules is loaded there. This file is outside `tests.support`, which loads some.
"""

import atexit
import multiprocessing
import os
import sys
import tempfile
import time
from multiprocessing import forkserver
from pathlib import Path

LIBRARIES = [
    *(
        "typer",
        "typer._adapters",
        "pydantic.main",
        "anyio._backends._asyncio",
        "psutil",
        "sqlite3",
        "tomlkit",
    ),
    *("pydantic_ai.direct", "pydantic_ai.models.openai", "openai.resources.chat", __name__),
]


def start_server():
    forkserver.set_forkserver_preload(LIBRARIES)
    forkserver.ensure_running()


def is_like_a_start(env):
    """Python reads its own variables and the locale only once."""
    return env.get("LANG") == "C.UTF-8" and not any(name.startswith(("PYTHON", "LC_")) for name in env)


def run(argv, *, env, cwd, timeout):
    """The exit code, stdout and stderr of a command with no input."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = multiprocessing.get_context("forkserver").Process(
            target=_main, args=(argv, env, cwd, outputs)
        )
        process.start()
        process.join(timeout)
        out, err = (path.read_bytes() for path in outputs)
        if process.is_alive():
            process.kill()
            raise AssertionError(f"{argv} ran for {timeout} s: {out!r} {err!r}")
        return process.exitcode, out, err


def _main(argv, env, cwd, outputs):
    os.setsid()
    for number, path in enumerate([os.devnull, *outputs]):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT if number else os.O_RDONLY), number)
    sys.stdin = open(0, closefd=False, encoding="utf-8")  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir, sys.argv = None, argv
    try:
        import aahub

        aahub.main()
    finally:
        atexit._run_exitfuncs()
