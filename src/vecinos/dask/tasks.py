"""Building and running Dask tasks, so that their errors and notices reach the user."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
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

from vecinos.data.query_notices import gathered_warnings
from vecinos.errors import VecinosError, VecinosWarning, on_command_line, warn
from vecinos.language import _, current, using_language
from vecinos.notices import Notice, listening


def later(function: Callable[..., Any], /, *inputs: Any, **constants: Any) -> Delayed:
    """A task. `inputs` are tasks or lists of them; Dask never looks inside the `constants`."""
    key = f"{_name(function).strip('_')}-{uuid4().hex}"
    # Dask would optimise the graph behind each list anew, so lists travel flat.
    lengths = [len(given) if isinstance(given, list) else None for given in inputs]
    flat = [task for given in inputs for task in (given if isinstance(given, list) else [given])]
    call = partial(
        _run, partial(function, **constants), lengths, on_command_line.get(), current().tag
    )
    return delayed(call, name=key, traverse=False)(*flat, dask_key_name=key)


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", None) or _name(function.func)  # type: ignore[attr-defined]


def named(wrapper: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """So that Dask's messages call the task by the function that it is for."""
    wrapper.__name__ = _name(function)
    return wrapper


def _run(
    function: Callable[..., Any],
    lengths: list[int | None],
    from_command_line: bool,
    language: str,
    *flat: Any,
) -> Any:
    results = iter(flat)
    inputs = [next(results) if n is None else list(islice(results, n)) for n in lengths]
    token = on_command_line.set(from_command_line)
    try:
        with using_language(language):
            return function(*inputs)
    finally:
        on_command_line.reset(token)


def flattened(*tasks: Delayed) -> list[Delayed]:
    """The same tasks, over one layer. Dask's time grows with the square of a graph's layers."""
    name = f"graph-{uuid4().hex}"
    merged = ensure_dict(HighLevelGraph.merge(*(task.dask for task in tasks)))
    graph = HighLevelGraph.from_collections(name, merged)
    return [Delayed(task.key, graph, layer=name) for task in tasks]


def compute(*tasks: Any) -> list[Any]:
    try:
        with _sending_on_purpose():
            return flattened(later(list, list(tasks)))[0].compute()
    except distributed.KilledWorker as error:
        raise VecinosError(
            f"the task {error.task!r} killed every worker that ran it, most likely for lack of "
            "memory; use smaller partitions, or give the workers more memory"
        ) from error
    except CancelledError as error:
        raise VecinosError(
            "the cluster dropped the work, most likely because its scheduler stopped or was "
            "restarted; connect again, and train or load the model there"
        ) from error


def persist(*tasks: Delayed) -> list[Delayed]:
    """Start the tasks, and keep their results on the workers for as long as these are held."""
    with _sending_on_purpose():
        return list(dask.persist(*flattened(*tasks)))


def _constant(value: Any) -> Any:
    return value


def sent(value: Any) -> Delayed:
    """A value that travels once. Unlike a scattered one, it outlives the workers that hold it."""
    return persist(later(_constant, value=value))[0]


@contextmanager
def _sending_on_purpose() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


@contextmanager
def placed(place: str | None) -> Iterator[None]:
    """Name the partition in errors and notices, whose row numbers count from its first row."""
    prefix = f"in {place}: " if place else ""
    with listening(partial(_tell_the_client, place)), gathered_warnings():
        try:
            yield
        except VecinosError as error:
            raise VecinosError(f"{prefix}{error}") from None


def _tell_the_client(place: str | None, notice: Notice) -> None:
    message = _("in {place}: {message}", place=place, message=notice) if place else str(notice)
    try:
        distributed.get_worker()
    except ValueError:
        warn(VecinosWarning(message))
    else:
        distributed.get_worker().log_event(
            "warn", {"message": dumps(message), "category": dumps(VecinosWarning)}
        )
