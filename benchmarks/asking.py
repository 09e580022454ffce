"""How many of the reading commands in real sessions ask for approval under `edit`, today and in 0.1.0.

`python -m benchmarks.asking` prints those that ask today.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row
from hub.policy.shell import read_script
from hub.policy.wrappers import unwrapped
from hub.sessions.files import read_session_file

CHECKOUT = Path(__file__).parents[1]
SAMPLES = CHECKOUT.parent / "shared" / "samples"
FIRST_RELEASE = "84e8f7b"

# What counts as reading is kept apart from the policy's own lists, and is wider.
_READS = re.compile(
    r"(cat|head|tail|wc|ls|stat|du|df|nl|cut|diff|e?grep|rg|fd|find|sed|awk|sort|uniq|tree|file|strings|pwd"
    r"|jq|test|\[|which|type|command -v|cd|echo|printf|true|tr|basename|dirname|date|ps|env|xargs|for|sh -c"
    r"|git( -C \S+| --no-pager)? (status|diff|log|show|blame|grep|ls-\w+|rev-\w+|cat-file|merge-base|describe"
    r"|shortlog|show-ref|check-ignore|for-each-ref|reflog|(stash|worktree) list|remote (-v|get-url)"
    r"|(branch|tag)( -[alrv]+| --(list|show-current|contains|merged|sort\S+)|$)|config( --\S+)* \S+$))( .*)?",
    re.DOTALL,
)
_WRITES = re.compile(r"\bsed (-\w+ )*-i|\s-delete\b|--unset")
_ELSEWHERE = re.compile(
    r"(?<![\w.])(~|\$HOME|\.\.|/(Users|home|tmp|var|private|etc|usr|opt|nix))/|find / |WORKSPACE[\w-]"
)
_JUDGE = """
import json, sys
from pathlib import Path
from hub.policy.rules import judge
from schemas.tools import ToolCall
here = Path(sys.argv[1])
lines = (line.replace("WORKSPACE", str(here)) for line in json.load(sys.stdin))
calls = (ToolCall(id="", name="execute", command=line) for line in lines)
print(json.dumps([judge(call, access="edit", rules=[], workspace=here).verdict for call in calls]))
"""


def reading_commands() -> Iterator[str]:
    for file in sorted(SAMPLES.rglob("*.json*")):
        if file.name == "expected.json" or "faults" in file.relative_to(SAMPLES).parts:
            continue
        session = read_session_file(file)
        for entry in session.entries:
            if (line := entry.tool_call and entry.tool_call.command) and _only_reads(line):
                yield line.replace(session.cwd, "WORKSPACE") if session.cwd else line


def _only_reads(line: str) -> bool:
    return not _WRITES.search(line) and all(
        all(file.text == "/dev/null" for file in command.writes)
        and (not command.words or _READS.fullmatch(" ".join(word.text for word in command.words)))
        for command in unwrapped(read_script(line)).commands
    )


def asked(lines: list[str], code: Path = CHECKOUT) -> list[str]:
    with tempfile.TemporaryDirectory() as home:
        (workspace := Path(home, "project")).mkdir()
        command = [sys.executable, "-c", _JUDGE, str(workspace)]
        verdicts = subprocess.check_output(
            command, input=json.dumps(lines).encode(), cwd=code, env={"HOME": home}
        )
    return [line for line, verdict in zip(lines, json.loads(verdicts), strict=True) if verdict != "allow"]


def measure() -> Iterator[Row]:
    if not SAMPLES.is_dir():
        return
    lines = list(reading_commands())
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=CHECKOUT)
        subprocess.run(["tar", "-x"], input=archive, cwd=release, check=True)
        asks = set(asked(lines)), set(asked(lines, Path(release)))
    inside = [line for line in lines if not _ELSEWHERE.search(line)]
    for work, group in (("in the workspace", inside), ("anywhere", lines)):
        now, then = (sum(line in each for line in group) for each in asks)
        yield Row(
            f"Reading commands {work} that ask",
            f"{now} of {len(group):,} ({now / len(group):.1%})",
            f"0.1.0: {then} ({then / len(group):.1%})",
            "under 4%",
            now < 0.04 * len(group),
        )


if __name__ == "__main__":
    print(*asked([line for line in reading_commands() if not _ELSEWHERE.search(line)]), sep="\n")
