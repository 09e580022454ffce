"""Where a task's work takes back what the user had, as after its `git stash`, `clean` or `switch`.

An edit that builds on the user's lines is ordinary work, and is not counted.
"""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hub.git import git, git_bytes
from hub.tasks.trees import Entry, tree_changes


class _Hunk(NamedTuple):
    removed: list[str]
    added: list[str]


def taken_back(root: Path, shared: str, base: str, work: str) -> dict[str, Entry | None]:
    """The files whose changes from `shared` to `base` are missing in `work`, as `shared` has them."""
    own = {change.name: change.old for change in tree_changes(root, shared, base)}
    return {
        change.source: own[change.source]
        for change in tree_changes(root, base, work, renames=True)
        if change.source in own and _is_lost(root, own[change.source], change.old, change.new)
    }


def _is_lost(root: Path, shared: Entry | None, mine: Entry | None, theirs: Entry | None) -> bool:
    if mine is None or theirs is None or theirs == shared:
        return True
    if shared and theirs.mode == shared.mode != mine.mode:
        return True
    if mine.id in (theirs.id, shared and shared.id):
        return False
    start = shared.id if shared else git(root, "hash-object", "-w", "--stdin")
    my_hunks, their_hunks = _hunks(root, start, mine.id), _hunks(root, mine.id, theirs.id)
    if not their_hunks:  # a binary file is replaced whole
        return True
    removed = Counter(line for hunk in their_hunks for line in hunk.removed)
    added = Counter(line for hunk in their_hunks for line in hunk.added)
    added_words = _words(added)
    for hunk in my_hunks:
        left = Counter(hunk.added) - Counter({line: removed[line] for line in hunk.added})
        if my_words := _words(hunk.added) - _words(hunk.removed):
            if 2 * len((my_words & _words(left)) | (my_words & added_words)) < len(my_words):
                return True
        elif not left and any(hunk.added + hunk.removed) and all(line in added for line in hunk.removed):
            return True
    return False


def _hunks(root: Path, old: str, new: str) -> list[_Hunk]:
    patch = git_bytes(root, "diff", "--unified=0", "--inter-hunk-context=0", "--no-color", old, new)
    hunks: list[_Hunk] = []
    for line in patch.decode("utf-8", "replace").split("\n"):
        if line.startswith("@@"):
            hunks.append(_Hunk([], []))
        elif hunks and line.startswith(("-", "+")):
            hunks[-1][line.startswith("+")].append(line[1:])
    return hunks


def _words(lines: Iterable[str]) -> set[str]:
    """In a script without spaces, each character counts as a word."""
    return {word for line in lines for word in re.findall(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+", line)}
