"""The map of a row's neighbours and the words of their adjustments, in a browser."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos import workflows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quietly")]
EXAMPLES = Path(__file__).parents[2] / "examples"
CENTRES = """marks => marks.map(mark => {
    const box = mark.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2, box.width];
})"""


@pytest.fixture(scope="module")
def model():
    sales = vecinos.read_table(EXAMPLES / "sales.csv")[:300].drop("beds", "baths")
    sales = sales.with_columns(address="<b>" + pl.col("address"))
    types = dict.fromkeys(["parcel_id", "address"], "identifier")
    model = vecinos.AutoKNNRegressor(same="city", column_types=types)
    return model.fit(sales.drop("price"), sales["price"])


@pytest.fixture
def houses(model, tmp_path):
    table = vecinos.read_table(EXAMPLES / "houses.csv")[:2]
    table[1, "lat"] = None
    table.write_csv(tmp_path / "houses.csv")
    vecinos.save(model, tmp_path / "m")
    return table


def opened(browse, folder, **options):
    workflows.comparables(folder / "m", folder / "houses.csv", folder / "p.html", top=4, **options)
    visit = browse(folder / "p.html")
    visit.page.click("#open-all")
    return visit


def test_the_map_is_to_scale(browse, model, houses, tmp_path):
    page, requests, complaints = opened(browse, tmp_path, keep=["sqft"])
    assert page.locator(".map").count() == 1  # The second house has no place.
    (*centre, width), _ = page.locator(".ring").evaluate_all(CENTRES)
    reach = float(page.locator(".scale").first.text_content().removesuffix(" km"))
    marks = np.array(page.locator(".marker circle").evaluate_all(CENTRES))[::-1, :2]
    east, south = ((marks - centre) * reach / (width / 2)).T
    voters, (lat, lon) = model.explain_table(houses[:1], top=4)[:4], houses["lat", "lon"].row(0)
    degree = 111.195
    np.testing.assert_allclose(-south, degree * (voters["lat"] - lat), atol=0.02)
    np.testing.assert_allclose(
        east, degree * np.cos(np.radians(lat)) * (voters["lon"] - lon), atol=0.02
    )
    shown = page.locator("tr", has=page.locator("> th", has_text="Distance (km)")).locator("td")
    assert shown.all_inner_texts()[1:5] == [f"{km:.2f}" for km in voters["distance_km"]]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert (len(requests), complaints) == (1, [])


@pytest.mark.parametrize("language", ["en", "es"])
def test_the_page_has_the_terminals_words(browse, houses, tmp_path, language):
    with vecinos.using_language(language):
        page = opened(browse, tmp_path, adjustments=True).page
        found = workflows.explain(tmp_path / "m", tmp_path / "houses.csv", top=4, adjustments=True)
        printed = re.findall(r"[+-][\d.,]+ (?:for|por) .*", "\n".join(map(str, found)))

    def without_padding(lines):  # The page keeps the file's decimals and its marks.
        lines = [line.replace(",", ".") for line in lines]
        return [re.sub(r"(\d\d[.,]\d+?)0+\b(?! (for|por))", r"\1", line) for line in lines]

    listed = page.locator(".reasons li").all_text_contents()
    assert len(listed) > 20 and without_padding(listed) == without_padding(printed)
    assert ", <b>" in page.locator(".reasons h4").first.inner_text()
    assert houses["address"][0] in page.locator(".result h2").first.inner_text()
