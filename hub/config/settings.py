"""What `config.toml` can hold, and reading it."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from adapters.host.system import split_command
from hub.config.agent_names import canonical_agent_names
from hub.config.files import read_user_file
from hub.config.keys import SettingError, canonical, how_to_fix
from hub.config.paths import config_file, expanded
from hub.config.runtime_settings import RuntimeSettings, Section
from schemas.errors import HubError

SIZE_LIMIT = 256 * 1024

Connection = Literal["auto", "cli", "json-stream", "acp", "server", "brief-only"]


class AgentSettings(Section):
    """With a `command`, the table adds an agent that speaks ACP. With `like`, a CLI's second account."""

    enabled: bool = True
    path: str | None = Field(None, pattern=r"^[^\x00]+$")
    connection: Connection = "auto"
    billing: Literal["subscription", "api_key"] | None = None
    command: list[str] | None = Field(None, min_length=1)
    label: str | None = None
    model: str | None = Field(None, pattern=r"^[^\x00]+$")
    effort: str | None = Field(None, pattern=r"^[\w-]+$")
    like: str | None = None
    home: str | None = Field(None, pattern=r"^[^\x00]+$")

    @field_validator("home")
    @classmethod
    def _is_a_full_path(cls, home: str | None) -> str | None:
        if home is not None and not expanded(home).is_absolute():
            raise ValueError("it should be a full path, or start with ~/")
        return home

    @field_validator("command", mode="before")
    @classmethod
    def _split(cls, command: Any) -> Any:
        if isinstance(command, str):
            return split_command(command)
        return command


class TaskSettings(Section):
    max_parallel: int = Field(default=4, ge=1)
    max_depth: int = Field(default=3, ge=1)
    share_restrictions: bool = True


class Settings(RuntimeSettings):
    default_agent: str | None = None
    agent_order: list[str] = Field(default=[])
    review_before_start: bool = True
    keep_session_refs: bool = True
    keep_sessions: bool = False
    send_back_false_claims: bool = True
    notify_command: str | None = None
    notify_after: float = Field(60, ge=0, le=3600)
    probe_timeout: float = Field(30, gt=0, le=600)
    agents: dict[str, AgentSettings] = Field(default={})
    tasks: TaskSettings = TaskSettings.model_construct()

    def agent(self, agent_id: str) -> AgentSettings:
        """A second account is run by the same program as the first, unless it names its own."""
        own = self.agents.get(agent_id) or AgentSettings.model_construct()
        if own.like and not own.path:
            return own.model_copy(update={"path": self.agent(own.like).path})
        return own


def load_settings() -> Settings:
    """The settings as the file has them now. Do not change the result: it is shared."""
    path = config_file()
    return parse_settings(read_config(path) if path.exists() else "", path)


def read_config(path: Path) -> str:
    return read_user_file(path, what="settings file", limit=SIZE_LIMIT)


@lru_cache(maxsize=4)
def parse_settings(text: str, path: Path) -> Settings:
    """Raises HubError with the line that is wrong."""
    data = parse_toml(text, path)
    try:
        return validate(data)
    except SettingError as error:
        raise error.in_file(path, text) from None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    if not text.strip():
        return {}
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        cause = cause.replace("at end of document", f"at line {len(text.rstrip().splitlines())}")
        quoting = "Put text in straight quotes, and a Windows path in 'single quotes'. "
        raise HubError(
            f"{path} is not valid TOML: {cause}.",
            recovery=(quoting if "value" in cause or "string" in cause else "") + how_to_fix(path),
            error_class="config",
        ) from None


def validate(data: dict[str, Any]) -> Settings:
    """Raises SettingError."""
    if not data:
        return Settings.model_construct()  # spares every command the building of the validator
    try:
        return Settings.model_validate(canonical_agent_names(canonical(data, Settings)))
    except ValidationError as error:
        raise SettingError.from_validation(error) from None
