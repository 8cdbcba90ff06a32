from itertools import combinations

import numpy as np
import polars as pl
import pytest
import shapely
from shapely import affinity

from kg_services.basemap.labels import iter_labels


@pytest.mark.parametrize("seed", range(10))
def test_iter_labels_street_names_are_upright_on_their_street_and_apart(seed):
    lines = shapely.linestrings(np.random.default_rng(seed).uniform(0, 512, (40, 2, 2)))
    features = pl.DataFrame(
        {"kind": "minor", "name": [f"Street {index:02}" for index in range(40)]}
    )
    labels, boxes = list(iter_labels(features, lines, 15, 512)), []
    assert len(labels) >= 10
    for label in labels:
        assert label.angle <= 90 or label.angle >= 270
        box = shapely.box(label.x - 20, label.y - 6, label.x + 20, label.y + 6)
        boxes.append(affinity.rotate(box, label.angle))
        assert (boxes[-1] & lines[int(label.name[-2:])]).length == pytest.approx(40, abs=0.1)
        assert shapely.box(0, 0, 512, 512).contains(boxes[-1])
    assert not any(first.intersects(second) for first, second in combinations(boxes, 2))
