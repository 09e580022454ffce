"""The variables that choose pi's account and provider."""

from adapters.accounts import AWS, GOOGLE_CLOUD, Variables

# It can use many providers at once, and a saved login wins over a provider's key, so none is a secret here.
VARIABLES = Variables(
    home="PI_CODING_AGENT_DIR",
    default_home=".pi/agent",
    stores=("PI_CODING_AGENT_SESSION_DIR",),
    choices=("AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_RESOURCE_NAME", *AWS, *GOOGLE_CLOUD),
)
