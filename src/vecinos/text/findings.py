"""What a check of a table found, in words."""

from itertools import groupby

from vecinos.checks.findings import Finding, Findings
from vecinos.display import Block, Table, Text
from vecinos.errors import spelled
from vecinos.language import N_, _, ngettext, number, pgettext

_PRINTED = 10  # Only this many findings of each kind are printed.
_LONGEST_VALUE = 60
_STRAYS = {
    "bounds": N_("{value} is a bound, and is read as its number"),
    "repeated_words": N_("{value} is a word that repeats, and is read as a value of its own"),
    "error_markers": N_("{value} is a spreadsheet's error, and is read as a blank"),
    "stray_texts": N_("{value} is stray text, and is read as a blank"),
    "other_units": N_("{value} is not in the column's unit, and is read as a blank"),
    "date_serials": N_("{value} is read as Excel's count of days"),
    "in_target": N_("{value} is not a plain number in the target's unit, which stops training"),
}


def findings_text(findings: Findings) -> Text:
    rows = ngettext("{n:,} row", "{n:,} rows", findings.n_rows)
    if not findings:
        return Text([_("Nothing to look at in {rows}.", rows=rows)])
    lines, is_cut = [], False
    for kind, group in groupby(findings, lambda finding: finding.kind):
        found, name = list(group), pgettext("finding", kind)
        lines += [
            [name, "" if one.row is None else one.row, one.column or "", _detail(one)]
            for one in found[:_PRINTED]
        ]
        if len(found) > _PRINTED:
            lines.append([name, "", "", _("... and {n:,} more", n=len(found) - _PRINTED)])
            is_cut = True
    blocks: list[Block] = [
        ngettext("{n:,} finding in {rows}:", "{n:,} findings in {rows}:", len(findings), rows=rows),
        "",
        Table([_("Kind"), _("Row"), _("Column"), _("Detail")], lines, left=4),
    ]
    if is_cut:
        blocks += ["", _("{option} lists them all.", option=spelled("to_frame()", _("-o FILE")))]
    return Text(blocks)


def finding_text(finding: Finding) -> Text:
    return Text([_detail(finding)])


def _detail(finding: Finding) -> str:
    value, expected, amount = _shown(finding.value), finding.expected, finding.amount or 0
    match finding.kind:
        case "stray_cell":
            return _(_STRAYS[expected], value=value)
        case "wild_cell":
            low, high = map(_shown, expected)
            return _(
                "it is {value}, where the other rows run from {low} to {high}",
                value=value,
                low=low,
                high=high,
            )
        case "leak" if finding.value is not None:
            return _(
                "together with {other} it all but settles the target; leave out the one that is "
                "only known afterwards",
                other=value,
            )
        case "leak" if amount:
            return _(
                "its text often quotes the target; leave it out if it is only known afterwards"
            )
        case "leak" if expected is None:
            return _(
                "it alone all but settles the target; leave it out if it is only known afterwards"
            )
        case "leak":
            return _(
                "it is filled only, or almost only, where the target is {label}",
                label=_shown(expected),
            )
        case "contradicted_label" if amount <= 1:
            return _(
                "it is {value}, but {share:.0%} of the nearest rows have {expected}",
                value=value,
                share=amount,
                expected=_shown(expected),
            )
        case "contradicted_label":
            return _(
                "it is {value}, but the nearest rows have about {expected}",
                value=value,
                expected=_shown(expected),
            )
        case "far_row":
            return _(
                "the row is {times:.1f} times as far from the rest as is usual, most of all "
                "because this is {value} and the nearest rows have {expected}",
                times=amount,
                value=value,
                expected=_shown(expected),
            )
        case "missing_code":
            return ngettext(
                "{value} looks like a code for a blank, in {n:,} row",
                "{value} looks like a code for a blank, in {n:,} rows",
                int(amount),
                value=value,
            )
        case "empty_column":
            return _("it is blank in every row")
        case "identifier" if finding.value is not None:
            return _(
                "it names {n:,} subjects, such as {value}, and some have several rows",
                n=int(amount),
                value=value,
            )
        case "identifier":
            return _("it only names the rows, so a model leaves it out")
        case "copy":
            return _("it is a copy of row {row}", row=expected)


def _shown(value: object) -> str:
    if isinstance(value, str):
        return repr(value[:_LONGEST_VALUE] + "..." * (len(value) > _LONGEST_VALUE))
    if isinstance(value, float):
        return number(value, ".6g" if abs(value) < 1e6 else ".15g")
    return _("blank") if value is None else str(value)
