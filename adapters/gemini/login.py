"""How Gemini CLI settles on a way to log in."""

import sys
from collections.abc import Mapping
from pathlib import Path

from adapters.gemini.native import home_folder
from adapters.settings.files import is_on, read_json, size_of, table_at

_SYSTEM_FOLDERS = {"darwin": "/Library/Application Support/GeminiCli", "win32": "C:/ProgramData/gemini-cli"}


def dotenv_file(env: Mapping[str, str], cwd: Path) -> Path:
    """Gemini CLI loads only the first that it finds."""
    folder = home_folder(env)
    files = (
        place / name for place in (cwd, *cwd.parents, folder.parent) for name in (".gemini/.env", ".env")
    )
    return next(filter(size_of, files), folder / ".env")


def selected_method(env: Mapping[str, str]) -> str | None:
    system = Path(_SYSTEM_FOLDERS.get(sys.platform, "/etc/gemini-cli")) / "settings.json"
    for file in (
        Path(env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or system),
        home_folder(env) / "settings.json",
    ):
        settings = read_json(file)
        method = table_at(settings, "security", "auth").get("selectedType") or settings.get(
            "selectedAuthType"
        )
        if method:
            return str(method)
    return None


def method_from(env: Mapping[str, str]) -> str | None:
    signs = {
        "oauth-personal": is_on(env, "GOOGLE_GENAI_USE_GCA"),
        "vertex-ai": is_on(env, "GOOGLE_GENAI_USE_VERTEXAI"),
        "gemini-api-key": env.get("GEMINI_API_KEY"),
        "gateway": env.get("GOOGLE_GEMINI_BASE_URL"),
        "compute-default-credentials": is_on(env, "CLOUD_SHELL") or is_on(env, "GEMINI_CLI_USE_COMPUTE_ADC"),
    }
    return next((method for method, sign in signs.items() if sign), None)
