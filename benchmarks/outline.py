"""How much less an outline costs than reading the file, on Python's standard library."""

import sysconfig
from collections.abc import Iterable
from pathlib import Path

from benchmarks.measure import Row
from briefs.tokens import estimate_tokens
from hub.runtime.utilities.outline import outline

_NOT_THE_LIBRARY = {"site-packages", "dist-packages", "test", "tests", "idle_test"}


def measure() -> Iterable[Row]:
    library = Path(sysconfig.get_path("stdlib"))
    files = [
        path for path in library.rglob("*.py") if _NOT_THE_LIBRARY.isdisjoint(path.relative_to(library).parts)
    ]
    read = sum(estimate_tokens(path.read_text(encoding="utf-8", errors="replace")) for path in files)
    outlined = sum(estimate_tokens(outline(path)) for path in files)
    saved = 1 - outlined / read
    yield Row(
        work=f"`outline` against reading, {len(files)} files of the standard library",
        measured=f"{outlined:,} estimated tokens, {saved:.2%} fewer",
        baseline=f"{read:,} estimated tokens",
        target="95% fewer",
        met=saved >= 0.95,
    )
