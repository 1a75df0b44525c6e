"""The parts of larger results, which a user of the library prints by themselves."""

from collections.abc import Sequence

import numpy as np

from vecinos.display import Table, Text, as_text, figures
from vecinos.errors import first_few
from vecinos.explain.explanation import ExplainedRow, Explanation, Voter, VoterList
from vecinos.language import _, ngettext, pgettext
from vecinos.model.columns import ColumnsTuple
from vecinos.model.cv_result import CVResultsDict
from vecinos.text.adjustments import as_typed
from vecinos.text.explanation import explanation_text

_VOTERS_PRINTED, _COLUMNS_PRINTED, _CANDIDATES_PRINTED, _KEYS_PRINTED = 20, 8, 10, 3
_LINES_OF_COLUMNS = 60


def explained_row_text(row: ExplainedRow) -> Text:
    assert row.voting is not None
    return explanation_text(Explanation([row], row.voting))


def voter_list_text(voters: VoterList) -> Text:
    if not voters:
        return Text([_("No training row is eligible to be its neighbour.")])
    shown = voters[:_VOTERS_PRINTED]
    return Text([_voter_table(shown), *_more_rows(len(voters) - len(shown))])


def voter_text(voter: Voter) -> Text:
    return Text([_voter_table([voter])])


def _voter_table(voters: Sequence[Voter]) -> Table:
    names = list(voters[0].values)
    left_out = ["..."] * (len(names) > _COLUMNS_PRINTED)
    names = names[:_COLUMNS_PRINTED]
    distances, weights = figures(v.distance for v in voters), figures(v.weight for v in voters)
    rows = [
        [v.row, *amounts, *map(as_typed, [v.target, *map(v.values.get, names)]), *left_out]
        for v, *amounts in zip(voters, distances, weights, strict=True)
    ]
    return Table([_("Row"), _("Distance"), _("Weight"), _("Target"), *names, *left_out], rows)


def cv_results_text(results: CVResultsDict) -> Text:
    """Tabulate the best candidates. The headings are keys, so they are not translated."""
    scores = [f"{statistic}_test_{results.scoring}" for statistic in ("mean", "std")]
    ranks = f"rank_test_{results.scoring}"
    if not {"params", ranks, *scores} <= results.keys():  # The user has taken some out.
        return Text(repr(dict(results)).splitlines())
    best = np.argsort(results[ranks], kind="stable")[:_CANDIDATES_PRINTED]
    settings = [key for key in results if key.startswith("param_")]
    columns = [best, *(results[key][best] for key in (*settings, ranks))]
    columns += [figures(results[key][best]) for key in scores]
    table = Table(["", *settings, ranks, *scores], list(zip(*columns, strict=True)))
    keys = as_text(first_few(list(map(repr, results)), _KEYS_PRINTED))
    return Text([f"dict: {keys}", table, *_more_rows(len(results["params"]) - len(best))])


def columns_text(columns: ColumnsTuple) -> Text:
    shown = columns[:_LINES_OF_COLUMNS]
    rows = [[at, one.name, pgettext("type", one.kind), one.detail] for at, one in enumerate(shown)]
    table = Table(["", _("Column"), _("Type"), _("Detail")], rows, left=4)
    return Text([table, *_more_rows(len(columns) - len(shown))])


def _more_rows(n: int) -> list[str]:
    return [ngettext("... and {n:,} more row", "... and {n:,} more rows", n)] if n > 0 else []
