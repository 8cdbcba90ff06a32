import pytest

from kg_models.explanation.phrases import (
    format_amount,
    format_count,
    format_distance,
    format_region_name,
)


def test_format_count_inflects_the_label():
    assert [
        format_count(0, "Pharmacy"),
        format_count(1, "ATM"),
        format_count(2, "Post Box"),
        format_count(1200, "Chinese Cuisine"),
    ] == ["no pharmacies", "1 ATM", "2 post boxes", "1,200 Chinese cuisine places"]


def test_format_distance_rounds_to_the_unit():
    assert [format_distance(km) for km in (0.274, 0.998, 1.26)] == ["270 m", "1.0 km", "1.3 km"]


def test_format_amount_keeps_the_integer_part():
    assert [format_amount(value, 3) for value in (0.12345, 99.99, 123456.7)] == [
        "0.123",
        "100",
        "123,457",
    ]


@pytest.mark.parametrize(
    ("region", "district", "expected"),
    [
        ("814.03", "LOOP", "814.03, LOOP"),
        ("814.03", None, "814.03"),
        (
            "Wall Street, Financial District",
            "Financial District",
            "Wall Street, Financial District",
        ),
        ("Dempster St, Skokie", "Davis St, Evanston", "Dempster St, Skokie"),
    ],
)
def test_format_region_name_gives_one_locality(region, district, expected):
    assert format_region_name(region, district) == expected
