"""Starting a cluster on this machine, and joining one that runs elsewhere."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from distributed import Client, LocalCluster, Security

import vecinos
from vecinos.engine.search.threads import thread_count
from vecinos.errors import VecinosError, spelled
from vecinos.notices import Notice, record
from vecinos.phrase import N_

_LOOPBACK = "127.0.0.1"
_SECONDS_TO_CONNECT = 5


@contextmanager
def local_cluster(workers: int, **options: Any) -> Iterator[Client]:
    """Start workers that share this machine's cores, on loopback only and with no dashboard.

    Parameters
    ----------
    workers : int
    **options
        For Dask's `LocalCluster`: `memory_limit` and `threads_per_worker`, for example.

    Yields
    ------
    distributed.Client

    Examples
    --------
    >>> import vecinos.dask
    >>> with vecinos.dask.local_cluster(2, processes=False) as client:
    ...     len(client.nthreads())
    2
    """
    if not isinstance(workers, Integral) or workers < 1:
        raise VecinosError(
            "{option} must be 1 or more; got {workers!r}",
            option=spelled("workers", "--workers"),
            workers=workers,
        )
    security = options.get("security") or Security()
    defaults = {
        "threads_per_worker": max(1, thread_count(None) // workers),
        "silence_logs": logging.ERROR,
        "host": _LOOPBACK,
        # For workers that are threads Dask would choose inproc, which takes no host, and then
        # serves HTTP on the machine's outward address.
        "protocol": "tls" if security is True or security.require_encryption else "tcp",
        "dashboard_address": None,
        # Even with no dashboard, a scheduler serves its health and metrics over HTTP.
        "scheduler_kwargs": {"dashboard_address": f"{_LOOPBACK}:0"},
    }
    temporary = dask.config.get("temporary-directory", None)
    if temporary:
        Path(temporary).mkdir(parents=True, exist_ok=True)
    with (
        # A killed worker leaves the rows that it spilled to disk, so we own and remove the folder.
        TemporaryDirectory(prefix="vecinos-", dir=temporary) as scratch,
        LocalCluster(
            n_workers=workers, **defaults | {"local_directory": scratch} | options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def connect(address: str, timeout: float = _SECONDS_TO_CONNECT) -> Client:
    """Join a running cluster, once its workers are known to run this version of vecinos.

    Parameters
    ----------
    address : str
        The scheduler's address, such as tcp://127.0.0.1:8786.
    timeout : float, default=5
        In seconds.

    Returns
    -------
    distributed.Client

    Examples
    --------
    >>> import vecinos.dask
    >>> with vecinos.dask.local_cluster(1, processes=False) as running:
    ...     with vecinos.dask.connect(running.scheduler.address) as client:
    ...         len(client.nthreads())
    1
    """
    try:
        client = Client(address, timeout=timeout)
    except ValueError as error:
        raise VecinosError(
            "{address!r} is not a scheduler's address, such as tcp://127.0.0.1:8786: {error}",
            address=address,
            error=str(error),
        ) from error
    except OSError as error:
        raise VecinosError(
            "no Dask scheduler answered at {address!r} in {timeout:g} seconds; check the address, "
            "or start one with: dask scheduler",
            address=address,
            timeout=timeout,
        ) from error
    try:
        _check_workers(client, address)
    except BaseException:
        client.close()
        raise
    return client


def _check_workers(client: Client, address: str) -> None:
    if not client.nthreads():
        record(Notice("no_workers", details={"address": address}))
        client.wait_for_workers(1)
    for worker, found in client.run(version, "vecinos", on_error="return").items():
        if found != vecinos.__version__:
            has = (
                N_("the worker at {worker} has no vecinos", worker=worker)
                if isinstance(found, PackageNotFoundError)
                else N_(
                    "the worker at {worker} has vecinos {version}", worker=worker, version=found
                )
            )
            raise VecinosError(
                "{cause}; install vecinos {version}, with the dask extra, on the scheduler and on "
                "every worker",
                cause=has,
                version=vecinos.__version__,
            )
