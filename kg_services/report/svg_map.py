"""The geometry of a report's maps, in SVG coordinates with north up."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
import shapely

from kg_core.array_types import FloatArray, GeometryArray
from kg_core.spatial.basemap_schema import load_basemap_rules
from kg_core.spatial.city_extent import has_grid_areas
from kg_core.spatial.projection import compute_interior_points
from kg_services.analyses.districts import compute_district_outlines
from kg_services.ranking.constraints import compute_allowed_mask
from kg_services.ranking.request import RankingRequest
from kg_services.ranking.scoring_context import ScoringContext
from kg_services.report.basemap import ReportBasemap
from kg_services.report.sites import ReportSite

# Rank quantiles in ColorBrewer's YlGnBu, whose monotonic lightness suits any colour vision.
RANK_COLOURS = (
    (0.02, "#253494"),
    (0.05, "#2c7fb8"),
    (0.15, "#41b6c4"),
    (0.4, "#a1dab4"),
    (1.0, "#ffffcc"),
)
UNRANKED_COLOUR = "#e9ebee"

_OVERVIEW_SIZE = (700, 390)
_INSET_SIZE = (240, 240)
_INSET_RADIUS_KM = 1.0
_MAX_KM = 20_000.0
_MIN_VISIBLE_AREA = 2
# The kinds of the basemap that each path of a map draws.
_AREA_LAYERS = {"land": ("extent",), "parks": ("park",), "water": ("water",)}
_OVERVIEW_LAYERS = {**_AREA_LAYERS, "main_streets": ("motorway", "primary")}
_INSET_LAYERS = {
    **_AREA_LAYERS,
    "piers": ("pier",),
    "streets": ("ramp", "minor", "service", "path"),
    "main_streets": ("motorway", "primary", "secondary"),
}
_MARKER_SPACING = 19
_LABEL_CHARACTER_WIDTH, _LABEL_HEIGHT = 7, 20
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Marker(NamedTuple):
    """A site at `x`, `y`, whose number is drawn at `label_x`, `label_y` to keep it visible."""

    number: int
    x: float
    y: float
    label_x: float
    label_y: float


@dataclass(frozen=True)
class SvgMap:
    """`regions` holds (path, colour, name), `labels` (text, x, y) and `scale_bar` (length, text)."""

    size: tuple[int, int]
    regions: list[tuple[str, str, str]]
    basemap_paths: dict[str, str]
    district_path: str
    outside_path: str
    labels: list[tuple[str, float, float]]
    own: list[list[float]]
    competitors: list[list[float]]
    markers: list[Marker]
    scale_bar: tuple[float, str]
    highlight_path: str = ""
    catchment_path: str = ""
    pois: Sequence[list[float]] = ()


class _Viewport:
    """Maps kilometres to an SVG of `size` that shows at least `extent_km` around `centre_km`."""

    def __init__(self, centre_km: FloatArray, extent_km: FloatArray, size: tuple[int, int]) -> None:
        self.size, self._centre_km = size, centre_km
        self._scale = float((np.array(size) / extent_km).min())
        # The margin keeps the edges that clipping adds out of view.
        half_extent = 0.52 * np.array(size) / self._scale
        self.bounds_km = np.concatenate([centre_km - half_extent, centre_km + half_extent])

    def project_points(self, km: FloatArray) -> FloatArray:
        offsets = (km - self._centre_km) * [self._scale, -self._scale]
        return np.asarray((offsets + np.array(self.size) / 2).round(1))

    def list_visible_points(self, km: FloatArray) -> list[list[float]]:
        points = self.project_points(km)
        return list(points[((points >= 0) & (points <= self.size)).all(axis=1)].tolist())

    def format_paths(self, outlines_km: GeometryArray) -> list[str]:
        """Return each outline's path data, which is empty if it is out of view."""
        clipped = shapely.clip_by_rect(outlines_km, *self.bounds_km)
        simplified = shapely.simplify(clipped, 0.3 / self._scale)
        return [
            "" if outline.is_empty else _format_path(outline)
            for outline in shapely.transform(
                shapely.orient_polygons(simplified), self.project_points
            )
        ]

    def format_joined_path(self, shapes_km: GeometryArray) -> str:
        """Return one path for the nonzero fill rule, without the areas that are too small to see."""
        parts = shapely.get_parts(shapes_km)
        is_line = shapely.get_dimensions(parts) == 1
        lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(parts[is_line])))
        areas = parts[shapely.area(parts) * self._scale**2 > _MIN_VISIBLE_AREA]
        return "".join(self.format_paths(np.concatenate([lines, areas])))

    def get_scale_bar(self) -> tuple[float, str]:
        max_km = 0.27 * min(self.size) / self._scale
        power = 10.0 ** math.floor(math.log10(max_km))
        km = max(step * power for step in (1, 2, 5) if step * power <= max_km)
        return round(km * self._scale, 1), f"{km:g} km" if km >= 1 else f"{1000 * km:g} m"


class MapBuilder:
    """Builds the maps of one request, with regions coloured by rank."""

    def __init__(
        self, scoring: ScoringContext, request: RankingRequest, basemap: ReportBasemap
    ) -> None:
        self._scoring, self._context, self._basemap = scoring, scoring.context, basemap
        is_allowed = compute_allowed_mask(scoring, request)
        has_area = request.limits.area or request.polygon is not None
        self._framed_rows = np.flatnonzero(is_allowed & bool(has_area))
        ranks = scoring.compute_ranks(is_allowed).tolist()
        ranked_count = max(ranks)
        self._colours = [_get_rank_colour(rank, ranked_count) for rank in ranks]

    def build_overview(self, site_km: FloatArray) -> SvgMap:
        """Return the city, or the requested area, with a marker at each of `(site_count, 2)` points."""
        geometry = self._context.geometry
        if self._framed_rows.size:
            extent_km = shapely.total_bounds(geometry.outlines_km[self._framed_rows]).reshape(2, 2)
        else:
            # The extent uses quantiles, so that distant outliers do not shrink the city.
            extent_km = np.quantile(geometry.poi_km, [0.002, 0.998], axis=0)
        visible_km = np.vstack([extent_km, site_km])
        low, high = visible_km.min(axis=0), visible_km.max(axis=0)
        viewport = _Viewport((low + high) / 2, 1.08 * (high - low) + 0.4, _OVERVIEW_SIZE)
        return self._build_map(
            viewport, _lay_out_markers(viewport.project_points(site_km)), _OVERVIEW_LAYERS
        )

    def build_inset(self, site: ReportSite) -> SvgMap:
        """Return the surroundings of one site, with its region, catchment, streets and POIs."""
        context = self._context
        viewport = _Viewport(site.km, np.full(2, 2 * _INSET_RADIUS_KM), _INSET_SIZE)
        x, y = viewport.project_points(site.km).tolist()
        region_row = context.region_rows[site.region.region_id]
        catchments = np.array([site.catchment.outline_km] if site.catchment else [], object)
        return replace(
            self._build_map(viewport, [Marker(site.region.rank, x, y, x, y)], _INSET_LAYERS),
            highlight_path=viewport.format_paths(context.geometry.outlines_km[[region_row]])[0],
            catchment_path=viewport.format_joined_path(catchments),
            pois=viewport.list_visible_points(context.poi_km),
        )

    @cached_property
    def _districts(self) -> tuple[list[str], GeometryArray]:
        """The names and outlines in kilometres. Place names replace those of a grid, as points."""
        if self._context.city.basemap is not None and has_grid_areas(self._context.city):
            places = list(load_basemap_rules()["places"])
            return self._basemap.select_features(places, np.repeat([-_MAX_KM, _MAX_KM], 2))
        names, outlines = compute_district_outlines(self._context)
        return names, shapely.transform(outlines, self._context.geometry.to_km)

    def _build_map(
        self, viewport: _Viewport, markers: list[Marker], layers: dict[str, tuple[str, ...]]
    ) -> SvgMap:
        context, scoring = self._context, self._scoring
        paths = viewport.format_paths(context.geometry.outlines_km)
        return SvgMap(
            size=viewport.size,
            regions=[
                (path, colour, region.region)
                for path, colour, region in zip(paths, self._colours, context.regions, strict=True)
                if path
            ],
            basemap_paths={
                name: viewport.format_joined_path(
                    self._basemap.select_features(kinds, viewport.bounds_km)[1]
                )
                for name, kinds in layers.items()
            },
            district_path=viewport.format_joined_path(self._districts[1]),
            outside_path="".join(paths[row] for row in np.flatnonzero(context.is_mostly_outside)),
            labels=list(self._iter_labels(viewport, markers)),
            own=viewport.list_visible_points(context.poi_km[scoring.is_own]),
            competitors=viewport.list_visible_points(context.poi_km[scoring.is_competitor]),
            markers=markers,
            scale_bar=viewport.get_scale_bar(),
        )

    def _iter_labels(
        self, viewport: _Viewport, markers: list[Marker]
    ) -> Iterator[tuple[str, float, float]]:
        """Yield each district name that is in view and overlaps no marker or earlier name."""
        names, outlines = self._districts
        frame = shapely.box(0, 0, *viewport.size)
        occupied = [
            shapely.Point(m.label_x, m.label_y).buffer(_MARKER_SPACING / 2) for m in markers
        ]
        for name, point in zip(names, compute_interior_points(outlines), strict=True):
            if point is None:
                continue
            x, y = viewport.project_points(np.array([point.x, point.y])).tolist()
            half_width, half_height = (
                _LABEL_CHARACTER_WIDTH * (len(name) + 3) / 2,
                _LABEL_HEIGHT / 2,
            )
            box = shapely.box(x - half_width, y - half_height, x + half_width, y + half_height)
            if frame.contains(box) and not shapely.intersects(box, occupied).any():
                occupied.append(box)
                yield name, x, y


def _lay_out_markers(points: FloatArray) -> list[Marker]:
    """Put each number at the nearest free offset on a spiral around its point."""
    markers: list[Marker] = []
    for number, (x, y) in enumerate(points.tolist(), 1):
        for step in count():
            distance, angle = 6 * math.sqrt(step), step * _GOLDEN_ANGLE
            label = x + distance * math.cos(angle), y + distance * math.sin(angle)
            if all(math.dist(label, marker[3:]) >= _MARKER_SPACING for marker in markers):
                markers.append(Marker(number, x, y, round(label[0], 1), round(label[1], 1)))
                break
    return markers


def _get_rank_colour(rank: int, ranked_count: int) -> str:
    if not rank:
        return UNRANKED_COLOUR
    return next(colour for share, colour in RANK_COLOURS if rank <= math.ceil(share * ranked_count))


def _format_path(geometry: shapely.Geometry) -> str:
    parts = shapely.get_parts(geometry)
    lines = [*shapely.get_rings(parts), *parts[shapely.get_dimensions(parts) == 1]]
    return "".join("M" + " ".join(f"{x:g},{y:g}" for x, y in line.coords) for line in lines)
