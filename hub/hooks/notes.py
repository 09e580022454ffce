"""What the hooks of one session remember between calls. `marshal` stores it, as it costs no import."""

import marshal

from adapters.hooks.moments import Session
from hub.config.hook_files import session_file, write_hook_file


class Notes:
    """Fills `session.notes`. They are a convenience, so a lost or damaged file is as good as none."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._path = session_file("sessions", session.agent, session.id)
        try:
            with open(self._path, "rb") as file:
                data = file.read()
            session.notes, self._saved = dict(marshal.loads(data)), marshal.loads(data)
        except (OSError, ValueError, TypeError, EOFError):
            self._saved = {}

    def save(self) -> None:
        if self._session.notes != self._saved:
            write_hook_file(self._path, marshal.dumps(self._session.notes))
