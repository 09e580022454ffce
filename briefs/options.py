"""What a brief is made from, besides its transcript."""

from dataclasses import dataclass

from schemas.rules import KeptRule

DEFAULT_BUDGET = 5_000


@dataclass(frozen=True, slots=True, kw_only=True)
class BriefOptions:
    """`target` is the id of the agent that will read the brief. `summary` is a model's text.

    `known_to` names the session that is being resumed, and those it knows of: their items are left out.
    `goal_is_users` is false when an agent wrote `goal`. `record` is the full path of a file with the whole
    session. `is_delivered` says that aahub itself gives the brief to `target`, who need not be told how.
    """

    target: str | None = None
    goal: str | None = None
    goal_is_users: bool = True
    from_turn: int | None = None
    budget: int = DEFAULT_BUDGET
    keep_paths: bool = False
    summary: str | None = None
    known_to: tuple[str, ...] = ()
    record: str | None = None
    is_delivered: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class GitState:
    """`dirty` holds paths from the session's folder."""

    branch: str | None = None
    head: str | None = None
    dirty: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Workspace:
    """What the caller found outside the transcript.

    `ref` is what `aahub sessions show` takes for this session, if it `is_stored`. `unloaded_files` are the
    instruction files that the next agent would not load. `now` is in seconds since the epoch.
    """

    now: float = 0
    source_label: str | None = None
    target_label: str | None = None
    ref: str | None = None
    is_stored: bool = True
    target_has_ui: bool = True
    folder_found: bool = False
    git: GitState | None = None
    unloaded_files: tuple[str, ...] = ()
    known_secrets: tuple[str, ...] = ()
    kept_rules: tuple[KeptRule, ...] = ()
