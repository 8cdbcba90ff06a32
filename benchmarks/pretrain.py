"""Train the weights that ship in `kg_models/boosted/pretrained_weights`, and write their card.

    python -m benchmarks.pretrain DATA WORK_DIRECTORY

DATA holds `opensiterec/`, `brand-index/` and the files of `TOWNS`. WORK_DIRECTORY keeps the builds,
training lists and finished networks, so a second run resumes. Empty it after changing a feature.
"""

import json
import pickle
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import h3
import numpy as np
import polars as pl
import shapely
from threadpoolctl import threadpool_limits

import kg_models.boosted
import sitekg
from kg_core.city import City
from kg_core.schemas import REGIONS, build_table
from kg_models.base import find_key_indices
from kg_models.boosted.config import BoostedConfig
from kg_models.boosted.mlp import Ensemble
from kg_models.boosted.pretrained import CARD_FILE, WEIGHTS_DIRECTORY, PretrainedWeights
from kg_models.boosted.sampler import TrainingBatch, concatenate_batches, sample_training_lists
from kg_models.boosted.trainer import initialize_member, standardize_lists, train_member
from kg_models.boosted.weights import BoostedWeights
from kg_models.evaluation.splits import split_for_test
from kg_models.features.city_features import add_concept_rows, compute_city_features
from kg_models.features.extractor import FeatureExtractor

T = TypeVar("T")

CITIES = {"chicago": 25, "nyc": 15, "singapore": 15, "tokyo": 10}
"""OpenSiteRec's cities with their numbers of holdouts, which give each a similar number of lists."""
CITY_RESOLUTIONS = (8, 9)
CITY_GRID_ROUND_COUNT = 5

TOWNS = {
    "andorra": ("osm/andorra-2025.osm.pbf", (8, 9)),
    "baku": ("overture/baku.parquet", (8, 9)),
    "las-palmas": ("osm/las-palmas-2026.osm.pbf", (8, 9, 10)),
    "macau": ("osm/macau-2026.osm.pbf", (8, 9, 10)),
    "newport": ("osm/newport-2023.osm.pbf", (8, 9, 10)),
}
"""Files with their H3 resolutions. None may overlap a city: it would hold that city's test sites."""
TOWN_ROUND_COUNT = 15

EXCLUSIONS = {
    "all": (),
    **{f"without-{city}": (city,) for city in CITIES},
    "without-towns-1": ("andorra", "las-palmas", "newport"),
    "without-towns-2": ("baku", "macau"),
    "without-cities": tuple(CITIES),
}
"""Each weights file with the locations that it leaves out, in order of preference."""

CONFIG = BoostedConfig(members=2, epochs=2, learning_rate=0.004, weight_decay=0.1, dropout=0.1)
BOUNDS_MARGIN_DEGREES = 0.05
OUTPUT_DIRECTORY = Path(kg_models.boosted.__file__).parent / WEIGHTS_DIRECTORY


def main(data_directory: Path, work_directory: Path) -> None:
    store = sitekg.Store(work_directory / "store")
    samples = {
        location: load_or_compute(
            work_directory / f"{location}.pickle",
            lambda location=location: sample_location(store, data_directory, location),
        )
        for location in (*CITIES, *TOWNS)
    }
    pools = {
        f"{name}.npz": [location for location in samples if location not in excluded]
        for name, excluded in EXCLUSIONS.items()
    }
    for file_name, pool in pools.items():
        weights = load_or_compute(
            work_directory / f"{file_name}.pickle",
            lambda pool=pool: train_pool([samples[location] for location in pool]),
        )
        np.savez(OUTPUT_DIRECTORY / file_name, allow_pickle=False, **weights.to_arrays())
        print(file_name, flush=True)
    settings = ("members", "hidden", "epochs", "learning_rate", "weight_decay", "dropout")
    card = {
        "script": "python -m benchmarks.pretrain DATA WORK_DIRECTORY",
        "licence": "Apache-2.0, with the credits of the sources below. The weights hold no POI.",
        "settings": {name: asdict(CONFIG)[name] for name in settings},
        "pools": pools,
        "locations": {location: sample["card"] for location, sample in samples.items()},
        "feature_names": list(weights.standardized.feature_names),
    }
    (OUTPUT_DIRECTORY / CARD_FILE).write_text(json.dumps(card, indent=1) + "\n")


def sample_location(store: sitekg.Store, data_directory: Path, location: str) -> dict[str, Any]:
    """Return the location's feature `names`, its training `lists` and its entry in the `card`."""
    random, batches, grids = np.random.default_rng(0), [], []
    for grid, city, round_count in iter_builds(store, data_directory, location):
        features = compute_city_features(city)
        market = add_concept_rows(city.market, features.static)
        lists = sample_training_lists(features.static, market, CONFIG.folds, round_count, random)
        extractor = FeatureExtractor(features.static, features.aggregates)
        # The order of the family features differs between builds.
        brand_names = sorted(extractor.brand_names)
        columns = find_key_indices(brand_names, extractor.brand_names)
        batches.append(replace(lists, brand_features=lists.brand_features[:, columns]))
        grids.append(grid)
    lon_lat = city.pois.select("lon", "lat").to_numpy()
    bounds = [
        *lon_lat.min(axis=0) - BOUNDS_MARGIN_DEGREES,
        *lon_lat.max(axis=0) + BOUNDS_MARGIN_DEGREES,
    ]
    lists = concatenate_batches(batches)
    return {
        "names": [*extractor.names[: lists.features.shape[2]], *brand_names],
        "lists": lists,
        "card": {
            "bounds": np.round(bounds, 3).tolist(),
            "file": TOWNS[location][0] if location in TOWNS else "OpenSiteRec, less its test rows",
            "grids": grids,
            "sites": city.pois["brand"].count(),
            "lists": len(lists.weights),
            "sources": city.sources.select("name", "date", "licence", "credit").to_dicts(),
        },
    }


def iter_builds(
    store: sitekg.Store, data_directory: Path, location: str
) -> Iterator[tuple[str, City, int]]:
    """Yield `(grid, city, number of holdouts)` for each division of the location into regions."""
    if location in CITIES:
        sitekg.import_opensiterec(store, location, data_directory / "opensiterec")
        city = split_for_test(store.get_snapshot().read_city(location), "paper").visible
        yield "published regions", city, CITIES[location]
        for resolution in CITY_RESOLUTIONS:
            yield f"H3 {resolution}", replace_regions(city, resolution), CITY_GRID_ROUND_COUNT
        return
    path, resolutions = TOWNS[location]
    for resolution in resolutions:
        sitekg.build(
            store,
            location,
            h3=resolution,
            brand_index=data_directory / "brand-index",
            offline=True,
            **{path.partition("/")[0]: data_directory / path},
        )
        yield f"H3 {resolution}", store.get_snapshot().read_city(location), TOWN_ROUND_COUNT


def replace_regions(city: City, resolution: int) -> City:
    """Return `city` on the H3 cells that hold a POI and their neighbours, for features only."""
    cells = [
        h3.latlng_to_cell(*point, resolution) for point in city.pois.select("lat", "lon").rows()
    ]
    ids = sorted({neighbour for cell in set(cells) for neighbour in h3.grid_disk(cell, 1)})
    outlines = [shapely.geometry.shape(h3.cells_to_geo([cell])).wkt for cell in ids]
    regions = build_table(REGIONS, {"id": ids, "name": ids, "outline": outlines})
    return replace(city, regions=regions, pois=city.pois.with_columns(region=pl.Series(cells)))


def train_pool(samples: list[dict[str, Any]]) -> PretrainedWeights:
    names = samples[0]["names"]
    assert all(sample["names"] == names for sample in samples)
    lists = concatenate_batches([sample["lists"] for sample in samples])
    mean, scale = compute_scaling(lists, names)
    standardize_lists(lists, mean, scale)
    random = np.random.default_rng(0)
    members = [
        train_member(initialize_member(len(names), CONFIG.hidden, random), lists, CONFIG, random)
        for _ in range(CONFIG.members)
    ]
    return PretrainedWeights(BoostedWeights(names, Ensemble.from_members(members)), mean, scale)


def compute_scaling(lists: TrainingBatch, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's mean and scale. Rare families and the few cities are not amplified."""
    tables = lists.features[::20].reshape(-1, lists.features.shape[2]), lists.brand_features
    mean = np.concatenate([table.mean(axis=0, dtype=np.float64) for table in tables])
    deviation = np.concatenate([table.std(axis=0, dtype=np.float64) for table in tables])
    deviation[np.char.startswith(names, "brand/family/")] = 0.3
    deviation[np.char.startswith(names, "city/")] = 1
    return mean.astype(np.float32), (1 / (deviation + 0.05)).astype(np.float32)


def load_or_compute(path: Path, factory: Callable[[], T]) -> T:
    if not path.exists():
        path.write_bytes(pickle.dumps(factory()))
    return pickle.loads(path.read_bytes())


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        main(*map(Path, sys.argv[1:]))
