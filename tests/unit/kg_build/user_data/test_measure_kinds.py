import polars as pl
import pytest

from kg_build.user_data.measure_kinds import infer_measure_kind, is_population_name

HEADERS_BY_KIND = {
    "count": ["population", "POP2020", "TotalPop", "jobs", "Housing units", "人口", "B01003_001E"],
    "mean": ["income", "Median household income", "pop_density", "pct_renters", "people/km2"],
    None: ["value", "B25001_001E", "total income", "household size", "People below median income"],
}


@pytest.mark.parametrize(
    ("header", "expected"),
    [(header, kind) for kind, headers in HEADERS_BY_KIND.items() for header in headers],
)
def test_infer_measure_kind_header_gives_a_kind_only_when_clear(header, expected):
    assert infer_measure_kind(header, pl.Series([120.0, 3000.0])) == expected


@pytest.mark.parametrize("values", [[0.2, 0.7], [-40.0, 300.0]])
def test_infer_measure_kind_fractions_or_negatives_are_not_counts(values):
    assert infer_measure_kind("children", pl.Series(values)) is None


@pytest.mark.parametrize(
    ("name", "expected"),
    [("Total population", True), ("POP20", True), ("pop_18_34", False), ("jobs", False)],
)
def test_is_population_name_subgroup_is_not_the_population(name, expected):
    assert is_population_name(name) is expected
