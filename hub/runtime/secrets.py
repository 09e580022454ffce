"""Keeping the providers' keys out of what the model sees, what is stored, and the commands that run."""

import os
from collections.abc import Mapping

from hub.config.providers import secret_names
from hub.config.secrets import MASK, get_secret, mask_environment_secrets
from hub.config.settings import Settings

SHORTEST_KEY = 8


class Secrets:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    def update(self, settings: Settings, model_key: str | None) -> None:
        names = secret_names(settings)
        tokens = (get_secret(each.token_env) for each in settings.mcp_servers.values() if each.token_env)
        keys = [model_key, *tokens, *map(os.environ.get, names)]
        self._names = {name.upper() for name in names}
        self._keys = {key.strip() for key in keys if key and len(key.strip()) >= SHORTEST_KEY}

    def child_environment(self) -> dict[str, str]:
        """For commands and hooks: with no provider's key, under whatever name."""
        return {
            name: value
            for name, value in self._environment.items()
            if name.upper() not in self._names and value.strip() not in self._keys
        }

    def hide_keys(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, MASK)
        return text

    def hide_all(self, text: str) -> str:
        """Mask the providers' keys, and every other secret in this process's environment."""
        return mask_environment_secrets(self.hide_keys(text))
