"""The `--debug` log. Any module writes to it through `logging.getLogger("aahub")`."""

import logging

from hub.config.secrets import without_secrets
from schemas.text import printable


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(without_secrets(super().format(record)))


def start_debug_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting("debug %(relativeCreated)5d ms %(module)s: %(message)s"))
    log = logging.getLogger("aahub")
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
