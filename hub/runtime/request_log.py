"""With `log_requests`, each request to a model as it is sent, less its headers and any secret."""

import logging
import os
from datetime import UTC, datetime
from typing import Any

import httpx2

from hub.config.paths import private_dir
from hub.config.secrets import MASK, without_secrets
from hub.config.settings import load_settings
from schemas.codec import parse_json, to_json
from schemas.errors import HubError

ROTATE_BYTES = 50_000_000


class RequestLog:
    def __init__(self, key: str | None) -> None:
        self.labels: dict[str, str] = {}
        """The task and the role, written beside each request."""
        self._key = key

    async def record(self, request: httpx2.Request) -> None:
        try:
            if load_settings().log_requests:
                url = request.url.copy_with(userinfo=b"", query=None)
                sent = self._masked({"url": str(url), "body": parse_json(request.content)})
                _append(to_json({"at": datetime.now(UTC), **self.labels, **sent}))
        except (HubError, OSError, ValueError, httpx2.StreamError) as error:  # a log never stops the work
            logging.getLogger("aahub").debug("a request was not logged: %s", error)

    def _masked(self, value: Any) -> Any:
        match value:
            case dict():
                return {name: self._masked(inner) for name, inner in value.items()}
            case list():
                return list(map(self._masked, value))
            case str():
                return without_secrets(value.replace(self._key, MASK) if self._key else value)
        return value


def _append(line: str) -> None:
    path = private_dir("logs") / "requests.jsonl"
    if path.exists() and path.stat().st_size > ROTATE_BYTES:
        path.replace(path.with_suffix(".old.jsonl"))
    with open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(f"{line}\n".encode())
