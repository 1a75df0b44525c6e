"""Reading the pairs of `exclude` and `only`: finding each one's query and its training row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from vecinos.data.choices import Choices
from vecinos.data.tables.frames import Frame, as_frame
from vecinos.data.tables.spelling import LabelMatcher, Level, level_key
from vecinos.errors import VecinosError, first_few, listing, option_name
from vecinos.model.fitted import FittedKNN
from vecinos.model.row_frames import identifiers_among, training_labels
from vecinos.model.voting.weights import KRIGING
from vecinos.phrase import N_

Coded = tuple[np.ndarray, Sequence[Level]]  # Each row's position among some names, or -1; those.
_BLANK, _UNKNOWN, _SEVERAL = -1, -2, -3
_COLUMN_OF = {"exclude": "excluded", "only": "only"}
# Kriging's time grows with the cube of a query's voters, so a user may name only this many.
_MOST_NAMED_FOR_KRIGING = 500


@dataclass(frozen=True, eq=False)
class Naming:
    """The ways in which a table of pairs can name the queries, or the training rows.

    Attributes
    ----------
    role : "query" or "neighbor", which is the name of the column that has a number or a label.
    count, first : how many rows are numbered, and from what.
    labels : those of a pandas index, which take the place of the numbers.
    identifiers : by its name, what reads a column of identifiers.
    """

    role: str
    count: int
    first: int
    labels: np.ndarray | None
    identifiers: Mapping[str, Callable[[], Coded]]

    def label(self, at: int) -> Any:
        """Return what the user calls the row at a position."""
        return at + self.first if self.labels is None else self.labels[at]

    def find(self, pairs: Frame, option: str) -> np.ndarray:
        """Return the number from 0 of the row that each pair names, or -1 if it is blank."""
        by_id = {
            name: pairs.cells(pairs.names.index(column)).coded
            for name in self.identifiers
            if (column := f"{self.role}_{name}") in pairs.names
        }
        if self.role in pairs.names:
            codes, levels = pairs.cells(pairs.names.index(self.role)).coded
            found = np.append(self._numbers(levels, codes, option), _BLANK)[codes]
        elif by_id:
            found = np.full(len(pairs), _BLANK)
        else:
            raise VecinosError(
                "{option} takes a table with the columns 'query' and 'neighbor', and this one "
                "lacks {role!r}; it has {values}",
                option=option,
                role=self.role,
                values=listing(pairs.names),
            )
        for name, (codes, levels) in by_id.items():
            own = self.identifiers[name]()
            self._check_agree(found, (codes, levels), own, name, option)
            if len(lacking := np.flatnonzero((found < 0) & (codes >= 0))):
                wanted, places = np.unique(codes[lacking], return_inverse=True)
                names = [levels[code] for code in wanted.tolist()]
                found[lacking] = self._named(names, own, option, repr(name))[places]
        return found

    def _numbers(self, levels: Sequence[Level], codes: np.ndarray, option: str) -> np.ndarray:
        """Find each distinct cell as a label or a row number or, if it is text, an identifier."""
        found = np.full(len(levels), _UNKNOWN)
        if self.labels is not None:
            labels, places = np.unique(self.labels, return_inverse=True)
            found = _matches(levels, (places, labels.tolist()))
            self._refuse_several(
                levels, found, (places, labels.tolist()), option, N_("index label")
            )
        else:
            numbers = np.array([_whole_number(level) for level in levels], float) - self.first
            found = np.where((numbers >= 0) & (numbers < self.count), numbers, found).astype(int)
        # A categorical column may have levels that no pair has.
        found[np.bincount(codes + 1, minlength=len(levels) + 1)[1:] == 0] = _BLANK
        for name, read in self.identifiers.items():
            left = np.flatnonzero(found == _UNKNOWN).tolist()
            if texts := [at for at in left if np.isnan(_whole_number(levels[at]))]:
                names, own = [levels[at] for at in texts], read()
                found[texts] = _matches(names, own)
                self._refuse_several(names, found[texts], own, option, repr(name))
        if unknown := [levels[at] for at in np.flatnonzero(found == _UNKNOWN).tolist()]:
            last = self.count - 1 + self.first
            numbered = N_("a row number from {first} to {last:,}", first=self.first, last=last)
            ways = [numbered if self.labels is None else N_("a label of the table's index")]
            ways += [
                N_("its {name!r} in a column '{role}_{name}'", name=name, role=self.role)
                for name in self.identifiers
            ][:1]
            raise VecinosError(
                "{option} names the {role} {values}, and there is none; give {ways}",
                option=option,
                role=self.role,
                values=listing(unknown),
                ways=ways[0]
                if len(ways) == 1
                else N_("{first}, or {second}", first=ways[0], second=ways[1]),
            )
        return found

    def _named(self, names: Sequence[Level], own: Coded, option: str, called: str) -> np.ndarray:
        found = _matches(names, own)
        self._refuse_several(names, found, own, option, called)
        if unknown := [names[at] for at in np.flatnonzero(found == _UNKNOWN).tolist()]:
            raise VecinosError(
                "{option} names a {role} with the {called} {values}, and there is none",
                option=option,
                role=self.role,
                called=called,
                values=listing(unknown),
            )
        return found

    def _refuse_several(
        self, names: Sequence[Level], found: np.ndarray, own: Coded, option: str, called: str
    ) -> None:
        for at in np.flatnonzero(found == _SEVERAL)[:1].tolist():
            rows = np.flatnonzero(own[0] == LabelMatcher(own[1]).find(names[at])) + self.first
            advice = (
                N_("say which by its number, in the column {role!r}", role=self.role)
                if self.labels is None
                else N_("give the table an index in which no label repeats")
            )
            raise VecinosError(
                "{option} names the {role} {name!r}, and {count:,} rows have that {called}: rows "
                "{values}; {advice}",
                option=option,
                role=self.role,
                name=names[at],
                count=len(rows),
                called=called,
                values=first_few(list(map(str, rows))),
                advice=advice,
            )

    def _check_agree(
        self, found: np.ndarray, given: Coded, own: Coded, name: str, option: str
    ) -> None:
        """Raise an error if a pair's identifier is not that of the row that its number names."""
        matcher, (codes, levels) = LabelMatcher(own[1]), given
        meant = np.array([_UNKNOWN if (at := matcher.find(v)) is None else at for v in levels], int)
        both = np.flatnonzero((found >= 0) & (codes >= 0))
        actual = own[0][found[both]]
        for at in both[(actual >= 0) & (actual != meant[codes[both]])][:1].tolist():
            made_for = N_("other queries") if self.role == "query" else N_("another model")
            raise VecinosError(
                "{option} was made for {made_for}: its {role} {number} has the {name!r} "
                "{level!r}, and here that row has {actual!r}",
                option=option,
                made_for=made_for,
                role=self.role,
                number=self.label(found[at]),
                name=name,
                level=levels[codes[at]],
                actual=own[1][own[0][found[at]]],
            )


def _whole_number(level: Level) -> float:
    """Return the row number that a cell spells, or NaN. Text such as 007 is an identifier."""
    if type(level) is int and abs(level) < 2**53:
        return level
    text = level_key(level).strip()
    is_plain = text.isascii() and text.isdigit() and len(text) < 16 and text == str(int(text))
    return int(text) if is_plain else np.nan


def _matches(names: Sequence[Level], own: Coded) -> np.ndarray:
    """Return the one row that has each name, or else `_UNKNOWN` or `_SEVERAL`."""
    (codes, levels), rows = own, np.full(len(own[1]) + 1, _UNKNOWN)
    filled, matcher = np.flatnonzero(codes >= 0), LabelMatcher(levels)
    rows[codes[filled]] = filled
    rows[np.bincount(codes[filled], minlength=len(rows)) > 1] = _SEVERAL
    return rows[[-1 if (at := matcher.find(name)) is None else at for name in names]]


def training_naming(model: FittedKNN, first: int) -> Naming:
    """Return how the training rows are named, among all that the model was ever given."""
    dataset, columns = model.dataset, model.schema.columns

    def coded(at: int) -> Coded:
        codes = np.full(dataset.n_rows_given, -1)
        codes[dataset.row_numbers] = np.nan_to_num(dataset.column(at), nan=-1)
        return codes, columns[at].levels

    identifiers = {columns[at].name: partial(coded, at) for at in model.naming_columns}
    return Naming("neighbor", dataset.n_rows_given, first, dataset.row_names, identifiers)


def choices_in(model: FittedKNN, X: Any, exclude: Any, only: Any) -> Choices | None:
    """Return what `exclude` and `only` ask for the rows of a table, or None if neither is given."""
    if exclude is None and only is None:
        return None
    require_rows_in_memory(model, exclude, only)
    frame = as_frame(X)
    identifiers = {
        name: partial(lambda at: frame.cells(at).coded, frame.names.index(name))
        for name in identifiers_among(model, frame.names)
    }
    queries = Naming("query", len(frame), 0, frame.row_names, identifiers)
    return choices_of(model, queries, {"exclude": exclude, "only": only})


def require_rows_in_memory(model: FittedKNN, exclude: Any, only: Any) -> None:
    for name, pairs in ("exclude", exclude), ("only", only):
        if pairs is not None:
            model.data.require_local(option_name(name))


def choices_of(model: FittedKNN, queries: Naming, given: Mapping[str, Any]) -> Choices:
    """Return the choices in the tables that are `given` for "exclude" and "only", or are None."""
    n_rows, neighbors = model.n_rows, training_naming(model, queries.first)
    # One number stands for a pair, so that the pairs can be sorted and compared as sets.
    pairs = {
        name: _pairs(model, table, queries, neighbors, name)
        for name, table in given.items()
        if table is not None
    }
    rejected = pairs.get("exclude", np.empty(0, int))
    left_with_none = np.flatnonzero(np.bincount(rejected // n_rows) == n_rows)
    if "only" in pairs:
        named, pairs["only"] = pairs["only"], np.setdiff1d(pairs["only"], rejected)
        emptied = np.setdiff1d(named // n_rows, pairs["only"] // n_rows)
        left_with_none = np.append(left_with_none, emptied)
        if model.parameters.weights == KRIGING:
            _refuse_too_many(np.bincount(pairs["only"] // n_rows), queries)
    for query in left_with_none[:1].tolist():
        raise VecinosError(
            "{exclude} rejects every neighbour that query {label} could have",
            exclude=option_name("exclude"),
            label=queries.label(query),
        )
    every = np.concatenate(list(pairs.values()))
    changed, rows = np.unique(every // n_rows), np.unique(every % n_rows)
    entries = np.zeros(queries.count, np.intp)
    entries[changed] = np.arange(1, len(changed) + 1)
    tables = {
        _COLUMN_OF[name]: _padded(entries[own // n_rows], own % n_rows, len(changed) + 1)
        for name, own in pairs.items()
    }
    labels = training_labels(model, rows, queries.first).to_list()
    return Choices(entries, tables, dict(zip(rows.tolist(), labels, strict=True)))


def _refuse_too_many(n_named: np.ndarray, queries: Naming) -> None:
    for query in np.flatnonzero(n_named > _MOST_NAMED_FOR_KRIGING)[:1].tolist():
        raise VecinosError(
            "Auto weighs at most {most:,} chosen neighbours for a row, and query {label} has "
            "{count:,}; choose fewer, or let it find its own",
            most=_MOST_NAMED_FOR_KRIGING,
            label=queries.label(query),
            count=int(n_named[query]),
        )


def _pairs(model: FittedKNN, table: Any, queries: Naming, rows: Naming, name: str) -> np.ndarray:
    option = option_name(name)
    if isinstance(table, str) or not hasattr(table, "__len__"):
        raise VecinosError(
            "{option} takes a table with the columns 'query' and 'neighbor'; got {table!r}",
            option=option,
            table=table,
        )
    if not len(table) or not len(frame := as_frame(table)):
        return np.empty(0, int)
    if not frame.named and len(frame.names) == 2:
        frame = as_frame({"query": frame.table[:, 0], "neighbor": frame.table[:, 1]})
    # A line of comparables without a neighbour stands for the rest of them, or for none.
    numbers, positions = rows.find(frame, option), queries.find(frame, option)
    for at in np.flatnonzero((numbers >= 0) & (positions < 0))[:1].tolist():
        raise VecinosError(
            "{option} has a neighbor with no query: row {numbers}",
            option=option,
            numbers=numbers[at] + rows.first,
        )
    positions, numbers = positions[numbers >= 0], numbers[numbers >= 0]
    known = model.dataset.row_numbers
    places = known.searchsorted(numbers)
    is_held = known.take(places, mode="clip") == numbers
    if name == "only" and not is_held.all():  # To reject such a row changes nothing.
        raise VecinosError(
            "{option} names the training row {numbers}, which was removed from the model, or was "
            "left out of its training",
            option=option,
            numbers=numbers[~is_held][0] + rows.first,
        )
    return np.unique(positions[is_held] * model.n_rows + places[is_held])


def _padded(entries: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Return a table with each of the `rows` in the line of its entry. The entries are sorted."""
    places = np.arange(len(entries)) - entries.searchsorted(entries)
    table = np.full((count, places.max(initial=0) + 1), -1, np.int32)
    table[entries, places] = rows
    return table
