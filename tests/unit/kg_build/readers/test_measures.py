import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg_build.readers.measures import is_numeric_column, parse_measure_column, read_measure_table
from kg_core.errors import InputError


@pytest.fixture
def read_text(tmp_path):
    def read(text):
        (tmp_path / "a.csv").write_text(text)
        return read_measure_table(tmp_path / "a.csv")

    return read


def parse_cells(cells, decimal=None):
    frame = pd.DataFrame({"tract": range(len(cells)), "value": cells})
    return parse_measure_column(read_measure_table(frame), "value", decimal)


def test_read_measure_table_census_label_row_becomes_labels(read_text):
    table = read_text(
        '\ufeff"GEO_ID","NAME","B01_001E",\n"Geography","Area Name","Estimate!!Total",\n'
        '"1400000US17031010100","Census Tract 101; Cook County; Illinois","4800",\n'
    )
    assert table.labels == {
        "GEO_ID": "Geography",
        "NAME": "Area Name",
        "B01_001E": "Estimate!!Total",
    }
    assert table.rows.select("line", "B01_001E").rows() == [(3, "4800")]
    assert [is_numeric_column(table, header) for header in table.headers] == [False, False, True]


@pytest.mark.parametrize("first_row", ["Ash,(X)", "Ash,", "Ash,5"])
def test_read_measure_table_first_data_row_is_not_a_label_row(read_text, first_row):
    table = read_text(f"name,income\n{first_row}\nBirch,7\n")
    assert (table.labels, table.rows["name"].to_list()) == ({}, ["Ash", "Birch"])


def test_read_measure_table_repeated_and_blank_headers_keep_every_column(read_text):
    table = read_text("tract,Estimate,Estimate,Estimate (2),,line\n010100,1,2,3,4,5\n")
    assert table.rows.row(0, named=True) == {
        "line": 2,
        "tract": "010100",
        "Estimate": "1",
        "Estimate (3)": "2",
        "Estimate (2)": "3",
        "column 5": "4",
        "line (2)": "5",
    }


@pytest.mark.parametrize(
    "text",
    [
        "Census, 2023\n\nGemeinde;Typ;Miete\n8403;District;1,5\n8404;District;2\n",
        "Region:,Chicago,\nGemeinde,Typ,Miete\n8403,District,1.5\n8404,District,2\n",
    ],
)
def test_read_measure_table_unknown_headers_are_found_below_title(read_text, text):
    assert parse_measure_column(read_text(text), "Miete").values.to_list() == [1.5, 2]


@pytest.mark.parametrize(
    "code",
    [
        *(f"-{digit * 9}" for digit in "235689"),
        *("-666666666.0", "-666,666,666", "(X)", "N", "-", "**", "*****", "#DIV/0!", "n/a"),
    ],
)
def test_parse_measure_column_missing_code_is_null_and_reported(code):
    column = parse_cells(["61200", code, "-5"])
    assert column.values.to_list() == [61200, None, -5]
    assert column.notes == [f"In 'value', read as missing: {code!r} (line 3)."]


@pytest.mark.parametrize(
    ("cells", "expected", "note"),
    [
        (["2,500-", "61200", "250,000+"], [2500, 61200, 250000], "'2,500-' (line 2), '250,000+'"),
        (["1952", "1939-", "1939-"], [1952, 1939, 1939], "bound: '1939-' (lines 3, 4)"),
        (["5-", "70-", "100"], [-5, -70, 100], "negative"),
        (["70-", "3"], [-70, 3], "negative"),
        (["1.5-", "3"], [-1.5, 3], "negative"),
    ],
)
def test_parse_measure_column_suffix_is_bound_or_sign(cells, expected, note):
    column = parse_cells(cells)
    assert column.values.to_list() == expected
    assert note in column.notes[0]


def test_parse_measure_column_ambiguous_mark_requires_option(read_text):
    table = read_text("tract;income\n102.01;61.200\n")
    with pytest.raises(InputError, match=r"line 2: income needs --decimal.*'61.200'"):
        parse_measure_column(table, "income")
    assert parse_measure_column(table, "income", ",").values.to_list() == [61200]
    table = read_text("tract;income;share\n101;61.200;0,5\n")
    assert parse_measure_column(table, "income").values.to_list() == [61200]


def test_parse_measure_column_text_cell_names_line_and_value():
    with pytest.raises(InputError, match=r"line 4: value must be a number.*'lots'"):
        parse_cells(["1", "2", "lots"])


@given(st.integers(-(10**10), 10**10), st.sampled_from([",.", ".,", " ,", "'."]))
def test_parse_measure_column_locale_format_round_trips(cents, marks):
    text = f"{cents / 100:,.2f} €".translate(str.maketrans(",.", marks))
    assert parse_cells([text]).values.to_list() == [cents / 100]
