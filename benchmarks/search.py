"""`search` on the samples, and on histories of 300 MB and 3 GB made from them: ranking, indexing, a query.

`python -m benchmarks.search SEED [MEGABYTES...]` takes other queries, or other sizes; 0 is the samples.
"""

import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from unittest.mock import patch

import psutil

from benchmarks.measure import Row, cost_of, medians
from benchmarks.sample_history import write_history
from hub.agents.catalog import all_adapters
from hub.sessions.index.bundles import SESSION_SHIFT
from hub.sessions.index.database import SHELVES, index_path
from hub.sessions.index.passages import own_words
from hub.sessions.index.ranking import Ranking
from hub.sessions.index.updating import Scope, with_fresh_index
from hub.sessions.index.words import terms_of
from hub.sessions.listing import find_sessions
from hub.sessions.projects import Project
from hub.store import db
from schemas.transcript import is_prompt

SAMPLES = Path(__file__).parents[2] / "shared" / "samples"
AAHUB = Path(sys.executable).with_name("aahub")
SEED = 3011
QUERIES = 200
SESSIONS_DRAWN = 60
_WORD = re.compile(r"\b[a-z]{4,}\b")

Query = tuple[str, str]
"""The words, and the id of the session that they are from."""


def measure(seed: int = SEED, sizes: Sequence[int] = (0, 300, 3_000)) -> Iterable[Row]:
    for megabytes in sizes if SAMPLES.is_dir() else ():
        with tempfile.TemporaryDirectory() as folder:
            env = {"HOME": folder, "PATH": "", "AAHUB_HOME": f"{folder}/hub", "AAHUB_SYSTEM_BIN_DIRS": ""}
            with patch.dict(os.environ, env, clear=True):
                write_history(Path(folder), SAMPLES, megabytes * 10**6)
                yield from _rows(Path(folder), megabytes, seed)
                db.close()


def _rows(home: Path, megabytes: int, seed: int) -> Iterator[Row]:
    def cost(*arguments: str):
        return cost_of([AAHUB, "search", *arguments], env=dict(os.environ), cwd=home)

    size = f"{megabytes:,} MB" if megabytes else "the samples"
    queries = _queries(random.Random(seed))
    if megabytes:
        seconds, cpu_seconds, memory = _first_index(home)
        on_disk, scale = index_path().stat().st_size / 1e6, megabytes / 300
        yield Row(
            f"First index, {size}",
            f"{seconds:.1f} s ({cpu_seconds:.1f} s CPU), {memory:.0f} MB of memory, {on_disk:.0f} MB on disk",
            "",
            f"{9 * scale:.0f} s, 150 MB, {50 * scale:.0f} MB",
            seconds <= 9 * scale and memory <= 150 and on_disk < 50 * scale,
        )
        rare = iter(queries)
        *searches, start_up = medians(
            lambda: cost("--all", next(rare)[0]).seconds,
            lambda: cost("--all", "test file error").seconds,
            lambda: cost("--help").seconds,
            runs=5,
        )
        yield Row(
            f"A query of rarer words; of common ones, {size}",
            "; ".join(f"{seconds:.2f} s" for seconds in searches),
            f"`search --help`: {start_up:.2f} s",
            "at most 0.15 s more",
            max(searches) <= start_up + 0.15,
        )
    ranked, unranked, shared = with_fresh_index(
        lambda scope: _scores(scope, queries), Project(home), print, None, everywhere=True
    )
    yield Row(
        f"First; in the top five, of {len(queries)} queries, {size}",
        f"{ranked[0]}; {ranked[1]} ({shared} were also typed in another session)",
        "ranking off: {}; {}".format(*unranked),
        "92%; all",
        ranked[0] >= 0.92 * len(queries) and ranked[1] == len(queries),
    )


def _first_index(home: Path) -> tuple[float, float, float]:
    """Wall time, CPU time, and the most megabytes that the command and its workers held together."""
    started, before, most = time.perf_counter(), sum(os.times()[2:4]), 0
    search = psutil.Popen([AAHUB, "search", "--all", "signer"], cwd=home, stdout=DEVNULL, stderr=DEVNULL)
    while search.poll() is None:
        with suppress(psutil.Error):
            most = max(most, sum(each.memory_info().rss for each in (search, *search.children())))
        time.sleep(0.1)
    assert search.returncode == 0
    return time.perf_counter() - started, sum(os.times()[2:4]) - before, most / 2**20


def _queries(seeded: random.Random) -> list[Query]:
    """From each typed message of six words or more, three from the rarer half, in any order."""
    sessions = sorted(find_sessions(all_adapters(), []), key=lambda found: found.summary.id)
    messages, holders = [], Counter[str]()
    for found in seeded.sample(sessions, min(len(sessions), SESSIONS_DRAWN)):
        entries = found.reader.read(found.stored, whole=True).entries
        holders.update({word for entry in entries for word in _WORD.findall(entry.text.lower())})
        typed = {own_words(entry) for entry in entries if entry.author == "human" and is_prompt(entry)}
        messages += [(sorted(set(_WORD.findall(text.lower()))), found.summary.id) for text in sorted(typed)]
    messages = [(words, session) for words, session in messages if len(words) >= 6]
    return [
        (" ".join(seeded.sample(sorted(words, key=holders.__getitem__)[: len(words) // 2], 3)), session)
        for words, session in seeded.sample(messages, min(len(messages), QUERIES))
    ]


def _scores(scope: Scope, queries: list[Query]) -> tuple[list[int], list[int], int]:
    """With the ranking off, the sessions that hold all the words come newest first.

    Last, the number of queries whose words also stand in one typed message of another session.
    """

    def holding(expression: str, shelves: Sequence[str] = SHELVES) -> set[int]:
        statements = (f"SELECT DISTINCT rowid >> {SESSION_SHIFT} FROM {shelf}(?)" for shelf in shelves)
        return {row[0] for each in statements for row in scope.index.execute(each, [expression])}

    places: tuple[list[int], list[int]] = ([], [])
    shared = 0
    for words, session in queries:
        terms = terms_of(words, lambda expression: bool(holding(expression)))
        ranked = [match.session for match in Ranking(scope, terms, None).best(10)]
        shared += len(holding(" AND ".join(term.expression for term in terms), ["asked"])) > 1
        matching = set.intersection(*(holding(term.expression) for term in terms))
        unranked = [number for number in scope.sessions if number in matching]
        for order, found in zip((ranked, unranked), places, strict=True):
            ids = [scope.sessions[number].id for number in order]
            found.append(ids.index(session) if session in ids else 99)
    with_ranking, without = ([found.count(0), sum(place < 5 for place in found)] for found in places)
    return with_ranking, without, shared


if __name__ == "__main__":
    for row in measure(int(sys.argv[1]), [int(size) for size in sys.argv[2:]] or (0, 300, 3_000)):
        print(row, flush=True)
