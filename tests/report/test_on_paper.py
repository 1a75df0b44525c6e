"""Both pages as each browser prints them: every column is there, and no text is under 7 points."""

import re
import warnings

import numpy as np
import polars as pl
import pytest
from browsers import Printed

import vecinos
from vecinos import workflows
from vecinos.report import write_report

pytestmark = pytest.mark.slow
CLASSES = [f"{kind}-leaf-spot-of-kind-{at}" for at, kind in enumerate(["brown", "frog-eye"] * 10)]
HEADINGS = [
    "Number of full bathrooms",
    "Total living area above ground",
    "Number_of_half_bathrooms_in_the_basement",
    "Distance to the nearest railway station",
    "Superficie construida con elementos comunes",
    "W" * 45,
    *(f"Homeowners association fee in month {month}" for month in range(1, 13)),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("paper")


@pytest.fixture(scope="module")
def classifier(folder):
    """A model of 19 classes and 35 columns, whose report is in the folder in both languages."""
    random, y = np.random.default_rng(0), np.arange(950) % 19
    numbers = random.normal(size=(950, 35)) + random.normal(size=(19, 35))[y] / 2
    X = pl.DataFrame(numbers, [f"measure_{at}_" for at in range(35)])
    model = vecinos.KNNClassifierCV([5, 15], cv=2, threshold=None).fit(X, np.array(CLASSES)[y])
    for language in ("en", "es"):
        with vecinos.using_language(language):
            write_report(model, folder / f"report-{language}.html")
    return model


@pytest.fixture(scope="module")
def houses(folder):
    """Sales whose cells all differ, with the page of the first 30 in the folder."""
    amounts = np.random.default_rng(0).permutation(80 * 19).reshape(19, 80) * 1009 + 1_000_000
    cells = {
        name: [f"${amount:,}" for amount in column]
        for name, column in zip([*HEADINGS, "price"], amounts, strict=True)
    }
    table = pl.DataFrame({"house_id": [f"H-{at}" for at in range(80)], **cells})
    table.write_csv(data := folder / "sales.csv")
    with warnings.catch_warnings(action="ignore", category=vecinos.VecinosWarning):
        workflows.train(data, "price", folder / "model", n_neighbors=[12], cv=2)
        for language in ("en", "es"):
            with vecinos.using_language(language):
                page = folder / f"houses-{language}.html"
                workflows.comparables(folder / "model", data, page, rows=range(1, 31))
    return table


def printed(browser, folder):
    (folder / "printed.pdf").write_bytes(browser.pdf())
    found = Printed.of(folder / "printed.pdf")
    assert found.smallest_font >= 7 and found.overflow < -20
    return found


@pytest.mark.parametrize("language", ["en", "es"])
def test_a_report_of_19_classes(browser, folder, classifier, language):
    browser.open(folder / f"report-{language}.html")
    headings = browser.run("() => [...document.querySelectorAll('h2, h3')].map(h => h.textContent)")
    paper = printed(browser, folder)
    assert not [sheet[-1] for sheet in paper.sheets if sheet[-1] in headings]
    assert all(f"measure_{at}_" in paper.letters for at in range(35))  # from the folded table
    assert not re.search("Showall|Mostrar", paper.letters)

    # Joined again, the parts of the confusion table have each class's counts for all 19 columns.
    matrix, lines = classifier.evaluate_held_out().confusion, [x for s in paper.sheets for x in s]
    for at, counts in enumerate(matrix.counts.tolist()):
        name = re.escape(f"({at + 1}) {matrix.labels[at]}").replace("\\-", "-\\s?")
        parts = re.findall(rf"{name}((?:\s\d+)+)\n", "\n".join([*lines, ""]))
        assert list(map(int, "".join(parts).split())) == counts
    for statistics in matrix.by_class().values():
        shown = f"{statistics['balanced_accuracy']:.4f}"
        assert shown.replace(".", "," if language == "es" else ".") in paper.letters


@pytest.mark.parametrize("language", ["en", "es"])
def test_a_page_with_long_headings(browser, folder, houses, language):
    browser.open(folder / f"houses-{language}.html")
    neighbours = browser.run(
        """() => {
          document.querySelector(".row button").click();
          return [...document.querySelectorAll(".grid thead small")].map((one) => one.textContent);
        }"""
    )
    paper = printed(browser, folder)
    words = {word for sheet in paper.sheets for line in sheet for word in line.split()}
    shown = pl.concat([houses[:30], houses.filter(pl.col("house_id").is_in(neighbours))])
    assert len(neighbours) == 10 and len(shown) == 40
    for column in shown:
        assert column.name.replace(" ", "") in paper.letters
        assert set(column) <= words


def test_a_phone_keeps_the_names_of_a_wide_matrix_in_view(browse, folder, classifier):
    page = browse(folder / "report-en.html").page
    page.set_viewport_size({"width": 375, "height": 800})
    for scrolled, names in [("#confusion > div", "svg.names"), ("#scores table", "td")]:
        box = page.locator(scrolled).first
        assert box.evaluate("box => { box.scrollLeft = 70; return box.scrollLeft }") == 70
        assert box.locator(names).first.bounding_box()["x"] >= 0
