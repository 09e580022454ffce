"""A model's window: from the settings, from its server, and from the requests that did not fit."""

import anyio

from adapters.child import task_group
from adapters.protocol import Emit
from hub.config.providers import LOCAL_SERVERS, ModelChoice, is_local
from schemas.events import Notice

SLOW_SECONDS = 3


class Window:
    def __init__(self, choice: ModelChoice, assumed: int) -> None:
        self._choice, self._assumed = choice, assumed
        self.served: int | None = None
        """What the server last said, when it was asked."""
        self.found: int | None = None
        """What a request that was too long has shown."""
        is_unknown = is_local(choice) and not choice.settings.context_window
        self._is_worth_asking = choice.provider in LOCAL_SERVERS or is_unknown

    @property
    def tokens(self) -> int:
        """A setting can ask for less than the server gives, but not for more."""
        wanted = self._choice.settings.context_window or self.served or self._assumed
        return min(filter(None, (wanted, self.served, self.found)))

    async def ask_server(self, emit: Emit) -> None:
        if not self._is_worth_asking:
            return
        from hub.runtime.servers import served_window

        async def explain_wait() -> None:
            await anyio.sleep(SLOW_SECONDS)
            emit(Notice(text=f"Waiting for the server to load {self._choice}."))

        async with task_group() as group:
            group.start_soon(explain_wait)
            served = await served_window(self._choice)
            group.cancel_scope.cancel()
        if served and served != self.served:
            self.served, self.found = served, None
        self._is_worth_asking = bool(self.served) or self._choice.provider in LOCAL_SERVERS

    @property
    def how_to_enlarge(self) -> str:
        if self.tokens == self._choice.settings.context_window != self.served:
            return f"If it has a larger window, raise providers.{self._choice.provider}.context_window."
        return self.server_advice

    @property
    def server_advice(self) -> str:
        """Empty where the window is not the user's to choose."""
        provider = self._choice.provider
        if provider == "ollama":
            return (
                "For a larger window, restart Ollama with OLLAMA_CONTEXT_LENGTH=32768 or set it in its app."
            )
        if provider == "llamacpp":
            return "For a larger window, restart llama-server with `-c 32768 -np 1`."
        return "For a larger window, raise the server's context length." if is_local(self._choice) else ""
