"""`vecinos info`"""

from typing import Annotated, Any

import typer

from vecinos.cli.options import AsJson, is_folder
from vecinos.cli.results import training_result
from vecinos.cli.terminal import print_json
from vecinos.display import Block, Table, Text


def info(
    model_path: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="A file or folder that train -o wrote.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a model's settings or, with no model, everything that can be tuned."""
    text, result = _choices() if model_path is None else _model(model_path)
    if as_json:
        print_json(result)
    else:
        print(text)


def _model(path: str) -> tuple[Text, dict[str, Any]]:
    from vecinos.estimators.description import column_table
    from vecinos.modelfile import load

    if is_folder(path):
        from vecinos.dask.folder import load_outline

        model = load_outline(path)
    else:
        model = load(path)
    core = model._fitted
    result = {
        "estimator": type(model).__name__,
        "target": model.target_name_,
        "n_rows": model.n_samples_fit_,
        "columns": model.column_types_,
        "settings": vars(core.setting),
        **(
            {"classes": model.classes_, "positive": model.positive_}
            if hasattr(model, "classes_")
            else {}
        ),
        **(training_result(model) if hasattr(model, "cv_results_") else {}),
    }
    summary = model.summary().blocks if hasattr(model, "summary") else [repr(model)]
    return Text([*summary, "", column_table(core)]), result


def _choices() -> tuple[Text, dict[str, Any]]:
    from vecinos.distances.catalogue import METRICS
    from vecinos.distances.scaling import SCALINGS
    from vecinos.stats.scores import CLASS_SCORES, SCORES
    from vecinos.voting.weights import WEIGHTINGS

    choices = {
        "k": {"1, 2, 3...": "the number of neighbours"},
        "metric": {name: metric.meaning for name, metric in METRICS.items()},
        "scale": {name or "none": f"numbers {scaler.meaning}" for name, scaler in SCALINGS.items()},
        "weights": {name: weighting.meaning for name, weighting in WEIGHTINGS.items()},
        "scoring": {
            name: f"{'classification' if name in CLASS_SCORES else 'regression'}; "
            f"{'higher' if score.direction > 0 else 'lower'} is better"
            for name, score in SCORES.items()
        },
    }
    blocks: list[Block] = [
        "k-nearest neighbours does classification, with class probabilities, and regression.",
        "train tunes k, and any list given to --metric, --scale or --weights, by --scoring.",
    ]
    for name, meanings in choices.items():
        blocks += [
            "",
            "-k" if name == "k" else f"--{name}",
            Table(None, list(meanings.items()), left=2),
        ]
    return Text(blocks), choices
