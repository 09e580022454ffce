"""The variables that choose Gemini CLI's account, provider and model."""

from adapters.accounts import GOOGLE_CLOUD, Variables

VARIABLES = Variables(
    home="GEMINI_CLI_HOME",  # it makes `.gemini` in there
    default_home="",
    choices=(
        *("GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI", "GEMINI_CLI_USE_COMPUTE_ADC"),
        *("GEMINI_DEFAULT_AUTH_TYPE", "GEMINI_API_KEY_AUTH_MECHANISM", "GOOGLE_GENAI_API_VERSION"),
        *("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"),
        *("GEMINI_MODEL", *GOOGLE_CLOUD),
    ),
    secrets=("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN"),
)
