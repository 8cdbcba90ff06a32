"""How often sites fall in regions of a given score, against how often the scores predict it.

    python -m benchmarks.calibration STORE OPENINGS_DIRECTORY

It uses the pretrained weights, on Chicago and NYC. Hidden sites are the validation split of
`paper`. Openings are read from `chicago.csv` and `nyc.csv`, and count only in a brand's new regions.
"""

import sys
from pathlib import Path

import numpy as np
import shapely

import sitekg
from kg_build.readers.openings import read_openings
from kg_core.city import City
from kg_core.schemas import get_row_indices
from kg_core.spatial.spatial_join import locate_points_across_gaps
from kg_models.evaluation.splits import split_for_tuning
from kg_models.registry import fit_ranker
from kg_services.city_context import CityContext

CITIES = ("chicago", "nyc")
BIN_EDGES = (0, 0.0003, 0.001, 0.003, 0.01, 1)


def main(store: sitekg.Store, openings_directory: Path) -> None:
    hidden_totals, opening_totals = np.zeros((2, 2, len(BIN_EDGES) - 1))
    for name in CITIES:
        city = store.get_snapshot().read_city(name)
        split = split_for_tuning(city, "paper")
        scores = fit_ranker("pretrained", split.visible).score(split.brands)
        hidden_totals += sum_by_bin(scores, scores, split.answers[split.brands].toarray())

        counts = count_openings(city, openings_directory / f"{name}.csv")
        brands = np.flatnonzero(counts.any(axis=1))
        scores = fit_ranker("pretrained", city).score(brands)
        is_new = city.market.brand_regions[brands].toarray() == 0
        opening_totals += sum_by_bin(scores, scores * is_new, counts[brands] * is_new)
    print("| Score | Hidden sites: predicted | Observed | Openings: predicted | Observed |")
    print("|---" + "|--:" * 4 + "|")
    for low, high, *totals in zip(
        BIN_EDGES, BIN_EDGES[1:], *hidden_totals, *opening_totals, strict=False
    ):
        print(f"| {low} to {high} |", " | ".join(f"{total:,.0f}" for total in totals), "|")


def count_openings(city: City, path: Path) -> np.ndarray:
    """Return (brands, regions) counts."""
    openings, names = read_openings(path), CityContext(city).brand_names
    points = shapely.points([(opening.lon, opening.lat) for opening in openings])
    region_ids = locate_points_across_gaps(points, city.regions, city.geometry.outlines)
    counts = np.zeros((city.brands.height, city.regions.height))
    for opening, region in zip(openings, get_row_indices(region_ids, city.regions), strict=True):
        if (brand := names.get(opening.brand)) is not None and region >= 0:
            counts[brand, region] += 1
    return counts


def sum_by_bin(scores: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return (2, bins) predicted and observed counts. Each brand's total is shared by `weights`."""
    predicted = weights * (counts.sum(axis=1) / weights.sum(axis=1))[:, None]
    return np.array(
        [
            np.histogram(scores, BIN_EDGES, weights=table.astype(float))[0]
            for table in (predicted, counts)
        ]
    )


if __name__ == "__main__":
    main(sitekg.Store(sys.argv[1]), Path(sys.argv[2]))
