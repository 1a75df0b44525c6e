"""What the page of predictions holds: the rows, their results, and their neighbours."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from vecinos.data.encoding import decode_as_given
from vecinos.data.queries import Queries
from vecinos.data.tables.cells import Cells, UnusableCell
from vecinos.data.tables.frames import Frame
from vecinos.errors import VecinosError, first_few
from vecinos.explain.comparables import amounts_frame
from vecinos.explain.voter_table import distinct_rows, voter_tables, widest_gaps
from vecinos.language import _, with_marks
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.row_frames import identifiers_among
from vecinos.model.voting.voters import Voters
from vecinos.notices import Notice, record
from vecinos.report.limits import check_size
from vecinos.report.script_columns import (
    Json,
    decoded_target,
    estimate_style,
    is_quantity,
    listed,
    number_style,
    script_column,
)
from vecinos.text.explanation import HAS_BLANKS
from vecinos.uncertainty.conformal import prediction_sets
from vecinos.uncertainty.far import is_far
from vecinos.uncertainty.intervals import prediction_intervals

_USUAL_TOP, _USUAL_COVERAGE = 10, 0.9
_CLASSES_SHOWN = 8
_VALUES_A_LINE = 6
_SHARE = {"decimals": 1, "grouped": False, "unit": "share"}
_COUNT = {"decimals": 0, "grouped": False, "unit": None}


@dataclass(frozen=True, eq=False)
class PredictedRows:
    """Its `script_data` is all that the page's script knows."""

    model: FittedKNN
    frame: Frame
    queries: Queries  # the frame, as the model's reader gives it
    numbers: np.ndarray  # of the rows, in their table
    first_row: int  # the number that the first of all training rows is shown with
    kept: Sequence[str]  # the frame's columns that the page's table lists
    top: int | None
    coverage: float | None
    percents: Collection[str] = ()  # written as percentages, besides those that training had

    def script_data(self) -> Json:
        n_listed = min(self.top or _USUAL_TOP, self.model.parameters.n_neighbors)
        self._check_size(n_listed * len(self.frame) * (not self.model.parameters.constraints))
        results = self._results()  # first, since it may refuse the coverage
        self._check_size(len(self._listed), len(self._known_rows))
        return {
            "row": self._row_labels(),
            "inputs": self._inputs(),
            "knownNames": self._known_names(),
            **results,
            "notes": self._notes(),
            "lines": self._lines(),
            "rest": self._rest(),
        }

    def _check_size(self, n_lines: int, n_known: int = 0) -> None:
        width = len({*self.kept, *self._read})
        check_size(len(self.frame), (len(self.frame) + n_known) * width + n_lines * _VALUES_A_LINE)

    @cached_property
    def _predictions(self) -> Predictions:
        return self.model.predict(self.queries)

    @cached_property
    def _amounts(self) -> pl.DataFrame:
        """A blank row is as near to one training row as to another, so it lists none."""
        asked, parts, n_lines = np.flatnonzero(~self.queries.is_blank), [], 0
        predictions, top = self._predictions.take(asked), self.top or _USUAL_TOP
        for table in voter_tables(self.model, self.queries.take(asked), predictions, top):
            lines = amounts_frame(table)
            parts.append(lines.with_columns(query=asked[lines["query"].to_numpy()]))
            self._check_size(n_lines := n_lines + lines["row"].count())
        return pl.concat(parts)

    @cached_property
    def _listed(self) -> pl.DataFrame:
        return self._amounts.drop_nulls("row")

    @cached_property
    def _known_rows(self) -> np.ndarray:
        """The training rows that are listed. No other goes into the page."""
        return distinct_rows(self._listed["row"].to_numpy())[0]

    @cached_property
    def _in_schema(self) -> dict[str, int]:
        """The position among the model's columns of each of the frame's that has one."""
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
        dataset, title = self.model.dataset, _("Row")
        known = dataset.row_numbers[self._known_rows]

        def labels(names: np.ndarray | None, numbers: np.ndarray) -> Json:
            if names is not None and names.dtype == object:
                texts = Cells(title, "text", np.arange(len(names)), names.tolist())
                return script_column(texts)
            return script_column(
                Cells(title, "number", numbers if names is None else names), _COUNT
            )

        names = None if dataset.row_names is None else dataset.row_names[known]
        own = labels(self.frame.row_names, self.numbers)
        return own | {"known": labels(names, known + self.first_row)}

    def _known_names(self) -> list[Json]:
        dataset = self.model.dataset
        columns = [at for at in dataset.naming_columns if self.model.schema.columns[at].levels]
        return [script_column(self._known_cells(at)) for at in columns]

    def _known_cells(self, position: int) -> Cells:
        values = self.model.dataset.column(position)[self._known_rows]
        return self.model.schema.columns[position].decode(values)

    def _inputs(self) -> list[Json]:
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

    def _input(self, cells: Cells, is_identifier: bool) -> Json:
        """With the neighbours' values as `known`, if the training table had the column."""
        name = cells.name
        position, place = self._in_schema.get(name), None
        column = None if position is None else self.model.schema.columns[position]
        if column and name in self._read:
            place = self.model.parameters.input_columns.index(self._in_schema[name])
            cells = replace(decode_as_given(column, self._read[name], cells), name=name)
        elif is_identifier or (column and column.is_identifier):
            return script_column(cells.as_levels()) | {"isIdentifier": is_identifier}
        unit = self._unit(name)
        if position is None or not (column and column.is_usable):
            style = number_style(cells.data, unit=unit) if is_quantity(cells) else None
            return script_column(cells, style)
        known = self._known_cells(position)
        style = number_style(*(c.data for c in (cells, known) if is_quantity(c)), unit=unit)
        return script_column(cells, style) | {"known": script_column(known, style), "place": place}

    def _unit(self, name: str | None) -> str | None:
        trained = self.model.schema.file_format
        return (
            "percent" if name in self.percents or (trained and name in trained.percents) else None
        )

    def _results(self) -> Json:
        target, y = self.model.schema.y, self.model.dataset.y
        style = None if target.has_classes else estimate_style(y, self._unit(target.name))
        own = decoded_target(_("Prediction"), target, self._predictions.predicted)
        known = decoded_target(target.name or _("Target"), target, y[self._known_rows])
        prediction = script_column(own, style) | {"known": script_column(known, style)}
        others = self._interval(style) if style else self._probabilities() | self._sets()
        return {"prediction": prediction, **others}

    def _interval(self, style: Json) -> Json:
        coverage = _USUAL_COVERAGE if self.coverage is None else self.coverage
        try:
            bounds = prediction_intervals(self.model, self.queries, self._predictions, coverage)
        except VecinosError:
            if self.coverage is not None:
                raise
            return {}  # nobody asked for one, and the model has too few rows to give it
        return {
            "coverage": with_marks(f"{100 * coverage:g}%"),
            "lower": script_column(Cells(_("From"), "number", bounds[:, 0]), style),
            "upper": script_column(Cells(_("To"), "number", bounds[:, 1]), style),
        }

    def _probabilities(self) -> Json:
        """Of the predicted class, and then of the likeliest others."""
        proba, predicted = self._predictions.estimates, self._predictions.predicted
        is_predicted = np.arange(proba.shape[1]) == predicted[:, None]
        order = np.argsort(-proba - 2 * is_predicted, axis=1, kind="stable")[:, :_CLASSES_SHOWN]
        shares, target = np.take_along_axis(proba, order, axis=1).round(6), self.model.schema.y
        return {
            "classes": [script_column(decoded_target("", target, one)) for one in order.T],
            "probabilities": [
                script_column(Cells(_("Probability"), "number", one), _SHARE) for one in shares.T
            ],
        }

    def _sets(self) -> Json:
        if self.coverage is None:
            return {}
        levels: dict[str, int] = {}
        sets = prediction_sets(self.model, self._predictions, self.coverage)
        texts = (first_few(list(map(str, classes)), _CLASSES_SHOWN) for classes in sets)
        codes = [levels.setdefault(text, len(levels)) if text else -1 for text in texts]
        return {
            "coverage": with_marks(f"{100 * self.coverage:g}%"),
            "set": script_column(Cells(_("Not ruled out"), "text", np.array(codes), [*levels])),
        }

    def _notes(self) -> Json:
        """A word for the table, and a sentence for the open row."""
        notes = {
            _("No neighbours"): _("No known row may be its neighbour, so it has no prediction."),
            _("Blank"): _("Every column that the model measures is blank, so this is a guess."),
            _("Unusual"): _("This row is far from every known row, so trust the prediction less."),
            _("Incomplete"): _(HAS_BLANKS),
        }
        model, queries = self.model, self.queries
        has_blanks = np.isnan(queries.values).any(axis=1)
        cases = [
            ~model.has_neighbors(queries),
            self.queries.is_blank,
            is_far(model, queries),
            has_blanks,
        ]
        codes = np.select(cases, range(len(notes)), -1)
        return script_column(Cells(_("Note"), "text", codes, [*notes])) | {"sentences": notes}

    def _lines(self) -> Json:
        """The listed neighbours, heaviest first. Row i's are from starts[i] to starts[i + 1]."""
        lines, model = self._listed, self.model
        owners, rows, distances, weights = (
            lines[name].to_numpy() for name in ("query", "row", "distance", "weight")
        )
        voters = Voters(owners, rows, distances, weights)
        widest, _means = widest_gaps(model, self.queries, voters, 1)
        wanted = {"adjustment": model.adjustment, "contribution": self._has_contributions}
        return {
            "starts": np.searchsorted(owners, np.arange(len(self.frame) + 1)).tolist(),
            "known": distinct_rows(rows)[1].tolist(),
            "widest": widest[:, 0].tolist(),  # as the `place` of a column
            "distance": listed(distances, 7),
            "weight": listed(weights, 6),
            **{name: listed(lines[name].to_numpy(), 10) for name in wanted if wanted[name]},
        }

    @property
    def _has_contributions(self) -> bool:
        return self.model.parameters.aggregate != "median"

    def _rest(self) -> Json:
        """For each row, its other neighbours together."""
        every = pl.DataFrame({"query": np.arange(len(self.frame))})
        lines = self._amounts.drop_nulls("n_rest")
        rest = every.join(lines, on="query", how="left", maintain_order="left")
        names = {"n_rest": "count", "is_corrected": "isCorrected"}
        names |= {"weight": "weight", "contribution": "contribution"}
        return {
            key: listed(rest[name].cast(pl.Float64).fill_null(0).to_numpy(), 10)
            for name, key in names.items()
        }
