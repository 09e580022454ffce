"""The variables that choose Claude Code's account, provider and model."""

from adapters.accounts import AWS, GOOGLE_CLOUD, Variables

_PROVIDERS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_*", "GATEWAY")

VARIABLES = Variables(
    home="CLAUDE_CONFIG_DIR",
    default_home=".claude",
    stores=("CLAUDE_SECURESTORAGE_CONFIG_DIR",),
    choices=(
        *(f"CLAUDE_CODE_USE_{provider}" for provider in _PROVIDERS),
        *("CLAUDE_CODE_SKIP_*_AUTH", "ANTHROPIC_*BASE_URL", "ANTHROPIC_PROFILE", "ANTHROPIC_CONFIG_DIR"),
        *("ANTHROPIC_*_PROJECT", "ANTHROPIC_*_PROJECT_ID", "ANTHROPIC_*WORKSPACE_ID"),
        *("ANTHROPIC_ORGANIZATION_ID", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_BEDROCK_REGION_PREFIX"),
        *("ANTHROPIC_*MODEL*", "CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_EFFORT_LEVEL"),
        *("CLOUD_ML_REGION", "VERTEX_REGION_*", *AWS, *GOOGLE_CLOUD),
    ),
    secrets=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    project_folder=".claude",
)
