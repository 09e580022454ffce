"""Whether a turn's calls still get anywhere."""

import json
import re
from collections.abc import Sequence

from hub.runtime.thread import is_prompt
from schemas.thread import Compacted, Part, Returned, Step

MOST_IDLE_STEPS = 6
_TIMES = re.compile(r"(?<![\d.])\d[\d.]* ?(?:ms|s|seconds)\b|\d\d:\d\d:\d\d[.\d]*")


class Progress:
    """A call with a result that it has not had before is progress, so polling for a change works."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, int]] = set()
        self._results: dict[str, list[int]] = {}
        """Of each call, since the last progress."""
        self._idle_steps = 0
        self._has_run = False
        self._steps_read = 0

    @property
    def is_stuck(self) -> bool:
        return not self._has_run and self._idle_steps + 1 >= MOST_IDLE_STEPS

    def begin_step(self, steps: Sequence[Step]) -> None:
        self._idle_steps += not self._has_run
        self._has_run = False
        news, self._steps_read = steps[self._steps_read :], len(steps)
        if any(is_prompt(step) or isinstance(step, Compacted) for step in news):
            self._results.clear()  # it may be told to try again, or have lost the result
        if len(news) == len(steps) or any(map(is_prompt, news)):
            self._idle_steps = 0

    def is_repeat(self, call: Part) -> bool:
        results = self._results.get(_key(call), [])
        return bool(results) and results.count(results[-1]) >= 2

    def ran(self, call: Part, result: Returned) -> None:
        # A test that fails in the same way takes another time in each run.
        text = result.text if result.outcome == "ok" else _TIMES.sub("", result.text)
        key, outcome = _key(call), hash(text)
        self._has_run = True
        if (key, outcome) not in self._seen:
            self._seen.add((key, outcome))
            self._results.clear()
            self._idle_steps = 0
        self._results.setdefault(key, []).append(outcome)


def _key(call: Part) -> str:
    return json.dumps([call.name, call.arguments()], sort_keys=True)
