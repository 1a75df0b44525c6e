"""`--workers` and `--scheduler`; a folder as the data, and a folder as the model."""

import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from vecinos.atomic import check_writable, located
from vecinos.cli.options import is_folder, load_model, option
from vecinos.errors import VecinosError

_cluster = functools.partial(option, panel="Cluster (needs the dask extra)")


@dataclass(frozen=True)
class Cluster:
    workers: Annotated[
        int | None, _cluster(metavar="N", help="Start N worker processes on this machine.")
    ] = None
    scheduler: Annotated[
        str | None, _cluster(metavar="ADDRESS", help="Join a running Dask scheduler.")
    ] = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise VecinosError("--workers and --scheduler cannot be used together; choose one")

    @property
    def is_asked_for(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    @contextmanager
    def running(self) -> Iterator[None]:
        """With neither option, work on a folder is done by this process's threads."""
        if not self.is_asked_for:
            yield
            return
        from vecinos.dask import connect, local_cluster

        # Dask logs the traceback of each failure, which also reaches us to be put in words.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        if self.workers is None:
            cluster: Any = connect(self.scheduler or "")
        else:
            cluster = local_cluster(self.workers, silence_logs=logging.CRITICAL)
        with cluster:
            yield

    @contextmanager
    def model(self, path: str, jobs: int | None) -> Iterator[Any]:
        """The model in a file or in a folder of shards, searching on the cluster."""
        if is_folder(path):
            from vecinos.dask.folder import load, load_outline

            load_outline(path)  # a wrong folder is refused before any worker starts
            with self.running():
                yield load(path).set_params(n_jobs=jobs)
        elif self.is_asked_for:
            from vecinos.dask.spreading import spread

            model = load_model(path, jobs)
            with self.running():
                yield spread(model)
        else:
            yield load_model(path, jobs)

    def check_training(self, data: str, output: str | None, **local_options: object) -> None:
        """Refuse what cannot work, before any long work is spent on it."""
        if self.is_asked_for and not is_folder(data):
            raise VecinosError(
                f"training on a cluster takes a folder of Parquet files, and {data!r} is not one"
            )
        refuse_for_shards(data, **local_options)
        if output is not None and is_folder(data):
            from vecinos.dask.storage import check_destination

            check_destination(located(output))
        elif output is not None:
            check_writable(output)


def lazy_columns(source: Any) -> Any:
    """The columns of an open folder, for the workers to read."""
    return source._grid.select(dict(zip(source.names, source.header, strict=True)))


def files_of(*paths: str) -> list[str]:
    """The paths, and every file in those that are folders."""
    return [*paths, *(str(file) for p in paths if is_folder(p) for file in located(p).rglob("*"))]


def refuse_for_shards(path: str, **options: object) -> None:
    """If `path` is a folder, refuse those of the options that were given."""
    for name, value in options.items():
        if value is not None and value is not False and is_folder(path):
            raise VecinosError(
                f"--{name.replace('_', '-')} is not available for a model whose rows are in "
                f"shards, and {path!r} is a folder"
            )
