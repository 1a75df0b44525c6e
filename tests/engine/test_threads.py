"""The pool of threads that kernels run in."""

import threading

import pytest

from vecinos.engine.search.threads import run_all


def test_calls_nest_and_keep_their_order():
    found = run_all(lambda i: run_all(lambda j: (i, j), range(5), 3), range(7), 3)
    assert found == [[(i, j) for j in range(5)] for i in range(7)]


def test_an_error_is_raised_only_once_the_other_threads_have_stopped():
    started, failed, finished = threading.Event(), threading.Event(), []

    def work(part):
        if threading.current_thread() is threading.main_thread():
            started.wait(30)
            failed.set()
            raise KeyError(part)
        started.set()
        failed.wait(30)
        finished.append(sum(range(10**6)))

    with pytest.raises(KeyError):
        run_all(work, range(2), 2)
    assert len(finished) == 1
