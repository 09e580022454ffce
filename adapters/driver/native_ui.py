"""What the adapters' `native` modules share."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from adapters.protocol import Launch


class Conventions(NamedTuple):
    """`not_text` is a regular expression for a message that the UI would take for a command or a file.

    The rest name the variables that the CLI sets for its own commands, with spaces between them: those that
    hold the session's id, and the others.
    """

    not_text: str
    session_variables: str = ""
    other_variables: str = ""

    def takes_as_text(self, message: str) -> bool:
        return not re.search(self.not_text, message)

    def on_model(self, model: str, launch: "Launch") -> list[str] | None:
        return [f"--model={model}"]

    def outer_session(self, env: Mapping[str, str]) -> str | None:
        return next(filter(None, map(env.get, self.session_variables.split())), None)

    def without_outer_session(self, env: Mapping[str, str]) -> dict[str, str]:
        exported = f"{self.session_variables} {self.other_variables}".split()
        return {name: value for name, value in env.items() if name not in exported}
