"""Ending a command on SIGTERM and SIGHUP as on Ctrl-C: every block that is open cleans up."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_TRIES = 0.2


class _Stopped(BaseException):
    """Not an Exception, so that no handler of errors takes it for one."""


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """After a signal the block is left, and the status is 128 plus the signal's number."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield  # no such signal is delivered there
        return
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            # Flushing to a reader that has stalled would never end.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            # Python drops what is raised in a finalizer or a callback from C, so keep trying.
            sys.unraisablehook = lambda _: None
            signal.signal(signal.SIGALRM, stop)
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_TRIES, _SECONDS_BETWEEN_TRIES)
        if not _is_unwinding():
            raise _Stopped

    # Under nohup, SIGHUP is ignored and must stay so.
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        if received:
            for number in (*numbers, signal.SIGALRM):
                signal.signal(number, signal.SIG_IGN)  # libraries clean up as Python exits
            sys.exit(128 + received[0])  # whatever error a library made of the interruption
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _is_unwinding() -> bool:
    """A second signal must not cut the cleaning short."""
    error = sys.exception()
    while error is not None and not isinstance(error, _Stopped):
        error = error.__context__
    return error is not None
