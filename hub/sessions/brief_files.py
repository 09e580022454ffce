"""A brief in a file of the user's."""

from pathlib import Path

from briefs.tokens import estimate_tokens
from hub.config.paths import expanded
from schemas.brief import Brief
from schemas.errors import HubError

LARGEST_BRIEF = 4 * 2**20


def load_brief(path: Path, *, strict: bool = False) -> Brief:
    """A brief that was saved as Markdown or JSON, and perhaps edited. Its `markdown` is in standard form."""
    from briefs.parse import parse
    from briefs.redact import redact
    from briefs.render import with_items
    from hub.config.files import read_user_file
    from schemas.codec import from_json, to_json

    text = read_user_file(path, what="brief", limit=LARGEST_BRIEF)
    try:
        if text.lstrip().startswith("{"):
            text = from_json(Brief, text).markdown
        found: dict[str, str] = {}
        brief = parse(redact(text, found), strict=strict)
        from_json(Brief, to_json(brief))
    except ValueError:
        raise HubError(
            f"{path} does not fit the schema of a brief.", recovery="See `aahub schema Brief`."
        ) from None
    except HubError as error:
        raise HubError(f"{path}: {error.failure.message}", recovery=error.failure.recovery) from None
    if found:
        kinds = ", ".join(sorted(set(found.values())))
        brief.warnings.append(f"The file holds a secret ({kinds}). aahub masks it when it sends the brief.")
    return with_items(brief, brief.items)


def save_brief(brief: Brief, path: Path, *, ref: str | None = None) -> str:
    """Write its Markdown, never over the session file `ref`. Returns a sentence that says so."""
    from hub.config.files import write_output

    path = expanded(path)
    if ref and _is_same_file(path, ref):
        raise HubError(f"{path} is the session itself.", recovery="Give -o another file.")
    write_output(path, brief.markdown)
    return f"Wrote {path}: about {estimate_tokens(brief.markdown):,} tokens."


def _is_same_file(path: Path, ref: str) -> bool:
    try:
        return path.is_file() and path.samefile(expanded(ref))
    except (OSError, ValueError):
        return False
