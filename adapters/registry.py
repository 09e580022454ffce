"""The agent CLIs that aahub knows: one row each, or an `aahub.adapters` entry point."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from adapters.accounts import Variables
    from adapters.detection import Detector
    from adapters.hooks.plugins import Installer
    from adapters.protocol import AllowedReader, NativeUI, ProjectConfig, RestrictionReader, Runner
    from adapters.stored import FileReader, OrderedReader, OriginReader, SessionReader


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """An agent's parts are modules of `package`, each imported when first needed. Only `detect` and `run`
    are required. `modules` names a part that lives outside the package.
    """

    id: str
    label: str
    package: str
    aliases: tuple[str, ...] = ()
    instruction_files: tuple[str, ...] = ()  # the project files that it loads by itself
    shell_marker: str = ""  # a variable that is set only in the shell of the agent's own commands
    shell_has_terminal: bool = False  # those commands get a small terminal inside the agent's screen
    screens_searches: bool = False  # its search skips files that rules close; else the policy refuses it
    reads_kept_rules: bool = False  # its own system prompt has `aahub rules` and the other instruction files
    quota_per_model: bool = False  # each model or provider has its own, so one says nothing of the others
    takes_images: bool = False
    efforts: tuple[str, ...] | None = ()  # None if each model has its own, which its runner checks
    listed_when_absent: bool = True  # if not, an agent that the user or a package adds may take its id
    from_main_checkout: tuple[str, ...] = ()  # project files that it loads from there, even in a worktree
    modules: Mapping[str, str] = field(default_factory=dict, compare=False)
    like: str | None = None  # set by the hub on a second account: the id of its CLI

    @property
    def cli(self) -> str:
        return self.like or self.id

    def takes_effort(self, level: str) -> bool:
        return self.efforts is None or level in self.efforts

    def _part(self, name: str, *, having: str = "__name__") -> Any:
        """mypy cannot follow this, so tests/adapters/typed_parts.py shows it the built-in modules."""
        path = self.modules.get(name, f"{self.package}.{name}")
        return module if find_spec(path) and hasattr(module := import_module(path), having) else None

    @property
    def detect(self) -> "Detector":
        return cast("Detector", self._part("detect"))

    @property
    def runner(self) -> "Runner":
        return cast("Runner", self._part("run"))

    @property
    def sessions(self) -> "SessionReader | None":
        return cast("SessionReader | None", self._part("sessions"))

    @property
    def file_reader(self) -> "FileReader | None":
        return cast("FileReader | None", self._part("sessions", having="recognises"))

    @property
    def ordered_reader(self) -> "OrderedReader | None":
        return cast("OrderedReader | None", self._part("sessions", having="newest_first"))

    @property
    def origins(self) -> "OriginReader | None":
        return cast("OriginReader | None", self._part("origin"))

    @property
    def variables(self) -> "Variables | None":
        return cast("Variables | None", getattr(self._part("account"), "VARIABLES", None))

    @property
    def project(self) -> "ProjectConfig | None":
        return cast("ProjectConfig | None", self._part("project"))

    @property
    def restrictions(self) -> "RestrictionReader | None":
        # A package for 0.1.0 may have another use for that name.
        module = self._part("restrictions", having="FILES") or self._part("restrictions", having="rules_in")
        return cast("RestrictionReader | None", module)

    @property
    def allowed(self) -> "AllowedReader | None":
        return cast("AllowedReader | None", self._part("allowed"))

    @property
    def native(self) -> "NativeUI | None":
        return cast("NativeUI | None", self._part("native"))

    @property
    def installer(self) -> "Installer | None":
        return cast("Installer | None", self._part("plugin"))


CLIS = (
    Adapter(
        id="claude-code",
        label="Claude Code",
        package="adapters.claude_code",
        aliases=("claude",),
        instruction_files=("CLAUDE.md",),
        shell_marker="CLAUDE_CODE_SESSION_ID",
        screens_searches=True,
        takes_images=True,
        efforts=("low", "medium", "high", "xhigh", "max"),
        from_main_checkout=(".claude/settings.local.json",),
    ),
    Adapter(
        id="codex",
        label="Codex",
        package="adapters.codex",
        instruction_files=("AGENTS.md",),
        shell_marker="CODEX_THREAD_ID",
        takes_images=True,
        efforts=("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"),
    ),
    Adapter(
        id="gemini",
        label="Gemini CLI",
        package="adapters.gemini",
        instruction_files=("GEMINI.md",),
        shell_marker="GEMINI_CLI",
        shell_has_terminal=True,
        takes_images=True,
        quota_per_model=True,
    ),
    Adapter(
        id="opencode",
        label="OpenCode",
        package="adapters.opencode",
        instruction_files=("AGENTS.md",),
        shell_marker="OPENCODE",
        takes_images=True,
        efforts=None,
        quota_per_model=True,
    ),
    Adapter(
        id="copilot",
        label="Copilot CLI",
        package="adapters.copilot",
        instruction_files=("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
        shell_marker="COPILOT_AGENT_SESSION_ID",
        takes_images=True,
        efforts=("none", "minimal", "low", "medium", "high", "xhigh", "max"),
        listed_when_absent=False,
    ),
    Adapter(
        id="pi",
        label="pi",
        package="adapters.pi",
        instruction_files=("AGENTS.md",),
        shell_marker="PI_CODING_AGENT",
        takes_images=True,
        efforts=("off", "minimal", "low", "medium", "high", "xhigh", "max"),
        quota_per_model=True,
        listed_when_absent=False,
    ),
    Adapter(
        id="qwen",
        label="Qwen Code",
        package="adapters.qwen",
        instruction_files=("QWEN.md", "AGENTS.md"),
        shell_marker="QWEN_CODE",
        shell_has_terminal=True,
        takes_images=True,
        quota_per_model=True,
        listed_when_absent=False,
        modules={"origin": "adapters.claude_code.origin"},  # its records name the branch in the same way
    ),
)


def without_outer_sessions(env: dict[str, str]) -> dict[str, str]:
    """An environment to start an agent in: aahub may itself have been started from inside any of them."""
    for native in filter(None, (adapter.native for adapter in CLIS)):
        env = native.without_outer_session(env)
    return env
