"""What the hooks of one session remember between calls: a small JSON object in a file."""

import json

from adapters.hooks.moments import Session
from hub.config.hook_files import hook_file, write_hook_file


class Notes:
    """Fills `session.notes`. They are a convenience, so a lost or damaged file is as good as none."""

    def __init__(self, session: Session) -> None:
        self._session = session
        name = "".join(each if each.isalnum() else "-" for each in f"{session.agent}-{session.id}")
        self._path = hook_file("sessions", f"{name[:200]}.json")
        try:
            with open(self._path, encoding="utf-8") as file:
                self._saved = file.read()
            session.notes = dict(json.loads(self._saved))
        except (OSError, ValueError, TypeError):
            self._saved = "{}"

    def save(self) -> None:
        if (text := json.dumps(self._session.notes)) != self._saved:
            write_hook_file(self._path, text)
