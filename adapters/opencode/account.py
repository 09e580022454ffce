"""The variables that choose OpenCode's account, provider and model."""

from adapters.accounts import AWS, GOOGLE_CLOUD, Variables

VARIABLES = Variables(
    home="XDG_DATA_HOME",  # it makes `opencode` in there, and keeps its settings elsewhere
    default_home=".local/share",
    stores=("OPENCODE_DB",),
    choices=(
        *("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"),
        *("GOOGLE_VERTEX_PROJECT", "GOOGLE_VERTEX_LOCATION", "VERTEX_LOCATION", "AZURE_RESOURCE_NAME"),
        *AWS,
        *GOOGLE_CLOUD,
    ),
    # It can use many providers at once, and a saved login wins over a provider's key.
    secrets=("OPENCODE_AUTH_CONTENT",),
)
