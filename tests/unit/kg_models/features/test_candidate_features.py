import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from kg_models.features.city_features import compute_city_features
from kg_models.features.extractor import FeatureExtractor
from kg_models.features.transforms import multiply_rows_at


@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from([0, 0.3, 1]))
def test_multiply_rows_at_any_columns_equals_dense_product(seed, row_count, density):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(7, 5)) * (random.random((7, 5)) < density)
    tables = random.normal(size=(2, row_count, 5))
    columns = random.integers(7, size=(row_count, 3))
    for selection, expected in (
        (None, tables @ matrix.T),
        (columns, np.take_along_axis(tables @ matrix.T, columns[None], axis=2)),
    ):
        products = multiply_rows_at(sparse.csr_array(matrix), list(tables), selection)
        np.testing.assert_allclose(products, expected, atol=1e-12)


def test_pair_features_of_candidates_equal_those_of_all_regions(sample):
    features = compute_city_features(sample)
    extractor, brands = FeatureExtractor(features.static, features.aggregates), np.arange(6)
    regions = np.random.default_rng(0).integers(sample.regions.height, size=(6, 9))
    expected = np.take_along_axis(extractor.create_batch(brands).compute_table(), regions[None], 2)
    table = extractor.create_batch(brands, regions).compute_table()
    np.testing.assert_allclose(table, expected, atol=1e-5)
