"""The files whose content a git command shows."""

import os
import re
from dataclasses import replace

from hub.policy import operands
from hub.policy.expansion import UNKNOWN, Touched
from hub.policy.git_call import KNOWN, SHOW_HISTORY, SHOW_PATCHES, UNTRACKED, CannotTell, GitCall, Repository
from hub.policy.read_only import cannot_write
from hub.policy.searches import trees

_PATCH = re.compile(
    r"-\w*[puUWc]\w*|--(patch.*|unified.*|cc|dd|(word|remerge)-diff.*|diff-merges.*|color-words.*|binary"
    r"|check)"
)
_SUMMARY = re.compile(r"-s|--(stat.*|name-only|name-status|numstat|shortstat|summary|raw|quiet|no-patch)")
_LAYOUT = re.compile(r"--(graph|check|line-prefix.*|color.*|show-signature)")
_IN_HISTORY = re.compile(r"(?::\d)?[^:]*:([^(!^/].*)", re.DOTALL)
_NAME_WITHOUT_READING = {"check-ignore", "log", "ls-files", "rm", "status"}  # a patch is judged by itself
_WHICH_FILES = re.compile("--(cached|staged|merge-base|untracked|no-exclude-standard|recurse-submodules)")


def shown_by(git: GitCall) -> Touched:
    subcommand, found = git.subcommand, git.found
    # As in `git show HEAD:.env` and `git log -L 1,5:.env`, where the file need not be there any more.
    named = [each.rpartition(":")[2] for each in found.given("L") if ":" in each]
    if subcommand in ("show", "cat-file", "diff", "grep"):
        named += [match[1] for match in map(_IN_HISTORY.fullmatch, _operands(git)) if match]
    for folder in (*git.tops, *git.site.folders):
        yield from replace(git.site, folders=(folder,)).places(named)
    names = operands.names_read(f"git {subcommand}", git.rest)
    if subcommand in ("blame", "annotate"):
        yield from git.site.touched(names)
    if subcommand not in _NAME_WITHOUT_READING:
        yield from (place for place in git.site.places(names) if os.path.lexists(place.written))
    if subcommand in ("diff", "grep") and (
        git.has("", "no-index") or (subcommand == "diff" and not git.tops)
    ):
        yield from trees(git.site, _operands(git) or ["."] * (subcommand == "grep"))
    elif _shows_content(git):
        yield from git.look(_shown)


def listed_by(git: GitCall) -> Touched:
    """All that it may list for `xargs`."""
    if git.subcommand == "ls-files":
        return git.look(lambda _, repository: repository.places(repository.files(*git.rest)))
    return git.look(_shown) if git.subcommand in ("diff", "grep") else iter([None])


def _operands(git: GitCall) -> list[str]:
    return operands.searched_names("git grep", git.rest) if git.subcommand == "grep" else git.found.operands


def _shows_content(git: GitCall) -> bool:
    has_patch = any(map(_PATCH.fullmatch, git.found.unknown))
    match git.subcommand:
        case "diff" | "show":
            return has_patch or not any(map(_SUMMARY.fullmatch, git.found.unknown))
        case "stash" if git.revisions[:1] not in (["show"], ["list"]):
            return git.has("p", "patch")
        case "status" | "commit":
            return git.has("vp", "verbose patch")
        case "add":
            return git.has("fp", "force patch")
        case "checkout" | "restore" | "reset":
            return git.has("p", "patch")
        case "cat-file":
            return not git.has("tse") and not any(
                ":" in each and UNKNOWN not in each for each in git.revisions
            )
    if git.subcommand in SHOW_PATCHES:
        return has_patch
    return git.subcommand in (*SHOW_HISTORY, "grep") or git.subcommand not in KNOWN


def _shown(git: GitCall, repository: Repository) -> Touched:
    names = _operands(git)
    revisions = names[: len(names) - len(git.paths)] if len(names) >= len(git.paths) else []
    given = [*revisions, "--", *names[len(revisions) :]] if "--" in git.rest else names
    which = list(filter(_WHICH_FILES.fullmatch, git.found.unknown))
    is_told = git.site.knows(names) and "--submodule=diff" not in git.rest
    match git.subcommand:
        case "add" if git.has("f", "force"):  # it brings ignored files to where a diff shows them
            yield from repository.places(repository.files("--cached", "--others", "--", *names))
        case "diff" if is_told:
            yield from repository.places(repository.differing(*which, *given))
        case "grep" if is_told:
            listed = repository.ask("grep", "-l", "-z", "--full-name", "-e", "", *which, *given)
            prefixes = tuple(f"{each}:" for each in revisions)
            yield from repository.places(n.partition(":")[2] if n.startswith(prefixes) else n for n in listed)
        case "stash" if is_told and revisions[:1] == ["show"]:
            yield from repository.places(repository.stashed(*revisions[1:]))
        case "log" | "show" if UNKNOWN not in "".join(git.rest) and is_told:
            yield from _in_commits(git, repository)
        case "status" | "commit":
            yield from repository.places(repository.uncommitted(), doubtful=True)
        case _:
            yield from repository.any_file()
    if git.earlier - {"add", "commit"}:
        yield from repository.any_file()
    elif git.earlier:
        yield from repository.places(
            repository.uncommitted() + repository.files(*UNTRACKED, ":/"), doubtful=True
        )


def _in_commits(git: GitCall, repository: Repository) -> Touched:
    """The same command, for names alone."""
    commits = [each for each in git.revisions if not _IN_HISTORY.fullmatch(each)]
    if git.found.given("L") or (git.subcommand == "show" and git.revisions and not commits):
        return
    if git.subcommand == "show" and commits:
        asked = os.fsencode("".join(f"{each}\n" for each in git.revisions))
        if "blob" in repository.ask("cat-file", "--batch-check=%(objecttype)", stdin=asked):
            yield from repository.any_file()
            return
    words = [each for each in git.rest if not (_SUMMARY.fullmatch(each) or _LAYOUT.fullmatch(each))]
    if not cannot_write(["git", git.subcommand, *words]):
        raise CannotTell
    yield from repository.places(repository.committed(git.subcommand, *words))
