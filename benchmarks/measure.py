"""What every benchmark measures and reports with."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process stands between us and the command.
_METER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak, os.waitstatus_to_exitcode(status))
"""


@dataclass
class Row:
    work: str
    measured: str
    baseline: str
    target: str
    met: bool


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def cost_of(command: Sequence[str | Path], *, env: Mapping[str, str], cwd: Path | None = None) -> Cost:
    """Wall time, CPU time and peak memory of one whole process, which must succeed."""
    meter = [sys.executable, "-I", "-S", "-c", _METER, *map(str, command)]
    done = subprocess.run(meter, env=env, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode or done.stdout.split()[-1] != "0":
        raise RuntimeError(f"{command} failed: {done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()[:3]))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*works: Callable[[], float], runs: int = 10) -> list[float]:
    """The median of each measurement, taken in turns so that a busy moment hits all of them alike."""
    rounds = [[work() for work in works] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]
