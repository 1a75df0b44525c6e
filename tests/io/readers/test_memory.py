"""An open file does not hold the text of cells that it has already typed."""

import gc
import weakref

from vecinos.io.readers import open_table


def test_the_cells_are_let_go_once_they_are_typed(tmp_path, monkeypatch):
    (tmp_path / "table.csv").write_text("a;b\n" + "1,5;x\n2,5;y\n" * 20)
    with open_table(tmp_path / "table.csv") as source:
        chunks = [source.grid.whole()]
        cells = weakref.ref(chunks[0].cells)
        monkeypatch.setattr(source.grid, "whole", chunks.pop)
        gc.disable()
        try:
            assert source.read()["a"].sum() == 80
            assert cells() is None
        finally:
            gc.enable()
        assert source.decimal == source.file_format.decimal == ","
