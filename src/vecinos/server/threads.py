"""Choosing the thread in which a request is answered."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial

from starlette.responses import Response

_THREADS = 4  # With several, a short request does not wait behind a long one.
_QUICK_SECONDS = 0.002


class RequestThreads:
    """Answers requests in a pool of threads, or in the event loop while single rows are quick.

    A quick row spends its time in Python, so other threads would only add the cost of handing it
    over, and of taking turns at the interpreter's lock.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "vecinos-request")
        self._last_row_was_quick = False

    async def run(self, work: Callable[[], Response], is_one_row: bool) -> Response:
        if is_one_row:
            # The other requests that have arrived first take their places in the queue, so that
            # its limit still holds.
            await asyncio.sleep(0)
            work = partial(self._timed, work)
            if self._last_row_was_quick:
                return work()
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._pool, copy_context().run, work)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _timed(self, work: Callable[[], Response]) -> Response:
        start = time.thread_time()
        try:
            return work()
        finally:
            self._last_row_was_quick = time.thread_time() - start < _QUICK_SECONDS
