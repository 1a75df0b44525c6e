import gzip
import io
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from vecinos import VecinosError, read_table
from vecinos.io.readers import open_table

pytestmark = pytest.mark.filterwarnings("ignore::vecinos.VecinosWarning")

# Only the last row tells how each column is to be read.
LATE = (
    "amount;code;day;town;region;count\n"
    + "12.500;28001;01/02/2024;LUGO;NA;1\n" * 120
    + "1.000;28001;01/02/2024;Lugo;NA;1\n" * 130
    + "0,5;08001;01/13/2024;Vigo;EU;2,5\n"
)


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx"])
def test_batches_add_up_to_the_whole(saved, tmp_path, small_batches, kind):
    path = saved(LATE)
    whole = read_table(path)
    assert whole.row(0)[:2] == (12500, "28001")
    text = pl.read_csv(path, separator=";", infer_schema=False)
    if kind != "csv":
        path = tmp_path / f"table.{kind}"
        (text.write_parquet if kind == "parquet" else text.write_excel)(path)
    with open_table(path) as source:
        batches = list(source.batches(source.names))
    assert len(batches) > 2
    assert_frame_equal(pl.concat(batch.typed for batch in batches), whole)
    assert_frame_equal(pl.concat(batch.cells for batch in batches), text)
    heights = [batch.cells.height for batch in batches]
    assert [batch.first_row for batch in batches] == [sum(heights[:n]) for n in range(len(heights))]


@pytest.mark.parametrize(
    ("last", "message"),
    [('x,"1,234"', r"line 303: column 'b' holds '1,234'"), ("x", "line 303: too few")],
)
def test_late_fault_names_its_line(saved, small_batches, last, message):
    path = saved("a,b\n" + 'x,1\n"two\nlines",2\n' * 100 + f"\n{last}\n")
    with open_table(path) as source, pytest.raises(VecinosError, match=message):
        list(source.batches(["b"]))


def test_total_row_is_found_across_batches(saved, small_batches):
    path = saved("a,b\n" + "x,2\n" * 300 + "Total,600\n")
    with open_table(path) as source, pytest.raises(VecinosError, match=r"line 302.*totals"):
        next(source.batches(["b"]))


@pytest.mark.parametrize("kind", ["csv", "gzip", "parquet"])
def test_standard_input(monkeypatch, kind):
    table, packed = pl.DataFrame({"a": [1.5], "b": ["ñ"]}), io.BytesIO()
    table.write_parquet(packed)
    text = "a;b\n1,5;ñ\n".encode("cp1252")
    data = {"csv": text, "gzip": gzip.compress(text), "parquet": packed.getvalue()}[kind]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    with open_table("-") as source:
        assert_frame_equal(source.read(), table)
        assert_frame_equal(next(source.batches(["a", "b"])).typed, table)
