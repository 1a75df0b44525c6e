import polars as pl
import pytest
import xlsxwriter

from vecinos import KNNClassifier, KNNRegressor, read_table


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    """Text as a table."""
    return lambda content, **options: read_table(saved(content), **options)


@pytest.fixture
def column(read):
    """The typed column of some cells, from a file that has a second column."""

    def typed(*cells, name="x", separator=";", **options):
        rows = [f"{name}{separator}other", *(f'"{cell}"{separator}a' for cell in cells)]
        return read("\n".join(rows), **options)[name]

    return typed


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        path = tmp_path / "book.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for at, row in enumerate(rows):
                    for place, cell in enumerate(row):
                        if isinstance(cell, str) and cell.startswith("#"):
                            sheet.write_formula(at, place, "=1/0", None, cell)
                        else:
                            sheet.write(at, place, cell)
        return path

    return save


@pytest.fixture
def fitted():
    """A model of some columns. The one called `y` is its target."""

    def fit(regression=False, **columns):
        table = pl.DataFrame(columns)
        target = table["y"] if "y" in columns else pl.Series("y", ["p", "q"] * 9)[: table.height]
        model = (KNNRegressor if regression else KNNClassifier)(n_neighbors=1)
        return model.fit(table.drop("y", strict=False), target)

    return fit


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("vecinos.io.readers.formats.delimited.BLOCK_SIZE", 200)
    monkeypatch.setattr("vecinos.io.readers.grid.BATCH_CELLS", 1)
