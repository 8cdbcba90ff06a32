import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg_core.errors import InputError, NotFoundError
from kg_core.io.csv_writer import format_csv
from kg_core.names import NameIndex, get_id_sort_key, normalize_city_id

NAMES = ["Crédit Agricole", "McDonald's", "KUMON", "Kumon", "ローソン", "☕", "!!!", "バス", "パス"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("credit agricole", "Crédit Agricole"),
        (" MCDONALDS ", "McDonald's"),
        ("McDonald’s", "McDonald's"),
        ("Kumon", "Kumon"),
        ("kumon", "KUMON"),
        ("ﾛｰｿﾝ", "ローソン"),
        ("!!!", "!!!"),
        ("ﾊﾟｽ", "パス"),
    ],
)
def test_name_index_ignores_case_accents_and_width(query, expected):
    assert NAMES[NameIndex("brand", NAMES).find_index(query)] == expected


def test_name_index_with_misspelling_suggests_closest_name():
    with pytest.raises(NotFoundError) as error:
        NameIndex("brand", NAMES).find_index("MacDonalds")
    assert error.value.suggestions == ["McDonald's"]


@given(st.lists(st.text(min_size=1), min_size=1, unique=True))
def test_name_index_with_exact_name_returns_its_index(names):
    index = NameIndex("brand", names)
    assert [index.find_index(name) for name in names] == list(range(len(names)))


def test_id_sort_key_orders_numeric_ids_by_value():
    assert sorted(["b", "10", "9", "9.5", "a"], key=get_id_sort_key) == ["9", "9.5", "10", "a", "b"]


@pytest.mark.parametrize("name", ["", " ", "a/b", "..", "a\nb", "x" * 101])
def test_normalize_city_id_with_invalid_path_segment_raises(name):
    with pytest.raises(InputError):
        normalize_city_id(name)


def test_format_csv_escapes_formulas_and_keeps_numbers():
    cells = ["=1+1", "@x", "+cmd", "-2+3", -2.5, "-7", 'a,"b"\rc']
    _, row = csv.reader(io.StringIO(format_csv(["h"], [cells]), newline=""))
    assert row == ["'=1+1", "'@x", "'+cmd", "'-2+3", "-2.5", "-7", 'a,"b"\rc']
