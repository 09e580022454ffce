"""The files that a git command changes. `git mv` and `git apply` are read as `mv` and `patch`."""

import os
import re

from hub.policy.expansion import Touched
from hub.policy.git_call import CHANGE_FILES, KNOWN, UNTRACKED, GitCall, Repository
from hub.policy.searches import trees

_MOVE_REFS = {"fetch", "pull", "reset", "branch", "update-ref", "remote"}
_SPARING = {
    "stash": {"list", "show", "drop", "clear", "create", "store"},
    "submodule": {"", "status", "summary", "init", "sync", "foreach"},
    "lfs": {"", "ls-files", "status", "env", "version", "fetch", "push", "install", "track"},
    "worktree": {"list", "add", "prune", "lock", "unlock", "repair"},
}


def changed_by(git: GitCall) -> Touched:
    if not _changes_files(git):
        return
    paths = _pathspecs(git)
    if not git.tops:
        yield from trees(git.site, paths)
    yield from (place for place in git.site.places(paths) if os.path.isfile(place.real))  # noqa: PTH113
    yield from git.look(_changed)


def _changes_files(git: GitCall) -> bool:
    match git.subcommand:
        case "mv" | "apply":
            return False
        case "rm" | "clean":
            return not git.has("n", "dry-run cached")
        case "restore":
            return git.has("W", "worktree") or not git.has("S", "staged")
        case "reset":
            return git.has("", "hard merge keep")
        case subcommand if subcommand in _SPARING:
            return "".join(git.revisions[:1]) not in _SPARING[subcommand]
    return git.subcommand in CHANGE_FILES or git.subcommand not in KNOWN


def _pathspecs(git: GitCall) -> list[str]:
    if git.subcommand == "checkout" and "--" not in git.rest:  # the first may be a branch
        first = git.revisions[:1]
        is_path = re.search("[*?:]", "".join(first)) or any(
            os.path.lexists(each.written) for each in git.site.places(first)
        )
        return git.revisions if is_path else git.revisions[1:]
    return {"checkout": git.paths, "rm": git.found.operands, "restore": git.found.operands}.get(
        git.subcommand, []
    )


def _changed(git: GitCall, repository: Repository) -> Touched:
    sources = git.found.given("s", "source")
    if (
        git.subcommand in ("pull", "am", "submodule", "worktree", "lfs")
        or git.has("", "pathspec-from-file")
        or not git.site.knows(git.found.operands + sources)
    ):
        yield None
    elif git.subcommand == "clean":
        yield from repository.places(_cleaned(git, repository))
    elif git.subcommand == "stash":
        yield from _stash_changes(git, repository)
    else:
        paths = _pathspecs(git)
        named = (
            repository.resolved(git.revisions[0]) if git.subcommand == "checkout" and git.revisions else None
        )
        if paths:
            tree = repository.resolved(sources[-1]) if sources else named or repository.resolved("HEAD")
            yield from repository.places(
                repository.files(*[f"--with-tree={tree}"] * bool(tree), "--", *paths)
            )
        if not paths or (named and len(git.found.operands) == 1):  # a branch may have a folder's name
            yield from _moved(git, repository)
            yield from repository.any_file() if git.earlier & _MOVE_REFS and git.revisions else ()


def _cleaned(git: GitCall, repository: Repository) -> list[str]:
    if git.has("X"):
        words = ["--ignored", *UNTRACKED]
    else:
        kept = (f"--exclude={each}" for each in git.found.given("e", "exclude"))
        words = [*(["--others"] if git.has("x") else UNTRACKED), *kept]
    if not (git.has("dX") or git.found.operands):
        words.append("--directory")
    return [name for name in repository.files(*words, "--", *git.found.operands) if not name.endswith("/")]


def _stash_changes(git: GitCall, repository: Repository) -> Touched:
    match git.revisions:
        case ["pop" | "apply", *which] | ["branch", _, *which]:
            # After a stash in the same line, which was judged itself, it most likely takes that one.
            return repository.places(repository.stashed(*which), doubtful="stash" in git.earlier)
    paths = git.found.operands[1:] if git.revisions[:1] == ["push"] else git.paths
    names = repository.uncommitted(*paths)
    if git.has("ua", "include-untracked all"):
        names += repository.files(
            *(["--others"] if git.has("a", "all") else UNTRACKED), "--", *paths or [":/"]
        )
    return repository.places(names)


def _moved(git: GitCall, repository: Repository) -> Touched:
    """What changes when HEAD goes elsewhere, or takes in other commits."""
    revisions = ["@{-1}" if each == "-" else each for each in git.revisions]
    if git.has("i", "continue abort skip root autostash interactive") or git.found.given("onto", "orphan"):
        return repository.any_file()
    match git.subcommand:
        case "checkout" | "switch" | "reset":
            target = "".join(revisions[:1]) or "HEAD"
            # The branch may be only a remote's. Without a glob, git would take the name for a folder.
            remote = f"--remotes=*/[{target[0]}]{target[1:]}"
            if commit := repository.resolved(target) or "".join(repository.ask("rev-parse", remote)[:1]):
                is_forced = git.subcommand == "reset" or git.has("f", "force discard-changes")
                return repository.places(repository.differing(*["HEAD"] * (not is_forced), commit, "--"))
            return repository.places(
                repository.files("--", *revisions) if revisions else []
            )  # a deleted file
        case "merge" | "rebase" if len(revisions) == 1:
            return repository.places(repository.differing(f"HEAD...{revisions[0]}", "--"))
        case "cherry-pick" | "revert" if revisions:
            return repository.places(repository.committed("log", "--no-walk", "-m", *revisions, "--"))
    return repository.any_file()
