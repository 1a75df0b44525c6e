import pytest

import vecinos


@pytest.fixture(scope="session")
def tuned(penguins):
    return vecinos.KNNClassifierCV([1, 5, 15, 50], cv=4, n_repeats=2).fit(*penguins)


@pytest.fixture(scope="session")
def sexes(penguins):
    table = penguins[0].drop_nulls()
    return table["bill_depth_mm", "body_mass_g"], table["sex"]


@pytest.fixture(scope="session")
def row_weights(penguins):
    table = penguins[0].drop_nulls()
    return table.drop("body_mass_g"), table["body_mass_g"]


@pytest.fixture
def legend():
    """A plot's legend, a line an entry."""
    return lambda ax: [" ".join(text.get_text().split()) for text in ax.get_legend().get_texts()]


@pytest.fixture
def note():
    """The words under a plot's title."""
    return lambda ax: ax.child_axes[0].get_xlabel().replace("\n", " ")
