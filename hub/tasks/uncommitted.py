"""The diff of what is on disk, for a review: with submodules, and cut fairly where it is too long."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hub.config.secrets import without_secrets
from hub.git import git, head_commit, try_git
from hub.tasks.trees import (
    diff_trees,
    repositories_inside,
    require_repository,
    submodules_of,
    tree_changes,
    tree_on_disk,
    with_entries,
)
from schemas.errors import HubError
from schemas.task import FileStat

_LONGEST_SECRET = 10_000  # one that a cut halves would not be recognised
_GENERATED = re.compile(r"(\.lock|[-.]lock\.\w+|shrinkwrap\.json|/go\.sum|\.min\.(js|css)|\.(js|css)\.map)$")


@dataclass(slots=True)
class Uncommitted:
    """Paths are from the repository's top. `withheld` are the changed files that are not in `text`."""

    text: str = ""
    files: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    stats: list[FileStat] = field(default_factory=list)


def fork_point(cwd: Path, base: str) -> str:
    """Where HEAD left the branch, tag or commit `base`."""
    root = require_repository(cwd, "A review")
    commit = try_git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")
    if not commit:
        raise HubError(f"{base!r} is not a commit in {root}.", recovery="Name a branch, a tag or a commit.")
    return try_git(root, "merge-base", commit, "HEAD") or commit


def uncommitted_diff(
    cwd: Path,
    start: str | None = None,
    *,
    shows: Callable[[Path], bool] = lambda path: True,
    with_hidden_edits: bool = False,
) -> Uncommitted:
    """All that is on disk, untracked files too, against the commit `start` or HEAD.

    Hidden edits are often local secrets. Take them in where `start` has them, or they would show as removed.
    """
    found = Uncommitted()
    _add(found, require_repository(cwd, "A review"), "", start, shows, with_hidden_edits)
    return found


def _add(
    found: Uncommitted,
    root: Path,
    folder: str,
    start: str | None,
    shows: Callable[[Path], bool],
    with_hidden_edits: bool = False,
) -> None:
    if not start or try_git(root, "cat-file", "-e", start) is None:  # a shallow submodule may lack it
        start = head_commit(root) or git(root, "mktree")
    tree = tree_on_disk(root, with_hidden_edits=with_hidden_edits)
    hidden = {each.name: each.old for each in tree_changes(root, start, tree) if not shows(root / each.name)}
    diff = diff_trees(root, start, with_entries(root, tree, hidden), folder)
    found.text += diff.text
    found.files += diff.files
    found.stats += diff.stats
    found.withheld += [folder + name for name in hidden]
    recorded = submodules_of(root, start)
    for name in repositories_inside(root):
        _add(found, root / name, f"{folder}{name}/", recorded.get(name), shows)


def fitted(diff: str, limit: int) -> tuple[str, list[str]]:
    """At most `limit` characters of it, redacted, and the files that are cut or left out.

    Lock files and their like go first. The rest share the room, so that a small change is always whole.
    """
    if len(diff) <= limit:
        return without_secrets(diff), []
    parts = re.split(r"(?m)^(?=diff --git )", diff)[1:]
    names = [re.split(r' "?b/', part.partition("\n")[0])[-1].removesuffix('"') for part in parts]
    kept = ["" if _GENERATED.search(f"/{name}") else part for name, part in zip(names, parts, strict=True)]
    if not any(kept):
        kept = list(parts)
    cut = set()
    by_size = sorted(range(len(kept)), key=lambda index: len(kept[index]))
    for place, index in enumerate(by_size):
        # With thousands of files, some whole ones say more than the first line of each.
        share = max(limit // (len(kept) - place), 2_000) if limit >= 2_000 else 0
        if not kept[index] or len(kept[index]) > share:
            cut.add(index)
        text = without_secrets(kept[index][: share + _LONGEST_SECRET]) if share else ""
        kept[index] = text[: text.rfind("\n", 0, share) + 1] if index in cut else text
        limit = max(0, limit - len(kept[index]))
    return "".join(kept), [names[index] for index in sorted(cut)]
