"""Merging a predictor's labels that are spellings of one, such as `chamberi` and `Chamberí`.

Only the column's levels change, and its `LabelMatcher` then reads the other spellings as those. The
target and the groups are never merged, since scikit-learn expects `classes_` to be those of `y`.
"""

from dataclasses import replace

from vecinos.data.columns.base import LEAST_ROWS, Column
from vecinos.data.columns.categories import NominalColumn
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.names import is_id_name
from vecinos.data.tables.spelling import has_variants, merge_spellings
from vecinos.notices import Notice


def with_spellings_merged(column: Column, cells: Cells) -> tuple[Column, list[Notice]]:
    """Return an undeclared column of categories with one level for each label, and the notice."""
    if type(column) is not NominalColumn or column.declared or not has_variants(column.levels):
        return column, []
    # Two people may well differ only in an accent, and two keys only in their case.
    if is_id_name(column.name) or len(column.levels) >= max(LEAST_ROWS, cells.n_filled / 2):
        return column, []
    counted = zip(cells.coded[1], cells.level_counts, strict=True)
    counts = {label: count for label, count in counted if isinstance(label, str)}
    merged, notices = merge_spellings(column.name, counts, keeps_accents=False)
    return replace(column, levels=tuple(x for x in column.levels if x not in merged)), notices
