"""The variables that choose Codex's account and provider. Its model is chosen in its settings."""

from adapters.accounts import AWS, Variables

VARIABLES = Variables(
    home="CODEX_HOME",
    default_home=".codex",
    stores=("CODEX_SQLITE_HOME",),
    choices=(
        *("OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"),
        *("CODEX_OSS_BASE_URL", "CODEX_OSS_PORT", *AWS),
    ),
    secrets=("CODEX_API_KEY", "CODEX_ACCESS_TOKEN"),
    project_folder=".codex",
)
