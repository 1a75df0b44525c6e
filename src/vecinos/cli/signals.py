"""Ending a command on SIGTERM and SIGHUP as on Ctrl-C: every block that is open cleans up."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_TRIES = 0.2


class _Stopped(BaseException):
    """Raised on a signal. It is no `Exception`, so that no error handler catches it."""


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Leave the block on a signal, and exit with status 128 plus the signal's number."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield  # These signals never arrive on Windows, or in another thread.
        return
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            # Discard further output, since flushing to a stalled pipe would block forever.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            # Python ignores an exception raised in a finalizer or a C callback, so a timer
            # raises it again until the command stops.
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
                signal.signal(number, signal.SIG_IGN)  # Let libraries clean up on exit.
            sys.exit(128 + received[0])  # This hides any error that the interruption caused.
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _is_unwinding() -> bool:
    """Return whether the command is already cleaning up, which a second signal must not stop."""
    error = sys.exception()
    while error is not None and not isinstance(error, _Stopped):
        error = error.__context__
    return error is not None
