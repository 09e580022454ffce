"""Waiting for a condition, so that no test depends on the machine's speed."""

import time

PATIENCE = 120


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what}.")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return value
