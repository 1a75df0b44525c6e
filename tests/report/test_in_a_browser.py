"""The report in headless Chromium."""

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.report import write_report

SCRIPT, FORMULA, IMAGE = "<script>", "$a_$", "<img src=a.png>"
LONG = "Categoría de clientes con antigüedad máxima en la región del Ñuble"
COMMAND = f"vecinos train data.csv --target '{SCRIPT}'"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def visit(browse, tmp_path_factory):
    numbers = np.random.default_rng(0).normal(size=(120, 4))
    X = pl.DataFrame(numbers, [SCRIPT, FORMULA, IMAGE, LONG.replace(" ", "_")])
    y = pl.Series(f"</title>{SCRIPT}", [SCRIPT, FORMULA, "_猫", LONG])[numbers.argmax(axis=1)]
    model = vecinos.KNNClassifierCV([3, 9], cv=3, column_weights=[3, 2, 1, 1]).fit(X, y)
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(model, path, importance=vecinos.column_importance(model), command=COMMAND)
    return browse(path)


def test_it_asks_for_nothing_but_itself(visit):
    assert [url for url in visit.requests if not url.startswith("data:")] == [visit.page.url]
    assert visit.complaints == []
    assert visit.page.locator("script, img, iframe").count() == 0
    policy = visit.page.locator("meta[http-equiv=Content-Security-Policy]")
    assert policy.get_attribute("content").startswith("default-src 'none';")


def test_names_appear_as_typed_in_the_page(visit):
    page = visit.page
    assert page.title() == page.inner_text("h1")
    assert page.title().endswith(f"of </title>{SCRIPT}")
    assert {SCRIPT, FORMULA, IMAGE} <= set(page.locator("#columns td").all_inner_texts())
    assert {SCRIPT, FORMULA, "_猫", LONG} <= set(page.locator("#scores td").all_inner_texts())
    assert page.inner_text("#repeat pre") == COMMAND


@pytest.mark.parametrize(
    ("plot", "names"),
    [
        ("confusion", [SCRIPT, FORMULA, "_猫"]),
        ("roc_curve", [SCRIPT, FORMULA, "_猫"]),
        ("neighbourhoods", [SCRIPT, FORMULA, "_猫"]),
        ("column_weights", [SCRIPT, FORMULA, IMAGE]),
        ("importance", [SCRIPT, FORMULA, IMAGE]),
    ],
)
def test_names_appear_as_typed_in_the_plots(visit, plot, names):
    texts = visit.page.locator(f"#{plot} svg text").all_text_contents()
    assert set(names) <= {text.split(" (")[0] for text in texts}


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_fits_the_screen_and_its_plots_stay_legible(visit, width):
    visit.page.set_viewport_size({"width": width, "height": 800})
    assert visit.page.evaluate("document.documentElement.scrollWidth") <= width
    sizes = visit.page.locator("svg text").evaluate_all(
        """texts => texts.map(text => parseFloat(getComputedStyle(text).fontSize)
            * text.ownerSVGElement.getScreenCTM().a)"""
    )
    assert min(sizes) >= 7.5
