import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kg_models.features.site_distances import compute_site_distances


@pytest.mark.parametrize(
    ("site_count", "point_count"), [(0, 5), (3, 5), (3, 900), (12, 900), (40, 900), (300, 900)]
)
def test_compute_site_distances_equals_sorted_distances_up_to_40_km(site_count, point_count):
    random = np.random.default_rng(0)
    sites, points = (random.uniform(-30, 30, (count, 2)) for count in (site_count, point_count))
    expected = np.sort(np.vstack([cdist(sites, points), np.full((6, point_count), 40)]), axis=0)[:6]
    np.testing.assert_allclose(compute_site_distances(sites, points), expected, atol=1e-4)
