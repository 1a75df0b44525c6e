"""Files whose first row is data, and headers that only look like it."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from vecinos import KNNClassifier, VecinosError, VecinosWarning, read_table

pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")
CASES = Path(__file__).parent / "cases"
RNG = np.random.default_rng(0)


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def numbers(width, low, high):
    return RNG.integers(low, high, (40, width)).tolist()


def words(*choices):
    return [[RNG.choice(levels.split()) for levels in choices] for _ in range(40)]


MEASURES = (RNG.normal(size=(40, 3)) * [1, 5, 30] + [5, 60, 10]).round(2).tolist()
DATA = {
    "measures": MEASURES,
    "sorted by class": [[*row, "ab"[at > 30]] for at, row in enumerate(MEASURES)],
    "one class so far": [[*row, "rock"] for row in MEASURES],
    "named rows": [[f"beast{'x' * at}", *row] for at, row in enumerate(MEASURES)],
    "numbered rows": [[at + 1, *row] for at, row in enumerate(MEASURES)],
    "dated rows": [[f"2024-03-{at % 28 + 1:02}", *row] for at, row in enumerate(MEASURES)],
    "a blank in the first row": [[5.5, "?", 9.25], *MEASURES],
    "words that recur": words("sunny rain", "hot mild cool", "yes no"),
    "words and numbers that recur": words("low high", "2 4 more", "acc unacc"),
}


@pytest.mark.parametrize("separator", [",", ";", " ", "\t"])
@pytest.mark.parametrize("kind", DATA)
def test_a_first_row_that_is_plainly_data_is_kept(read, kind, separator):
    rows = DATA[kind]
    names = [f"column_{n + 1}" for n in range(len(rows[0]))]
    with pytest.warns(VecinosWarning, match="line 1 is read as data.*header=True") as notices:
        table = read(lines(rows, separator), column_types={"2": "identifier"})
    assert len(notices) == 1
    assert_frame_equal(table, read(lines([names, *rows]), column_types={"2": "identifier"}))


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ([2019, 2020, 2021], numbers(3, 1000, 3000)),
        ([2020, 1990, 2005], numbers(3, 1000, 3000)),
        ([0, 1, 2], numbers(3, 0, 5)),
        ([400, 402, 404], numbers(3, 0, 5)),
        (["country", 2019], [[f"c{at}", 2000 + at] for at in range(40)]),
        (["who", "Netflix", "HBO"], [[f"p{at}", "Netflix", "HBO" * (at % 2)] for at in range(40)]),
        (["day", 3, 1], [[f"2024-03-{at + 1:02}", at % 5, at % 3] for at in range(20)]),
        (["outlook", "play"], words("sunny rain", "yes no")),
    ],
)
def test_these_stay_headers_in_silence(read, header, rows):
    assert read(lines([header, *rows])).columns == list(map(str, header))


@pytest.mark.parametrize("header", [[400, 450, 500], [410.5, 433.1, 470.2, 502.9, 561.4, 588.0]])
def test_wavelengths_among_counts_of_their_size_stay_a_header_with_a_notice(read, header):
    text = lines([header, *numbers(len(header), 300, 700)])
    with pytest.warns(VecinosWarning, match="taken for the column names.*header=False"):
        assert read(text).columns == list(map(str, header))
    assert read(text, header=False).height == 41


def test_a_stray_word_in_a_first_row_of_data_gets_a_notice(read):
    with pytest.warns(VecinosWarning, match="taken for the column names.*header=False"):
        read(lines([[4, "seven", 1, 8], *numbers(4, 0, 9)]))


def test_a_cell_that_an_option_or_the_model_names_makes_a_header(read):
    text = lines([[50, 10, 25], *numbers(3, 0, 99)])
    assert read(text, columns=["25"]).columns == ["25"]
    assert read(text, column_types={"10": "nominal"}).height == 40
    model = KNNClassifier(1).fit(read(text, header=True), [0, 1] * 20)
    assert read(text, like=model).columns == ["50", "10", "25"]


def test_a_models_names_count_even_where_they_could_be_positions(read, fitted):
    model = fitted(**{"3": [1, 5], "1": [2, 7]})
    assert read(lines([[3, 1, 2], *numbers(3, 0, 5)]), like=model).columns == ["3", "1", "2"]


def test_a_name_beats_a_position(read):
    assert read("a,last,1\n7,8,9\n", columns=["1", "2", "last"]).to_dicts() == [{"1": 9, "last": 8}]
    assert read("a,b,c\n7,8,9\n", columns=["last", "1"]).row(0) == (9, 7)
    with pytest.raises(VecinosError, match="has no column '4'"):
        read("a,b,c\n7,8,9\n", columns=["4"])


def test_a_sheet_with_no_header(workbook):
    with pytest.warns(VecinosWarning, match="row 1 is read as data"):
        assert read_table(workbook(data=MEASURES)).rows() == list(map(tuple, MEASURES))


@pytest.mark.parametrize("name", ["no_header.csv", "no_header_ints.csv"])
def test_training_and_prediction_keep_every_row(cli, name):
    task = ["--task", "classification", "-k", "1", "--folds", "2", "--json"]
    run = cli("train", CASES / name, "-t", "last", "-o", "m", *task)
    assert run.json["n_rows"] == 40
    assert "read as data" in run.err
    assert len(cli("predict", "m", CASES / name, "--json").json) == 40
    assert cli("evaluate", "m", CASES / name, "-t", "last", "--json").json["n_rows"] == 40


def test_a_later_file_may_lack_a_target_that_came_first(cli, saved):
    rows = [[1 + (a > 5), a, b, c] for a, b, c in sorted(MEASURES)]
    data = saved(lines(rows), "wine.data")
    run = cli("train", data, "-t", "1", "--drop", "last", "-k", "1", "-o", "m", "--json")
    assert (run.json["n_rows"], list(run.json["columns"])) == (40, ["column_2", "column_3"])
    for part in (slice(None), slice(1, None), slice(1, 3)):
        (found,) = cli("predict", "m", saved(lines([rows[-1][part]])), "--json").json
        assert (found["column_2"], found["prediction"]) == (rows[-1][1], 2)
    assert "where the training file had 4" in cli("predict", "m", saved("1,2,3,4,5\n")).err
    assert (
        cli("predict", "m", saved("column_3,column_2\n60,9\n"), "--json").json[0]["prediction"] == 2
    )


def test_a_blank_cell_in_a_later_row_moves_no_column(saved, read):
    table = read(lines(MEASURES), header=False)
    model = KNNClassifier(1).fit(table, pl.Series([0, 1] * 20))
    assert read("5.5,,\n", like=model).row(0) == (5.5, None, None)
    assert read(",60,3\n", like=model).row(0) == (None, 60, 3)


@pytest.mark.parametrize("header", ["", "1,2\n", "first,second\n"])
def test_a_folds_file_with_or_without_names(cli, saved, header):
    folds = saved(header + lines([[at % 3 + 1, at // 2 % 3 + 1] for at in range(40)]), "folds.csv")
    run = cli("train", CASES / "tiny.arff", "-t", "band", "--folds-file", folds)
    assert "6 folds as given" in run.out
