"""What the page of predictions holds: the rows, their results, and their neighbours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from vecinos.data.columns.base import Column
from vecinos.data.columns.bounds import bounds_in_rows
from vecinos.data.encoding import decode_as_given
from vecinos.data.queries import Queries
from vecinos.data.tables.cells import Cells, UnusableCell
from vecinos.data.tables.frames import Frame
from vecinos.engine.search.threads import batches
from vecinos.errors import VecinosError, first_few, option_name, spelled
from vecinos.explain.adjustments import amount_columns, column_adjustments
from vecinos.explain.comparables import amounts_frame
from vecinos.explain.places import offsets, query_places, training_places
from vecinos.explain.voter_table import distinct_rows, voter_tables, widest_gaps
from vecinos.language import N_, _, with_marks
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.row_frames import identifiers_among
from vecinos.model.voting.voters import Voters
from vecinos.notices import Notice, record
from vecinos.report.row_notes import row_notes
from vecinos.report.script_columns import (
    Json,
    Texts,
    decoded_target,
    difference_style,
    estimate_style,
    frame_style,
    given_texts,
    listed,
    page_text,
    script_column,
)
from vecinos.uncertainty.conformal import prediction_sets
from vecinos.uncertainty.intervals import prediction_intervals

# A page holds no more than this, so that a browser opens it in seconds.
MAX_ROWS, MAX_VALUES, MAX_MEGABYTES = 20_000, 5_000_000, 50
_VALUES_PER_VOTER = 6
_USUAL_TOP, _USUAL_COVERAGE = 10, 0.9
_CLASSES_SHOWN = 8
_REASONS_SHOWN, _ADJUSTMENTS_PER_BATCH = 5, 2**22
_PROPORTION = {"decimals": 1, "grouped": False, "unit": "proportion"}
_COUNT = {"decimals": 0, "grouped": False, "unit": None}


def check_size(n_rows: int, n_values: int = 0, n_bytes: int = 0) -> None:
    """Refuse a page that is too large. Call it early with partial counts, to refuse quickly."""
    if n_rows > MAX_ROWS:
        fewer = spelled(N_("give it a part of them"), N_("choose some with explain --row 1-500"))
        raise VecinosError(
            "a page of predictions holds at most {max_rows:,} rows, and the table has more; "
            "{fewer}, or write a table instead",
            max_rows=MAX_ROWS,
            fewer=fewer,
        )
    if n_values > MAX_VALUES or n_bytes > MAX_MEGABYTES * 10**6:
        limit = (
            N_("{max_values:,} values", max_values=MAX_VALUES)
            if n_values > MAX_VALUES
            else f"{MAX_MEGABYTES} MB"
        )
        raise VecinosError(
            "a page of predictions holds at most {limit}, and this one needs more; give it fewer "
            "rows, fewer columns with {keep}, or fewer neighbours with {top}",
            limit=limit,
            keep=option_name("keep"),
            top=option_name("top"),
        )


@dataclass(frozen=True, eq=False)
class PredictedRows:
    """Rows to predict, and what the page's script needs to know about them.

    As on the page itself, a "known" row is a training row.
    """

    model: FittedKNN
    frame: Frame
    queries: Queries  # the rows of `frame`, encoded
    numbers: np.ndarray  # the number that each row is shown with
    first_row: int  # The training rows are numbered from this.
    kept: Sequence[str]  # the frame's columns that the page's table lists
    top: int | None
    coverage: float | None
    # The cells as they were typed, for those of the frame's columns that a file gave as text.
    written: Mapping[str, Texts] = field(default_factory=dict)
    adjustments: bool = False  # Whether to name every column that adjusts a voter, or the largest.

    def script_data(self) -> Json:
        least_k = min(one.parameters.n_neighbors for _, one in self.model.situations())
        n_listed = min(self.top or _USUAL_TOP, least_k)
        # Under constraints a row may have no voters, so their number is not known yet.
        self._check_size(0 if self.model.parameters.constraints else n_listed * len(self.frame))
        results = self._results()  # This comes early, since it may refuse the coverage.
        self._check_size(len(self._listed), len(self.known_rows))
        return {
            "row": self._row_labels(),
            "inputs": self._inputs(),
            "knownNames": self._known_names(),
            **results,
            "notes": row_notes(self.model, self.queries, self._predictions),
            "voters": self._voters(),
            "rest": self._rest(),
        }

    def _check_size(self, n_voters: int, n_known: int = 0) -> None:
        check_size(len(self.frame), self._count_values(n_voters, n_known))

    def _count_values(self, n_voters: int, n_known: int) -> int:
        n_cells = (len(self.frame) + n_known) * len({*self.kept, *self._read})
        return n_cells + n_voters * _VALUES_PER_VOTER

    @cached_property
    def _predictions(self) -> Predictions:
        return self.model.predict(self.queries)

    @cached_property
    def _amounts(self) -> pl.DataFrame:
        """The `amounts_frame` of all rows but the blank ones, which are equally near to any row."""
        asked, parts, n_voters = np.flatnonzero(~self.queries.is_blank), [], 0
        predictions, top = self._predictions.take(asked), self.top or _USUAL_TOP
        for table in voter_tables(self.model, self.queries.take(asked), predictions, top):
            part = amounts_frame(table)
            parts.append(part.with_columns(query=asked[part["query"].to_numpy()]))
            n_voters += part["row"].count()
            self._check_size(n_voters)
        return pl.concat(parts)

    @cached_property
    def _listed(self) -> pl.DataFrame:
        return self._amounts.drop_nulls("row")

    @cached_property
    def known_rows(self) -> np.ndarray:
        """The training rows that are listed as voters. No other training row goes into the page."""
        return distinct_rows(self._listed["row"].to_numpy())[0]

    @cached_property
    def _in_schema(self) -> dict[str, int]:
        """For each of the frame's columns that the model has too, its position in the schema."""
        schema, names = self.model.schema, self.frame.names
        trained = schema.names if schema.named and self.frame.named else names
        given = set(names)
        return {name: at for at, name in enumerate(trained) if name in given}

    @cached_property
    def _read(self) -> dict[str, np.ndarray]:
        """The encoded values of each of the frame's columns that the model reads."""
        parameters, queries = self.model.parameters, self.queries
        by_column = self.model.reader.encoder.coordinates.split(queries.values)
        values = dict(zip(parameters.used.tolist(), by_column, strict=True))
        if queries.constraint_values is not None:
            constraints = zip(
                parameters.constraints.columns, queries.constraint_values.T, strict=True
            )
            values = dict(constraints) | values
        return {name: values[at] for name, at in self._in_schema.items() if at in values}

    def _row_labels(self) -> Json:
        dataset = self.model.dataset
        numbers = dataset.row_numbers[self.known_rows]
        names = None if dataset.row_names is None else dataset.row_names[numbers]
        known = _labels(names, numbers + self.first_row)
        return _labels(self.frame.row_names, self.numbers) | {"known": known}

    def _known_names(self) -> list[Json]:
        """Return the identifiers of the known rows, if the model kept them."""
        columns, naming = self.model.schema.columns, self.model.dataset.naming_columns
        return [self._known(columns[at], at) for at in naming if columns[at].levels]

    def _known_values(self, position: int) -> np.ndarray:
        values = self.model.dataset.values_in(self.known_rows, [position])
        return values if self.model.schema.columns[position].width > 1 else values[:, 0]

    def _known(self, column: Column, position: int) -> Json:
        """Return a column of the known rows, written as the training table had it."""
        values = self._known_values(position)
        texts, numbers = column.shown(values), self.model.dataset.row_numbers[self.known_rows]
        for typed, places in bounds_in_rows(column, numbers).items():
            for place in places.tolist():
                texts[place] = typed
        return script_column(column.decode(values), texts=texts)

    def _inputs(self) -> list[Json]:
        """Return the columns that the page's table lists, and any others that the model reads."""
        identifiers, kept = identifiers_among(self.model, self.frame.names), set(self.kept)
        places, inputs = {name: at for at, name in enumerate(self.frame.names)}, []
        for name in dict.fromkeys([*self.kept, *self._read]):
            try:
                cells = self.frame.cells(places[name])
            except UnusableCell:
                record(Notice("column_not_shown", "left_out", (name,)))
            else:
                inputs.append(self._input(cells, name in identifiers) | {"inTable": name in kept})
        return inputs

    def _input(self, given: Cells, is_identifier: bool) -> Json:
        """Return one column, with the voters' values as `known` if the training table had it."""
        name, cells, place = given.name, given, None
        position, texts = self._in_schema.get(name), self.written.get(name)
        column = None if position is None else self.model.schema.columns[position]
        if column and name in self._read:
            place = self.model.parameters.input_columns.index(self._in_schema[name])
            values = self._read[name]
            read = (
                column.decode(values)
                if column.is_quantity
                else decode_as_given(column, values, given)
            )
            cells = replace(read, name=name)
        elif is_identifier or (column and column.is_identifier):
            texts = texts or given_texts(given, column.style if column else None)
            return script_column(given.as_levels(), texts=texts) | {"isIdentifier": is_identifier}
        if position is None or not (column and column.is_usable):
            is_target = name == self.model.schema.y.name
            style = self.model.schema.y.style if is_target else None
            return script_column(given, texts=texts or given_texts(given, style))
        known = column.decode(self._known_values(position))
        if column.is_quantity and not column.style:
            symbol = "%" if self._is_percent(name) else column.symbol
            column = replace(column, style=frame_style(symbol, known, cells))
        if column.is_vector and not column.is_text:
            texts = given_texts(cells, None)  # No table has room for all of a vector's numbers.
        return script_column(
            cells,
            difference_style(column.style, known, cells),
            texts or given_texts(given, column.style),
        ) | {
            "isAmount": column.name in amount_columns(self.model),
            "isVector": column.is_vector and not column.is_text,
            "known": self._known(column, position),
            "place": place,
        }

    def _is_percent(self, name: str | None) -> bool:
        """Older models know which columns were percentages, though they have no styles."""
        trained = self.model.schema.file_format
        return bool(trained and name in trained.percents)

    def _results(self) -> Json:
        """Return the predictions, with their intervals, or their probabilities and sets."""
        target, y = self.model.schema.y, self.model.dataset.y
        style = (
            None if target.has_classes else estimate_style(y, target, self._is_percent(target.name))
        )
        own = decoded_target(_("Prediction"), target, self._predictions.predicted)
        typed = self.model.dataset.typed_y[self.known_rows]
        known = decoded_target(target.name or _("Target"), target, typed)
        texts = target.column.shown(typed) if style and target.style else None
        prediction = script_column(own, style) | {"known": script_column(known, style, texts)}
        if (typed != y[self.known_rows]).any():
            prediction["counted"] = y[self.known_rows].tolist()
        others = self._interval(style) if style else self._probabilities() | self._sets()
        return {"prediction": prediction, **others}

    def _interval(self, style: Json) -> Json:
        coverage = _USUAL_COVERAGE if self.coverage is None else self.coverage
        try:
            bounds = prediction_intervals(self.model, self.queries, self._predictions, coverage)
        except VecinosError:
            if self.coverage is not None:
                raise
            return {}  # Nobody asked for an interval, and the model has too few rows to give one.
        return {
            "coverage": with_marks(f"{100 * coverage:g}%"),
            "lower": script_column(Cells(_("From"), "number", bounds[:, 0]), style),
            "upper": script_column(Cells(_("To"), "number", bounds[:, 1]), style),
        }

    def _probabilities(self) -> Json:
        """Return the probabilities of the predicted class, and then of the likeliest others."""
        proba, predicted = self._predictions.estimates, self._predictions.predicted
        is_predicted = np.arange(proba.shape[1]) == predicted[:, None]
        order = np.argsort(-proba - 2 * is_predicted, axis=1, kind="stable")[:, :_CLASSES_SHOWN]
        shown, target = np.take_along_axis(proba, order, axis=1).round(6), self.model.schema.y
        columns = [Cells(_("Probability"), "number", one) for one in shown.T]
        return {
            "classes": [script_column(decoded_target("", target, one)) for one in order.T],
            "probabilities": [script_column(cells, _PROPORTION) for cells in columns],
        }

    def _sets(self) -> Json:
        if self.coverage is None:
            return {}
        levels: dict[str, int] = {}
        sets = prediction_sets(self.model, self.queries, self._predictions, self.coverage)
        target = self.model.schema.y
        written = dict(zip(target.classes.tolist(), target.written_labels, strict=True))
        names = ([written[one] for one in classes] for classes in sets)
        texts = (page_text(first_few(some, _CLASSES_SHOWN)) for some in names)
        codes = [levels.setdefault(text, len(levels)) if text else -1 for text in texts]
        return {
            "coverage": with_marks(f"{100 * self.coverage:g}%"),
            "set": script_column(Cells(_("Not ruled out"), "text", np.array(codes), [*levels])),
        }

    def _voters(self) -> Json:
        """Return the listed voters, heaviest first. Row i has those from starts[i] to the next."""
        table, model = self._listed, self.model
        voters = Voters(*(table[n].to_numpy() for n in ("query", "row", "distance", "weight")))
        widest, _means = widest_gaps(model, self.queries, voters, 1)
        data = {
            "starts": np.searchsorted(voters.queries, np.arange(len(self.frame) + 1)).tolist(),
            "known": distinct_rows(voters.rows)[1].tolist(),
            "widest": widest[:, 0].tolist(),  # Each is the `place` of one of the inputs.
            "distance": listed(voters.distances, 7),
            "weight": listed(voters.weights, 6),
        }
        if model.is_adjusted:
            data["adjustment"] = listed(table["adjustment"].to_numpy(), 10)
            data["reasons"] = self._reasons(voters)
        if model.parameters.aggregate != "median":
            data["contribution"] = listed(table["contribution"].to_numpy(), 10)
        if (places := query_places(model, self.frame)) is not None:
            around = offsets(places[voters.queries], training_places(model, voters.rows))
            data["east"], data["north"] = (listed(part.round(4)) for part in around.T)
        return data

    def _reasons(self, voters: Voters) -> Json | None:
        """Return each voter's `count` largest adjustments, as far as the page has room for them."""
        n_voters, width = len(voters.rows), len(self.model.parameters.used)
        room = MAX_VALUES - self._count_values(n_voters, len(self.known_rows))
        count = min(
            width if self.adjustments else _REASONS_SHOWN, width, room // (2 * n_voters or 1)
        )
        if not (count and n_voters):
            return None
        classes, places, amounts = self._predictions.classes, [], []
        outputs = np.zeros(len(self.queries), int) if classes is None else classes
        for batch in batches(n_voters, width, _ADJUSTMENTS_PER_BATCH):
            some = voters.take(np.arange(n_voters)[batch])
            parts = column_adjustments(self.model, self.queries, some, outputs)
            places.append(np.argsort(-abs(parts), kind="stable")[:, :count].copy())
            amounts.append(np.take_along_axis(parts, places[-1], axis=1))
        return {
            "count": count,
            "places": np.concatenate(places).ravel().tolist(),
            "amounts": listed(np.concatenate(amounts).ravel(), 8),
        }

    def _rest(self) -> Json:
        """Return each row's totals over the voters that are not listed."""
        every = pl.DataFrame({"query": np.arange(len(self.frame))})
        totals = self._amounts.drop_nulls("n_rest")
        rest = every.join(totals, on="query", how="left", maintain_order="left")
        names = {"n_rest": "count", "is_corrected": "isCorrected"}
        names |= {"weight": "weight", "contribution": "contribution"}
        sums = {
            key: listed(rest[name].cast(pl.Float64).fill_null(0).to_numpy(), 10)
            for name, key in names.items()
        }
        return sums | {mean: listed(rest[mean].to_numpy(), 10) for mean in ("target", "adjustment")}


def _labels(names: np.ndarray | None, numbers: np.ndarray) -> Json:
    """Label rows by the `names` of a pandas index, or else by their numbers."""
    if names is not None and names.dtype == object:
        return script_column(Cells(_("Row"), "text", np.arange(len(names)), names.tolist()))
    return script_column(Cells(_("Row"), "number", numbers if names is None else names), _COUNT)
