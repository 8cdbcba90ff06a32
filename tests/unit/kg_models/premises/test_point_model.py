from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from kg_core.schemas import get_row_indices
from kg_models.base import RankingTarget
from kg_models.evaluation.splits import drop_pois
from kg_models.features.point_features import FEATURE_NAMES
from kg_models.premises.layout import compute_bearing_harmonics
from kg_models.premises.network import load_card, load_network, select_weights_file
from kg_models.premises.scorer import PointModel, PointScorer
from kg_models.premises.surroundings import SCALES, PoiIndex
from tests.support.cities import BOOKS, make_city


def create_scorer(city, brand):
    row = city.brands["name"].to_list().index(brand)
    category = get_row_indices(city.brands["category"], city.categories)[row]
    return PointScorer(PointModel(city, np.arange(city.pois.height)), RankingTarget(row, category))


def compute_table(scorer, xy):
    (batch,) = scorer.iter_batches(scorer.model.statistics.index.find_surroundings(xy))
    return dict(zip(FEATURE_NAMES, batch.table[0], strict=True))


def test_surroundings_on_a_poi_exclude_it_at_every_scale():
    index = PoiIndex(make_city([("A", 0)]))
    assert index.find_surroundings(index.xy).densities == pytest.approx(0, abs=1e-6)
    densities = index.find_surroundings(index.xy + np.array([100, 0])).densities[0]
    assert densities[SCALES.index(100)] == pytest.approx(np.exp(-1))
    assert densities[SCALES.index(400)] == pytest.approx(np.exp(-1 / 32))


def test_features_on_an_own_site_match_those_of_the_city_without_it(sample):
    brand = "Blue Heron Coffee"
    row = sample.pois["name"].to_list().index(brand)
    scorer = create_scorer(sample, brand)
    xy = scorer.model.statistics.index.xy[[row]]
    actual = compute_table(scorer, xy)
    expected = compute_table(create_scorer(drop_pois(sample, np.array([row])), brand), xy)
    names = [name for name in FEATURE_NAMES if name.startswith(("own_sites/dist", "target/size"))]
    assert [actual[name] for name in names] == pytest.approx([expected[name] for name in names])
    for name in ("own_sites/count@12", "neighbours/brand_35@35", "neighbours/brand_250@100"):
        assert actual[name] == pytest.approx(expected[name], abs=0.05)


def test_score_with_planted_co_tenant_prefers_the_anchor():
    rows = [(name, region, BOOKS) for region in range(30) for name in ("Anchor", "Decoy")]
    city = make_city([*rows, *[("Kiosk", region) for region in range(20)]], regions=30)
    lon_lat = city.pois.select("lon", "lat").to_numpy().copy()
    lon_lat[60:] = lon_lat[0:40:2] + 0.0001
    scorer = create_scorer(
        replace(city, pois=city.pois.with_columns(lon=lon_lat[:, 0], lat=lon_lat[:, 1])), "Kiosk"
    )
    index = scorer.model.statistics.index
    scores = scorer.score_points(index.find_surroundings(index.xy[40:60] + 11))
    assert scores[0::2].min() > scores[1::2].max()


def test_attributions_add_up_to_the_logit_difference(sample):
    network, rng = load_network(sample), np.random.default_rng(0)
    table = network.mean + rng.normal(size=(50, len(FEATURE_NAMES))) / network.scale
    expected = network.compute_logits(table) - network.compute_logits(network.mean[None])
    actual = network.compute_attributions(table, network.mean).sum(axis=1)
    assert np.abs(actual - expected).mean() < 0.1 * np.abs(expected).mean()


def test_bearing_harmonics_distinguish_a_street_from_a_crossroads():
    street, crossroads = [(9, 0), (-9, 0)] * 20, [(9, 0), (-9, 0), (0, 9), (0, -9)] * 10
    harmonics = compute_bearing_harmonics(
        np.array([street, crossroads], float), np.full((2, 40), 9.0), np.ones((2, 40), bool)
    )
    assert harmonics[:, :3] == pytest.approx(np.array([[0, 1, 1], [0, 0, 1]]), abs=0.02)


@pytest.mark.parametrize(
    ("lon", "lat", "expected"),
    [
        (-87.63, 41.88, "without-chicago.npz"),
        (-73.98, 40.75, "without-nyc.npz"),
        (103.85, 1.29, "without-singapore.npz"),
        (139.7, 35.69, "without-tokyo.npz"),
        (113.54, 22.19, "without-towns.npz"),
        (2.35, 48.86, "all.npz"),
    ],
)
def test_weights_file_is_selected_by_location(sample, lon, lat, expected):
    city = replace(sample, pois=sample.pois.with_columns(lon=pl.lit(lon), lat=pl.lit(lat)))
    assert select_weights_file(city) == expected
    assert (
        expected.removeprefix("without-").removesuffix(".npz") not in load_card()["pools"][expected]
    )
