"""The default ranker on cities built from OSM, compared with a linear rule and popularity.

    python -m benchmarks.towns DATA [validation]

Recall@20 under `expansion`, as a mean of 5 seeds.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import sitekg
from kg_models.boosted.sampler import MIN_SITE_COUNT
from kg_models.evaluation.metrics import measure
from kg_models.evaluation.splits import split_for_test, split_for_validation
from kg_models.registry import fit_ranker

EXTRACTS = (
    "andorra-2025",
    "newport-2023",
    "tokyo-center",
    "macau-2026",
    "las-palmas-2026",
    "manhattan-midtown",
)
SEEDS = 5
LINEAR_RULE = {
    "activity/pois": 0.8,
    "activity/clumping_unusual": -0.4,
    "companions/category_mean": 1.75,
    "peers/all_round": 0.2,
}
"""Fitted on the training sites of one split of five of these extracts, which favours it."""
VARIANTS = {
    "popularity": ("popularity", {}),
    "category-popularity": ("category-popularity", {}),
    "A linear rule": ("boosted", {"least_chain_sites": 1_000_000, "rule": LINEAR_RULE}),
    "pretrained": ("pretrained", {}),
    "boosted": ("boosted", {}),
}


def main(data: Path, store: sitekg.Store, on_validation: bool) -> None:
    print("| Extract | Regions | Chain sites |", " | ".join(VARIANTS), "|\n|---" + "|--:" * 7 + "|")
    for name in EXTRACTS:
        sitekg.build(
            store,
            name,
            data / f"osm/{name}.osm.pbf",
            brand_index=data / "brand-index",
            offline=True,
        )
        city = store.get_snapshot().read_city(name)
        make_split = split_for_validation if on_validation else split_for_test
        splits = [make_split(city, "expansion", seed) for seed in range(SEEDS)]
        recalls = [
            np.mean(
                [
                    measure(
                        fit_ranker(model, split.visible, seed, settings).score, split
                    ).recall.mean()
                    for seed, split in enumerate(splits)
                ]
            )
            for model, settings in VARIANTS.values()
        ]
        sizes = splits[0].visible.market.brand_sizes
        cells = " | ".join(f"{recall:.3f}" for recall in recalls)
        print(
            f"| {name} | {city.regions.height} | {sizes[sizes >= MIN_SITE_COUNT].sum()} | {cells} |",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(sys.argv[1]), sitekg.Store(directory), "validation" in sys.argv[2:])
