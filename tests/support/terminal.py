"""A command on a pseudo-terminal, for tests of what a person sees and types. POSIX only."""

import os
import re
import select
import subprocess
import sys
import threading
from contextlib import suppress

from tests.support.waiting import PATIENCE, wait_until

ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[=>78])|\r")
# Makes it the controlling terminal, for Ctrl-C and /dev/tty. preexec_fn is unsafe beside threads.
LOGIN = "import os, sys; os.login_tty(os.dup(0)); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, argv, env, cwd, size=(40, 120)):
        import termios

        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, size)
        command = [sys.executable, "-I", "-S", "-c", LOGIN, *argv]
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=env, cwd=cwd)
        os.close(slave)
        self._output = bytearray()
        self._seen = 0
        self._is_closing = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):
            while not self._is_closing:
                if not select.select([self._master], [], [], 0.1)[0]:
                    continue  # a read that blocks would keep the terminal open
                if not (data := os.read(self._master, 65536)):
                    break
                self._output += data
                if b"\x1b[6n" in data:  # a line editor asks where the cursor is
                    os.write(self._master, b"\x1b[1;1R")

    @property
    def raw(self):
        return self._output.decode(errors="replace")

    @property
    def text(self):
        """All that was shown so far, without escape codes."""
        return ESCAPES.sub("", self.raw)

    def expect(self, text):
        """Wait until `text` is shown, after whatever was expected before."""
        wait_until(lambda: text in self.text[self._seen :] or not self._reader.is_alive(), repr(text))
        position = self.text.find(text, self._seen)
        assert position >= 0, f"The command ended without showing {text!r}:\n{self.text}"
        self._seen = position + len(text)

    def send(self, keys):
        os.write(self._master, keys.encode())

    def answer(self, question, line):
        self.expect(question)
        self.send(f"{line}\r")

    def wait(self):
        """The exit code."""
        code = self.process.wait(PATIENCE)
        self._reader.join(5)
        return code

    def close(self):
        """As when its window is closed."""
        if not self._is_closing:
            self._is_closing = True
            self._reader.join(5)
            os.close(self._master)
