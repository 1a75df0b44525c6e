import numpy as np
import pytest

import vecinos
from vecinos import plots


def bars(ax):
    names = [text.get_text() for text in ax.get_yticklabels()]
    return list(zip(names, [bar.get_width() for bar in ax.patches], strict=True))


def test_weights_come_heaviest_first_and_ignored_columns_are_counted(penguins, note):
    weights = {"sex": 3, "island": 0.5, "year": 0, "body_mass_g": 0, "bill_depth_mm": 2}
    ax = plots.column_weights(vecinos.KNNClassifier(column_weights=weights).fit(*penguins))
    assert bars(ax) == [
        ("sex", 3),
        ("bill_depth_mm", 2),
        ("bill_length_mm", 1),
        ("flipper_length_mm", 1),
        ("island", 0.5),
    ]
    assert note(ax) == "5 columns; 2 more ignored"


def test_a_constraint_is_not_counted_as_ignored(note, penguins):
    model = vecinos.KNNClassifier(same="island").fit(*penguins)
    assert note(plots.column_weights(model)) == "6 columns"


def test_of_many_columns_the_top_are_drawn(note):
    X = np.random.default_rng(0).normal(size=(20, 130))
    model = vecinos.KNNRegressor(column_weights=np.arange(1, 131)).fit(X, X[:, 0])
    ax = plots.column_weights(model, most=2)
    assert bars(ax) == [("x129", 130), ("x128", 129)]
    assert note(ax) == "The top 2 of 130 columns"
    with pytest.raises(vecinos.VecinosError, match="at least 1"):
        plots.column_weights(model, most=0)


def test_importance_is_drawn_from_a_result_or_a_model(tuned):
    ranked = vecinos.column_importance(tuned)
    expected = list(ranked.to_dict().items())
    assert bars(plots.importance(ranked)) == bars(plots.importance(tuned)) == expected
