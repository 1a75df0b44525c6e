"""Redraw the three figures of chapter 26 of "Fundamentos de ciencia de datos con R".

    python examples/chapter_figures.py DATA_DIR OUT_DIR

DATA_DIR holds dp_entr_NUM.rda from the R package CDR, or that table as dp_entr_NUM.csv, and caret's
folds.csv. docs/chapter.md says how to get both.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import vecinos
from vecinos import plots

TARGET = "CLS_PRO_pro13"
KS = [*range(1, 11), 15, 20, 30, 50, 75, 100]


def read_folds(path: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return caret's (train, test) rows, from a table with a column of fold numbers per repeat."""
    repeats = vecinos.read_table(path).to_numpy().T
    held_out = [repeat == fold for repeat in repeats for fold in np.unique(repeat)]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]


def draw(data: Path, out: Path) -> None:
    csv = data / "dp_entr_NUM.csv"
    table = vecinos.read_table(csv if csv.exists() else csv.with_suffix(".rda"))
    X, y = table.drop(TARGET), table[TARGET]
    # The chapter's text says to standardise, but its code does not. Its figures follow the code.
    as_printed = vecinos.KNNClassifierCV(
        KS, scale=None, cv=read_folds(data / "folds.csv"), positive="S"
    ).fit(X, y)
    # Without scaling, income would outweigh age, and the neighbourhoods would be thin stripes.
    standardised = vecinos.KNNClassifier(as_printed.n_neighbors_).fit(X, y)
    figures: dict[str, Any] = {
        "neighbourhoods": plots.neighbourhoods(
            standardised, ["edad", "ingresos_ano"], point=(45, 120_000), ks=(3, 10)
        ),
        "tuning_curve": plots.tuning_curve(as_printed),
        "resamples": plots.resamples(as_printed),
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, ax in figures.items():
        ax.figure.savefig(out / f"{name}.png")
    print(f"k = {as_printed.n_neighbors_}, ROC AUC {as_printed.best_score_:.7f}; figures in {out}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Redraw the chapter's three figures.")
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("out", type=Path, metavar="OUT_DIR")
    try:
        draw(**vars(parser.parse_args()))
    except vecinos.VecinosError as error:
        parser.error(str(error))
