"""Ctrl-C, Ctrl-\\, a hang-up and `kill` as a request to stop."""

import signal
import threading

from adapters.host import system


def stop_on_signals() -> threading.Event:
    """From now on those signals set the event. One that `nohup` ignores stays ignored."""
    stop = threading.Event()
    for number in system.STOP_SIGNALS:
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: stop.set())
    return stop
