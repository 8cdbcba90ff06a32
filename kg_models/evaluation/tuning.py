"""Grid search on validation."""

from itertools import product
from typing import Any

import numpy as np

from kg_core.city import City
from kg_core.progress import track_step
from kg_models.evaluation.metrics import measure
from kg_models.evaluation.splits import split_for_validation
from kg_models.registry import fit_ranker, get_default_settings, get_tuning_grid


def tune_settings(name: str, city: City, protocol: str, seed: int, device: str) -> dict[str, Any]:
    """Return the grid point that maximises recall plus nDCG on the validation split of `seed`."""
    defaults, grid = get_default_settings(name, city), get_tuning_grid(name)
    points = [
        {setting: defaults[setting] * factor for setting, factor in zip(grid, factors, strict=True)}
        for factors in product(*grid.values())
    ]
    if len(points) == 1:
        return points[0]
    split = split_for_validation(city, protocol, seed)
    objective_values = []
    with track_step(f"Tuning {name}", len(points)) as advance:
        for point in points:
            objective_values.append(
                np.mean(measure(fit_ranker(name, split.visible, seed, point, device).score, split))
            )
            advance(1)
    return points[int(np.argmax(objective_values))]
