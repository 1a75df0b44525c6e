import bz2

import pytest

from vecinos import read_table

pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_single_quotes(read, separator):
    rows = [
        ["'band'", "'place'", "n"],
        ["'20-29'", "'Lugo, Spain'", "1"],
        ["'10-19'", "nan", "2"],
        ["'10-19'", r"'O\'Fallon'", "3"],
        ["'?'", "'5'' \"tall\"'", "4"],
    ]
    table = read("\n".join(map(separator.join, rows)))
    assert table.to_dict(as_series=False) == {
        "band": ["20-29", "10-19", "10-19", None],
        "place": ["Lugo, Spain", None, "O'Fallon", '5\' "tall"'],
        "n": [1, 2, 3, 4],
    }


def test_apostrophes_are_not_quotes(read):
    table = read("a,b\n'Tis,Jones'\n'Twas,Smiths'\n'80s,Bills'\n")
    assert table.row(0) == ("'Tis", "Jones'")
    assert read("a,b\n'Heroes',1\nLow,2\nLodger,3\n")["a"][0] == "'Heroes'"


def test_arff_rows_may_end_in_a_comma(saved):
    head = "@relation r\n@attribute a numeric\n@attribute k {u,v}\n@data\n"
    assert read_table(saved(head + "1.5,u,\n2,v, \n", "t.arff")).rows() == [(1.5, "u"), (2, "v")]


@pytest.mark.parametrize("level", [1, 5, 9])
def test_bzip2_at_any_level(saved, level):
    path = saved(bz2.compress(b"a,b\n1,u\n2,v\n", level), "t.csv.bz2")
    assert read_table(path).rows() == [(1, "u"), (2, "v")]


def test_one_column_with_a_unit_is_not_split_at_its_spaces(read):
    assert read("floor area\n85 m2\n90 m2\n70 m2\n")["floor area"].to_list() == [85, 90, 70]


def test_single_quotes_inside_double_ones_or_before_blank_lines(read):
    for content in ("a,b\n\"'u'\",1\nnan,2\n\"'v'\",3\n", "a,b\n'u',1\n nan,2\n'v',3\n\n\n\n\n"):
        assert read(content)["a"].to_list() == ["u", None, "v"]
