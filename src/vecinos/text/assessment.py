"""The test's scores beside those of validation, and the comparison with other kinds of model."""

from typing import Any

import numpy as np

from vecinos.display import Block, Table, figures
from vecinos.language import N_, _, ngettext
from vecinos.metrics.scores import SCORES
from vecinos.model.assessment import FinalTest, Peer
from vecinos.model.cv_result import CVResult
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.assessing import evaluate_test
from vecinos.model_selection.overlap import OVERLAPS
from vecinos.text.choices import shown_scores
from vecinos.text.scores import counts_table, decision_note

# Each peer's name when it predicts a number, and when it predicts a class.
_NAMES = {
    "linear": (N_("Ridge regression"), N_("Logistic regression")),
    "boosting": (N_("Gradient boosting"), N_("Gradient boosting")),
}


def assessment_blocks(model: FittedKNN) -> list[Block]:
    """Describe the test and the comparison, if there are any. A blank line comes first."""
    test, result = model.test, model.cv_result
    if result is None:
        return []
    blocks: list[Block] = []
    if test:
        blocks += ["", *_about_the_test(model, test)]
        if (found := evaluate_test(model)) and found.confusion:
            blocks += ["", counts_table(found.confusion)]
            if note := decision_note(found):
                blocks.append(_("These counts are {how}.", how=note))
    if model.peers:
        blocks += ["", *_comparison(model, result)]
    elif test:
        validation = model.validation_scores
        rows = [
            [SCORES[name].label, *_shown([validation[name], test.scores[name]])]
            for name in shown_scores(result, model.schema.y)
        ]
        blocks += ["", Table([_("Score"), _("Validation"), _("Test")], rows)]
    return blocks


def _shown(scores: list[float]) -> list[str]:
    """A score is undefined if, for example, the test has no row of the positive class."""
    return ["-" if np.isnan(x) else text for x, text in zip(scores, figures(scores), strict=True)]


def _about_the_test(model: FittedKNN, test: FinalTest) -> list[str]:
    sentences = [_test_rows(test)]
    if test.n_training_rows:
        sentences.append(
            ngettext(
                "The test is optimistic: {n:,} of its rows is also a training row.",
                "The test is optimistic: {n:,} of its rows are also training rows.",
                test.n_training_rows,
            )
        )
    elif model.dataset.as_trained:
        sentences.append(_("The scores are from before rows were added or removed."))
    else:
        sentences.append(_("They had no part in any choice, and the model does not hold them."))
    if _overlaps(model):
        sentences.append(_("The test is optimistic: it has groups or times that training has too."))
    if test.predictions is not None and test.predictions.weights is not None:
        sentences.append(_("Each counts by its weight."))
    if model.familiar:
        sentences.append(_("Each was predicted with the setting of its own situation."))
    return sentences


def _overlaps(model: FittedKNN) -> bool:
    return any(notice.kind in OVERLAPS for notice in model.notices)


def _test_rows(test: FinalTest) -> str:
    scheme = test.scheme
    if scheme is None:
        how = _("given apart")
    elif scheme.method == "forward":
        how = (
            _("the latest by {column}", column=scheme.column) if scheme.column else _("the latest")
        )
        if scheme.grouping == "groups":
            how = _("{part}, of groups that training lacks", part=how)
    else:
        how = scheme.described()
    return ngettext(
        "Test: {n:,} row ({how}), scored once.",
        "Test: {n:,} rows ({how}), scored once.",
        test.n_rows,
        how=how,
    )


def _own(model: FittedKNN, result: CVResult) -> Peer:
    scores = model.test.scores if model.test else None
    return Peer("knn", model.validation_scores, result.fold_scores, scores)


def _comparison(model: FittedKNN, result: CVResult) -> list[Block]:
    everyone, target = [_own(model, result), *model.peers], model.schema.y
    names = [_("kNN"), *(_(_NAMES[peer.name][target.has_classes]) for peer in model.peers)]
    scoring, *others = shown_scores(result, target)
    means = [one.validation[scoring] for one in everyone]
    spreads = [_deviation(one.fold_scores) for one in everyone]
    first = _shown([*means, *spreads])
    rows = [[_("Validation"), SCORES[scoring].label, *first[: len(means)]]]
    if result.has_spread:
        rows.append(["", _("SD between folds"), *first[len(means) :]])
    rows += [
        ["", SCORES[n].label, *_shown([one.validation[n] for one in everyone])] for n in others
    ]
    for name in (scoring, *others) if model.test else ():
        scores = _shown([one.test[name] for one in everyone if one.test])
        rows.append([_("Test") if name == scoring else "", SCORES[name].label, *scores])
    outcomes = [f"{_('Validation')}: {_outcome(names, means, scoring, spreads[0])}"]
    if model.test:
        scores_on_test = [one.test[scoring] for one in everyone if one.test]
        outcomes.append(f"{_('Test')}: {_outcome(names, scores_on_test, scoring)}")
    return [
        _("Compared on the same folds with scikit-learn's models, at their default settings:"),
        "",
        Table(["", _("Score"), *names], rows, left=2),
        "",
        *outcomes,
    ]


def _deviation(scores: np.ndarray) -> float:
    scores = scores[~np.isnan(scores)]
    return float(scores.std(ddof=1)) if len(scores) > 1 else np.nan


def _outcome(names: list[str], scores: list[float], scoring: str, spread: float = 0.0) -> str:
    """Say how kNN, which comes first, fares against the better of the others."""
    signed = np.array(scores) * SCORES[scoring].direction
    if np.isnan(signed).any():
        return _("{score} is undefined on these rows.", score=SCORES[scoring].label)
    rival = 1 + int(signed[1:].argmax())
    values = {"score": SCORES[scoring].label, "other": names[rival]}
    if len(set(figures([scores[0], scores[rival]]))) == 1:
        return _("kNN ties in {score} with the best other model ({other}).", **values)
    sentence = (
        _("kNN has a better {score} than the best other model ({other}).", **values)
        if signed[0] > signed[rival]
        else _("kNN has a worse {score} than the best other model ({other}).", **values)
    )
    if abs(signed[0] - signed[rival]) < spread:
        sentence += " " + _("The gap is less than kNN's SD between folds.")
    return sentence


def assessment_data(model: FittedKNN) -> dict[str, Any]:
    """Return the keys `test` and `comparison` of the JSON, each None if it was not asked for."""
    data: dict[str, Any] = {"test": None, "comparison": None}
    if (result := model.cv_result) and (test := model.test):
        matrix = (found := evaluate_test(model)) and found.confusion
        data["test"] = {
            "n_rows": test.n_rows,
            "split": _split_name(test),
            "n_set_aside": test.n_set_aside,
            "optimistic": bool(test.n_training_rows) or _overlaps(model),
            "score": test.scores[result.scoring],
            "scores": test.scores,
            "validation_scores": model.validation_scores,
            **({"confusion_matrix": matrix.to_dict()} if matrix else {}),
        }
    if result and model.peers:
        data["comparison"] = comparison_data(model, result)
    return data


def _split_name(test: FinalTest) -> str:
    if test.scheme is None:
        return "given"
    return "latest rows" if test.scheme.method == "forward" else str(test.scheme)


def comparison_data(model: FittedKNN, result: CVResult) -> list[dict[str, Any]]:
    """Return a flat record for kNN and for each peer, which any library can make a table of."""
    return [
        {
            "model": one.name,
            **{f"validation_{name}": score for name, score in one.validation.items()},
            f"std_validation_{result.scoring}": _deviation(one.fold_scores),
            **{f"test_{name}": score for name, score in (one.test or {}).items()},
        }
        for one in (_own(model, result), *model.peers)
    ]
