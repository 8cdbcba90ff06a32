"""Business-area planning (the paper's section 5.2): contiguous commercial centres."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import entr

from kg_core.array_types import BoolArray, FloatArray, IntArray
from kg_core.cancellation import raise_if_cancelled
from kg_core.errors import InputError
from kg_core.io.geojson import to_geojson_geometry
from kg_core.market import build_count_matrix
from kg_core.schemas import get_row_indices
from kg_core.tabular import SpatialResult, list_field_names
from kg_models.explanation.phrases import format_region_name
from kg_services.city_context import CityContext, get_city_context
from kg_services.store import Store

COMMERCIAL_CATEGORIES = (
    "food_and_beverage",
    "shopping",
    "life_service",
    "recreation",
    "accommodation",
    "medical",
)
HUB_CATEGORIES = ("station", "railway", "shipping")
MAX_CENTRES = 100
CORE_SHARE = 0.12
"""The share of the regions with commerce that can be part of a centre."""

_ADJACENCY_KM = 0.06
_HUB_SCALE_KM = 0.4
_MIX_WEIGHT, _HUB_WEIGHT = 1.0, 0.5
_STABILITY_TRIAL_COUNT = 10


@dataclass(frozen=True)
class Centre:
    """`official_areas` gives the share of its commercial POIs that lie in each business area.

    `hubs` counts stations and ferry terminals. It is null where the city's source omits stations.
    """

    rank: int
    name: str
    pois: int
    square_km: float
    hubs: int | None
    region_ids: list[str]
    official_areas: dict[str, float]
    geometry: dict[str, Any]


@dataclass(frozen=True)
class CentreQuality:
    """`concentration` is the centres' share of commercial POIs over their share of the land.

    `stability` is the Jaccard overlap of the regions chosen from two random halves of the POIs.
    """

    method: str
    share_of_pois: float
    share_of_land: float
    concentration: float
    stability: float


@dataclass(frozen=True)
class Centres(SpatialResult):
    city: str
    centres: list[Centre]
    quality: list[CentreQuality]

    def list_columns(self) -> Sequence[str]:
        return [name for name in list_field_names(Centre) if name != "geometry"]

    def to_rows(self) -> list[dict[str, Any]]:
        columns = self.list_columns()
        return [{name: getattr(centre, name) for name in columns} for centre in self.centres]

    def list_geometries(self) -> list[shapely.Geometry]:
        return [shapely.geometry.shape(centre.geometry) for centre in self.centres]


def centres(store: Store, city: str, top: int = 15, *, as_of: date | None = None) -> Centres:
    """Return commercial centres from POI density, mix and hubs, evaluated against density alone."""
    if not 1 <= top <= MAX_CENTRES:
        raise InputError(f"`top` must be between 1 and {MAX_CENTRES}, got {top}.")
    snapshot = store.get_snapshot()
    context = get_city_context(snapshot, city, as_of)
    directory = snapshot.get_build(context.city.id, as_of).directory
    detector = snapshot.get_or_compute(directory, _CentreDetector, lambda: _CentreDetector(context))
    return snapshot.get_or_compute(directory, (Centres, top), lambda: detector.detect_centres(top))


class _CentreDetector:
    def __init__(self, context: CityContext) -> None:
        self.context, self.market = context, context.market
        categories, geometry = context.city.categories, context.geometry
        parent_rows = get_row_indices(categories["parent"], categories).to_numpy()
        self.medium_categories = parent_rows[self.market.category]
        broad_categories = parent_rows[self.medium_categories]
        self.is_commercial = (
            categories["id"].is_in(COMMERCIAL_CATEGORIES).to_numpy()[broad_categories]
        )
        self.is_hub = categories["id"].is_in(HUB_CATEGORIES).to_numpy()[self.market.category]
        # OpenSiteRec has only a few stray stations, so a count of them would be misleading.
        self.has_hub_data = self.is_hub.any() and "opensiterec" not in context.city.sources["id"]
        self.area_km2 = shapely.area(geometry.outlines_km)
        outlines = shapely.simplify(geometry.outlines_km, 0.005)
        rows, columns = shapely.STRtree(outlines).query(outlines, "dwithin", _ADJACENCY_KM)
        self.adjacency = build_count_matrix(rows, columns, len(outlines), len(outlines))
        hub_km = KDTree(geometry.poi_km[self.is_hub]).query(geometry.centre_km)[0]
        self.hub_proximity = np.exp(-hub_km / _HUB_SCALE_KM)

    def detect_centres(self, top: int) -> Centres:
        clusters = self._cluster_regions(self.is_commercial, top, density_only=False)
        named_clusters = zip(self._name_clusters(clusters), clusters, strict=True)
        return Centres(
            self.context.city.id,
            [
                self._describe_centre(rank, name, rows)
                for rank, (name, rows) in enumerate(named_clusters, 1)
            ],
            [
                self._evaluate_method("density, mix and hubs", top, density_only=False),
                self._evaluate_method("density alone", top, density_only=True),
            ],
        )

    def _score_regions(self, counts: sparse.csr_array, density_only: bool) -> FloatArray:
        if density_only:
            return np.asarray(np.log1p(counts.sum(axis=1) / self.area_km2.clip(0.02)))
        # The region and its neighbourhood mean have equal weight, which suppresses isolated peaks.
        smoothing = (
            sparse.eye_array(len(self.area_km2))
            + sparse.diags_array(1 / self.adjacency.sum(axis=1)) @ self.adjacency
        )
        smoothed_counts = (smoothing @ counts).toarray()
        totals = smoothed_counts.sum(axis=1)
        entropy = entr(smoothed_counts / totals.clip(1e-9)[:, None]).sum(axis=1) / np.log(10)
        density = np.log1p(totals / (smoothing @ self.area_km2).clip(0.04))
        return np.asarray(density + _MIX_WEIGHT * entropy + _HUB_WEIGHT * self.hub_proximity)

    def _cluster_regions(self, poi_mask: BoolArray, top: int, density_only: bool) -> list[IntArray]:
        """In descending score order, each region joins its best neighbour's cluster or seeds one."""
        raise_if_cancelled()
        counts = build_count_matrix(
            self.market.region[poi_mask],
            self.medium_categories[poi_mask],
            len(self.area_km2),
            self.context.city.categories.height,
        )
        scores, poi_counts = self._score_regions(counts, density_only), counts.sum(axis=1)
        commercial_region_count = len(np.unique(self.market.region[self.is_commercial]))
        core_count = max(1, round(CORE_SHARE * commercial_region_count))
        order = np.argsort(-scores, kind="stable")
        labels, offsets = np.full(len(scores), -1), self.adjacency.indptr
        for row in order[poi_counts[order] > 0][:core_count]:
            neighbours = self.adjacency.indices[offsets[row] : offsets[row + 1]]
            neighbours = neighbours[labels[neighbours] >= 0]
            labels[row] = (
                labels[neighbours[scores[neighbours].argmax()]] if len(neighbours) else row
            )
        clusters = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
        return sorted(clusters, key=lambda rows: -poi_counts[rows].sum())[:top]

    def _evaluate_method(self, method: str, top: int, density_only: bool) -> CentreQuality:
        def select_rows(poi_mask: BoolArray) -> set[int]:
            clusters = self._cluster_regions(poi_mask & self.is_commercial, top, density_only)
            return {int(row) for rows in clusters for row in rows}

        rng, overlaps = np.random.default_rng(0), []
        for _ in range(_STABILITY_TRIAL_COUNT):
            sample_mask = rng.random(len(self.is_commercial)) < 0.5
            first, second = select_rows(sample_mask), select_rows(~sample_mask)
            overlaps.append(len(first & second) / max(1, len(first | second)))
        rows = sorted(select_rows(self.is_commercial))
        is_covered = np.isin(self.market.region[self.is_commercial], rows)
        poi_share = is_covered.sum() / max(1, len(is_covered))
        area_share = self.area_km2[rows].sum() / self.area_km2.sum()
        metrics = (poi_share, area_share, poi_share / max(area_share, 1e-9), np.mean(overlaps))
        return CentreQuality(method, *(round(float(metric), 3) for metric in metrics))

    def _name_clusters(self, clusters: list[IntArray]) -> list[str]:
        """Name each cluster after its largest region whose name no earlier cluster has taken."""
        names: list[str] = []
        for rank, rows in enumerate(clusters, 1):
            regions = sorted(
                (self.context.regions[row] for row in rows), key=lambda region: -region.pois
            )
            labels = [format_region_name(region.region, region.district) for region in regions]
            unused_labels = (label for label in labels if label not in names)
            names.append(next(unused_labels, f"{labels[0]} (centre {rank})"))
        return names

    def _describe_centre(self, rank: int, name: str, rows: IntArray) -> Centre:
        context, is_inside = self.context, np.isin(self.market.region, rows)
        pois = context.city.pois[self.market.rows[is_inside & self.is_commercial]]
        areas = pois.select(id="area").join(context.city.areas, on="id")["name"].value_counts()
        return Centre(
            rank=rank,
            name=name,
            pois=pois.height,
            square_km=round(float(self.area_km2[rows].sum()), 2),
            hubs=int((is_inside & self.is_hub).sum()) if self.has_hub_data else None,
            region_ids=[context.regions[row].region_id for row in rows],
            official_areas={
                area: round(count / pois.height, 2)
                for area, count in areas.sort("count", "name", descending=[True, False]).iter_rows()
            },
            geometry=to_geojson_geometry(
                shapely.simplify(shapely.union_all(context.geometry.outlines[rows]), 2e-5)
            ),
        )
