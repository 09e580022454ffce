"""What a hook adds to a CLI's work: the whole command line of the plugin, less an empty Python."""

import json
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, medians
from tests.support import ModelServer, Sandbox, Say, Shell

RUNS = 15
LARGE_BYTES = 100_000_000
CLAIM = "All tests pass."


def measure() -> Iterator[Row]:
    with ModelServer() as model, Sandbox() as box:
        box.install("claude-code", model)
        box.program("pytest", "echo '1 failed'; exit 1")
        model.script(Say("Ready. " * 300), Shell("pytest"), Say(CLAIM))
        session = box.bare("claude-code", "Read the project.").ok().events[-1]["session_id"]
        box.bare("claude-code", "Fix the tests.", "--resume", session).ok()
        small = next(box.home.glob(f".claude/projects/*/{session}.jsonl"))
        box.aahub("setup", "--yes").ok()
        plugin = json.loads(box.read(box.home / ".claude/skills/aahub/hooks/hooks.json"))

        def cpu(command: list[str], payload: str = "", expected: str = "") -> float:
            shutil.rmtree(box.aahub_home / "hooks/sessions", ignore_errors=True)
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            done = subprocess.run(command, input=payload, env=box.env, capture_output=True, text=True)
            if expected not in done.stdout or (done.stdout and not expected):
                raise RuntimeError(f"The hook answered {done.stdout!r} to {payload}")
            return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1000

        def row(work: str, target: int, expected: str, event: str, file: Path = small, **more: object) -> Row:
            line = plugin["hooks"][event][0]["hooks"][0]["command"]
            about = {"session_id": session, "cwd": str(box.project), "transcript_path": str(file)}
            payload = json.dumps({"hook_event_name": event, **about, **more})
            ours, empty = medians(
                lambda: cpu(["sh", "-c", line], payload, expected),
                lambda: cpu([sys.executable, "-I", "-c", "pass"]),
                runs=RUNS,
            )
            baseline = f"`python -I -c pass` {empty:.0f} ms"
            return Row(work, f"{ours - empty:.0f} ms more", baseline, f"{target} ms", ours - empty <= target)

        yield row("A prompt, with no rules", 15, "", "UserPromptSubmit", prompt="Fix the tests.")
        rules = [{"text": f"Rule {n}: keep each function short", "scope": "global"} for n in range(19)]
        box.write(box.aahub_home / "rules.json", json.dumps({"rules": rules}))
        shell = {"tool_name": "Bash", "tool_input": {"command": "git diff | head && touch uv.lock"}}
        edit = {"tool_name": "Write", "tool_input": {"file_path": "uv.lock", "content": "x = 1\n" * 500}}
        yield row("A tool call, with rules but no binding one", 15, "", "PreToolUse", **shell)
        box.aahub("rules", "add", "Never edit the lockfile", "--deny", "edit_file:uv.lock").ok()
        yield row("Session start with 20 rules", 80, "Rule 18", "SessionStart", source="startup")
        yield row("An edit judged", 80, "deny", "PreToolUse", **edit)
        yield row("A command judged", 80, "deny", "PreToolUse", **shell)
        for size, file in (("a small", small), ("a 100 MB", _enlarged(small, box.tmp))):
            for what, said, expected in (("", "Here it is.", ""), (", claim sent back", CLAIM, "block")):
                work = f"End of a turn in {size} session{what}"
                yield row(work, 150, expected, "Stop", file, last_assistant_message=said)


def _enlarged(session: Path, folder: Path) -> Path:
    """With its first turn many times over before it."""
    whole = session.read_bytes()
    first_turn = whole[: whole.rindex(b"\n", 0, whole.index(b"Fix the tests.")) + 1]
    (folder / session.name).write_bytes(first_turn * (LARGE_BYTES // len(first_turn)) + whole)
    return folder / session.name
