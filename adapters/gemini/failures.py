"""Why Gemini CLI could not start with a Google login. It reports every cause alike."""

import re

from adapters.driver.api_errors import api_failure, says_unreachable
from schemas.errors import HubError

LABEL = "Gemini CLI"
WITHOUT_GOOGLE_LOGIN = (
    "Set GEMINI_API_KEY and choose it with /auth in `gemini`, or move to Antigravity CLI (`agy`), "
    "into which you can paste `aahub brief --copy`. With a Code Assist licence, set GOOGLE_CLOUD_PROJECT."
)

# Over ACP only the server's sentence arrives, without its code.
_NOT_SERVED = re.compile(
    "UNSUPPORTED_CLIENT|IneligibleTierError|no longer supported for Gemini Code Assist"
    "|requires setting the GOOGLE_CLOUD_PROJECT"
)
_LAST_WORDS = re.compile(r"critical error occurred: ?(.*) \(Status: (\d{3})\)$")


def login_failure(text: str) -> HubError | None:
    """From the error of a session that did not open, or from stderr. None where the text tells no cause."""
    if _NOT_SERVED.search(text):
        return HubError(
            f"{LABEL} was refused: Google serves this login only with a Code Assist licence and its project.",
            recovery=WITHOUT_GOOGLE_LOGIN,
            error_class="auth",
        )
    last_line = text.strip().rpartition("\n")[2]
    if found := _LAST_WORDS.search(last_line):
        return api_failure(LABEL, found[1], int(found[2]))
    return api_failure(LABEL, last_line) if says_unreachable(last_line) else None
