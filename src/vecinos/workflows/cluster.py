"""Doing a job on a cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from vecinos.errors import VecinosError, on_command_line, option_name


@dataclass(frozen=True)
class Cluster:
    """Where a job runs. With neither parameter, work on a folder is done by this process.

    Parameters
    ----------
    workers : int, optional
        Start so many worker processes on this machine.
    scheduler : str, optional
        Join the Dask scheduler at this address.

    Examples
    --------
    >>> from vecinos import workflows
    >>> workflows.Cluster(workers=2).is_asked_for
    True
    """

    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise VecinosError(
                "{first} and {second} cannot be used together; choose one",
                first=option_name("workers"),
                second=option_name("scheduler"),
            )

    @property
    def is_asked_for(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    @contextmanager
    def running(self) -> Iterator[None]:
        if not self.is_asked_for:
            yield
            return
        from vecinos.dask import connect, local_cluster

        # Dask logs the traceback of each failure, which also reaches us to be put in words.
        for name in ("distributed", "distributed.client") if on_command_line.get() else ():
            logging.getLogger(name).setLevel(logging.CRITICAL)
        if self.workers is None:
            cluster: Any = connect(self.scheduler or "")
        else:
            cluster = local_cluster(self.workers, silence_logs=logging.CRITICAL)
        with cluster:
            yield
