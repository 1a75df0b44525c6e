"""A tuning run in words and tables, as caret prints one."""

from vecinos.display import Block, Table, figure
from vecinos.errors import counted
from vecinos.estimators.evaluation import Evaluation
from vecinos.stats.scores import SCORES
from vecinos.tuning.results import Tuning

_PARAMETERS = {"metric": "Distance", "scale": "Scale", "weights": "Weights"}


def shown_scores(tuning: Tuning, classes: int) -> list[str]:
    usual = ["rmse", "r2", "mae"]
    if classes:
        usual = ["roc_auc", *["sensitivity", "specificity"] * (classes == 2), "accuracy", "kappa"]
    return list(dict.fromkeys([tuning.scoring, *usual]))


def varied_parameters(tuning: Tuning) -> list[str]:
    candidates = tuning.table.candidates
    return [name for name in _PARAMETERS if len({getattr(c, name) for c in candidates}) > 1]


def score_table(tuning: Tuning, classes: int) -> Table:
    """A line for each candidate. The score that chooses comes first, with its spread."""
    table, varied, names = tuning.table, varied_parameters(tuning), shown_scores(tuning, classes)
    header = [*(_PARAMETERS[name] for name in varied), "k", *(SCORES[name].label for name in names)]
    columns = [[figure(v, 7 if n == "roc_auc" else 4) for v in table.mean(n)] for n in names]
    if table.scores[tuning.scoring].shape[1] > 1:
        header.insert(len(varied) + 2, "SD")
        columns.insert(1, [figure(value) for value in table.deviation(tuning.scoring)])
    rows = [
        [*(getattr(candidate, name) or "none" for name in varied), candidate.n_neighbors, *figures]
        for candidate, *figures in zip(table.candidates, *columns, strict=True)
    ]
    return Table(header, rows, left=len(varied), marked=tuning.chosen)


def choice(tuning: Tuning) -> str:
    score, chosen = SCORES[tuning.scoring], tuning.table.candidates[tuning.chosen]
    settings = [f"k = {chosen.n_neighbors}"]
    settings += [
        f"{name} = {getattr(chosen, name) or 'none'}" for name in varied_parameters(tuning)
    ]
    best = f"the {'largest' if score.direction > 0 else 'smallest'} {score.label}"
    if tuning.select == "one_se":
        best = f"the largest k within one standard error of {best}"
    if tuning.among_good_votes:
        best += " among those within 10% of the best Brier score"
    value = figure(tuning.table.mean(tuning.scoring)[tuning.chosen], 7)
    return f"Chosen: {', '.join(settings)}, for {best} ({value})."


def describe_tuning(tuning: Tuning, classes: int) -> list[Block]:
    folds = tuning.folds
    resampling = f"Resampling: {folds.description}; scaling is learned within each fold."
    blocks: list[Block] = [resampling]
    if tuning.rows_scored < folds.rows:
        blocks.append(
            f"Scores come from a seeded sample of {counted(tuning.rows_scored, 'held-out row')}."
        )
    blocks += ["", score_table(tuning, classes), "", choice(tuning)]
    return blocks + ([f"{tuning.time_check}."] if tuning.time_check else [])


def describe_decision(plain: Evaluation, decided: Evaluation, rule: str) -> list[Block]:
    """Both results, when the prediction is not the plain majority."""
    assert plain.confusion and decided.confusion
    two = len(plain.confusion.labels) == 2
    names = [*["sensitivity", "specificity"] * two, "balanced_accuracy", "accuracy"]
    rows = [
        [SCORES[name].label, figure(plain.scores[name]), figure(decided.scores[name])]
        for name in names
    ]
    if not two:
        before, after = plain.confusion.by_class(), decided.confusion.by_class()
        rows += [
            [
                f"Sensitivity for {label}",
                figure(found["sensitivity"]),
                figure(after[label]["sensitivity"]),
            ]
            for label, found in before.items()
            if found["sensitivity"] < 0.5
        ]
    return [
        f"The table above is by majority vote. The model predicts {rule}.",
        "",
        Table(["Held-out rows", "Majority", "This model"], rows),
    ]
