"""The notices about reading and writing files."""

from functools import partial

from vecinos.errors import listing, spelled
from vecinos.language import N_, _
from vecinos.notices import Notice
from vecinos.text.notices.templates import Wording, filled, plural


def _merged_spellings(notice: Notice) -> str:
    """The cells are the spellings that were merged, and then the one that each became."""
    half = len(notice.cells) // 2
    template = N_(
        "column {column!r}: merged spellings that differ only in letter case, reading {words} "
        "as {kept}"
    )
    said = filled(
        template,
        notice,
        words=listing(notice.cells[:half], 4),
        kept=listing(notice.cells[half:], 4),
    )
    return f"{said}; {filled(_KEEP_APART, notice)}" if notice.remedy else said


def _among_amounts(template: str, notice: Notice) -> str:
    amounts = _("dates") if notice.details["are_dates"] else _("numbers")
    return filled(template, notice, amounts=amounts)


def _lost_order(notice: Notice) -> str:
    template = N_(
        "column {column!r} was ordered in pandas, but is read as plain categories; give its "
        "levels in order with {option}"
    )
    return filled(template, notice, option=spelled("column_types", "--ordinal"))


def _identifier_saved(notice: Notice) -> str:
    if not notice.details["others"]:
        return filled(_KEEPS_ONE, notice)
    template = N_(
        "the model file keeps {columns}, to name the neighbours, and not {others}; to keep "
        "another, {advice}"
    )
    advice = spelled(_("declare it an identifier in column_types"), _("pass it to --identifier"))
    return filled(template, notice, advice=advice)


_KEEP_APART = N_("to keep them apart, pass {option}")
_KEEPS_ONE = N_("the model file keeps {columns}, to name the neighbours")

WORDING: Wording = {
    "other_sheets": N_("{file}: read sheet {sheet!r} and not {others}; for another, pass {option}"),
    "other_files": N_("{folder!r}: passed over {files}; only Parquet files are read"),
    "unread_r_columns": N_("{file}: left out {columns}; only vectors and factors are read"),
    "r_row_names": N_("{file}: the first field of each row is read as R's row name"),
    "rows_above": plural(
        "{file}: the table starts on {place}; skipped {n:,} row above, from {cell!r} (if it "
        "starts there, pass {option})",
        "{file}: the table starts on {place}; skipped {n:,} rows above, from {cell!r} (if it "
        "starts there, pass {option})",
    ),
    "notes_below": plural(
        "{file}: skipped {n:,} row of notes below the table, from {cell!r} (to keep them, "
        "pass {option})",
        "{file}: skipped {n:,} rows of notes below the table, from {cell!r} (to keep them, "
        "pass {option})",
    ),
    "empty_rows": plural(
        "{file}: passed over {n:,} row with no cell filled",
        "{file}: passed over {n:,} rows with no cell filled",
    ),
    "not_a_total": N_("{file}: the row {cell!r} is read as data, since it is not a sum"),
    "first_row_as_data": N_(
        "{file}: {place} is read as data, so the columns are column_1, column_2 and so on; if "
        "it holds their names, pass {option}"
    ),
    "first_row_as_header": N_(
        "{file}: {place} is taken for the column names, though it resembles the rows below; "
        "if it is data, pass {option}"
    ),
    "decimal_comma": N_(
        "{file}: {cell!r} is read with a decimal comma, as is usual with semicolons; if that "
        "is a thousands mark, pass {option}"
    ),
    "two_digit_year": N_(
        "column {column!r}: the year of {cell!r} is read as 20xx, as is any from 00 to 68; if "
        "it is 19xx, write the years in full"
    ),
    "numbers_as_codes": N_(
        "column {column!r} is read as codes, since it holds {cell!r}; if they are numbers, "
        "pass {option}"
    ),
    "na_is_a_level": N_(
        "column {column!r}: 'NA' is read as a category, like the codes beside it; if it means "
        "missing, pass {option}"
    ),
    "lost_order": _lost_order,
    "merged_spellings": _merged_spellings,
    "quantities_as_levels": N_(
        "column {column!r} is read as categories, since it holds text such as {cell!r}; to "
        "use it as numbers, move one unit for all to the column's name"
    ),
    "word_among_amounts": partial(
        _among_amounts,
        N_(
            "column {column!r} is read as categories, but holds only {amounts} besides {cells}; "
            "if that means missing, pass {option}"
        ),
    ),
    "text_among_amounts": partial(
        _among_amounts,
        N_(
            "column {column!r} is read as categories: most of its cells are {amounts}, but over a "
            "tenth are not, such as {cell!r}; correct those, or pass {option} if they are all "
            "codes"
        ),
    ),
    "name_in_use": N_("the table already has a column {column!r}, so the new one is {new!r}"),
    "column_not_shown": N_("the page leaves out {column!r}, whose cells it cannot show"),
    "index_saved": N_(
        "the model file keeps the labels of the frame's index, to name the neighbours; to do "
        "without them, fit on X.reset_index(drop=True)"
    ),
    "identifier_saved": _identifier_saved,
    "no_workers": N_("the scheduler has no workers yet; waiting for one: dask worker {address}"),
}
