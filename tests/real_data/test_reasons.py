"""Properties of the reasons for the top 20 regions of every brand in Chicago."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from kg_core.schemas import MEASURES, build_table
from kg_models.base import RankingTarget
from kg_models.boosted.ranker import Boosted

REMARK = "(other things equal, "
NUMBER = r"(?:no|none|[\d,.]*\d)"
QUANTITY_PATTERN = re.compile(
    rf"(?:^|\b(?:is|has) )(?:over )?({NUMBER})( km| m)?\b.*, against (?:over )?({NUMBER})( km| m)? "
)
COMPARISON_PATTERN = re.compile(
    r"\b(more|larger|less|fewer|smaller)\b.* than (?:in|around) a typical region"
)


@pytest.fixture(scope="module")
def city(real_store):
    """Chicago with 20 columns of random numbers."""
    city = real_store.get_snapshot().read_city("chicago")
    random = np.random.default_rng(0)
    measures = pl.concat(
        city.regions.select(
            id=f"{index}-" + pl.col("id"),
            name=pl.lit(f"noise {index}"),
            region="id",
            value=random.random(city.regions.height),
        )
        for index in range(20)
    )
    return replace(city, measures=build_table(MEASURES, measures))


@pytest.fixture(scope="module")
def reasons(city):
    """`(brand, region id, reason)` for each reason that a ranking shows."""
    ranker = Boosted.fit(city, 0, {"members": 1, "rounds": 10})
    region_ids, rows = city.regions["id"].to_list(), []
    for row, brand in enumerate(city.brands.to_dicts()):
        scores = ranker.score_target(
            RankingTarget(row, city.categories["id"].index_of(brand["category"]))
        )
        regions = np.argsort(-scores.scores)[:20]
        for region, region_reasons in zip(regions, scores.get_reasons(regions), strict=True):
            rows += [(brand, region_ids[region], reason) for reason in region_reasons]
    return rows


def parse_quantity(number, unit):
    value = 0 if number in ("no", "none") else float(number.replace(",", ""))
    return value / 1000 if unit == " m" else value


def parse_side(text):
    """Return 1 if the text states more than its reference, -1 if less, and 0 otherwise."""
    if match := COMPARISON_PATTERN.search(text):
        return 1 if match[1] in ("more", "larger") else -1
    if match := QUANTITY_PATTERN.search(text):
        return np.sign(parse_quantity(*match.group(1, 2)) - parse_quantity(*match.group(3, 4)))
    return 0


def test_reasons_each_differs_from_its_reference_in_the_direction_of_its_factor(reasons):
    assert len(reasons) > 50_000
    for _, _, reason in reasons:
        # A reader expects less to be better for competitors, own sites and distance to the centre.
        is_less_better = reason.topic == "rivals" or re.search(
            r"^\w+ of your sites|city's centre", reason.text
        )
        expected_side = np.sign(reason.factor - 1) * (-1 if is_less_better else 1)
        assert parse_side(reason.text) == expected_side * (-1 if REMARK in reason.text else 1), (
            reason
        )


def test_reasons_counts_in_the_region_equal_the_tables(city, reasons):
    pois = city.pois.select("region", "category", "brand").rows()
    totals, own_counts, category_counts, own_category_counts = (
        Counter(tuple(poi[index] for index in indices) for poi in pois)
        for indices in ((0,), (0, 2), (0, 1), (0, 1, 2))
    )
    checked_topics = set()
    for brand, region, reason in reasons:
        key = region, brand["category"]
        pattern, expected = {
            "activity": ("places?", totals[region,]),
            "own": ("of your sites", own_counts[region, brand["id"]]),
            "rivals": (
                "other [^(]*",
                category_counts[key] - own_category_counts[*key, brand["id"]],
            ),
        }.get(reason.topic, (None, None))
        if pattern and (match := re.match(rf"({NUMBER}) {pattern} in the region", reason.text)):
            assert parse_quantity(match[1], None) == expected, (brand["name"], region, reason)
            checked_topics.add(reason.topic)
    assert checked_topics == {"activity", "own", "rivals"}


def test_reasons_never_cite_random_numbers(reasons):
    assert not any(reason.topic.startswith("data") for _, _, reason in reasons)


def test_reasons_never_cite_bike_docks_atms_or_schools_as_co_tenants(reasons):
    pattern = re.compile(
        r"Divvy|Chicago Public Schools|equipment rental|ATMs?\b|(\d|no) schools?\b|locker"
    )
    for _, _, reason in reasons:
        assert reason.topic not in ("companions", "peers") or not pattern.search(reason.text), (
            reason
        )
