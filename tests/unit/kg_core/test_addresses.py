import polars as pl
import pytest

from kg_core.addresses import ADDRESSES, AddressIndex
from kg_core.errors import NotFoundError

ROWS = [
    ("350", "5th Avenue", "10118", None, 1.0, 0.0),
    ("12", "West 42nd Street", None, None, 2.0, 0.0),
    ("12", "East 42nd Street", None, None, 3.0, 0.0),
    ("7;9", "Calle Mayor de Triana", None, None, 4.0, 0.0),
    ("1", "Main Street", "11111", "Upton", 5.0, 0.0),
    ("1", "Main Street", "22222", "Downton", 6.0, 0.0),
    ("20-22", "Main Street", None, None, 7.0, 0.0),
    ("20-22", "Main Street", None, None, 7.0, 0.0003),
    ("200", "5th Avenue", None, None, 1.001, 0.0),
    ("202", "5th Avenue", "10010", "New York", 1.002, 0.0),
    *[(str(number), "Court Street", "11201", "Brooklyn", 8.0, 0.0) for number in range(20)],
    *[(str(number), "Broadway", None, "New York", 1.003, 0.0) for number in range(20)],
    ("1", "Madison Avenue", None, "Brooklyn", 1.003, 0.0),  # A tagging error.
    ("792", "Lexington Avenue", None, "New York", 1.003, 0.0),
    ("792", "Lexington Avenue", "11221", None, 8.0, 0.0),
    ("9", "Union Square", None, "New York", 1.003, 0.0),
    ("9", "Union Square", None, None, 1.003, 0.004),
    ("200", "5th Avenue South", None, None, 9.0, 0.0),
    ("34 1/2", "Saint Marks Place", None, None, 10.0, 0.0),
    ("75", "9th Avenue", "10011", None, 11.0, -0.001),
    ("75", "9th Avenue", "10011", None, 11.0, 0.001),
    ("75", "9th Avenue", None, None, 11.0, 0.0),
    *[(str(number), "Calle Sol", None, "Las Palmas", 12.0, 0.0) for number in range(20)],
    *[(str(number), "Calle Mar", None, "Las Palmas de GC", 13.0, 0.0) for number in range(20)],
]
INDEX = AddressIndex(
    pl.DataFrame(ROWS, ADDRESSES, orient="row"), lambda lon, _: ["Midtown"] if lon < 2 else []
)


@pytest.mark.parametrize(
    ("text", "expected_lon"),
    [
        ("350 Fifth Ave., New York, NY 10118-0110", 1),
        ("Empire State Building, 350 5TH AV Suite 3300", 1),
        ("350 5th Ave, NY 10010", 1),
        ("200 5th Ave, New York, NY 10010", 1.001),
        ("12 W. 42 St #4", 2),
        ("12, East 42nd Street", 3),
        ("C/ Mayor de Triana, 9, Las Palmas", 4),
        ("Calle Mayor Triana 7", 4),
        ("1 Main St 11111", 5),
        ("1 Main St, Downton", 6),
        ("20-22 Main St", 7),
        ("12 W42nd St", 2),
        ("350 5th Ave #2100", 1),
        ("One Main Street, Upton", 5),
        ("200 5th Ave So.", 9),
        ("34 1/2 St. Mark's Pl", 10),
        ("75 9th Ave, 10011", 11),
        ("Calle Mar 3, Las Palmas", 13),
        ("Calle Sol 3, Las Palmas de GC", 12),
        ("350 5th Ave (by the bank), Midtown, NYC", 1),
        ("350 5th Ave, Ground Floor", 1),
        ("350 5th Ave, Koreatown, 10118", 1),
        ("792 Lexington Ave, New York", 1.003),
    ],
)
def test_find_address_with_usual_spelling_returns_the_location(text, expected_lon):
    assert INDEX.find_address(text).lon == expected_lon


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 Main St", "ambiguous.*Upton.*Downton"),
        ("351 5th Ave", "not this house number"),
        ("350 5th Ave, Brooklyn, NY 11215", "another postcode"),
        ("350 5th Ave North", "no house number with a street"),
        ("200 5th Ave, 11217", "another postcode"),
        ("200 5th Ave, Brooklyn, New York", "another postcode or city"),
        ("200 5th Ave, Brooklyn", "another postcode or city"),
        ("200 5th Ave, Hoboken", "another postcode or city than 'hoboken'"),
        ("200 5th Ave Jersey City NJ", "another postcode or city"),
        ("200 5th Ave, Cardiff CF10 1AA", "another postcode or city"),
        ("200 5th Ave, 7030", "another postcode"),
        ("9 Union Square, New York", "ambiguous"),
        ("792 Lexington Ave", "ambiguous"),
        ("12 42nd St", "no house number with a street"),
        ("", "no house number with a street"),
    ],
)
def test_find_address_without_single_exact_match_names_the_cause(text, message):
    with pytest.raises(NotFoundError, match=message):
        INDEX.find_address(text)
