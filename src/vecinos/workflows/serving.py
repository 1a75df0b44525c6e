"""The jobs of `vecinos serve`: from rows as JSON objects to those that `--json` prints."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from vecinos.data.query_notices import gathering_notices
from vecinos.display import plain_data
from vecinos.engine.search.threads import batches
from vecinos.errors import VecinosError, on_command_line
from vecinos.explain import ahead, explanation
from vecinos.explain.adjustments import report_if_unadjusted
from vecinos.explain.comparables import neighbor_batches
from vecinos.io.readers import ReadOptions
from vecinos.model.fitted import FittedKNN, fitted_model
from vecinos.model.row_frames import identifiers_among
from vecinos.notices import Notice, collecting, ignore, listening, record
from vecinos.persistence.file import load_file
from vecinos.uncertainty.prediction_table import prediction_table
from vecinos.workflows.batches import free_names
from vecinos.workflows.files import FilePath, is_folder
from vecinos.workflows.public_facts import ModelFacts, facts_of
from vecinos.workflows.records import RecordReader, Row

Rows = Sequence[Mapping[str, Any]]
MOST_NEIGHBORS = 100_000  # One reply lists no more training rows than this.
_MOST_VOTERS_HELD = 2**22  # Every training row may vote for a query, if they all tie.


class Reply(NamedTuple):
    """Plain data, in which rows count from 1, as they do on the command line."""

    rows: list[Row]
    notices: list[dict[str, Any]]


class Service:
    """A model that is built ahead, and answers any number of threads at once."""

    def __init__(self, model: FittedKNN, reading: ReadOptions | None = None) -> None:
        self.model, self._reader = model, RecordReader(model, reading)
        with listening(ignore):
            ahead.build(model)
            self.facts: ModelFacts = facts_of(model)
        # This loads the reader of files and the words of notices, which the first row might need.
        for cell in ("?", "1,5 kg", "1/2/2003"):
            with _replying(), suppress(VecinosError):
                record(Notice("missing_keys", columns=("",), rows=(0,), count=1))
                self._reader.read([dict.fromkeys(model.schema.names, cell)])

    @classmethod
    def open(
        cls, path: FilePath, reading: ReadOptions | None = None, n_jobs: int | None = None
    ) -> "Service":
        if is_folder(path):
            raise VecinosError(
                "a model whose rows are in shards cannot be served, and {name!r} is a folder",
                name=str(path),
            )
        return cls(load_file(path).with_n_jobs(n_jobs), reading)

    def predict(self, rows: Rows, coverage: float | None = None, flag_far: bool = False) -> Reply:
        """Answer as `vecinos predict --json` does."""
        with _replying() as reply:
            typed, shown = self._reader.read(rows)
            table = prediction_table(fitted_model(self.model), typed, coverage, flag_far)
            names = free_names(table.columns, shown[0])
            if names[0] != "prediction":
                record(Notice("name_in_use", "renamed", ("prediction",), details={"new": names[0]}))
            lines = zip(*(column.to_list() for column in table.get_columns()), strict=True)
            for row, line in zip(shown, lines, strict=True):
                row.update(zip(names, line, strict=True))
            reply.rows.extend(plain_data(shown, strict=True))
        return reply

    def explain(
        self,
        rows: Rows,
        coverage: float | None = None,
        top: int | None = None,
        adjustments: bool = False,
    ) -> Reply:
        """Answer as `vecinos explain --row all --json` does. A `coverage` adds its columns."""
        model, n_listed = fitted_model(self.model), 0
        with _replying() as reply, gathering_notices() as gathered:
            typed = self._reader.read(rows, with_places=True).typed
            if adjustments:
                report_if_unadjusted(model)
            for part in batches(len(typed), model.n_rows, _MOST_VOTERS_HELD):
                gathered.start_batch(part.start)
                found = explanation.explain(model, typed[part], part.start + 1, 1, top, adjustments)
                n_listed += sum(len(row.neighbours.listed_entries()) for row in found.rows)
                _check_listed(n_listed)
                reply.rows.extend(plain_data(found.to_dicts(), strict=True))
        if coverage is not None:
            covered = self.predict(rows, coverage)
            names = ["prediction_set"] if model.schema.y.has_classes else ["lower", "upper"]
            for row, line in zip(reply.rows, covered.rows, strict=True):
                row.update(zip(names, list(line.values())[-len(names) :], strict=True))
            reply.notices.extend(n for n in covered.notices if n["kind"] == "always_in_the_set")
        return reply

    def neighbors(self, rows: Rows, top: int | None = None) -> Reply:
        """Answer as `vecinos neighbors MODEL DATA -k TOP --json` does."""
        model, k = self.model, top or self.model.parameters.n_neighbors
        _check_listed(len(rows) * k)
        with _replying() as reply:
            typed, shown = self._reader.read(rows)
            ids = identifiers_among(model, shown[0])
            for table in neighbor_batches(model, model.reader.read(typed), k, 1):
                names = free_names([f"query_{name}" for name in ids], table.columns)
                for line in table.iter_rows(named=True):
                    at = line.pop("query")
                    own = dict(zip(names, map(shown[at].get, ids), strict=True))
                    reply.rows.append(plain_data({"query": at + 1} | own | line, strict=True))
        return reply


@contextmanager
def _replying() -> Iterator[Reply]:
    """Put the block's notices in a reply, and nowhere else, since they may quote cells."""
    reply, token = Reply([], []), on_command_line.set(True)
    try:
        with listening(ignore), collecting() as notices:
            yield reply
        reply.notices.extend(
            {
                "kind": notice.kind,
                "message": str(notice),
                "columns": list(notice.columns),
                "rows": [row + 1 for row in notice.rows],
                "count": notice.count,
            }
            for notice in notices
        )
    finally:
        on_command_line.reset(token)


def _check_listed(n_listed: int) -> None:
    if n_listed > MOST_NEIGHBORS:
        raise VecinosError(
            "the reply would list over {n:,} neighbours; send fewer rows, or a smaller top",
            n=MOST_NEIGHBORS,
        )
