"""A city's point model and commercial locations, which are computed once for each build."""

import threading
from weakref import WeakKeyDictionary

import numpy as np

from kg_core.array_types import IntArray
from kg_core.city import City
from kg_models.premises.scorer import PointModel
from kg_services.city_context import CityContext
from kg_services.demand.settings import list_commercial_categories


class PointContext:
    """`commercial_rows` are the POI rows of the commercial locations inside the regions."""

    def __init__(self, context: CityContext) -> None:
        self.commercial_rows = find_commercial_rows(context.city)
        self.model = PointModel(context.city, self.commercial_rows, context.array_cache)
        categories = context.city.pois["category"].replace_strict(context.category_names)
        self.labels: list[str] = context.poi_labels.fill_null(categories).to_list()
        """Each POI's label, or its category's if it has no name."""


_point_contexts: WeakKeyDictionary[CityContext, PointContext] = WeakKeyDictionary()
_lock = threading.Lock()


def get_point_context(context: CityContext) -> PointContext:
    if context not in _point_contexts:
        with _lock:
            if context not in _point_contexts:
                _point_contexts[context] = PointContext(context)
    return _point_contexts[context]


def find_commercial_rows(city: City) -> IntArray:
    is_commercial = city.pois["category"].is_in(list_commercial_categories())
    is_commercial &= city.pois["region"].is_not_null()
    return np.flatnonzero(is_commercial.to_numpy())
