"""The built-in agent's part of the settings. Every command imports this, so it holds only the models."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Api = Literal["openai-chat", "openai-responses", "anthropic", "google"]
Thinking = Literal["auto", "off", "minimal", "low", "medium", "high"]

Url = Annotated[str, Field(pattern=r"^https?://[^\s/]")]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
RoleName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,39}$")]


class Section(BaseModel):
    """Defaults are values, not factories: calling a factory would build its validator in every command."""

    model_config = ConfigDict(extra="forbid", defer_build=True, hide_input_in_errors=True)


class ProviderSettings(Section):
    """For a predefined provider, what is left out keeps its predefined value."""

    api: Api | None = None
    base_url: Url | None = None
    api_key_env: VariableName | None = None
    context_window: int | None = Field(default=None, ge=256)
    max_output_tokens: int | None = Field(default=None, ge=1)
    images: bool | None = None
    require_finish_reason: bool = True
    timeout: float = Field(default=600, gt=0)


class ToolSettings(Section):
    disabled: list[str] = []
    virtual_paths: bool = False
    max_file_bytes: int = Field(default=10 * 1024 * 1024, ge=1)
    max_output_bytes: int = Field(default=100_000, ge=200)
    execute_timeout: float = Field(default=120, gt=0)


class CompactionSettings(Section):
    enabled: bool = True
    reserve_tokens: int = Field(default=16_384, ge=1)
    keep_recent_tokens: int = Field(default=20_000, ge=0)
    keep_tool_results: int = Field(default=5, ge=0)
    instructions: str | None = None
    before_hook: str | None = None
    after_hook: str | None = None


class McpServerSettings(Section):
    """`pass_env` and `token_env` name secrets. A secret's value is never in the file."""

    command: str | None = None
    args: list[str] = []
    pass_env: list[VariableName] = []
    url: Url | None = None
    token_env: VariableName | None = None
    enabled: bool = True

    @model_validator(mode="after")
    def _has_one_transport(self) -> "McpServerSettings":
        if bool(self.command) == bool(self.url):
            raise ValueError("an MCP server needs either `command` or `url`")
        return self


class Sampling(Section):
    """The last three are llama.cpp's."""

    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)
    min_p: float | None = Field(default=None, ge=0, le=1)
    repeat_penalty: float | None = Field(default=None, ge=0, le=10)
    chat_template_kwargs: dict[str, Any] | None = None


class RoleSettings(Sampling):
    """In the settings, each wins over the role's file."""

    model: str | None = None
    agent: str | None = None
    context_budget: int | None = Field(default=None, ge=0)


class TeamSettings(Section):
    """0 lifts either. With no `max_running`, it is 1 on a local model and else 4."""

    max_running: int | None = Field(default=None, ge=0)
    context_budget: int = Field(default=40_000, ge=0)


class RuntimeSettings(Section):
    model: Annotated[str, Field(pattern=r"^[\w.-]+:\S")] | None = None
    thinking: Thinking = "auto"
    max_steps: int = Field(default=200, ge=1)
    model_retries: int = Field(default=4, ge=0)
    default_role: str | None = None
    log_requests: bool = False
    team: TeamSettings = TeamSettings.model_construct()
    roles: dict[RoleName, RoleSettings] = {}
    providers: dict[str, ProviderSettings] = {}
    tools: ToolSettings = ToolSettings.model_construct()
    compaction: CompactionSettings = CompactionSettings.model_construct()
    mcp_servers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$")], McpServerSettings
    ] = {}
