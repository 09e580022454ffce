"""A tmux server of a test's own, which draws a CLI's screen as a person would see it."""

import shutil
import tempfile

import pytest

from tests.support.sandbox import HOST_PATH
from tests.support.waiting import PATIENCE, wait_until


class Tmux:
    """Like a user's, the server knows none of the logins that a pane's shell has. The sandbox ends it."""

    def __init__(self, sandbox):
        if not (program := shutil.which("tmux", path=HOST_PATH)):
            pytest.skip("tmux is not installed")
        (sandbox.bin / "tmux").symlink_to(program)
        self._sandbox = sandbox
        self._folder = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path must be short
        self._bare = dict.fromkeys(sandbox.env.keys() - {"HOME", "PATH", "SHELL", "LANG"})

    def __call__(self, *words):
        options = ("-S", f"{self._folder.name}/socket", "-f", "/dev/null")
        return self._sandbox.run("tmux", *options, *words, env=self._bare, cwd=self._sandbox.tmp).ok().stdout

    def start(self, *command):
        env = [f"{name}={value}" for name, value in self._sandbox.env.items()]
        self("new-session", "-d", "-x", "200", "-y", "50", "-c", self._sandbox.project, "env", *env, *command)

    def expect(self, text, timeout=PATIENCE):
        """In the pane that has the focus."""
        try:
            wait_until(lambda: text in " ".join(self("capture-pane", "-pJ").split()), repr(text), timeout)
        except AssertionError as late:
            raise AssertionError(self("capture-pane", "-pJ")) from late

    def enter(self, text=""):
        if text:
            self("send-keys", "-l", text)
            self.expect(text.lstrip("!"))
            self("send-keys", "End")  # or Codex takes Enter for a part of a paste
        self("send-keys", "Enter")
