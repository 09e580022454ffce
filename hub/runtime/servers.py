"""What Ollama and llama.cpp say of themselves: their models, and the window that one really gets."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2

from adapters.child import task_group
from adapters.shapes import as_dict, as_list, as_text
from hub.config.providers import LOCAL_SERVERS, ModelChoice, NoModel, choose_model
from hub.config.runtime_settings import RuntimeSettings
from hub.network import Transport
from schemas.codec import parse_json
from schemas.errors import HubError

ANSWER_SECONDS = 2
OLLAMA_DEFAULT_WINDOW = 4_096
_NUM_CTX = re.compile(r"^num_ctx\s+(\d{1,9})\s*$", re.MULTILINE)


class _Server:
    def __init__(self, http: httpx2.AsyncClient, choice: ModelChoice) -> None:
        self._http, self._choice = http, choice
        self._root = (choice.settings.base_url or "").rstrip("/").removesuffix("/v1")

    async def _ask(self, path: str, *, may_load: bool = False, **request: Any) -> dict[str, Any]:
        """Empty unless it answers with JSON in time, as anything at all may be listening there."""
        seconds = self._choice.settings.timeout if may_load else ANSWER_SECONDS
        with anyio.move_on_after(seconds), suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError):
            method = "POST" if "json" in request else "GET"
            response = await self._http.request(method, self._root + path, **request)
            return as_dict(parse_json(response.content))
        return {}

    async def llamacpp_models(self) -> list[str]:
        listed = as_list((await self._ask("/v1/models")).get("data"))
        return [as_text(as_dict(model).get("id")) for model in listed]

    async def ollama_models(self) -> list[str]:
        """Less those that run in its cloud, and those that are known to take no tools."""
        usable: dict[str, bool] = {}

        async def check(name: str, abilities: object) -> None:
            abilities = abilities or (await self._ask("/api/show", json={"model": name})).get("capabilities")
            usable[name] = not abilities or "tools" in as_list(abilities)

        listed = map(as_dict, as_list((await self._ask("/api/tags")).get("models")))
        async with task_group() as group:
            for model in listed:
                if not model.get("remote_host"):
                    usable[name := as_text(model.get("name"))] = False
                    group.start_soon(check, name, model.get("capabilities"))
        return [name for name in usable if usable[name]]

    async def llamacpp_window(self) -> int | None:
        """That of one slot, which is all that a request gets."""
        props = await self._ask("/props")
        with anyio.move_on_after(self._choice.settings.timeout):
            while as_dict(props.get("error")).get("message") == "Loading model":
                await anyio.sleep(0.25)
                props = await self._ask("/props")
        if props.get("role") == "router":
            props = await self._ask("/props", params={"model": self._choice.name}, may_load=True)
        return _size(as_dict(props.get("default_generation_settings")).get("n_ctx"))

    async def ollama_window(self) -> int | None:
        """It is settled when the model is loaded, and the OpenAI endpoint has no way to ask for another."""
        name = self._choice.name
        if "models" not in await self._ask("/api/ps"):
            return None
        # With no prompt this only loads, as our request would: another program may have chosen another size.
        await self._ask("/api/generate", json={"model": name, "stream": False}, may_load=True)
        for model in map(as_dict, as_list((await self._ask("/api/ps")).get("models"))):
            is_ours = as_text(model.get("name")).lower() in (name.lower(), f"{name.lower()}:latest")
            if is_ours and (window := _size(model.get("context_length"))):
                return window
        return await self._ollama_window_on_paper()

    async def _ollama_window_on_paper(self) -> int | None:
        """For a model in its cloud, and for versions that do not say the window of a loaded one."""
        shown = await self._ask("/api/show", json={"model": self._choice.name})
        facts = as_dict(shown.get("model_info"))
        trained = next((_size(size) for key, size in facts.items() if key.endswith(".context_length")), None)
        if shown.get("remote_host") or not shown or "error" in shown:
            return trained
        given = _NUM_CTX.search(as_text(shown.get("parameters")))
        window = (
            (given and _size(int(given[1]))) or self._choice.settings.context_window or OLLAMA_DEFAULT_WINDOW
        )
        return min(window, trained or window)


def _size(value: object) -> int | None:
    return value if isinstance(value, int) and value >= 256 else None


@asynccontextmanager
async def _reach(choice: ModelChoice) -> AsyncIterator[_Server]:
    headers = {"authorization": f"Bearer {key}"} if (key := choice.find_key()) else {}
    timeout = httpx2.Timeout(None, connect=ANSWER_SECONDS)
    async with httpx2.AsyncClient(transport=Transport(), headers=headers, timeout=timeout) as http:
        yield _Server(http, choice)


async def served_window(choice: ModelChoice) -> int | None:
    """None if the server does not say. It may have to load the model first."""
    async with _reach(choice) as server:
        window = await server.llamacpp_window() if choice.provider != "ollama" else None
        return window or (await server.ollama_window() if choice.provider != "llamacpp" else None)


async def choose_or_offer(settings: RuntimeSettings, wanted: str | None) -> ModelChoice:
    """As `choose_model`, but its NoModel names the models that local servers have."""
    with suppress(NoModel):
        return choose_model(settings, wanted)
    found: dict[str, list[str]] = {provider: [] for provider in LOCAL_SERVERS}

    async def look(provider: str) -> None:
        with suppress(HubError):  # a wrong address or a missing key is told once that provider is used
            async with _reach(choose_model(settings, f"{provider}:any")) as server:
                names = await (server.ollama_models() if provider == "ollama" else server.llamacpp_models())
            found[provider] = [f"{provider}:{name}" for name in names if name and name.isprintable()]

    async with task_group() as group:
        for provider in LOCAL_SERVERS:
            group.start_soon(look, provider)
    raise NoModel(settings, [model for models in found.values() for model in models])
