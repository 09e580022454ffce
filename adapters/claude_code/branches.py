"""Which part of a session file is still the conversation, after rewinds.

Records form a tree through `parentUuid`, but parallel results and hook output hang off the chain. So the
tree is kept by stretch: one starts at each prompt, and wherever a record's parent lies in another stretch.
"""

from array import array
from itertools import islice

from adapters.shapes import Json

_ROOT = -1
_REMEMBERED_WHILE_SKIMMING = 20_000


class Branches:
    def __init__(self) -> None:
        self._parents = array("q", [_ROOT])
        self._starts = array("q", [0])
        self._stretch_of: dict[str, int] = {}
        self._current = 0
        self._leaf = 0
        self._is_linked = False

    def enter(self, record: Json, position: int) -> bool:
        """Place a record whose entries will start at `position`, and say whether it leaves the last one's
        branch. One with a lost parent follows the last, and so does a compaction.
        """
        before = self._current
        parent = record.get("parentUuid") or record.get("logicalParentUuid")
        if isinstance(parent, str):
            self._is_linked = True
            stretch = self._stretch_of.get(parent, self._current)
            if stretch != self._current:
                self._start(stretch, position)
        elif self._is_linked and "parentUuid" in record and not _is_compaction(record):
            self._start(_ROOT, position)
        return self._current != before

    def start_turn(self, record: Json, position: int) -> None:
        """A rewind to this prompt will name its parent, which may be a record that was never parsed."""
        if isinstance(parent := record.get("parentUuid"), str):
            self._stretch_of.setdefault(parent, self._current)
        self._start(self._current, position)

    def leave(self, record: Json, *, is_message: bool) -> None:
        if isinstance(uuid := record.get("uuid"), str):
            self._stretch_of[uuid] = self._current
        if is_message:
            self._leaf = self._current

    def leave_skimmed(self) -> None:
        self._leaf = self._current
        if len(self._stretch_of) > _REMEMBERED_WHILE_SKIMMING:
            self._stretch_of = dict(islice(self._stretch_of.items(), _REMEMBERED_WHILE_SKIMMING // 2, None))

    def abandoned(self, length: int) -> list[range]:
        """The positions, among `length` entries, that do not lead to the last message."""
        dead = []
        stretch, end = self._leaf, length
        while stretch != _ROOT:
            own_end = self._starts[stretch + 1] if stretch + 1 < len(self._starts) else length
            if own_end < end:
                dead.append(range(own_end, end))
            stretch, end = self._parents[stretch], self._starts[stretch]
        return [*dead, range(end)]

    def _start(self, parent: int, position: int) -> None:
        self._current = len(self._starts)
        self._parents.append(parent)
        self._starts.append(position)


def _is_compaction(record: Json) -> bool:
    return record.get("subtype") == "compact_boundary" or bool(record.get("isCompactSummary"))
