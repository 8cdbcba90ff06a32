import math
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import sitekg
from kg_core.relations import replace_pois
from kg_core.schemas import SCHEMAS
from kg_models.evaluation.splits import (
    PROTOCOLS,
    split_for_test,
    split_for_tuning,
    split_for_validation,
)
from tests.support.cities import make_city


def get_held_out_orders(city, split):
    return set(city.pois["order"]) - set(split.visible.pois["order"])


@given(st.integers(5, 60))
def test_paper_split_equals_scikit_learn_split(count):
    from sklearn.model_selection import train_test_split

    city = make_city([("A", n % 3) for n in range(count)])
    _, test = train_test_split(range(count), test_size=0.2, random_state=42)
    assert get_held_out_orders(city, split_for_test(city, "paper", seed=count)) == set(test)


def test_expansion_split_holds_out_whole_regions_per_seed(sample):
    split = split_for_test(sample, "expansion")
    before, after = sample.market.brand_regions, split.visible.market.brand_regions
    assert after.multiply(split.answers).sum() == 0
    for region_count, held_out_count in zip(
        before.count_nonzero(axis=1), split.answers.sum(axis=1), strict=True
    ):
        assert held_out_count == (math.ceil(region_count / 5) if region_count >= 5 else 0)
    assert get_held_out_orders(sample, split) != get_held_out_orders(
        sample, split_for_test(sample, "expansion", 1)
    )


def test_cold_start_split_keeps_at_most_two_sites_and_the_category(sample):
    split = split_for_test(sample, "cold-start")
    assert set(split.visible.market.brand_sizes[split.brands]) == {0, 1, 2}
    assert_frame_equal(split.visible.brands, sample.brands)


def test_long_tail_split_excludes_top_decile(sample):
    split = split_for_test(sample, "long-tail")
    sites = split.visible.market.region_sites
    assert split.ranked.sum() == 230
    assert sites[split.ranked].max() <= sites[~split.ranked].min()
    assert split.answers[:, ~split.ranked].sum() == 0


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_validation_and_tuning_splits_exclude_test_sites(sample, protocol):
    test = get_held_out_orders(sample, split_for_test(sample, protocol))
    assert test < get_held_out_orders(sample, split_for_validation(sample, protocol))
    released = get_held_out_orders(sample, split_for_test(sample, "paper"))
    assert released < get_held_out_orders(sample, split_for_tuning(sample, protocol, 3))


def test_split_is_invariant_to_held_out_site_attributes(sample):
    split = split_for_test(sample, "paper")
    is_hidden = pl.col("order").is_in(get_held_out_orders(sample, split))
    changes = {"region": "0", "lon": -30.0, "lat": 10.0, "category": "bank"}
    moved = sample.pois.with_columns(
        pl.when(is_hidden).then(pl.lit(value)).otherwise(column).alias(column)
        for column, value in changes.items()
    )
    other = split_for_test(replace_pois(replace(sample), moved), "paper")
    for table in SCHEMAS:
        assert_frame_equal(getattr(other.visible, table), getattr(split.visible, table))


def test_split_of_too_small_city_raises():
    with pytest.raises(sitekg.InputError, match="too small"):
        split_for_test(make_city([("A", 0)]), "paper")
