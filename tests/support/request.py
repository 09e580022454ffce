"""One recorded model request, read the same way in every wire format."""

import json
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

USER_AGENTS = {"claude-cli": "claude-code", "codex": "codex", "geminicli": "gemini", "opencode": "opencode"}
USER_AGENTS["qwencode"] = "qwen"


@dataclass
class Request:
    wire: ModuleType
    path: str
    headers: dict
    """Names are in lower case."""
    body: dict
    side: bool = False

    @property
    def api(self):
        return self.wire.API

    @property
    def client(self):
        """The id of the CLI that sent this, else "hub"."""
        sender = self.headers.get("user-agent", "").lower()
        if "x-codex-turn-metadata" in self.headers or "originator" in self.headers:
            return "codex"
        return next((agent for mark, agent in USER_AGENTS.items() if mark in sender), "hub")

    @property
    def model(self):
        return self.body.get("model") or self.path.partition("/models/")[2].partition(":")[0]

    @property
    def streams(self):
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path

    @property
    def key(self):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("x-goog-api-key") or bearer

    @cached_property
    def messages(self):
        """`(role, text)` pairs. A role is system, user, assistant, call or tool."""
        return list(self.wire.messages(self.body))

    def texts(self, role):
        return [text for found, text in self.messages if found == role]

    @property
    def text(self):
        return "\n".join(text for _, text in self.messages)

    @property
    def system(self):
        return "\n".join(self.texts("system"))

    @property
    def user_text(self):
        return "\n".join(self.texts("user"))

    @property
    def tool_results(self):
        return self.texts("tool")

    @cached_property
    def tools(self):
        """The JSON Schema of each tool on offer, by name."""
        return dict(self.wire.tools(self.body))

    @property
    def tool_names(self):
        return list(self.tools)

    def __repr__(self):
        last = json.dumps(self.messages[-1:])[:200]
        return f"<Request {self.api} from {self.client}: {last}>"
