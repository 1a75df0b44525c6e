import polars as pl
import pytest
from polars.testing import assert_frame_equal

from vecinos import read_table

pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")


@pytest.mark.slow
def test_benchmark_tables_equal_polars_reading(shared):
    names = pl.read_csv(shared / "tables/index.csv")["name"]
    assert len(names) == 20
    for path in (shared / f"tables/{name}.csv" for name in names):
        expected = pl.read_csv(path, infer_schema_length=None)
        expected = expected.with_columns(pl.col(pl.String).str.strip_chars())
        assert_frame_equal(read_table(path), expected, check_dtypes=False, check_exact=True)


@pytest.mark.parametrize("name", ["dp_entr_NUM", "dp_entr"])
def test_chapter_r_file_equals_its_csv(shared, name):
    from_r = read_table(shared / f"chapter/{name}.rda").drop("unnamed_1", strict=False)
    assert_frame_equal(from_r, read_table(shared / f"chapter/{name}.csv"))
