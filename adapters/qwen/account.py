"""The variables that choose Qwen Code's account, provider and model."""

from adapters.accounts import GOOGLE_CLOUD, Variables

VARIABLES = Variables(
    home="QWEN_HOME",
    default_home=".qwen",
    stores=("QWEN_RUNTIME_DIR",),
    choices=(
        *("QWEN_MODEL", "OPENAI_MODEL", "ANTHROPIC_MODEL", "GEMINI_MODEL", "GOOGLE_MODEL"),
        *("QWEN_DEFAULT_AUTH_TYPE", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", *GOOGLE_CLOUD),
    ),
    secrets=(
        *("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
        *("DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY"),
    ),
    project_folder=".qwen",
)
