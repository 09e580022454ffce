"""The variables that choose Copilot CLI's account, provider and model."""

from adapters.accounts import Variables

TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")  # it takes the first that is set

VARIABLES = Variables(
    home="COPILOT_HOME",
    default_home=".copilot",
    choices=(
        *("COPILOT_MODEL", "COPILOT_AUTO_TIER", "COPILOT_OFFLINE", "COPILOT_GH_HOST", "GH_HOST"),
        *(f"COPILOT_PROVIDER_{name}" for name in ("BASE_URL", "TYPE", "TRANSPORT", "MODEL_ID")),
        *(f"COPILOT_PROVIDER_{name}" for name in ("WIRE_*", "AZURE_API_VERSION", "MAX_*_TOKENS")),
    ),
    secrets=(
        *TOKENS,
        *(f"COPILOT_PROVIDER_{name}" for name in ("API_KEY", "API_KEY_COMMAND", "BEARER_TOKEN", "HEADERS")),
    ),
)
