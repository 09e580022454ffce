"""Web search through Exa's hosted MCP endpoint, which needs no key up to a cap."""

from typing import Any

from hub.config.secrets import get_secret
from hub.runtime.utilities.http import Answer, deadline, parse_url, request, service_url
from schemas.codec import parse_json
from schemas.errors import HubError
from schemas.text import one_line, printable, well_formed

EXA_URL = "https://mcp.exa.ai/mcp"
MAX_ANSWER_BYTES = 2_000_000
MAX_QUERY_LENGTH = 2_000
MAX_RESULTS = 20


async def web_search(
    query: str, *, results: int = 5, max_characters: int = 12_000, timeout: float = 30
) -> str:
    """Titles, addresses and excerpts, as text."""
    if not 0 < len(query.strip()) <= MAX_QUERY_LENGTH:
        raise HubError(
            f"A query needs 1 to {MAX_QUERY_LENGTH:,} characters.", recovery="Search for a few words."
        )
    arguments = {"query": well_formed(query), "numResults": min(max(results, 1), MAX_RESULTS)}
    call = {"name": "web_search_exa", "arguments": arguments}
    headers = {"Accept": "application/json, text/event-stream"}
    if key := get_secret("EXA_API_KEY"):
        headers["Authorization"] = f"Bearer {key.strip()}"
    with deadline(timeout, "Exa"):
        answer = await request(
            "POST",
            parse_url(service_url("AAHUB_EXA_URL", EXA_URL)),
            headers=headers,
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
            limit=MAX_ANSWER_BYTES,
        )
    answer.check("Exa", key_name="EXA_API_KEY")
    text = printable(_text_of(_reply(answer))).strip() or "No results."
    return text if len(text) <= max_characters else f"{text[:max_characters]}\n[cut: ask for fewer results]"


def _reply(answer: Answer) -> dict[str, Any]:
    """The reply comes as plain JSON, or as one of a stream's events."""
    if answer.json:
        return answer.json
    for event in answer.body.replace(b"\r\n", b"\n").split(b"\n\n"):
        data = b"\n".join(line[5:] for line in event.split(b"\n") if line.startswith(b"data:"))
        try:
            message = parse_json(data)
        except ValueError:
            continue
        if isinstance(message, dict) and ("result" in message or "error" in message):
            return message
    return {}


def _text_of(reply: dict[str, Any]) -> str:
    match reply:
        case {"result": {"content": list(parts)} as result}:
            text = "\n\n".join(str(part.get("text", "")) for part in parts if isinstance(part, dict))
            if not result.get("isError"):
                return text
        case {"error": {"message": str(text)}}:
            pass
        case _:
            text = "its answer could not be read"
    raise HubError(
        f"The search at Exa failed: {one_line(text, 300).rstrip('.')}.",
        recovery="Try again later. If EXA_API_KEY is set, check it.",
        error_class="network",
    )
