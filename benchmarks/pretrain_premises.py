"""Train the weights that ship in `kg_models/premises/pretrained_weights`, and write their card.

    python -m benchmarks.pretrain_premises DATA WORK_DIRECTORY

DATA holds `opensiterec/`, `brand-index/` and the files of `TOWNS`. WORK_DIRECTORY keeps the builds
and training lists, so a second run only trains. Empty it after changing a feature. It needs torch.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch

import kg_models.premises
import sitekg
from kg_core.city import City
from kg_models.features.point_features import FEATURE_NAMES
from kg_models.premises.network import CARD_FILE, WEIGHTS_DIRECTORY
from kg_models.premises.protocol import split_premises
from kg_models.premises.training import TrainingLists, sample_lists, train_network

CITIES = {"chicago": 2, "nyc": 1, "singapore": 1, "tokyo": 1}
"""OpenSiteRec's cities, with the number of times that each site is vacated."""
TOWNS = {
    "las-palmas": "osm/las-palmas-2026.osm.pbf",
    "macau": "osm/macau-2026.osm.pbf",
    "newport": "osm/newport-2023.osm.pbf",
}
"""No town may overlap a city: it would hold that city's test sites."""
TOWN_ROUND_COUNT = 2
EXCLUSIONS = {
    "all": (),
    **{f"without-{city}": (city,) for city in CITIES},
    "without-towns": tuple(TOWNS),
}
"""Each weights file with the locations that it leaves out, in order of preference."""

BOUNDS_MARGIN_DEGREES = 0.05
OUTPUT_DIRECTORY = Path(kg_models.premises.__file__).parent / WEIGHTS_DIRECTORY


def main(data_directory: Path, work_directory: Path) -> None:
    torch.set_num_threads(1)
    store, lists, locations = sitekg.Store(work_directory / "store"), {}, {}
    for name in (*CITIES, *TOWNS):
        city = load_city(store, data_directory, name)
        lists[name] = load_lists(city, work_directory / f"{name}.npz")
        lon_lat = city.pois.select("lon", "lat").to_numpy()
        bounds = np.r_[
            lon_lat.min(axis=0) - BOUNDS_MARGIN_DEGREES, lon_lat.max(axis=0) + BOUNDS_MARGIN_DEGREES
        ]
        locations[name] = {
            "bounds": bounds.round(3).tolist(),
            "file": TOWNS.get(name, "OpenSiteRec, less the sites that `premises` vacates"),
            "sites": city.pois["brand"].count(),
            "lists": len(lists[name][0]),
            "sources": city.sources.select("name", "date", "licence", "credit").to_dicts(),
        }
    pools = {
        f"{name}.npz": [location for location in lists if location not in excluded]
        for name, excluded in EXCLUSIONS.items()
    }
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for file_name, pool in pools.items():
        network = train_network([lists[location] for location in pool])
        arrays = {name: array.astype(np.float16) for name, array in vars(network).items()}
        np.savez(OUTPUT_DIRECTORY / file_name, allow_pickle=False, **arrays)
        print(file_name, flush=True)
    card = {
        "script": "python -m benchmarks.pretrain_premises DATA WORK_DIRECTORY",
        "use": "Compares commercial locations for one brand. It does not predict sales.",
        "licence": "Apache-2.0, with the credits of the sources below. The weights hold no POI.",
        "pools": pools,
        "locations": locations,
        "features": FEATURE_NAMES,
    }
    (OUTPUT_DIRECTORY / CARD_FILE).write_text(json.dumps(card, indent=1) + "\n")


def load_city(store: sitekg.Store, data_directory: Path, name: str) -> City:
    """Return the location, without its test sites if it is one of `CITIES`."""
    if name not in store.get_snapshot().manifest.cities:
        if name in CITIES:
            sitekg.import_opensiterec(store, name, data_directory / "opensiterec")
        else:
            extract, brand_index = data_directory / TOWNS[name], data_directory / "brand-index"
            sitekg.build(store, name, osm=extract, h3=9, brand_index=brand_index, offline=True)
    city = store.get_snapshot().read_city(name)
    return split_premises(city).visible if name in CITIES else city


def load_lists(city: City, path: Path) -> TrainingLists:
    if not path.exists():
        round_count = CITIES.get(city.id, TOWN_ROUND_COUNT)
        np.savez(path, *sample_lists(city, round_count, np.random.default_rng(0)))
    tables, flags = np.load(path).values()
    return tables, flags


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
