"""The page of predictions in headless Chromium."""

import datetime as dt
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vecinos
from vecinos import workflows
from vecinos.language import using_language
from vecinos.model.fitted import FittedKNN
from vecinos.report import write_predictions

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quietly")]
ATTACK = "</script><img src=x onerror=console.log(1)><!--"
HOUSES = """\
house_id,town,sqft,sold,share,asked,visit
H-10,Ávila,900,2024-12-02,9%,"$1,200",02/01/2025
H-9,avilés,10000,2025-04-01,80%,$95,13/12/2024
H-2,Zamora,,2024-08-15,10%,,
H-1,Nowhere,1500,2025-01-20,,$300,01/11/2024
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """An Auto model of sales in the same town and earlier, and four houses."""
    folder, random = tmp_path_factory.mktemp("houses"), np.random.default_rng(0)
    sqft, days = random.integers(800, 11000, 150), random.integers(0, 500, 150).tolist()
    sales = {
        "house_id": [f"S-{n}" for n in range(150)],
        "town": random.choice(["Ávila", "avilés", "Zamora"], 150),
        "sqft": sqft,
        "sold": [dt.date(2023, 1, 1) + dt.timedelta(day) for day in days],
        "share": [f"{n}%" for n in random.integers(2, 99, 150)],
        "price": sqft * 100 + random.integers(0, 9000, 150),
    }
    pl.DataFrame(sales).write_csv(folder / "sales.csv")
    (folder / "houses.csv").write_text(HOUSES, encoding="utf-8")
    columns, model = workflows.Columns(same=["town"], earlier="sold"), folder / "model"
    with warnings.catch_warnings(action="ignore", category=vecinos.VecinosWarning):
        workflows.train(folder / "sales.csv", "price", model, columns=columns, auto=True)
        for language in ("en", "es"):
            with using_language(language):
                workflows.comparables(
                    model, folder / "houses.csv", folder / f"{language}.html", top=3
                )
    return folder


@pytest.fixture
def watched(browse):
    """Opens pages, none of which may complain or ask for anything but itself."""
    visits = []

    def visit(path):
        visits.append(browse(path))
        return visits[-1].page

    yield visit
    for page, requests, complaints in visits:
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert complaints == []
        page.close()


@pytest.fixture
def page(watched, files):
    return watched(files / "en.html")


@pytest.fixture
def written(watched, tmp_path):
    def write(model, X, **options):
        write_predictions(model, tmp_path / "page.html", X, **options)
        return watched(tmp_path / "page.html")

    return write


def heading(page, name):
    return page.locator("#rows > thead").get_by_role("button", name=name, exact=True)


def column(page, name):
    at = page.locator("#rows > thead button").all_text_contents().index(name)
    return page.locator(f".row > :nth-child({at + 1})").all_text_contents()


def opened(page, position=0):
    """The grid of a row: each line's name, and the first text of each of its cells."""
    page.locator(".row button").nth(position).click()
    lines = page.locator(".grid tbody tr:not(.group)").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.firstChild?.textContent ?? ''))"
    )
    return {name: cells for name, *cells in lines}


def numbers(texts):
    return np.array([float(text.replace(",", "").rstrip("%")) for text in texts if text])


@pytest.mark.parametrize("language", ["en", "es"])
def test_columns_sort_by_their_values_with_blanks_last(watched, files, language):
    page = watched(files / f"{language}.html")
    orders = {
        "house_id": ("1 2 9 10", "10 9 2 1"),
        "town": ("10 9 1 2", "2 1 9 10"),
        "sqft": ("10 1 9 2", "9 1 10 2"),
        "sold": ("2 10 1 9", "9 1 10 2"),
        "share": ("10 2 9 1", "9 2 10 1"),
        "asked": ("9 1 10 2", "10 1 9 2"),
        "visit": ("1 9 10 2", "10 9 1 2"),
    }
    for name, both in orders.items():
        for order, direction in zip(both, ["ascending", "descending"], strict=True):
            heading(page, name).click()
            assert column(page, "house_id") == [f"H-{n}" for n in order.split()], name
            assert page.locator("[aria-sort]").get_attribute("aria-sort") == direction


def test_cells_stay_as_typed_and_our_numbers_take_the_pages_language(watched, files, page):
    spanish = watched(files / "es.html")
    for name, typed in {
        "sqft": "900",
        "share": "9%",
        "sold": "2024-12-02",
        "asked": "$1,200",
    }.items():
        assert column(page, name)[0] == column(spanish, name)[0] == typed
    assert column(spanish, "Predicción")[0] == column(page, "Prediction")[0].replace(",", ".")


def test_a_frames_numbers_get_no_thousands_mark_and_its_times_keep_their_zone(written):
    times = pd.date_range("2024-12-31 23:30", periods=20, freq="10D", tz="Europe/Madrid")
    X = pd.DataFrame({"built": [19_990, *range(1990, 2009)], "seen": times})
    page = written(vecinos.KNNRegressor(1).fit(X, range(20)), X.assign(contact=600_123_456)[1:])
    assert (column(page, "built")[0], column(page, "contact")[0]) == ("1990", "600123456")
    assert opened(page)["seen"] == ["2025-01-10 23:30 +01:00"] * 2


def test_a_frames_text_gives_the_predictions_their_currency(written):
    X, y = [[at] for at in range(40)], [f"£{1_000_000 + 1000 * at:,}" for at in range(40)]
    grid = opened(written(vecinos.KNNRegressor(2).fit(X, y), [[7.4]]))
    assert grid["Target"] == ["£1,007,500", "£1,007,000", "£1,008,000"]


def test_a_search_ignores_case_and_accents_and_needs_every_word(page):
    found = {"AVIL": "10 9", "ávilés": "9", "avil 900": "10", "10000": "9", "2024-08-15": "2"}
    for query, houses in found.items():
        page.get_by_label("Search").fill(query)
        assert column(page, "house_id") == [f"H-{n}" for n in houses.split()], query
    page.get_by_label("Search").fill("Madrid")
    assert page.get_by_role("status").inner_text() == "No row matches the search."


def test_a_click_anywhere_opens_a_row_which_stays_open_when_sorted(page):
    page.get_by_text("H-9").click()
    heading(page, "house_id").click()
    assert page.locator(".row:has(+ .opened) td").first.inner_text() == "H-9"
    assert page.inner_text(".detail h2 small") == "H-9"
    page.locator(".row").get_by_text("H-9").click()
    assert page.locator(".opened").count() == 0


def test_the_keyboard_searches_sorts_and_opens(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", *"avil", *["Tab"] * 4, "Enter")
    assert column(page, "house_id") == ["H-9", "H-10"]
    press("Space")
    assert column(page, "house_id") == ["H-10", "H-9"]
    press(*["Tab"] * (page.locator("#rows > thead button").count() - 1), "Enter")
    assert page.inner_text(".detail h2 small") == "H-10"
    assert page.locator(":focus").get_attribute("aria-expanded") == "true"
    press("Space")
    assert page.locator(".opened").count() == 0


def test_an_open_row_has_the_numbers_of_the_table_of_comparables(page, files):
    model = vecinos.load(files / "model")
    houses = vecinos.read_table(files / "houses.csv", like=model)
    lines = model.explain_table(houses, top=3, coverage=0.9).filter(query=0)
    grid, listed = opened(page), lines.drop_nulls("rank")
    assert numbers(grid["price"]) == pytest.approx([lines["prediction"][0], *lines["price"]], abs=1)
    assert numbers(grid["Row"][1:]).tolist() == (listed["neighbor"] + 1).to_list()
    assert numbers(grid["Weight"]) == pytest.approx(100 * lines["weight"].to_numpy(), abs=0.051)
    assert numbers(grid["Adjustment"]) == pytest.approx(lines["adjustment"].to_numpy(), abs=1)
    adjusted = (lines["price"] + lines["adjustment"]).to_numpy()
    assert numbers(grid["Adjusted value"]) == pytest.approx(adjusted, abs=1)
    total, *parts = numbers(grid["Contribution"])
    assert sum(parts) == pytest.approx(total, abs=3)
    assert page.locator(".grid thead small").all_inner_texts() == [*listed["neighbor_house_id"]]
    assert f"with {listed['weight'].sum():.1%} of the weight" in page.inner_text(".share-shown")
    interval = f"90% interval: from {lines['lower'][0]:,.0f} to {lines['upper'][0]:,.0f}"
    assert interval in page.inner_text(".result")


def test_a_row_with_no_eligible_neighbour_says_so(page):
    assert (column(page, "Prediction")[3], column(page, "Note")[3]) == ("", "No neighbours")
    assert column(page, "town")[3] == "Nowhere"
    assert opened(page, 3) == {}
    assert page.inner_text(".detail").startswith("No known row has the same 'town'.")


def test_each_row_without_neighbours_has_its_own_reason(written):
    X = pl.DataFrame({"town": ["a", "a", "b", "b"], "year": [1, 2, 5, 6], "x": [1.0, 2, 3, 4]})
    model = vecinos.KNNRegressor(1, same="town", earlier="year").fit(X, [1, 2, 3, 4])
    page = written(model, pl.DataFrame({"town": [None, "a", "b"], "year": [9, 0, 3], "x": 1.0}))
    page.get_by_role("button", name="Open these rows").click()
    assert [text.partition(". ")[0] for text in page.locator(".warning").all_inner_texts()] == [
        "Its neighbours are chosen by 'town', which it leaves blank",
        "No known row has an earlier 'year'",
        "No known row has the same 'town' and an earlier 'year'",
    ]


def test_a_far_row_names_its_cause_and_its_blank(written):
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), ["a", "b", "c"])
    rows = pl.DataFrame({"a": [0.0, 6, 0], "b": [1e6, 0, 0], "c": [None, 0.0, 0]})
    page = written(vecinos.KNNRegressor(3).fit(X, X["a"]), rows)
    assert column(page, "Note") == ["Unusual\nIncomplete", "Unusual", ""]
    page.get_by_role("button", name="Open these rows").click()
    far, blank, less_far = page.locator(".warning").all_inner_texts()
    assert far.endswith("most in 'b'.") and less_far.endswith("most in 'a'.")
    assert "no value for 'c'" in blank


def test_a_class_that_is_not_the_likeliest_is_explained(written):
    model = vecinos.KNNClassifierCV([5], cv=2, threshold=0.15).fit(
        np.arange(40.0)[:, None], np.arange(40) % 20 == 9
    )
    page = written(model, [[9], [20]])
    assert (column(page, "Prediction"), column(page, "Note")) == (
        ["True", "False"],
        ["By cut-off", ""],
    )
    assert "predicts True when its probability is 0.15 or more" in page.inner_text("header")
    opened(page)
    assert "whenever its probability is 15.0% or more" in page.inner_text(".warning")


def test_differences_are_marked_and_the_widest_stands_out(written):
    X = pl.DataFrame({"a": [0.0, 0, 9, 10], "b": [1.5, 0, 9, 10], "c": ["x", "y", "x", "y"]})
    model = vecinos.KNNRegressor(2, aggregate="median").fit(X, [1, 2, 3, 4])
    page = written(model, pl.DataFrame({"a": [0.0], "b": [1.0], "c": ["x"]}))
    assert "Contribution" not in opened(page)
    assert page.locator(".grid .differs small").all_inner_texts() == ["+0.5", "-1.0", "≠"]
    assert page.locator(".grid .widest small").all_inner_texts() == ["+0.5", "≠"]
    assert page.inner_text(".share-shown") == "Every neighbour is shown, the heaviest first."


@pytest.mark.parametrize(("last", "is_explained"), [([-0.1, -0.1], True), ([0.3, -0.1], False)])
def test_negative_weights_are_explained_where_one_is_shown(
    written, monkeypatch, last, is_explained
):
    found, weights = FittedKNN.voters, np.array([0.6 - sum(last), 0.4, *last])
    monkeypatch.setattr(FittedKNN, "voters", lambda *given: replace(found(*given), weights=weights))
    page = written(vecinos.KNNRegressor(4).fit([[1], [2], [4], [5]], [1, 2, 3, 4]), [[0]], top=2)
    assert opened(page)["Weight"][-1] == f"{sum(last):.1%}"
    assert ("a negative weight" in page.inner_text(".share-shown")) == is_explained


def test_a_mistyped_row_rounds_no_other_rows_numbers_away(written):
    model = vecinos.KNNRegressor(2, scale=None).fit([[1], [2], [4], [5]], [1, 2, 3, 4])
    page = written(model, [[1.00123456789], [1e9]])
    grid = opened(page)
    assert (grid["Distance"], grid["x0"][0]) == (["", "0.001", "0.999"], "1.0012")


def test_a_capped_target_is_shown_as_typed_and_as_counted(written):
    targets = [100_000 if at == 7 else 100 + at for at in range(40)]
    model = vecinos.KNNRegressor(2).fit([[at] for at in range(40)], targets)
    page = written(model, [[7.2]])
    grid = opened(page)
    assert numbers(grid["Target"][1:]).tolist() == [100_000, 108]
    assert numbers(grid["Counted as"][1:]).tolist() == [107, 108]


def test_a_phone_shows_each_rows_note(watched, files):
    page = watched(files / "es.html")
    page.set_viewport_size({"width": 375, "height": 800})
    assert column(page, "Nota")[2:] == ["Incompleta", "Sin vecinos"]
    box = page.locator(".note").last.bounding_box()
    assert box["x"] + box["width"] <= 375


def test_the_introduction_says_who_may_be_a_neighbour(page):
    assert "Only rows with the same 'town' and an earlier 'sold'" in page.inner_text("header")


def test_of_many_classes_the_likeliest_are_shown_and_the_rest_summed(written):
    X = np.arange(120.0)[:, None]
    model = vecinos.KNNClassifier(20).fit(X, np.arange(120) % 12)
    page = written(model, [[50.2], [np.nan]], coverage=0.5)
    assert column(page, "Prediction") == [str(one) for one in model.predict([[50.2], [np.nan]])]
    opened(page)
    assert page.locator(".bars dt").last.inner_text() == "Other classes"
    assert page.locator(".bars .share").all_inner_texts() == ["10.0%"] * 8 + ["20.0%"]
    assert "Not ruled out, at 50% coverage" in page.inner_text(".result")
    assert column(page, "Note") == ["", "Blank"]


def test_cells_names_and_classes_appear_as_typed(written):
    texts, label = [ATTACK, "{label} $& &amp;"] * 10, f"class {ATTACK}"
    X = pd.DataFrame({ATTACK: texts, "x": range(20)}, index=[f"{n}{ATTACK}" for n in range(20)])
    y = pd.Series([label, "other"] * 10, name=f"</title>{ATTACK}")
    page = written(vecinos.KNNClassifier(3).fit(X, y), X.assign(extra=ATTACK))
    assert page.title() == page.inner_text("h1") == f"Predictions of </title>{ATTACK}"
    assert column(page, ATTACK) == texts and column(page, "extra") == [ATTACK] * 20
    assert column(page, "Row")[0] == f"0{ATTACK}"
    grid = opened(page)
    assert grid[ATTACK][:2] == [ATTACK] * 2 and grid[y.name][:2] == [label] * 2
    assert page.locator(".bars dt").first.text_content() == label
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2


def test_the_policy_runs_no_script_but_the_pages_own(browse, files, tmp_path):
    text = (files / "en.html").read_text(encoding="utf-8")
    added = text.replace("</body>", "<script>document.title = 'ran'</script></body>")
    (tmp_path / "added.html").write_text(added, encoding="utf-8")
    page, _, complaints = browse(tmp_path / "added.html")
    assert page.title() == "Predictions of price" and page.locator(".row").count() == 4
    assert "Content Security Policy" in complaints[0]
    assert "content=\"default-src 'none';" in text


def test_rows_come_a_page_at_a_time_but_all_are_printed(written):
    X = np.random.default_rng(0).normal(size=(120, 40))
    page = written(vecinos.KNNRegressor(12).fit(X, X[:, 0]), X)
    for _ in range(3):
        page.get_by_role("button", name="Next rows").click(force=True)
    assert page.get_by_role("status").inner_text() == "Rows 101 to 120 of 120"
    assert column(page, "Row")[0] == "100"
    page.get_by_role("button", name="Open these rows").click()
    assert page.locator(".grid").count() == 20
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#paper > table").first.locator(".line").count() == 120
    assert page.locator("#paper .detail").count() == 20
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert (page.locator(".row").count(), page.locator(".line").count()) == (20, 0)


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_and_an_open_row_fit_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    opened(page)
    page.locator("#scroller").evaluate("scroller => scroller.scrollLeft = 1000")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    box = page.locator(".detail").bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= width
