"""The notices about folds, the choice of k, and the cut-off."""

from vecinos.data.constraints import described
from vecinos.errors import spelled
from vecinos.language import N_, _
from vecinos.model.cv_result import TimeCheck
from vecinos.notices import Notice
from vecinos.text.notices.templates import Template, Wording, filled, plural

_GROUPS_FOUND: dict[str, Template] = {
    "subject": N_("column {column!r} names {n:,} subjects with several rows each"),
    "counts": N_("the weighted rows count {n:,} combinations of the predictors"),
    "copies": plural("{n:,} row is a copy of others", "{n:,} rows are copies of others"),
}


def _groups(notice: Notice) -> str:
    source = notice.details["source"]
    if notice.kind == "groups_split_by_folds":
        template = N_("{found}, but the folds that were given part them, so the scores may flatter")
    elif source == "copies":
        template = N_("{found}, so each is held out together with its original")
    else:
        template = N_("{found}, so the rows of each are held out together")
    return _(template, found=filled(_GROUPS_FOUND[source], notice))


def _crossed_groups(notice: Notice) -> str:
    template = N_(
        "the rows of one value of {columns} cannot be held out together as well as those of "
        "{groups}, so the scores may flatter for new values of it"
    )
    held_by = notice.details["held_by"]
    groups = _("the groups that were given") if held_by is None else repr(held_by)
    return filled(template, notice, groups=groups)


def _returning_subjects(notice: Notice) -> str:
    template = N_(
        "earlier rows of a {column!r} vote for its later ones, so the scores are those of "
        "subjects who return; for new ones, pass it as {option} too"
    )
    return filled(template, notice, option=spelled("groups", "--group"))


def _fewer_folds(notice: Notice) -> str:
    labels = notice.details["labels"]
    if not labels:
        cause = N_("the table has only {n:d} rows")
    elif len(labels) == 1:
        cause = N_("class {labels} of {target} has only {n:,} rows")
    else:
        cause = N_("each of the classes {labels} of {target} has only {n:,} rows")
    template = N_("{cause}, so {folds:d} folds are used and not {asked:d}")
    return filled(template, notice, cause=filled(cause, notice))


def _later_rows(notice: Notice) -> str:
    (column,), details = notice.columns, notice.details
    is_headline = notice.kind == "validated_forward"
    check = TimeCheck(
        column, details["scoring"], details["random"], details["forward"], is_headline
    )
    passing = filled(N_("pass {option}"), notice)
    if is_headline:
        how = spelled(_("give a number of folds"), passing)
        advice = _(
            "the scores shown are those on later rows (for the others, {advice})", advice=how
        )
    else:
        how = spelled(filled(N_("fit with {option}"), notice), passing)
        advice = _("if the model is to predict later rows, {advice}", advice=how)
    return f"{check.described(repr(column))}; {advice}"


def _rows_not_scored(notice: Notice) -> str:
    template = plural(
        "{n:,} training row has no other with {constraints}; a held-out row with no eligible "
        "neighbour is not scored",
        "{n:,} training rows have no other with {constraints}; a held-out row with no "
        "eligible neighbour is not scored",
    )
    return filled(template, notice, constraints=described(**notice.details))


WORDING: Wording = {
    "held_out_together": _groups,
    "groups_split_by_folds": _groups,
    "crossed_groups": _crossed_groups,
    "returning_subjects": _returning_subjects,
    "single_row_classes": N_(
        "only one row of {target} is {labels}: too few to both learn from and test on, so "
        "such a row is always missed when it is held out"
    ),
    "fewer_folds": _fewer_folds,
    "rows_without_time": plural(
        "{n:,} row has no time, and so a place in no fold",
        "{n:,} rows have no time, and so a place in no fold",
    ),
    "validated_forward": _later_rows,
    "worse_on_later_rows": _later_rows,
    "rows_not_scored": _rows_not_scored,
    "scored_a_sample": N_(
        "scoring a seeded sample of {sample:,} of the {n:,} rows, each against its whole "
        "training fold"
    ),
    "limited_by_brier": N_(
        "k = {best} has the best ROC AUC, but a Brier score over 10% above the best, so k = "
        "{chosen} is chosen; for the best AUC alone, pass {option}"
    ),
    "cutoff_moved": N_(
        "the majority vote misses most of {missed}, so the model predicts {label} when its "
        "probability is {cutoff:.4g} or more; to keep the majority, pass {option}"
    ),
    "classes_boosted": N_(
        "the majority vote misses most of {missed}, so rare classes are boosted; to keep the "
        "majority, pass {option}"
    ),
    "never_predicted": N_(
        "the model never predicts {labels} for a held-out row, and no other rule finds it "
        "without a loss of accuracy; to accept that loss, pass {option}"
    ),
    "always_in_the_set": N_(
        "every set holds {labels}: too few rows to rule out at a coverage of {coverage:g}"
    ),
}
