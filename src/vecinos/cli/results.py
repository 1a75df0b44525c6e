"""What is printed about a model that has scored itself."""

from typing import Any

from vecinos.display import Text


def training_text(model: Any) -> str:
    held_out = model.evaluate_held_out()
    heading = f"Held-out predictions, each of {held_out.n_rows:,} rows counted once:"
    return Text([*model.summary().blocks, "", heading, "", *held_out.blocks()])


def training_result(model: Any) -> dict[str, Any]:
    results, held_out = model.cv_results_, model.evaluate_held_out()
    is_auto = hasattr(model, "validation_")
    learned = (
        {"column_weights": model.column_weights_, "adjusted": model.adjusted_} if is_auto else {}
    )
    is_classifier = hasattr(model, "classes_")
    classes = (
        {"classes": model.classes_, "positive": model.positive_, "threshold": model.threshold_}
        if is_classifier
        else {}
    )
    return {
        "task": "classification" if is_classifier else "regression",
        "target": model.target_name_,
        "n_rows": model.n_samples_fit_,
        "columns": model.column_types_,
        **classes,
        **learned,
        "resampling": (model.validation_ if is_auto else model.tuning_).folds.description,
        "time_check": model.time_check_ and vars(model.time_check_),
        "n_rows_scored": held_out.n_rows,
        "scoring": model.scoring_,
        "best_params": model.best_params_,
        "best_score": model.best_score_,
        "held_out": held_out.to_dict(),
        "results": [
            dict(zip(results, line, strict=True)) for line in zip(*results.values(), strict=True)
        ],
    }
