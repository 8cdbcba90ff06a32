"""A city's region data in arbitrary polygons, computed from each dataset's source geometry."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from kg_build.user_data.measure_kinds import is_population_name
from kg_build.user_data.region_data import MeasureLayer, build_measure_layer
from kg_core.array_types import Float64Array, GeometryArray
from kg_core.errors import NotFoundError
from kg_core.spatial.interpolation import Overlaps, SourceLayer
from kg_store.snapshot import Snapshot


@dataclass(frozen=True)
class _Measure:
    source: SourceLayer
    values: Float64Array
    is_count: bool


class Demographics:
    """The measures of `layers`. Where two layers have a measure, the later one takes precedence.

    `population_name` is the count that is a total population, if any.
    """

    def __init__(self, layers: Iterable[MeasureLayer]) -> None:
        self._measures: dict[str, _Measure] = {}
        for layer in layers:
            for name, values in layer.values.items():
                if np.isnan(values).all():
                    continue
                measure = _Measure(layer.source, values, name in layer.count_names)
                earlier = self._measures.get(name)
                if earlier and earlier.is_count == measure.is_count:
                    measure = _overlay_measures(earlier, measure)
                self._measures[name] = measure
        self.measure_names = sorted(self._measures)
        self.count_names = [name for name in self.measure_names if self._measures[name].is_count]
        self.population_name = max(
            filter(is_population_name, self.count_names),
            key=lambda name: float(np.nansum(self._measures[name].values)),
            default=None,
        )

    def compute_values(
        self,
        polygons: Sequence[shapely.Geometry] | GeometryArray,
        names: Iterable[str] | None = None,
    ) -> dict[str, Float64Array]:
        """Return each measure's `(polygon_count,)` values, NaN where it has no data.

        `polygons` are in WGS 84 degrees, and may overlap. Counts are apportioned by area, and means
        are weighted by area.
        """
        targets = np.asarray(polygons, dtype=object)
        overlaps_by_source: dict[SourceLayer, Overlaps] = {}
        values = {}
        for name in self.measure_names if names is None else names:
            measure = self._get_measure(name)
            if measure.source not in overlaps_by_source:
                overlaps_by_source[measure.source] = measure.source.compute_overlaps(targets)
            overlaps = overlaps_by_source[measure.source]
            aggregate = overlaps.sum_counts if measure.is_count else overlaps.average_values
            values[name] = aggregate(measure.values)
        return values

    def get_count_features(self, name: str) -> tuple[GeometryArray, Float64Array] | None:
        """Return the source shapes with a count above 0 and their counts, or None for a mean."""
        if name not in self.count_names:
            return None
        measure = self._measures[name]
        is_positive = (measure.values > 0) & ~shapely.is_empty(measure.source.shapes)
        return measure.source.shapes[is_positive], measure.values[is_positive]

    def get_typical_value(self, name: str) -> float:
        """Return the mean magnitude of the measure in a source feature, or 1 if that is zero."""
        return float(np.nanmean(np.abs(self._get_measure(name).values))) or 1.0

    def _get_measure(self, name: str) -> _Measure:
        if name not in self._measures:
            raise NotFoundError(f"There is no region data named {name!r}.", self.measure_names)
        return self._measures[name]


def get_demographics(snapshot: Snapshot, city: str) -> Demographics:
    """Return the region data of the city's newest build, which is cached with that build."""
    city = snapshot.find_city(city)
    build = snapshot.get_build(city)

    def build_demographics() -> Demographics:
        from kg_services.dataset_merge import read_dataset

        return Demographics(
            build_measure_layer(read_dataset(snapshot, city, dataset))
            for dataset in snapshot.manifest.cities[city].additions.values()
            if dataset.kind == "region-data" and dataset.directory in build.applied
        )

    return snapshot.get_or_compute(build.directory, Demographics, build_demographics)


def _overlay_measures(earlier: _Measure, later: _Measure) -> _Measure:
    """Return `later`, with the parts of `earlier` that lie beyond its known values."""
    is_known = ~np.isnan(later.values)
    footprint = SourceLayer(later.source.shapes[is_known]).compute_footprint()
    overlaps = earlier.source.compute_overlaps(np.array([footprint], dtype=object))
    remainders = np.ones(len(earlier.values))
    remainders[overlaps.source_rows] -= overlaps.shares
    is_retained = remainders > 1e-6
    shapes = earlier.source.shapes.copy()
    is_clipped = is_retained & (remainders < 1)
    shapes[is_clipped] = shapely.difference(shapely.make_valid(shapes[is_clipped]), footprint)
    values = earlier.values * remainders if earlier.is_count else earlier.values
    return _Measure(
        SourceLayer(np.concatenate([shapes[is_retained], later.source.shapes[is_known]])),
        np.concatenate([values[is_retained], later.values[is_known]]),
        later.is_count,
    )
