"""Building and running Dask tasks, so that their errors and notices reach the user."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pickle import dumps
from typing import Any
from uuid import uuid4

import dask
import distributed
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from dask.utils import ensure_dict

from vecinos.data.training.raw import RawPartition
from vecinos.errors import VecinosError, VecinosWarning, on_command_line
from vecinos.language import current, using_language
from vecinos.notices import Notice, listening, record


def later(function: Callable[..., Any], /, *inputs: Any, **constants: Any) -> Delayed:
    """Return a task that calls `function` in the caller's language.

    The `inputs` are tasks or lists of tasks. Dask never looks inside the `constants`. If the first
    input is one of the user's partitions, the task's errors and notices name it.
    """
    key = f"{getattr(function, '__name__', 'task').strip('_')}-{uuid4().hex}"
    # Dask would optimise the graph behind each list anew, so the lists are passed as their items,
    # and `_run` rebuilds them from their lengths.
    lengths = [len(given) if isinstance(given, list) else None for given in inputs]
    flat = [task for given in inputs for task in (given if isinstance(given, list) else [given])]
    call = partial(
        _run, partial(function, **constants), lengths, on_command_line.get(), current().tag
    )
    return delayed(call, name=key, traverse=False)(*flat, dask_key_name=key)


def _run(
    function: Callable[..., Any],
    lengths: list[int | None],
    from_command_line: bool,
    language: str,
    *flat: Any,
) -> Any:
    results = iter(flat)
    inputs = [next(results) if n is None else list(islice(results, n)) for n in lengths]
    first = inputs[0] if inputs else None
    naming = in_partition(first.place) if isinstance(first, RawPartition) else nullcontext()
    token = on_command_line.set(from_command_line)
    try:
        with using_language(language), _listener_for_task(), naming:
            return function(*inputs)
    finally:
        on_command_line.reset(token)


def flattened(*tasks: Delayed) -> list[Delayed]:
    """Merge the tasks' graphs into one layer, since Dask's time is quadratic in the layers."""
    name = f"graph-{uuid4().hex}"
    merged = ensure_dict(HighLevelGraph.merge(*(task.dask for task in tasks)))
    graph = HighLevelGraph.from_collections(name, merged)
    return [Delayed(task.key, graph, layer=name) for task in tasks]


def compute(*tasks: Any) -> list[Any]:
    """Wait for the tasks' results. A failure of the cluster itself becomes a `VecinosError`."""
    try:
        with _allowing_large_graphs():
            return flattened(later(list, list(tasks)))[0].compute()
    except distributed.KilledWorker as error:
        raise VecinosError(
            "the task {task!r} killed every worker that ran it, most likely for lack of memory; "
            "use smaller partitions, or give the workers more memory",
            task=error.task,
        ) from error
    except CancelledError as error:
        raise VecinosError(
            "the cluster dropped the work, most likely because its scheduler stopped or was "
            "restarted; connect again, and train or load the model there"
        ) from error


def persist(*tasks: Delayed) -> list[Delayed]:
    """Start the tasks, and keep their results on the workers for as long as these are held."""
    with _allowing_large_graphs():
        return list(dask.persist(*flattened(*tasks)))


def _constant(value: Any) -> Any:
    return value


def sent(value: Any) -> Delayed:
    """Send a value to the cluster once. Unlike a scattered value, it survives a lost worker."""
    return persist(later(_constant, value=value))[0]


@contextmanager
def _allowing_large_graphs() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


@contextmanager
def in_partition(place: str) -> Iterator[None]:
    """Name the partition in the block's errors and notices, whose rows count from its start."""
    found: list[Notice] = []
    try:
        with listening(found.append):
            yield
    except VecinosError as error:
        raise VecinosError(
            "in {place}: {message}",
            place=place,
            message=error.message,
            question=error.question,
            answers=error.answers,
        ) from None
    record(*(replace(one, details={**one.details, "partition": place}) for one in found))


def _listener_for_task() -> AbstractContextManager[None]:
    try:
        worker = distributed.get_worker()
    except ValueError:  # With no cluster, the task runs in the caller's process.
        return nullcontext()

    # The user computes a lazy result long after our call has returned, so no listener waits for its
    # notices. Every client hears Dask's "warn" events, and turns them into warnings.
    def warn_at_client(notice: Notice) -> None:
        worker.log_event("warn", {"message": dumps(str(notice)), "category": dumps(VecinosWarning)})

    return listening(warn_at_client)
