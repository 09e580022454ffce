"""Where a task's work takes back what the user had, as after its `git stash`, `clean` or `switch`.

An edit that builds on the user's lines is ordinary work: it is named, but not refused.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from hub.git import git, git_bytes
from hub.tasks.trees import Entry, tree_changes

_Fate = Literal["kept", "edited", "rewritten", "lost"]  # from the best to the worst


class TakenBack(NamedTuple):
    lost: dict[str, Entry | None]
    """Each file as it was before the user's change."""
    edited: list[str]


class _Hunk(NamedTuple):
    removed: list[str]
    added: list[str]


def taken_back(
    root: Path, shared: str, base: str, work: str, may_rewrite: Callable[[str], bool] = lambda name: False
) -> TakenBack:
    """What became in `work` of the user's changes from `shared` to `base`.

    Other lines in the place of theirs are a loss, except in a file that the task `may_rewrite`.
    """
    own = {change.name: change.old for change in tree_changes(root, shared, base)}
    found, rewritten = TakenBack({}, []), []
    for change in tree_changes(root, base, work, renames=True):
        if change.is_new and change.name in own:  # what the user deleted, or renamed, is back
            found.lost.update({name: own[name] for name in (change.source, change.name) if name in own})
        elif change.source in own and not change.is_submodule:
            fate = _fate_of_file(root, own[change.source], change.old, change.new)
            if fate == "rewritten" and may_rewrite(change.source):
                rewritten.append(change.source)
            elif fate == "edited":
                found.edited.append(change.source)
            elif fate != "kept":
                found.lost[change.source] = own[change.source]
    if found.lost:  # a reset may have taken those lines too, before the task wrote its own
        found.lost.update({name: own[name] for name in rewritten})
    else:
        found.edited.extend(rewritten)
    return found


def _fate_of_file(root: Path, shared: Entry | None, mine: Entry | None, theirs: Entry | None) -> _Fate:
    if mine is None or theirs is None or theirs == shared:
        return "lost"
    if shared and theirs.mode == shared.mode != mine.mode:
        return "lost"
    if mine.id in (theirs.id, shared and shared.id):
        return "kept"
    start = shared.id if shared else git(root, "hash-object", "-w", "--stdin")
    their_hunks = _hunks(root, mine.id, theirs.id)
    if not their_hunks:  # a binary file is replaced whole
        return "lost"
    edit = _Edit(their_hunks)
    fates = {edit.fate_of(hunk) for hunk in _hunks(root, start, mine.id)}
    return max(fates, key=get_args(_Fate).index, default="kept")


class _Edit:
    """What the task did to one file."""

    def __init__(self, hunks: list[_Hunk]) -> None:
        self.removed = Counter(line for hunk in hunks for line in hunk.removed)
        self.added = {line for hunk in hunks for line in hunk.added}
        self.moved = {line.strip() for line in self.added}
        self.words_in_place_of = defaultdict[str, list[set[str]]](list)
        for hunk in hunks:
            words = _words(hunk.added)
            for line in set(filter(str.strip, hunk.removed)):
                self.words_in_place_of[line].append(words)

    def fate_of(self, mine: _Hunk) -> _Fate:
        """Lost if the old lines are back. With under half of the user's words left, rewritten at best."""
        lines = Counter(mine.added)
        left = [line for line, count in lines.items() if count > self.removed[line]]
        if not left and any(mine.removed) and self.added.issuperset(mine.removed):
            return "lost"
        gone = {line for line in lines.keys() - left if line.strip() and line.strip() not in self.moved}
        if not gone:
            return "kept"
        my_words = _words(lines) - _words(mine.removed)
        missing = my_words - _words(lines.keys() - gone)
        for line in gone:
            for words in self.words_in_place_of[line]:
                missing -= _words([line]) & words
        if 2 * len(missing) <= len(my_words):
            return "edited"
        return "rewritten" if all(any(self.words_in_place_of[line]) for line in gone) else "lost"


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
