import csv
import io

import numpy as np
import pytest

from vecinos import VecinosError, VecinosWarning, read_table
from vecinos.io.readers import open_table

pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("x\n1\n2\n", {"x": [1, 2]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("x\n1\n2,25\n3\n", {"x": [1, 2.25, 3]}),
        ('note\n"a, b"\nc; d\ne\n', {"note": ["a, b", "c; d", "e"]}),
        ("full name\nAna Gil\nLuis Paz\n", {"full name": ["Ana Gil", "Luis Paz"]}),
        ("a,b\n1,x", {"a": [1], "b": ["x"]}),
        ("a,b,c\n,,1", {"a": [None], "b": [None], "c": [1]}),
        ("2019,2020\n1,2\n3,4\n", {"2019": [1, 3], "2020": [2, 4]}),
        ("0,1\n5,6\n", {"0": [5], "1": [6]}),
        ("a,,c\n1,2,3\n4,5,6\n", {"a": [1, 4], "unnamed_1": [2, 5], "c": [3, 6]}),
        ("a,,c\nu,v,w\nx,y,z\n", {"a": ["u", "x"], "unnamed_1": ["v", "y"], "c": ["w", "z"]}),
        ("a,b\nu,v\nx,y\n", {"a": ["u", "x"], "b": ["v", "y"]}),
        ("Max,max\n1,2\n", {"Max": [1], "max": [2]}),
        ('a,b\n"x, ""y""\r\nz",1\n', {"a": ['x, "y"\nz'], "b": [1]}),
        ('a,b\ntv 32",1\ntv 40",2\n', {"a": ['tv 32"', 'tv 40"'], "b": [1, 2]}),
        ("a,b\nx;y;z,1\nu;v;w,2\n", {"a": ["x;y;z", "u;v;w"], "b": [1, 2]}),
        ("peso, kg;b\n1,5;2\n3,5;4\n", {"peso, kg": [1.5, 3.5], "b": [2, 4]}),
        ("a,b\nNet,1\nGross,5\nTotal,4\n", {"a": ["Net", "Gross", "Total"], "b": [1, 5, 4]}),
        ("a,b\nx,1\ny,2\nTotal war,4\n", {"a": ["x", "y", "Total war"], "b": [1, 2, 4]}),
        ("a,b\nTotal,1\nPart,2\nTotal,3\n", {"a": ["Total", "Part", "Total"], "b": [1, 2, 3]}),
    ],
)
def test_ordinary_files_are_read_in_silence(read, text, table):
    assert read(text).to_dict(as_series=False) == table


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Sales\ntown,2019,2020\nLugo,1,2\nVigo,3,4\n", ["town", "2019", "2020"]),
        ("Sales,\na,b\n1,2\n3,4\n", ["a", "b"]),
        ("Sales\na,b\nu,v\n", ["a", "b"]),
        ("Sales\n\nx\n1\n2\n", ["x"]),
        ("Sales\n,a,b\n0,1,2\n1,3,4\n", ["unnamed_1", "a", "b"]),
    ],
)
def test_title_is_skipped_with_a_notice(read, text, names):
    with pytest.warns(VecinosWarning, match=r"skipped 1 row above, from 'Sales'"):
        assert read(text).columns == names


@pytest.mark.parametrize("rows", [2, 47, 48, 49, 50, 51])  # so that a block ends near the note
def test_a_closing_note_is_skipped_with_a_notice(saved, small_batches, rows):
    path = saved("a;b\n" + "1;2\n" * rows + ";\nFuente: INE;\nDatos provisionales;\n")
    with pytest.warns(VecinosWarning, match="skipped 2 rows of notes .* from 'Fuente: INE'"):
        assert read_table(path).rows() == [(1, 2)] * rows
    with pytest.warns(VecinosWarning, match="Fuente"), open_table(path) as source:
        assert [row for b in source.batches() for row in b.typed.rows()] == [(1, 2)] * rows


def test_a_total_above_a_skipped_note_is_refused(read):
    with (
        pytest.warns(VecinosWarning, match="Fuente"),
        pytest.raises(VecinosError, match=r"line 4: .*row of totals"),
    ):
        read("a;b\nx;1,5\ny;2\nTOTAL:;3,5\nFuente: INE;\n")


def test_skip_rows_names_the_header(read):
    assert read("by,Ana\non,Monday\nx,y\n1,2\n", skip_rows=2).to_dicts() == [{"x": 1, "y": 2}]
    assert read("Sales,\nu,v\nx,y\n", skip_rows=0).height == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: too many fields, where line 1 has 2"),
        ("a,b\n1,2,3\n", "line 2: too many fields"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2: too many fields"),
        ("a,b,c\n1,2,3\n\n4,5\n", "line 4: too few fields"),
        ("a,b,c\n1,2\n1,2,3,4\n", "line 2: too few fields"),
        ('a,b\n"x\ny",1\nz\n', "line 4: too few fields"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quoted cell is not closed"),
        ("a,b,a \n1,2,3\n", "'a' is repeated, in columns 1 and 3"),
        ("a,b\ncm,kg\n1,2\n3,4\n", r"line 2: .*row of units.*'cm', 'kg'.*skip_rows=1"),
        ("a,b\n,(kg)\nx,2\n", "line 2: .*row of units"),
        ("a,b\nx,1\ny,2\nTotal,3\n", r"line 4: .*row of totals \('Total'\)"),
        ("a;b\nx;1,5\ny;2\nTOTAL:;3,5\nSegún el INE;\n", "line 4: .*row of totals"),
        ("id,b\n1,5\n2,6\nSuma,11\n", "line 4: .*row of totals"),
        ("a,b\nx,1\ny,3\nPromedio,2\n", "line 4: .*row of totals"),
        ("a,b,c\n" + "x,1,2\n" * 6 + ",6,12\n", "line 8: .*row of totals"),
        ("a,b\nx,1\ny,3\nTotal,4\nPromedio,2\nMáximo,3\n", "line 4: .*row of totals"),
        ("a,b\nx,1\nx,3\nTotal x,4\ny,2\ny,5\nTotal y,7\n", r"line 7: .*totals \('Total y'\)"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "column names but no rows"),
    ],
)
def test_refusals_name_cause_and_place(read, text, message):
    with pytest.raises(VecinosError, match=message):
        read(text)


def test_late_accent_decides_the_encoding(read):
    text = "a,b\n" + "plain,1\n" * 20_000 + "España,2\n"
    assert read(text.encode("cp1252"))["a"][-1] == "España"


@pytest.mark.parametrize("cell", ["°C", "É", "Гога", "烈馋", "54 ℃", "\x1b[31mé"])
def test_odd_utf8_is_not_taken_for_another_encoding(read, cell):
    assert read(f"a;b\n{cell};1\n")["a"][0] == cell


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("peso, kg;talla, m\n70,5;1,8\n60,5;1,6\n", (70.5, 1.8)),
        ("peso, kg|talla, m\n70,5|1,8\n60,5|1,6\n", (70.5, 1.8)),
        ("Ventas, 2024\n\na;b\n70,5;1\n60,5;2\n", (70.5, 1)),
        ("name|n\nLee, K|1\nPoe, E|2\n", ("Lee, K", 1)),
        ("tags,n\na;b,1\nc;d,2\n", ("a;b", 1)),
        ("tags,n\na|b,1\nc|d,2\n", ("a|b", 1)),
    ],
)
@pytest.mark.usefixtures("quietly")
def test_the_separator_is_the_mark_that_splits_most_lines_alike(read, text, row):
    assert read(text).row(0) == row


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_longer_than_the_sample(read, encoding):
    assert read(("a,b\n" + "ñ,1\n" * 20_000).encode(encoding))["a"].to_list() == ["ñ"] * 20_000


def test_utf16_with_no_mark_and_no_latin_start_needs_its_name(read):
    data = ("Łuk,b\n" + "x,1\ny,2\n" * 9).encode("utf-16-le")
    with pytest.raises(VecinosError, match="name its encoding"):
        read(data)
    assert read(data, encoding="utf-16-le").columns == ["Łuk", "b"]


def test_utf16_whose_characters_hold_the_byte_of_a_line_feed(read):
    table = read(("a\tb\n" + "bien 😊\t1\n" * 9000).encode("utf-16"))
    assert table["a"].to_list() == ["bien 😊"] * 9000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf8_that_goes_on_in_another_encoding_is_refused(read, encoding):
    data = "ciudad;n\nMálaga;1\n".encode(encoding) + "León;2\n".encode("cp1252")
    with pytest.raises(VecinosError, match=r"not all utf-8.* 0xf3 after '.*Málaga;1\\nLe'"):
        read(data)


def test_encoding_option(read):
    assert read("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["a"][0] == "Łódź"
    with pytest.raises(VecinosError, match=r"not all utf-8 text.*encoding="):
        read("a,b\nñ,1\n".encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize("seed", range(30))
def test_cells_are_those_that_the_csv_module_wrote(saved, small_batches, seed):
    rng = np.random.default_rng(seed)
    pieces = ["a", "b c", "7", *rng.choice([",", ";", '"', "\n", "\r\n", " ", "\t", "é"], 3)]
    rows = [
        (f"r{at}", *("".join(rng.choice(pieces, rng.integers(4))) for _ in range(2)))
        for at in range(60)
    ]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=",;\t"[seed % 3], quoting=seed % 2)
    writer.writerows([("id", "one", "two"), *rows])
    with open_table(saved(text.getvalue())) as source:
        found = [row for batch in source.batches(["id"]) for row in batch.cells.rows()]
    assert found == [tuple(cell.replace("\r\n", "\n") or None for cell in row) for row in rows]
