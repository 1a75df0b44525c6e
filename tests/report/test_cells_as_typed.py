"""Seeded tables of every kind of cell: a page shows each as it was typed, and finds it so."""

import csv
import datetime as dt
import random
import warnings
from functools import cache

import openpyxl
import pytest

import vecinos
from vecinos import workflows

pytestmark = pytest.mark.slow
N_KNOWN, N_ROWS = 60, 6
MARKUP = ["<b>bold</b>", "</script><img src=x>", "a &amp; {b} $&", "two\nlines", "👩‍🔬 lab"]
MESES = ["ene", "feb", "mar", "abr", "may", "jun", "jul", "ago", "sep", "oct", "nov", "dic"]


def abroad(text):
    return text.translate(str.maketrans(".,", ",."))


def day(draw):
    return dt.datetime(2023, 1, 1) + dt.timedelta(draw.randrange(700), 60 * draw.randrange(1440))


# Each makes one cell of a CSV file.
IN_TEXT = {
    "dollars": lambda draw: f"${draw.randrange(500, 9_000_000):,}",
    "pounds": lambda draw: draw.choice(["£{:,.2f}", "(£{:,.2f})"]).format(draw.uniform(1, 9000)),
    "euros": lambda draw: abroad(f"{draw.uniform(1, 9000):,.2f} €"),
    "area": lambda draw: f"{draw.randrange(40, 300)} m²",
    "share": lambda draw: f"{draw.uniform(2, 99):.1f}%",
    "padded": lambda draw: f"{draw.randrange(100) / 4:.2f}",
    "contact": lambda draw: str(600_000_000 + 1111 * draw.randrange(20)),
    "built": lambda draw: str(19_990 if draw.random() < 0.03 else draw.randrange(1950, 2020)),
    "rooms": lambda draw: draw.choice(["1", "2", "3", "4"] * 4 + ["5+"]),
    "beds": lambda draw: draw.choice([*"123456", "Studio"]),
    "flight": lambda draw: f"{draw.randrange(1, 12)}h {draw.randrange(60)}m",
    "garage": lambda draw: draw.choice(["VERDADERO", "FALSO"]),
    "sold": lambda draw: f"{day(draw):%d/%m/%Y}",
    "listed": lambda draw: f"{day(draw):%b %d, %Y}",
    "month": lambda draw: f"{draw.choice(MESES)}-{draw.choice([22, 23, 24])}",
    "zoned": lambda draw: f"{day(draw):%Y-%m-%dT%H:%M:%S}-05:00",
    "opens": lambda draw: f"{day(draw):%H:%M}",
    "<i>label</i>": lambda draw: draw.choice(MARKUP),
    "price": lambda draw: f"£{draw.randrange(100, 9000) * 1000:,}",
}
# Each has a cell's value, its format, and how a spreadsheet shows it in English and in Spanish.
IN_A_SHEET = {
    "euros": (
        lambda draw: draw.randrange(100, 900_000) / 100,
        '#,##0.00\\ "€"',
        lambda x: (f"{x:,.2f} €", abroad(f"{x:,.2f} €")),
    ),
    "share": (
        lambda draw: draw.randrange(2, 99) / 100,
        "0%",
        lambda x: (f"{x:.0%}",) * 2,
    ),
    "plain": (
        lambda draw: draw.randrange(10**5, 10**6) + 0.5,
        "General",
        lambda x: (str(x), abroad(str(x))),
    ),
    "garage": (
        lambda draw: draw.random() < 0.5,
        "General",
        lambda x: ("TRUE", "VERDADERO") if x else ("FALSE", "FALSO"),
    ),
    "sold": (
        lambda draw: day(draw).date(),
        "mm-dd-yy",  # openpyxl's name for the date that follows the reader's locale
        lambda x: (f"{x.month}/{x.day}/{x.year}", f"{x:%d/%m/%Y}"),
    ),
    "seen": (day, "dd/mm/yyyy hh:mm", lambda x: (f"{x:%d/%m/%Y %H:%M}",) * 2),
    "opens": (lambda draw: day(draw).time(), "hh:mm", lambda x: (f"{x:%H:%M}",) * 2),
    "<i>label</i>": (lambda draw: draw.choice(MARKUP), "General", lambda x: (x, x)),
    "price": (
        lambda draw: draw.randrange(100, 900) * 1000,
        "[$£-809]#,##0",
        lambda x: (f"£{x:,}", abroad(f"£{x:,}")),
    ),
}


def write_text(path, n_rows, draw):
    rows = [{name: make(draw) for name, make in IN_TEXT.items()} for _ in range(n_rows)]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([IN_TEXT, *(row.values() for row in rows)])
    return {"en": rows, "es": rows}


def write_sheet(path, n_rows, draw):
    book, shown = openpyxl.Workbook(), {"en": [], "es": []}
    book.active.append(list(IN_A_SHEET))
    for row in range(2, n_rows + 2):
        cells = {}
        for column, (name, (make, code, show)) in enumerate(IN_A_SHEET.items(), 1):
            book.active.cell(row, column, value := make(draw)).number_format = code
            cells[name] = show(value)
        for at, rows in enumerate(shown.values()):
            rows.append({name: both[at] for name, both in cells.items()})
    book.save(path)
    return shown


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    @cache
    def write(extension, seed):
        """Return a folder with a page in each language, and the cells of both tables."""
        folder, draw = tmp_path_factory.mktemp("cells"), random.Random(seed)
        writer = write_text if extension == "csv" else write_sheet
        known, new = (folder / f"{name}.{extension}" for name in ("known", "new"))
        cells = writer(known, N_KNOWN, draw), writer(new, N_ROWS, draw)
        with warnings.catch_warnings(action="ignore", category=vecinos.VecinosWarning):
            workflows.train(known, "price", folder / "model", cv=2)
            for language in ("en", "es"):
                with vecinos.using_language(language):
                    workflows.comparables(folder / "model", new, folder / f"{language}.html", top=5)
        return folder, *cells

    return write


READ = """() => {
  const texts = (selector, within = document) =>
    [...within.querySelectorAll(selector)].map((one) => one.textContent);
  const search = document.getElementById("search");
  const found = (text) => {
    search.value = text.replaceAll("\\n", " ");
    search.dispatchEvent(new Event("input"));
    return texts(".row > th");
  };
  const names = texts("#rows > thead th");
  const rows = [...document.querySelectorAll(".row")].map((row) => texts("th, td", row));
  const finds = rows.map((cells) => cells.map(found));
  found("");
  document.getElementById("open-all").click();
  const grids = [...document.querySelectorAll(".grid")].map((grid) =>
    [...grid.querySelectorAll(":scope tbody tr:not(.group)")].map((line) =>
      [...line.cells].map((cell) => cell.firstChild?.textContent ?? ""),
    ),
  );
  return { names, rows, finds, grids, markup: texts("main b, main i, img").length };
}"""


@pytest.mark.parametrize("language", ["en", "es"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_every_cell_is_shown_and_found_as_typed(browser, pages, extension, seed, language):
    folder, known, new = pages(extension, seed)
    browser.open(folder / f"{language}.html")
    page = browser.run(READ)
    assert page["markup"] == 0 and len(page["grids"]) == N_ROWS
    for at, typed in enumerate(new[language]):
        shown = dict(zip(page["names"], page["rows"][at], strict=True))
        assert {name: shown[name] for name in typed} == typed
        assert all(str(at + 1) in rows for rows in page["finds"][at])
        assert page["finds"][at][page["names"].index("euros")] == [str(at + 1)]
        assert shown[page["names"][1]].startswith("£")
        (_, _, *numbers), *lines = page["grids"][at]
        grid = {name: cells for name, *cells in lines if name in typed}
        assert grid.keys() == typed.keys()
        for place, number in enumerate(filter(None, numbers), 1):
            neighbour = {name: cells[place] for name, cells in grid.items()}
            assert neighbour == known[language][int(number) - 1]


def test_a_sheet_is_searched_as_a_spanish_spreadsheet_shows_it(browser, pages):
    folder, _, new = pages("xlsx", 0)
    browser.open(folder / "en.html")
    search = """(text) => {
      const box = document.getElementById("search");
      box.value = text;
      box.dispatchEvent(new Event("input"));
      return [...document.querySelectorAll(".row > th")].map((one) => one.textContent);
    }"""
    for at, row in enumerate(new["es"], 1):
        # Up to the 12th, the day and the month could be read in the other order.
        date = row["sold"] if int(row["sold"][:2]) > 12 else ""
        assert browser.run(search, f"{row['euros']} {row['garage']} {date}") == [str(at)]
        assert browser.run(search, row["euros"].replace(".", "")) == [str(at)]
