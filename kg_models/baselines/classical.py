"""LR, GBDT and SVC: scikit-learn classifiers of (brand, region) pairs."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.market import build_count_matrix
from kg_models.base import Arrays, Ranker, Settings
from kg_models.baselines.interactions import Interactions
from kg_models.baselines.stored import all_scores

CATEGORICAL_COLUMNS = [0, 1, 2, 3]
"""The columns of the three categories and the business area. The rest are logs of counts."""

_NEGATIVE_COUNT = 4


class Classifier(Ranker):
    def __init__(self, data: Interactions) -> None:
        self._data = data
        presence = data.brand_regions.sign()
        self._brands_in_region, self._regions_of_brand = presence.sum(axis=0), presence.sum(axis=1)
        categories, brands = data.city.categories.height, np.arange(data.brand_count)
        self._category_regions = [
            (build_count_matrix(level, brands, categories, data.brand_count) @ presence).toarray()
            for level in data.brand_fields.T
        ]
        self.estimator: Any = None

    @staticmethod
    @abstractmethod
    def build_estimator(seed: int, settings: Settings) -> Any:
        """Return the unfitted estimator."""

    @classmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        ranker = cls(data := Interactions.from_city(city))
        pairs = data.brand_regions.tocoo()
        negatives = np.random.default_rng(seed).integers(
            data.region_count, size=(pairs.nnz, _NEGATIVE_COUNT)
        )
        brands, regions = pairs.row, np.column_stack([pairs.col, negatives])
        labels = data.has_sites(brands, regions)
        is_example = ~labels
        is_example[:, 0] = True
        if len(np.unique(labels[is_example])) == 2:
            rows = ranker.compute_features(brands, regions)[is_example]
            try:
                ranker.estimator = cls.build_estimator(seed, settings or {}).fit(
                    rows, labels[is_example]
                )
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"scikit-learn rejected the settings {dict(settings or {})}: {error}"
                ) from None
        return ranker

    def compute_features(self, brands: IntArray, regions: IntArray) -> FloatArray:
        """Return shape `(n, k, 9)`. Counts exclude the pair itself, which would leak its label."""
        data = self._data
        has_site, fields = data.has_sites(brands, regions), data.brand_fields[brands].T[:, :, None]
        counts = [
            self._brands_in_region[regions],
            self._regions_of_brand[brands, None],
            *(
                table[field, regions]
                for table, field in zip(self._category_regions, fields, strict=True)
            ),
        ]
        columns = [
            *fields,
            data.region_areas[regions],
            *(np.log1p(count - has_site) for count in counts),
        ]
        return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)

    def score(self, brands: IntArray) -> FloatArray:
        shape = len(brands), self._data.region_count
        if self.estimator is None:
            return np.zeros(shape)
        rows = self.compute_features(brands, np.arange(shape[1])[None])
        return np.asarray(
            self.estimator.decision_function(rows.reshape(-1, rows.shape[-1])).reshape(shape)
        )

    def arrays(self) -> Arrays:
        return all_scores(self, self._data.brand_count, self._data.region_count)


def _build_linear_pipeline(estimator: Any) -> Any:
    one_hot = OneHotEncoder(handle_unknown="ignore"), CATEGORICAL_COLUMNS
    return make_pipeline(make_column_transformer(one_hot, remainder=StandardScaler()), estimator)


class LR(Classifier):
    @staticmethod
    def build_estimator(seed: int, settings: Settings) -> Any:
        return _build_linear_pipeline(LogisticRegression(**{"max_iter": 1000, **settings}))


class SVC(Classifier):
    """With a linear kernel: any other would take hours to score a city."""

    @staticmethod
    def build_estimator(seed: int, settings: Settings) -> Any:
        return _build_linear_pipeline(LinearSVC(random_state=seed, **settings))


class GBDT(Classifier):
    @staticmethod
    def build_estimator(seed: int, settings: Settings) -> Any:
        return HistGradientBoostingClassifier(
            categorical_features=CATEGORICAL_COLUMNS[:3], random_state=seed, **settings
        )
