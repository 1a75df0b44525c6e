"""Results in a made-up language, of a table with no Latin letter: any that is left is unmarked."""

import datetime as dt
import html
import re

import numpy as np
import openpyxl
import polars as pl
import pytest
from language.catalogue import marked

import vecinos
from vecinos import locales

# Symbols, the command's own options, a model's id, and the names of files in these tests.
KEPT = re.compile(
    r"\b(\w\.(csv|html|xlsx|vecinos)|k|p|x\d[\d.]*|AUC|RMSE|R²|NaN|\d+e[-+]\d+|m[0-9a-f]{10})\b"
    r"|--[a-z-]+( [a-z_]+)?"
)


def without_letters(text):
    """Each letter becomes a Greek one, but for those of the placeholders."""
    return re.sub(
        r"({.*?})|[A-Za-z]", lambda found: found[1] or chr(ord(found[0]) % 32 + ord("ΰ")), text
    )


class MadeUp(locales.Translations):
    """A string that is missing from the catalogue stays in English, as in a real language."""

    def __init__(self):
        self.known = marked()

    def pgettext(self, context, message):
        return without_letters(message) if self.known.get(message, context or None) else message

    def ngettext(self, singular, plural, n):
        return self.pgettext("", singular)


@pytest.fixture(scope="module")
def made_up():
    return locales.Language("xx", MadeUp(), ",", ".", " %")


@pytest.fixture
def run(cli, made_up, monkeypatch):
    """Runs a command, and fails on any English word in what it prints or writes."""
    monkeypatch.setattr(locales, "default", "xx")
    monkeypatch.setattr(locales, "load", lambda name: made_up if name == "xx" else locales.ENGLISH)
    table().write_csv("t.csv")
    new = table().head(4).with_columns(цвет=pl.Series(["новый", "синий", None, "синий"]))
    new.with_columns(pl.col("рост") * pl.Series([1, 500, 1, 1])).write_csv("n.csv")

    def checked(command):
        arguments = command.split()
        done = cli(*arguments)
        assert done.status == 0, done.err
        written = [text_of(name) for name in arguments if name.endswith((".html", ".xlsx"))]
        text = "\n".join([done.out, done.err, *written])
        assert re.search("[β-ω]", text)
        assert [
            line for line in text.splitlines() if re.search("[A-Za-z]", KEPT.sub("", line))
        ] == []
        return text

    return checked


def text_of(name):
    if name.endswith(".xlsx"):
        book = openpyxl.load_workbook(name, data_only=True)
        cells = [cell for sheet in book for row in sheet.values for cell in row]
        return "\n".join([*book.sheetnames, *(cell for cell in cells if isinstance(cell, str))])
    with open(name, encoding="utf-8") as page:  # noqa: PTH123
        shown = re.sub(r"<(style|script|pre)\b.*?</\1>", "", page.read(), flags=re.S)
    return html.unescape(re.sub(r"<[^>]*>", "\n", shown))


def table():
    """With an identifier, copies, blanks, a code for them, a wild cell, and a rare class."""
    random, n = np.random.default_rng(0), 150
    height, width = random.normal(50, 5, (2, n)).round(2)
    price = (3 * height + random.normal(0, 4, n)).round(1)
    rows = pl.DataFrame(
        {
            "имя": [f"дом {at}" for at in range(n)],
            "рост": np.where(np.arange(n) == 7, 9e6, height),
            "ширина": np.where(np.arange(n) % 20 == 3, -999, width),
            "цвет": random.choice(["синий", "белый", "серый", None], n).tolist(),
            "метка": random.choice(["есть", None], n).tolist(),
            "пусто": pl.Series([None] * n, dtype=pl.String),
            "день": [dt.date(2024, 1, 1) + dt.timedelta(at) for at in range(n)],
            "цена": [None, *price[1:].tolist()],
            "редко": np.where(price > np.quantile(price, 0.9), "да", "нет"),
            "сорт": np.array(["низ", "центр", "верх"])[np.digitize(price, [140, 160])],
        }
    )
    return pl.concat([rows, rows[20:40]])


@pytest.mark.parametrize(
    "options",
    [
        "-t редко --drop цена,сорт -k 3,15 --folds 3 --repeats 2 --importance",
        "-t сорт -k 3,9 --folds 3 --metric manhattan,gower --scale none,rank --weights rank",
        "-t цена -k 3,9 --time день --column-weight рост=2 --select one_se",
        "-t цена --drop редко,сорт --auto",
    ],
)
@pytest.mark.slow
def test_a_model_its_report_and_its_explanations(run, options):
    run(f"train t.csv {options} -o m.vecinos --report r.html")
    run("info m.vecinos")
    run("evaluate m.vecinos t.csv")
    run("explain m.vecinos n.csv --row 1-2 --top 2")
    run("explain m.vecinos n.csv --row all --top 2 --coverage 0.8 -o e.xlsx")
    run("predict m.vecinos n.csv --flag-far --coverage 0.8 -o p.xlsx --report p.html")


@pytest.mark.parametrize(
    "command",
    [
        "train t.csv -t сорт -k 3 --loo",
        "train t.csv -t цена -k 3,5 --folds 2 --repeats 1 --p 1,3 --test 0.2 --compare",
        "train t.csv -t сорт -k 3 --bootstrap 2 --metric minkowski --p 1.5",
        "train t.csv -t сорт -k 3 --holdout 0.255 --class-weight balanced",
        "train t.csv -t цена -k 3 --folds 3 --group сорт --same редко --earlier день",
        "train t.csv -t цена -k 3 --folds 3 --features рост,ширина --metric cosine",
        "check t.csv -t сорт -o c.xlsx",
        "check t.csv -t цена",
        "impute t.csv -o i.xlsx",
        "neighbors t.csv -k 2 -o s.xlsx",
    ],
)
def test_the_other_results(run, command):
    run(command)


def test_an_unmarked_word_is_caught(run, monkeypatch):
    monkeypatch.setattr(vecinos.text.findings, "_detail", lambda _: "a copy")
    with pytest.raises(AssertionError, match="a copy"):
        run("check t.csv")
