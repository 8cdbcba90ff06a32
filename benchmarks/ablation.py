"""Ablations of the default ranker, on validation with the released test rows removed.

    python -m benchmarks.ablation STORE

It prints the mean over splits of Chicago, NYC and Singapore.
"""

import sys
from typing import Any

import numpy as np

import sitekg
from kg_models.evaluation.metrics import measure
from kg_models.evaluation.splits import split_for_tuning
from kg_models.features.feature_schema import TOPICS
from kg_models.registry import fit_ranker

ONE_NETWORK = {"members": 1}
VARIANTS: dict[str, dict[str, Any]] = {
    "As shipped": {},
    "Not tuned": {"least_chain_sites": 1_000_000},
    "One network": ONE_NETWORK,
    **{
        f"One network, no `{topic}`": ONE_NETWORK | {"without": [f"{topic}/"]}
        for topic in (*TOPICS, "brand")
    },
}
SPLIT_COUNTS = {"chicago": 3, "nyc": 1, "singapore": 1}


def main(store: sitekg.Store) -> None:
    cities = [
        [
            split_for_tuning(store.get_snapshot().read_city(city), "paper", seed)
            for seed in range(count)
        ]
        for city, count in SPLIT_COUNTS.items()
    ]
    print("| Variant | Recall@20 | nDCG@20 |\n|---|--:|--:|")
    for title, settings in VARIANTS.items():
        means = [
            np.mean(
                [
                    np.mean(
                        measure(fit_ranker("boosted", split.visible, seed, settings).score, split),
                        axis=1,
                    )
                    for seed, split in enumerate(splits)
                ],
                axis=0,
            )
            for splits in cities
        ]
        print("| {} | {:.3f} | {:.3f} |".format(title, *np.mean(means, axis=0)), flush=True)


if __name__ == "__main__":
    main(sitekg.Store(sys.argv[1]))
