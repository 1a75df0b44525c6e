"""The workbook's appraisal grid: each query beside its comparables, with totals as formulas."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from xlsxwriter.utility import xl_range
from xlsxwriter.utility import xl_rowcol_to_cell as _cell

from vecinos.explain.comparables import Comparables
from vecinos.explain.places import place_names
from vecinos.explain.voter_table import VoterTable
from vecinos.io.readers import Batch, Source
from vecinos.io.writers import TableWriter
from vecinos.io.writers.excel import ExcelWriter
from vecinos.io.writers.form import Cell, Form, Formula, Line
from vecinos.language import N_, _
from vecinos.model.fitted import FittedKNN
from vecinos.model.row_frames import identifiers_among, rows_at, training_frame, training_labels

SHEET = N_("grid")
MOST_QUERIES, MOST_LINES = 1000, 100_000  # Excel takes only 1,023 page breaks in a sheet.
MOST_QUERIES_UNASKED = 200  # A query's grid takes twice as long to write as its other lines.
_USUAL_TOP, _MOST_ABREAST = 5, 20
_LONGEST_TEXT = 120
_LABEL_WIDTH, _VALUE_WIDTH, _AMOUNT_WIDTH = 24, 17, 12
Entry = dict[str, Any]  # A row of `Comparables.amounts`, and the `cells` of its training row.


class AppraisalGrid:
    """Writes a form for each query of a job, until the sheet has enough of them."""

    def __init__(
        self, writer: ExcelWriter, model: FittedKNN, source: Source, most_queries: int
    ) -> None:
        self._writer, self._model, self._most_queries = writer, model, most_queries
        self._n_queries, self._n_lines, self._is_full = 0, 0, False
        names, known = model.schema.names, training_frame(model).columns
        naming = [*identifiers_among(model, known), *identifiers_among(model, source.names)]
        self._identifiers = list(dict.fromkeys(naming))
        self._used = [names[at] for at in model.parameters.used]
        read = {*(names[at] for at in model.parameters.input_columns), *place_names(model)}
        self._features = [name for name in names if name in read and name not in naming]
        self._units = {
            one.name: one.symbol for one in (*model.schema.columns, model.schema.y.column)
        }
        self._typical = float(np.quantile(abs(model.dataset.y), 0.75))

    @classmethod
    def of(
        cls, writer: TableWriter, model: FittedKNN, source: Source, adjustments: bool
    ) -> "AppraisalGrid | None":
        """Return a grid for a workbook of weighted means, if they are adjusted or it was asked."""
        is_mean = not model.schema.y.has_classes and model.parameters.aggregate == "mean"
        if not (isinstance(writer, ExcelWriter) and is_mean and (adjustments or model.is_adjusted)):
            return None
        return cls(writer, model, source, MOST_QUERIES if adjustments else MOST_QUERIES_UNASKED)

    def write(self, batch: Batch, found: Comparables, table: VoterTable) -> None:
        """Add the queries of one of the batch's tables of voters."""
        if self._is_full:
            return
        table = replace(table, top=min(table.top or _USUAL_TOP, _MOST_ABREAST))
        for query, entries in self._entries(found.amounts(table, by_column=True)):
            if self._n_queries >= self._most_queries or self._n_lines >= MOST_LINES:
                words = _(
                    "The grid ends after {n:,} rows. Choose others with --row.", n=self._n_queries
                )
                self._add([_sentence(words)], 0)
                self._is_full = True
                return
            own, result = self._cells(batch, found, query), found.predicted.row(query, named=True)
            self._add(self._form(batch.first_row + query + 1, own, result, entries), len(entries))
            self._n_queries += 1

    def _cells(self, batch: Batch, found: Comparables, query: int) -> dict[str, Any]:
        """Return a query's cells. Those that the model can decode are in its voters' units."""
        schema, encoder = self._model.schema, self._model.reader.encoder
        names = batch.values.columns if schema.named else schema.names
        cells = dict(zip(names, batch.values.row(query), strict=False))
        by_column = encoder.coordinates.split(found.queries.values[[query]])
        for column, values in zip(encoder.columns, by_column, strict=True):
            if not column.is_unseen(values).any():
                cells[column.name] = column.decode(values).to_list()[0]
        return cells

    def _label(self, name: str) -> str:
        return f"{name} ({self._units[name]})" if self._units.get(name) else name

    def _add(self, lines: list[Line], n_entries: int) -> None:
        widths = [_LABEL_WIDTH, _VALUE_WIDTH, *[_VALUE_WIDTH, _AMOUNT_WIDTH] * n_entries]
        self._writer.write_form(Form([*lines, Line([])], widths, self._typical), _(SHEET))
        self._n_lines += len(lines) + 1

    def _entries(self, amounts: pl.DataFrame) -> Iterator[tuple[int, list[Entry]]]:
        model, rows = self._model, amounts["row"].fill_null(-1).to_numpy()
        shown = {*self._identifiers, *self._features}
        known = training_frame(model)
        cells = rows_at(known.select(c for c in known if c.name in shown), rows)
        amounts = amounts.with_columns(
            cells.to_struct("cells"),
            label=training_labels(model, rows, 1),
            typed=model.dataset.typed_y[rows],
        )
        for (query,), part in amounts.group_by("query", maintain_order=True):
            yield query, part.drop_nulls("weight").to_dicts()

    def _form(
        self, number: int, own: dict[str, Any], result: dict[str, Any], entries: list[Entry]
    ) -> list[Line]:
        """Lay out a label, the query, and then a value and an amount for each entry."""
        # The last entry has no row if it stands for the other voters, or only for clipping.
        shown = [entry for entry in entries if entry["row"] is not None or entry["n_rest"]]
        voters = [entry for entry in shown if entry["row"] is not None]
        titles = [_("Comparable {n}", n=entry["rank"]) for entry in voters]
        titles += [_("Others ({count})", count=e["n_rest"]) for e in shown[len(voters) :]]
        form = _Lines(self._n_lines, len(shown))
        form.add("", _("Query"), titles, [_("Adjustment")] * len(shown), role="heading")
        form.add(_("Row"), number, [entry["label"] for entry in voters])
        for name in self._identifiers:
            form.add(name, _cut(own.get(name)), [_cut(e["cells"].get(name)) for e in voters])
        if not shown:
            words = _("No training row is eligible to be its neighbour.")
            return [*form.lines, _sentence(words), *_remarks(result)]
        if "distance_km" in shown[0]:
            form.add(
                _("Distance (km)"), None, [e["distance_km"] for e in voters], kind="kilometres"
            )

        targets = [entry["target"] for entry in shown]
        typed = [entry["typed"] for entry in voters] + targets[len(voters) :]
        label = self._label(self._model.schema.y.name or _("Target"))
        target = form.add(label, None, typed, kind="amount")
        if typed != targets:
            target = form.add(_("Counted as"), None, targets, kind="amount")
        for name in self._features:
            at = self._used.index(name) if name in self._used else None
            parts = [None if at is None else e["by_column"][at] or None for e in shown]
            cells = [_cut(entry["cells"].get(name)) for entry in voters]
            form.add(self._label(name), _cut(own.get(name)), cells, parts, amount_kind="signed")
        _add_totals(form, target, shown, result["prediction"], entries[-1]["is_corrected"])
        if "lower" in result:
            form.add(_("From"), result["lower"], kind="amount")
            form.add(_("To"), result["upper"], kind="amount")
        return [*form.lines, *_remarks(result)]


class _Lines:
    """The lines of one query's form, which know their places in the sheet."""

    def __init__(self, first_row: int, n_entries: int) -> None:
        self.lines: list[Line] = []
        self._first_row, self.amount_columns = first_row, range(3, 2 * n_entries + 2, 2)

    @property
    def next_row(self) -> int:
        return self._first_row + len(self.lines)

    def add(
        self,
        label: str,
        own: Any,
        values: Any = (),
        amounts: Any = (),
        *,
        kind: Any = "value",
        amount_kind: Any = "amount",
        role: Any = "plain",
    ) -> int:
        """Add a line, and return its row. The last entries may lack a value or an amount."""
        cells = [Cell(label, "label"), Cell(own, kind)]
        for at in range(len(self.amount_columns)):
            value, amount = (part[at] if at < len(part) else None for part in (values, amounts))
            cells += [Cell(value, kind), Cell(amount, amount_kind)]
        self.lines.append(Line(cells, role))
        return self.next_row - 1


def _add_totals(
    form: _Lines, target: int, entries: list[Entry], prediction: float, is_clipped: bool
) -> None:
    """Add the formulas that lead from the targets, in row `target`, to the prediction."""
    net, adjusted, weight, contribution = range(form.next_row, form.next_row + 4)
    nets: list[Any] = []
    values: list[Any] = []
    contributions: list[Any] = []
    total = 0.0
    for at, entry in zip(form.amount_columns, entries, strict=True):
        if entry["target"] is None:  # The other voters' weights cancel out, so they have no mean.
            contributions.append(amount := entry["contribution"])
        else:
            value = entry["target"] + entry["adjustment"]
            amount = entry["weight"] * value
            nets.append(
                Formula(f"=SUM({xl_range(target + 1, at, net - 1, at)})", entry["adjustment"])
            )
            values.append(Formula(f"={_cell(target, at - 1)}+{_cell(net, at)}", value))
            contributions.append(Formula(f"={_cell(weight, at)}*{_cell(adjusted, at)}", amount))
        total += amount
    form.add(_("Net adjustment"), None, (), nets, amount_kind="signed", role="total")
    form.add(_("Adjusted value"), None, (), values, role="total")
    form.add(_("Weight"), None, (), [e["weight"] for e in entries], amount_kind="proportion")
    form.add(_("Contribution"), None, (), contributions)
    # Dividing by the weights keeps this a mean when a reader changes one of them.
    last = form.amount_columns[-1]
    mean = "=" + "/".join(f"SUM({xl_range(row, 2, row, last)})" for row in (contribution, weight))
    if is_clipped:
        mean += "+" + _cell(form.add(_("Clipping"), prediction - total, kind="signed"), 1)
    form.add(_("Prediction"), Formula(mean, prediction), kind="amount", role="total")


def _remarks(result: dict[str, Any]) -> Iterator[Line]:
    """Say what the user changed for a query, and whether it is far from the training rows."""
    if rows := _cut(result.get("excluded")):
        yield _sentence(_("Training rows that were rejected: {rows}.", rows=rows))
    if rows := _cut(result.get("only")):
        yield _sentence(_("Its neighbours were named, not searched for: {rows}.", rows=rows))
    if result["far_from_training"]:
        yield _sentence(
            _("This row is far even from its nearest neighbour, so trust the prediction less.")
        )


def _sentence(words: str) -> Line:
    return Line([Cell(words, "label")])


def _cut(value: Any) -> Any:
    """Shorten a long text or a vector, which the other sheets have in full."""
    if isinstance(value, str | list) and len(text := str(value)) > _LONGEST_TEXT:
        return text[: _LONGEST_TEXT - 3] + "..."
    return value
