"""Briefs beside `claude-handoff`, which is installed from PyPI into a temporary environment of its own.

Set CLAUDE_HANDOFF to the path of its command to use a copy that you already have.
"""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from benchmarks.measure import Row, cost_of, medians
from briefs.options import DEFAULT_BUDGET
from tests.briefs.sessions import claude_code_lines, long_session, save
from tests.support.sandbox import AAHUB, Sandbox

SEEDS = range(100, 110)
PEER_OPTIONS = ("--fit", str(DEFAULT_BUDGET), "-o", "-")


def measure() -> Iterable[Row]:
    with Sandbox() as sandbox:
        peer = os.environ.get("CLAUDE_HANDOFF") or _install_peer(sandbox.tmp / "peer")
        yield _seeded(sandbox, peer)
        yield _short(sandbox, peer)
        yield _large(sandbox, peer, megabytes=100, share=1)
        yield _large(sandbox, peer, megabytes=1000, share=0.6)


def _install_peer(folder: Path) -> str:
    subprocess.run([sys.executable, "-m", "venv", str(folder)], check=True)
    subprocess.run([str(folder / "bin/pip"), "install", "-q", "claude-handoff"], check=True)
    return str(folder / "bin/claude-handoff")


def _seeded(sandbox: Sandbox, peer: str) -> Row:
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    for seed in SEEDS:
        seeded = long_session(seed)
        path = save(seeded.transcript, sandbox.tmp / "seeded.jsonl")
        for score, command in ((ours, (AAHUB, "brief", path)), (theirs, (peer, path, *PEER_OPTIONS))):
            text = sandbox.run(*command).ok().stdout
            score["rules"] += sum(rule in text for rule in seeded.rules)
            score["reversals"] += sum(first in text and second in text for first, second in seeded.reversals)
            score["leaked"] += sum(secret in text for secret in seeded.secrets)
            score["flagged"] += seeded.failure in text  # the claim is flagged if its failing test is named

    def describe(score: Counter[str]) -> str:
        return (
            f"rules {score['rules']}/{12 * len(SEEDS)}, reversals {score['reversals']}/{2 * len(SEEDS)}, "
            f"{score['leaked']} secrets leaked, false claims {score['flagged']}/{len(SEEDS)}"
        )

    perfect = Counter(rules=12 * len(SEEDS), reversals=2 * len(SEEDS), flagged=len(SEEDS))
    work = f"Brief: {len(SEEDS)} seeded sessions of 200 turns"
    return Row(
        work, describe(ours), f"claude-handoff: {describe(theirs)}", "all; none leaked", ours == perfect
    )


def _short(sandbox: Sandbox, peer: str) -> Row:
    path = save(long_session(1).transcript, sandbox.tmp / "short.jsonl")
    ours, theirs = medians(
        lambda: cost_of([AAHUB, "brief", path], env=sandbox.env).seconds,
        lambda: cost_of([peer, path, *PEER_OPTIONS], env=sandbox.env).seconds,
    )
    baseline = f"claude-handoff: {theirs:.2f} s"
    return Row("Brief: 200 turns", f"{ours:.2f} s", baseline, "at most twice its time", ours <= 2 * theirs)


def _large(sandbox: Sandbox, peer: str, *, megabytes: int, share: float) -> Row:
    """One prompt in 10 kB, which is far denser than real sessions are."""
    path = sandbox.tmp / "large.jsonl"
    transcript = long_session(1, turns=megabytes * 100, output_size=1).transcript
    with path.open("w", encoding="utf-8") as file:
        for line in claude_code_lines(transcript):
            file.write(line.replace('".\\n40 passed', f'"{"tests/test_cart.py ....... " * 296}\\n40 passed'))
    del transcript
    commands = ([AAHUB, "brief", path], [peer, path, *PEER_OPTIONS])
    rounds = [
        [cost_of(command, env=sandbox.env) for command in commands] for _ in range(3 if share == 1 else 1)
    ]
    ours, theirs = (min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True))
    return Row(
        f"Brief: {path.stat().st_size / 1e6:,.0f} MB",
        f"{ours.seconds:.1f} s, {ours.peak_mb:.0f} MB",
        f"claude-handoff: {theirs.seconds:.1f} s, {theirs.peak_mb:.0f} MB",
        f"under {share:g} of its time, and under 150 MB",
        ours.seconds < share * theirs.seconds and ours.peak_mb < 150,
    )
