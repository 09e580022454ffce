"""The recorded sequence that closes or reopens a worktree. It can be stopped at any instant.

1. The caller freezes all that is needed, and this module writes the `Closing` to the journal.
2. The checkout is renamed out of use, the user's files are swapped, and a commit goes on its branch.
3. The tasks' rows get the new state. From here on it counts as done.
4. What is left is cleared away, and the journal's entry with it.

Each step can be run again. An error before 3 reverses it all; after a kill, the next command goes on.
"""

import json
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from adapters.host.system import stop_signals_held
from hub.config.files import write_atomically
from hub.config.paths import closings_dir
from hub.git import try_git
from hub.store import tasks as store
from hub.tasks.worktrees import checkouts
from hub.tasks.worktrees.commits import RefMove
from hub.tasks.worktrees.kept import Kept, remove_tree
from hub.tasks.worktrees.swap import Swap, is_folder
from schemas.task import Worktree


@dataclass(kw_only=True)
class Closing:
    """`worktree` is as it will be. `head` and `tree` are its frozen work: with none, its folder is kept.

    One that `stays_open` leaves the checkout in use: the accept of some `paths`, the undo of that, and a
    `merge` of the user's files into it. `before` is the worktree as an accept found it.
    """

    action: Literal["accept", "discard", "undo", "clear", "merge"]
    worktree: Worktree
    before: Worktree | None = None
    stays_open: bool = False
    paths: list[str] = field(default_factory=list)
    move: RefMove | None = None
    head: str | None = None
    tree: str | None = None
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Closing":
        data = json.loads(path.read_bytes())  # not `from_json`: a file's name need not be valid UTF-8
        kinds = {"worktree": Worktree, "before": Worktree, "move": RefMove}
        return cls(**data | {name: kind(**data[name]) for name, kind in kinds.items() if data.get(name)})

    @property
    def kept(self) -> Kept:
        """An accept and its undo share one, whichever part they are about."""
        return Kept(replace(self.worktree, parts=(self.before or self.worktree).parts))


def start(closing: Closing) -> None:
    closings_dir().mkdir(mode=0o700, exist_ok=True)
    Kept(closing.worktree).folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if closing.action != "undo":
        remove_tree(Kept(closing.worktree).checkout)
    write_atomically(_entry(closing), json.dumps(asdict(closing)))
    _run(closing)


def resume(closing: Closing) -> bool:
    """False if it had not begun, so that the work may have changed since it was frozen."""
    closes = closing.action != "undo" and not closing.stays_open
    if closes and _is_in_use(closing.worktree) and not _is_done(closing):
        _entry(closing).unlink()
        return False
    _run(closing)
    return True


def _run(closing: Closing) -> None:
    with stop_signals_held():  # the user's files are not left half changed for a mere Ctrl-C
        if not _is_done(closing):
            try:
                _change(closing)
                store.save_worktree(closing.worktree)
            except Exception:
                _reverse(closing)
                raise
    _clear_away(closing)


def _change(closing: Closing) -> None:
    path, kept = Path(closing.worktree.path), Kept(closing.worktree)
    if closing.action == "undo" and not closing.stays_open:
        _reopen(closing)
    elif _is_in_use(closing.worktree) and not closing.stays_open:
        path.rename(kept.checkout)
    if closing.move and closing.move.is_made(kept.repository):
        return  # the files were written before that, and are the user's again
    if swap := _swap(closing):
        swap.apply()
    if closing.move:
        closing.move.apply(kept.repository)


def _reverse(closing: Closing) -> None:
    if closing.move:
        closing.move.reverse(closing.kept.repository)
    if swap := _swap(closing):
        swap.reverse()
    if not closing.stays_open:
        _reverse_checkout(closing)
    _entry(closing).unlink()


def _reverse_checkout(closing: Closing) -> None:
    path, kept = Path(closing.worktree.path), Kept(closing.worktree)
    if closing.action != "undo" and kept.checkout.exists():
        remove_tree(path)
        kept.checkout.rename(path)
    elif closing.action == "undo" and closing.tree:
        checkouts.remove(closing.worktree)
    elif closing.action == "undo" and path.exists():
        path.rename(kept.checkout)


def _clear_away(closing: Closing) -> None:
    worktree, kept = closing.worktree, closing.kept
    if closing.action == "undo":
        for folder in (kept.accepted, kept.undone, kept.left_out, kept.history):
            remove_tree(folder)
    elif closing.action == "clear":
        checkouts.remove(worktree)
        kept.drop()
    elif closing.action != "merge":
        if not closing.stays_open and (closing.tree or not kept.checkout.exists()):
            _set_aside(closing)
            checkouts.remove(worktree)
            remove_tree(kept.checkout)
        write_atomically(kept.closing, _entry(closing).read_bytes())
    _entry(closing).unlink()


def _set_aside(closing: Closing) -> None:
    """Keep what the frozen tree lacks as it is."""
    kept = Kept(closing.worktree)
    if not kept.history.exists() and (own := _git_folder(kept.checkout)):
        partial = kept.history.with_suffix(".part")
        remove_tree(partial)
        partial.mkdir()
        for name in ("logs", "modules"):
            if (own / name).exists():
                shutil.copytree(own / name, partial / name, symlinks=True)
        partial.rename(kept.history)
    if closing.left_out and kept.checkout.exists():
        kept.checkout.rename(kept.left_out)  # whole, since a file in a read-only folder cannot be moved
    if kept.left_out.exists():
        _keep_only(kept.left_out, closing.left_out)


def _keep_only(root: Path, names: list[str]) -> None:
    wanted = {root / name for name in names}
    above = {root / folder for name in names for folder in Path(name).parents}
    folders = [root]
    for folder in folders:
        for path in set(folder.iterdir()) - wanted:
            if not is_folder(path):
                with suppress(OSError):
                    path.unlink()
            elif path in above:
                folders.append(path)
            else:
                remove_tree(path)


def _reopen(closing: Closing) -> None:
    path, kept = Path(closing.worktree.path), Kept(closing.worktree)
    if not (closing.head and closing.tree):
        if kept.checkout.exists():
            remove_tree(path)
            kept.checkout.rename(path)
        return
    kept.restore()
    checkouts.check_out(closing.worktree, closing.head, closing.tree)
    if kept.history.exists() and (own := _git_folder(path)):
        shutil.copytree(kept.history, own, symlinks=True, dirs_exist_ok=True)
    if kept.left_out.exists():
        for name in closing.left_out:
            if (path / name).is_symlink() or (path / name).is_file():  # the user's, from .worktreeinclude
                (path / name).unlink()
        shutil.copytree(kept.left_out, path, symlinks=True, dirs_exist_ok=True)


def _git_folder(checkout: Path) -> Path | None:
    if not (checkout / ".git").exists():
        return None
    folder = try_git(checkout, "rev-parse", "--absolute-git-dir")
    return Path(folder) if folder else None


def _swap(closing: Closing) -> Swap | None:
    kept = closing.kept
    if closing.action == "merge":
        return Swap(Path(closing.worktree.path), kept.merged)
    folder = {"accept": kept.accepted, "undo": kept.undone}.get(closing.action)
    return Swap(kept.repository, folder) if folder else None


def _is_in_use(worktree: Worktree) -> bool:
    """Its folder alone does not tell: an editor that has it open may make it again."""
    return Path(worktree.path).exists() and not Kept(worktree).checkout.exists()


def _is_done(closing: Closing) -> bool:
    stored, wanted = store.worktree(closing.worktree.id), closing.worktree
    facts = ("state", "empty", "parts", *(["base"] if closing.stays_open else []))
    return stored is not None and all(getattr(stored, name) == getattr(wanted, name) for name in facts)


def _entry(closing: Closing) -> Path:
    return closings_dir() / f"{closing.worktree.id}.json"
