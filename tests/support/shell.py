"""Try aahub by hand: `python -m tests.support.shell [COMMAND...]`.

Opens a shell, or runs one command, in a fresh sandbox with all five agents on a scripted model.
The model obeys these lines of the newest prompt, in order, and then says "Done.":

    shell: COMMAND | write: PATH TEXT | read: PATH | say: TEXT | fail: STATUS | quota: | hang:
"""

import re
import subprocess
import sys

from tests.support import AGENTS, Fail, Hang, ModelServer, Quota, Read, Sandbox, Say, Shell, Write, clis

STEPS = {
    "shell": Shell,
    "write": lambda rest: Write(rest.partition(" ")[0], rest.partition(" ")[2] + "\n"),
    "read": Read,
    "say": Say,
    "fail": lambda rest: Fail(int(rest)),
    "quota": lambda _: Quota(),
    "hang": lambda _: Hang(),
}
ORDER = re.compile(rf"\b({'|'.join(STEPS)}): *(.*)")


def obey(request):
    orders, done = [], 0
    for role, text in request.messages:
        if role == "user" and (found := ORDER.findall(text)):
            orders, done = found, 0
        done += role == "call"
    if done >= len(orders):
        return Say("Done.")
    name, rest = orders[done]
    return STEPS[name](rest)


def main(command):
    with ModelServer() as model, Sandbox() as sandbox:
        model.default = obey
        for agent in ("hub", *(() if clis.why_missing() else AGENTS)):
            sandbox.install(agent, model)
        if not command:
            print(__doc__, file=sys.stderr)
        env = sandbox.env | {"TERM": "xterm-256color", "PS1": "sandbox$ "}
        return subprocess.call(command or ["bash", "--norc"], env=env, cwd=sandbox.project)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
