"""Session text without its secrets."""

from briefs.redact import redact
from hub.config.secrets import data_without_secrets, known_secrets, mask_environment_secrets
from hub.policy.kept_rules import HEADING
from schemas.text import one_line, printable
from schemas.transcript import Entry

_TITLE_LIMIT = 80


def safe_titles(titles: list[str | None]) -> list[str | None]:
    return safe_lines(titles, _TITLE_LIMIT)


def safe_lines(texts: list[str | None], limit: int) -> list[str | None]:
    """Each on one line, redacted before it is cut."""
    redacted = redact_texts([_start_of(text or "", 5 * limit) for text in texts])
    return [one_line(text, limit) or None for text in redacted]


def redact_entries(entries: list[Entry]) -> None:
    places: list[tuple[object, str]] = []
    known = known_secrets()
    for entry in entries:
        places += [(entry, "text"), (entry, "in_reply_to"), (entry.tool_call, "command")]
        places += [(entry.tool_result, "excerpt"), *((todo, "text") for todo in entry.todos or [])]
        if entry.attachments:
            entry.attachments = redact_texts(entry.attachments, known)
        if entry.tool_call:
            places.append((entry.tool_call, "diff"))
            entry.tool_call.paths = entry.tool_call.paths and redact_texts(entry.tool_call.paths, known)
            if args := entry.tool_call.args:
                args = data_without_secrets(args, mask=lambda text: redact_texts([text], known)[0])
                entry.tool_call.args = dict(zip(redact_texts(list(args), known), args.values(), strict=True))
    places = [(owner, name) for owner, name in places if getattr(owner, name, None)]
    for (owner, name), text in zip(places, redact_texts([getattr(*place) for place in places]), strict=True):
        setattr(owner, name, text)


def _start_of(title: str, length: int) -> str:
    """It ends between words where it can, since half a secret is not recognised."""
    title = title.partition(HEADING[:30])[0].lstrip()  # a task's prompt ends with the kept rules
    if len(title) <= length:
        return title
    end = title.find(" ", length, length * 20)
    return title[: end if end > 0 else length * 20]


def redact_texts(texts: list[str], known: list[str] | None = None) -> list[str]:
    """Escapes go first, since one inside a secret would hide it. The environment is searched once for all."""
    masked = mask_environment_secrets("\0".join(map(printable, texts)), known).split("\0")
    return [redact(text) if text else text for text in masked[: len(texts)]]
