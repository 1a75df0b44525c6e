"""What a check of a table found, in words."""

from itertools import groupby

from vecinos.display import Block, Table, Text
from vecinos.errors import counted, spelled
from vecinos.model.findings import Finding, Findings

_PRINTED = 10  # of each kind
_LONGEST_VALUE = 60


def findings_text(findings: Findings) -> Text:
    rows = counted(findings.n_rows, "row")
    if not findings:
        return Text([f"Nothing to look at in {rows}."])
    lines, is_cut = [], False
    for kind, group in groupby(findings, lambda finding: finding.kind):
        found = list(group)
        lines += [
            [kind, "" if one.row is None else one.row, one.column or "", finding_detail(one)]
            for one in found[:_PRINTED]
        ]
        if len(found) > _PRINTED:
            lines.append([kind, "", "", f"... and {len(found) - _PRINTED:,} more"])
            is_cut = True
    blocks: list[Block] = [
        f"{counted(len(findings), 'finding')} in {rows}:",
        "",
        Table(["Kind", "Row", "Column", "Detail"], lines, left=4),
    ]
    if is_cut:
        blocks += ["", f"{spelled('to_frame()', '-o FILE')} lists them all."]
    return Text(blocks)


def finding_detail(finding: Finding) -> str:
    value, expected, amount = _shown(finding.value), finding.expected, finding.amount or 0
    match finding.kind:
        case "wild_cell":
            low, high = map(_shown, expected)
            return f"it is {value}, where the other rows run from {low} to {high}"
        case "leak" if expected is None:
            return (
                "it alone all but settles the target; leave it out if it is only known afterwards"
            )
        case "leak":
            return f"it is filled only where the target is {_shown(expected)}"
        case "contradicted_label" if amount <= 1:
            return f"it is {value}, but {amount:.0%} of the nearest rows have {_shown(expected)}"
        case "contradicted_label":
            return f"it is {value}, but the nearest rows have about {_shown(expected)}"
        case "far_row":
            return (
                f"the row is {amount:.1f} times as far from the rest as is usual, most of all "
                f"because this is {value} and the nearest rows have {_shown(expected)}"
            )
        case "missing_code":
            return f"{value} looks like a code for a blank, in {counted(int(amount), 'row')}"
        case "empty_column":
            return "it is blank in every row"
        case "identifier" if finding.value is not None:
            return f"it names {int(amount):,} subjects with several rows each, such as {value}"
        case "identifier":
            return "it only names the rows, so a model leaves it out"
        case "copy":
            return f"it is a copy of row {expected}"


def _shown(value: object) -> str:
    if isinstance(value, str):
        return repr(value[:_LONGEST_VALUE] + "..." * (len(value) > _LONGEST_VALUE))
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e6 else f"{value:.15g}"
    return "blank" if value is None else str(value)
