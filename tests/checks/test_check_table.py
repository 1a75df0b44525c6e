"""`check_table`, `vecinos check`, and one impossible value under `is_far`."""

from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import vecinos
from vecinos import VecinosError, check_table
from vecinos.data.checks.numbers import find_extremes


def places(findings, kind=None):
    return [(one.row, one.column) for one in findings if kind in (None, one.kind)]


def clusters(seed, rows=600, classes=3, spread=1.0):
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    return 20 + 6 * np.eye(4)[y] + spread * random.normal(size=(rows, 4)), y


def extremes_by_loop(cells):
    rows = sorted(np.flatnonzero(cells == cells), key=lambda r: abs(cells[r] - np.nanmedian(cells)))
    for first in range(len(rows) - 1 - len(rows) // 100, len(rows)):
        inner = cells[rows[:first]]
        margin = np.ptp(inner) * max(1, np.ptp(inner) / inner.std() / 8)
        out = [
            r for r in rows[first:] if not inner.min() - margin <= cells[r] <= inner.max() + margin
        ]
        if rows[first] in out:
            return out
    return []


def test_wild_cells_equal_a_loop():
    seen = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        cells = random.standard_t(random.choice([1, 3, 30]), random.integers(15, 500)) + 4
        cells[random.integers(len(cells), size=seed % 4)] *= random.choice([-100, 5, 100])
        cells[random.integers(len(cells), size=3)] = np.nan
        found = find_extremes(cells * 10.0 ** random.choice([-200, 0, 200]))
        assert (found.rows.tolist() if found else []) == extremes_by_loop(cells)
        seen += bool(found)
    assert 20 < seen < 55


@pytest.mark.parametrize("seed", range(8))
def test_a_cell_times_100_comes_first(seed, penguins):
    (X, y), random = penguins, np.random.default_rng(seed)
    X, column = X.clone(), X.columns[random.choice([1, 2, 3, 4, 6])]
    row = int(random.choice(X[column].is_not_null().arg_true().to_numpy()))
    X[row, column] *= 100
    assert places(check_table(X, y)) == [(row, column)]


def test_a_wild_target_is_found_unless_it_is_declared(penguins):
    X, y = penguins[0].drop("body_mass_g"), penguins[0]["body_mass_g"].clone()
    y[9] *= 100
    with pytest.warns(vecinos.VecinosWarning, match="left out 2 rows"):
        assert places(check_table(X, y), "wild_cell") == [(9, "body_mass_g")]
        declared = check_table(X, y, column_types={"body_mass_g": "numeric"})
    assert places(declared, "wild_cell") == []


@pytest.mark.parametrize("seed", range(6))
def test_labels_and_far_rows_equal_a_loop(seed):
    (X, y), random = clusters(seed, spread=1 + seed / 5), np.random.default_rng(seed)
    flipped = random.choice(len(y), 12, replace=False)
    y[flipped] = (y[flipped] + 1) % 3
    X[5, :3] = 34 + seed * 2, 34 + seed * 2, 12  # each cell is possible, and the row is not
    z = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    apart = np.linalg.norm(z[:, None] - z, axis=2) + np.diag(np.full(len(y), np.inf))
    nearest = y[np.argsort(apart, axis=1)]
    contradicted = [
        row
        for row, labels in enumerate(nearest)
        if np.bincount(labels[:10], labels[:10] != y[row]).max() >= 7
        and (labels[:40] == y[row]).sum() <= 2
    ]
    lonely = np.sort(apart, axis=1)[:, :3].mean(axis=1)
    far = np.flatnonzero(lonely > 2.5 * np.sort(lonely)[594]).tolist()

    findings = check_table(X, y, task="classification")
    assert sorted(row for row, _ in places(findings, "contradicted_label")) == contradicted
    assert [row for row, _ in places(findings, "far_row")] == far
    assert sum(one.row in flipped for one in findings[:8]) >= 6


def test_a_far_row_names_the_column_that_makes_it_so():
    random = np.random.default_rng(0)
    height = random.uniform(150, 200, 2000)
    table = {name: height * by + random.normal(size=2000) for name, by in (("a", 1), ("b", 2))}
    table["span"] = height + random.normal(size=2000)
    row = int(height.argmin())
    table["span"][row] = 195
    (finding,) = check_table(pl.DataFrame(table))
    assert (finding.kind, finding.row, finding.column) == ("far_row", row, "span")
    assert "this is 195 and the nearest rows have" in finding.detail


def test_a_number_that_the_neighbours_contradict():
    random = np.random.default_rng(0)
    X = random.uniform(size=(1000, 2))
    y = X @ [120, 80] + random.normal(size=1000)
    y[y.argmin()], row = 180, int(y.argmin())
    assert places(check_table(X, y)) == [(row, "y")]


def test_clean_tables_and_labels_that_are_noise_give_nothing(penguins):
    X, y = clusters(0)
    for table in (penguins, (X, np.random.default_rng(0).random(600) < 0.05), ([[1.5]],)):
        assert len(check_table(*table)) == 0
    assert len(check_table(X, y, task="classification")) == 0
    assert str(check_table(X)) == "Nothing to look at in 600 rows."
    assert check_table(X).to_frame().schema["row"] == pl.Int64


@pytest.fixture
def untidy():
    X, y = clusters(0, rows=200, classes=2, spread=2.5)
    table = pl.DataFrame(X.round(3), ["a", "b", "c", "=d"]).with_columns(
        id=np.arange(200), label=np.array(["no", "=yes"])[y], none=None, after=y * 2.5 + 1
    )
    table[[3, 4, 5], "c"] = -999
    table[20, "=d"] = 5000
    table[0, "label"] = None
    return pl.concat([table, table[10:12]])


def test_it_lists_what_training_gives_notices_of(untidy, frame):
    X, y = frame(untidy.drop("label").to_dict(as_series=False)), untidy["label"]
    with pytest.warns(vecinos.VecinosWarning) as said:
        findings = check_table(X, y)
    assert ["no value for the target" in str(one.message) for one in said] == [True]
    assert findings.to_frame().drop("detail").rows() == [
        ("wild_cell", 20, "=d"),
        ("leak", None, "after"),
        ("missing_code", None, "c"),
        ("empty_column", None, "none"),
        ("identifier", None, "id"),
        ("copy", 200, None),
        ("copy", 201, None),
    ]
    assert findings[2].detail == "-999 looks like a code for a blank, in 3 rows"
    assert findings[-1].detail == "it is a copy of row 11"


def test_the_command_counts_rows_from_one_and_keeps_text_as_text(cli, untidy):
    untidy.write_csv("t.csv", separator=";")
    listed = cli("check", "t.csv", "-t", "label", "--json", "-o", "f.xlsx").json["findings"]
    assert (listed[0]["row"], listed[-1]["detail"]) == (21, "it is a copy of row 12")
    sheet = openpyxl.load_workbook("f.xlsx").active
    assert list(sheet.values) == [tuple(listed[0]), *(tuple(one.values()) for one in listed)]
    assert (sheet["C2"].value, sheet["C2"].data_type) == ("=d", "s")
    assert "\nwild_cell;21;'=d;it is 5000" in cli("check", "t.csv", "-o", "-").out
    assert "wild_cell" not in cli("check", "t.csv", "--numeric", "=d").out


def test_a_long_list_is_cut_where_it_is_printed():
    X = clusters(0, rows=100)[0]
    findings = check_table(pl.DataFrame(np.vstack([X, X])).with_columns(**{"<b>\x1b": None}))
    assert len(findings) == 101 and "... and 90 more" in str(findings)
    assert "\x1b" not in str(findings) and "<b>" not in findings._repr_html_()


@pytest.mark.parametrize("name", ["f.csv", "f.xlsx", "f.parquet"])
def test_no_findings_still_make_a_file(cli, penguins_path, name):
    assert "Nothing to look at" in cli("check", penguins_path, "-o", name).out
    assert Path(name).stat().st_size


def test_mistakes(cli, penguins_path):
    assert "did you mean 'species'" in cli("check", penguins_path, "-t", "specie").err
    assert "only applies with a target" in cli("check", penguins_path, "--task", "regression").err
    assert "would overwrite" in cli("check", penguins_path, "-o", penguins_path).err
    with pytest.raises(VecinosError, match="inconsistent numbers"):
        check_table([[1.5], [2.5]], [1.5, 2, 3])


@pytest.mark.parametrize(
    "options", [{"metric": "gower"}, {"scale": "rank"}, {"scale": "blend"}, {"metric": "manhattan"}]
)
def test_is_far_sees_one_impossible_value_among_many_columns(options):
    random = np.random.default_rng(0)
    X, queries = np.split(random.uniform(20, 70, size=(700, 150)), [500])
    model = vecinos.NearestNeighbors(**options).fit(X)
    assert model.is_far(queries).mean() < 0.05
    queries[np.arange(200), random.integers(150, size=200)] = np.tile([125, -35], 100)
    assert model.is_far(queries).all()


def test_is_far_allows_a_new_record_in_a_column_of_nearly_all_zeros():
    X = np.random.default_rng(0).uniform(size=(1000, 150))
    X[:, 0] = np.arange(1000) == 0
    X[:, 0] *= 0.5
    query = X[1:2].copy()
    query[0, 0] = 1.5
    assert not vecinos.NearestNeighbors(metric="gower").fit(X).is_far(query).any()


@pytest.mark.parametrize(
    ("name", "values"), [("rating", range(1, 6)), ("y", [0.0, 10.0, 20.0]), ("class", range(15))]
)
def test_check_asks_for_the_task_where_train_does(cli, name, values):
    table = pl.DataFrame({"x": np.arange(60) / 2, name: np.resize(values, 60)})
    table.write_csv("t.csv")
    asked = cli("check", "t.csv", "-t", name).err
    assert "pass --task classification or --task regression" in asked
    assert asked == cli("train", "t.csv", "-t", name).err
    with pytest.raises(VecinosError, match="task='classification' or task='regression'"):
        check_table(table[["x"]], table[name])
    for task in ("classification", "regression"):
        assert cli("check", "t.csv", "-t", name, "--task", task).status == 0
