"""A reader who types a page's commands into a terminal, and compares the screen with the page.

In a `console` block, `$ ` starts a command, and what follows a question's `]: ` is typed too.
A `text` block is a CLI's own screen, which the command before it has opened.
"""

import re
from collections import deque

from tests.support import wait_until
from tests.support.tmux import Tmux

BLOCK = re.compile(r"^```(console|text)\n(.*?)^```", re.DOTALL | re.MULTILINE)
ANSWER = re.compile(r"(?<=\]: )\w+$", re.MULTILINE)
ID = r"\bt?[0-9a-f]{7,}(?:-[0-9a-f]+)*\b"
TIME = r"\b(?:\d+(?::\d\d)?[ap]m|\w{3} \d\d:\d\d|\d+[smh] ago|just now|(?:\d+m ?)?\d+(?:\.\d+)?s)\b"
SUCCEEDED = r"\s*^0\$"  # the shell's prompt, which starts with the last exit code


def pattern_of(shown):
    """Ids, times and spacing may differ. `…` cuts whole lines, or else a part of its own."""
    kinds = {
        "lines": (r"^ *…\n", r"(?:.*\n)*?\s*"),
        "part": ("…", ".*"),
        "id": (ID, f"({ID})"),
        "time": (TIME, TIME),
        "end": (r"\n(?= *…\n)", r"\n"),
        "space": (r"\s*?(?=\n *…\n)|\s+", r"\s*"),
        "other": (".", None),
    }
    parts = re.compile("|".join(f"(?P<{name}>{found})" for name, (found, _) in kinds.items()), re.MULTILINE)
    return parts.sub(lambda part: kinds[part.lastgroup][1] or re.escape(part[0]), shown)


class Reader:
    def __init__(self, sandbox, page):
        self.blocks = deque(BLOCK.findall(page))
        self._real_ids = {}
        self._tmux = Tmux(sandbox)
        plain_terminal = ("env", "-u", "TMUX", "-u", "TMUX_PANE", "PS1=$?$ ")
        self._tmux.start(*plain_terminal, "bash", "--norc", "--noediting")
        self._tmux("resize-window", "-x", "100", "-y", "60")
        self._expect(SUCCEEDED)

    def follow(self, *, through):
        """Play the blocks up to the one that holds this text."""
        block = ""
        while through not in block:
            kind, block = self.blocks.popleft()
            if kind == "text":
                self._expect(pattern_of(block.strip()))
                continue
            *steps, last = re.split(r"^\$ ", re.sub(r"\\\n *", "", block), flags=re.MULTILINE)[1:]
            for step in steps:
                self._run(step, ends=True)
            self._run(last, ends=not self.blocks or self.blocks[0][0] != "text")

    def choose(self, key):
        """In a menu of a CLI's screen."""
        self._tmux("send-keys", key, "Enter")

    def quit(self, command):
        self._tmux.enter(command)
        self._expect(SUCCEEDED + r"\s*\Z")

    def _run(self, step, *, ends):
        command, _, shown = step.partition("\n")
        command = re.sub(ID, lambda found: self._real_ids[found[0]], command)
        self._tmux("send-keys", "-R", ";", "clear-history")
        self._type(command)
        start = rf"\A{re.escape(command)}\n\s*"
        for answer in ANSWER.finditer(shown):
            self._expect(start + pattern_of(shown[: answer.start()]) + r"\Z", shown[: answer.start()])
            self._type(answer[0])
        if ends:
            self._expect(start + pattern_of(shown) + SUCCEEDED, shown)

    def _type(self, line):
        self._tmux("send-keys", "-l", line + "\r")

    def _screen(self):
        return re.sub(r" +$", "", self._tmux("capture-pane", "-pJS-"), flags=re.MULTILINE)

    def _expect(self, pattern, shown=""):
        try:
            found = wait_until(lambda: re.search(pattern, self._screen(), re.MULTILINE), "the page's output")
        except AssertionError:
            raise AssertionError(
                f"The page has:\n{shown or pattern}\nThe screen:\n{self._screen()}"
            ) from None
        self._real_ids |= dict(zip(re.findall(ID, shown), found.groups(), strict=False))
