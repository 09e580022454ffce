"""Work that only one aahub process may do at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from hub.config.paths import private_dir
from schemas.errors import HubError


@contextmanager
def changing(name: str, what: str, *, patience: float) -> Iterator[None]:
    """Hold the lock `name`, after waiting at most `patience` seconds for it. `what` is for the error."""
    from filelock import FileLock, Timeout

    lock = FileLock(private_dir() / f"{name}.lock", mode=0o600)
    try:
        lock.acquire(timeout=patience, poll_interval=0.01)
    except Timeout:
        raise HubError(
            f"Another aahub has been changing {what} for over {patience:g} s.",
            recovery="Try again when it has ended.",
            error_class="storage",
        ) from None
    try:
        yield
    finally:
        lock.release()
