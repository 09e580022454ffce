# Type checkers skip an installed single module, which has no place for `py.typed`. They read this instead.
from hub.serve.api import *  # noqa: F403

def main() -> None: ...
