"""What the hub asks of an agent that runs a task. Provisional for third-party adapters."""

import base64
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from schemas.agents import Limits
from schemas.events import Event
from schemas.policy import Access, Decision, Question, Rule
from schemas.task import PromptPart, Task, TaskSpec, prompt_text
from schemas.tools import ToolCall

Emit = Callable[[Event], None]
Prepare = Callable[[], Awaitable[list[PromptPart]]]
AskUser = Callable[[ToolCall, list[Question]], Awaitable[list[str | None]]]
"""The user's answer to each question of a call, which can take hours, or None where none came."""


@dataclass(kw_only=True)
class Launch:
    """How to start an agent, as detection found it."""

    agent: str
    command: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)  # the whole environment to start it in
    version: str | None = None
    connection: str = "auto"
    features: frozenset[str] = frozenset()  # the flags and subcommands that its `--help` lists
    warnings: list[str] = field(default_factory=list)
    ui_options: list[str] = field(default_factory=list)  # for its own UI, such as the model

    def has(self, feature: str) -> bool:
        """Where the help told nothing, every feature is assumed."""
        return not self.features or feature in self.features


@dataclass(frozen=True, slots=True)
class WorkingFolder:
    """A folder outside the workspace that a CLI sends its model to. No link in `path` is followed."""

    path: Path
    for_notes: bool = False  # Markdown files may be written there, as in the workspace
    shared: bool = False  # with other projects, so a file must be named: no listing, search or glob


@dataclass(frozen=True, slots=True)
class AttachedImage:
    """A file of aahub's own, whose suffix is its true format."""

    path: Path

    @property
    def media_type(self) -> str:
        return f"image/{self.path.suffix[1:]}"

    def base64(self) -> str:
        return base64.b64encode(self.path.read_bytes()).decode()


class Decide(Protocol):
    async def __call__(self, call: ToolCall, *, editable: bool = False, always_ask: bool = False) -> Decision:
        """Answer a call by the policy, or by the user, which can take hours. A rejection has `feedback`.

        `editable`: the agent can run the call with other arguments (`edited_args` replaces `call.args`).
        `always_ask`: ask even where the policy would allow the call.
        """


class ChildTask(Protocol):
    id: str

    async def wait(self) -> Task: ...
    def cancel(self) -> None: ...


class Spawn(Protocol):
    def __call__(
        self,
        spec: TaskSpec,
        *,
        on_event: Emit | None = None,
        run: "Run | None" = None,
        prepare: Prepare | None = None,
    ) -> ChildTask:
        """Start a child in this process and return at once. It ends with its parent at the latest.

        It stays `queued` until `prepare` has returned its whole prompt.
        """


@dataclass(kw_only=True)
class AgentRequest:
    """One prompt to run, and the means to run it."""

    task_id: str
    prompt: list[PromptPart]
    cwd: Path
    launch: Launch  # its `env` carries the task's marker
    scratch: Path  # a private folder that is removed after the run
    access: Access
    decide: Decide
    spawn: Spawn
    rules: list[Rule] = field(default_factory=list)
    trusted: bool = False  # whether all of the repository's own agent settings may take effect
    trusted_files: list[Path] = field(default_factory=list)  # if not, those that may
    untrusted_files: list[Path] = field(default_factory=list)  # and those that may not
    model: str | None = None
    effort: str | None = None  # only for an adapter with `efforts`
    images: list[AttachedImage] = field(default_factory=list)  # only for one that `takes_images`
    ask: AskUser | None = None  # None where nobody could answer a question
    resume: str | None = None  # the id of a session to continue
    schema: dict[str, Any] | None = None
    role: str | None = None
    record: str | None = None  # a file, alone in a folder outside the workspace, that it must be able to read
    on_process: Callable[[int], None] = lambda pid: None
    on_limits: Callable[[Limits], None] = lambda limits: None
    on_working_folder: Callable[[WorkingFolder], None] = lambda folder: None
    on_access: Callable[[Access], None] = lambda access: None  # for a chat whose user changes it
    ephemeral: bool = False  # nobody will come back to this run, so it should store no session
    on_no_session: Callable[[], None] = lambda: None  # to call if it then stores none

    @property
    def text(self) -> str:
        return prompt_text(self.prompt)


@dataclass(kw_only=True)
class Outcome:
    """The end of a turn in which the model stopped of its own accord. Any other end is a HubError.

    `result` is what the model said after its last call. With none, the hub looks for other evidence.
    `structured` is set by an agent with a channel for it. The prompt asks for JSON in `result` too.
    """

    result: str = ""
    structured: Any = None
    answer_is_due: bool = True
    """False for a chat, which its user may leave at any point."""


Run = Callable[[AgentRequest, Emit], Awaitable[Outcome]]


class Runner(Protocol):
    """An adapter's `run` module."""

    async def run(self, request: AgentRequest, emit: Emit) -> Outcome:
        """Run one prompt to its end.

        Emit `Started` once the session id is known, then progress, and never `Interrupt`, `Decided`,
        `Done` or `Failed`: those are the hub's. Raise HubError, with its class, on a failure or where
        the access level cannot be enforced. On cancellation ask the agent to stop, shielded and for
        under a second; the hub then ends whatever is left of the process tree.
        """


class ProjectConfig(Protocol):
    """An adapter's `project` module: this agent's files in a repository."""

    @property
    def PATTERNS(self) -> tuple[str, ...]:
        """Globs, from a project folder, of the settings, hooks and plugins that need the user's trust."""

    @property
    def HOUSEKEEPING(self) -> tuple[str, ...]:
        """Globs of files that the CLI writes in a project for itself, which are not the agent's edits."""


class RestrictionReader(Protocol):
    """An adapter's `restrictions` module: the deny and ask rules in this agent's own settings."""

    @property
    def FILES(self) -> tuple[str, ...]:
        """Globs, from a project folder, of the files that can hold them."""

    ASKS_ONLY_IF_TOLD: bool
    """Whether a user must write a rule to be asked at all. A task's access level replaces such a rule."""

    def user_files(self, env: Mapping[str, str]) -> list[Path]:
        """The user's own such files, which need not exist."""

    def rules_in(self, path: Path, text: str) -> list[Rule]:
        """A path that starts with `./` is from the project folder. Raises ValueError on a broken file."""


class AllowedReader(Protocol):
    """An adapter's `allowed` module: the allow rules in the files that its `restrictions` names."""

    def allowed_in(self, path: Path, text: str) -> Iterable[Rule | str]:
        """A rule allows no more than its entry does. An entry that has no such rule is given as text."""


class NativeUI(Protocol):
    """An adapter's `native` module: the agent's own terminal UI, and the variables that it sets."""

    MESSAGE_ON_RESUME: bool
    """Whether the UI can safely be given a message together with a session to resume."""

    def arguments(self, *, cwd: Path, message: str | None, resume: str | None) -> list[str]:
        """What follows the program's name to open the UI with a first message, a session, or both."""

    def takes_as_text(self, message: str) -> bool:
        """Whether this first message would reach the model unchanged, with no `@path` expanded."""

    def outer_session(self, env: Mapping[str, str]) -> str | None:
        """The id of this agent's session whose shell has this environment, if any."""

    def without_outer_session(self, env: Mapping[str, str]) -> dict[str, str]:
        """The environment less what this agent exports to its shell, which misleads a nested CLI."""

    def is_open(self, session_id: str, env: Mapping[str, str]) -> bool:
        """Whether a running process of this agent has the session open, as far as can be told."""


@runtime_checkable
class ResumesAsLeft(Protocol):
    """A `native` module whose `arguments` narrow a resumed session's access, as a task's session needs."""

    def resume_as_left(self, *, cwd: Path, session_id: str) -> list[str]:
        """The arguments with which the user would resume a session of their own."""


@runtime_checkable
class MovesSessions(Protocol):
    """A `native` module whose UI may resume a session in another folder than its own."""

    RESUMES_ANYWHERE: bool


@runtime_checkable
class ChoosesModel(Protocol):
    """A `native` module whose UI can be opened on a model."""

    def on_model(self, model: str, launch: Launch) -> list[str] | None:
        """The options for that, or None if this version has none."""


@runtime_checkable
class ReadsByOption(Protocol):
    """A `native` module whose UI can be let into the private folder of a brief or a record."""

    def may_read(self, folder: Path) -> list[str]: ...


@runtime_checkable
class ReadsByVariable(Protocol):
    """The same, for a UI that has no such option."""

    def reading_environment(self, folders: list[Path], env: Mapping[str, str]) -> dict[str, str]: ...


def reading_access(
    native: NativeUI, folders: list[Path], env: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The options and the environment with which the UI may read these folders."""
    if isinstance(native, ReadsByOption):
        return [word for folder in folders for word in native.may_read(folder)], env
    if folders and isinstance(native, ReadsByVariable):
        return [], native.reading_environment(folders, env)
    return [], env
