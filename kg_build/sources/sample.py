"""Sampleton: a deterministic, synthetic town whose chains folsouth_west simple rules."""

from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from kg_build.assembly import assemble_city
from kg_build.sources.provenance import Source
from kg_core.array_types import Float64Array
from kg_core.city import City
from kg_core.spatial.projection import to_wkt
from kg_core.spatial.spatial_join import build_points, find_districts, locate_points

NAME = "Sampleton"

_SOURCE = Source(
    "sample", "The sitekg sample generator", "Made-up data: this town and its brands do not exist"
)
_GRID_SIZE = 16
_CELL_DEGREES = 0.004
# In the open sea, so that it cannot be mistaken for a real town.
_SOUTH_WEST = np.array([-30.0, 10.0])


class _Quarter(NamedTuple):
    name: str
    centre: tuple[float, float]
    standard_deviation: float


_QUARTERS = (
    _Quarter("Old Town", (4.5, 11.5), 1.5),
    _Quarter("Campus", (12.0, 12.0), 1.3),
    _Quarter("Harbour", (4.0, 3.5), 1.6),
    _Quarter("Ring Road", (11.5, 4.0), 2.4),
)
# For each category: the weight of each quarter, and the last words of its chains' names.
_CATEGORIES = {
    "coffee_and_tea_shop": ((5, 4, 1, 0.3), ("Coffee", "Café", "Tea House")),
    "fast_food_restaurant": ((2, 4, 1, 3), ("Burgers", "Noodles", "Tacos")),
    "restaurant": ((4, 1, 5, 0.3), ("Kitchen", "Grill")),
    "bar_and_pub": ((2, 3, 4, 0.1), ("Tavern",)),
    "clothes_shop": ((8, 1, 0.5, 1), ("Outfitters", "Threads")),
    "book_shop": ((2, 6, 0.2, 0.1), ("Books",)),
    "supermarket": ((1, 1, 1, 5), ("Market",)),
    "pharmacy": ((2, 1, 1, 2), ("Pharmacy",)),
    "bank": ((6, 1, 1, 1), ("Bank",)),
    "hotel": ((2, 0.3, 6, 0.5), ("Hotels",)),
    "vehicle_fuel_station": ((0.1, 0.2, 1, 6), ("Fuel",)),
}
_FIRST_WORDS = ("Blue Heron", "Copper Kettle", "Little Comet", "Paper Lantern")
_INDEPENDENTS_PER_CATEGORY = 40


def generate_sample_town() -> City:
    random = np.random.RandomState(0)  # numpy guarantees that this generator's stream is stable.
    rows: list[tuple[object, ...]] = []
    related = []
    for category, (quarter_weights, endings) in _CATEGORIES.items():
        chains = [f"{first} {ending}" for ending in endings for first in _FIRST_WORDS]
        for brand in [*chains, None]:
            count = random.randint(5, 30) if brand else _INDEPENDENTS_PER_CATEGORY
            weights = np.array(quarter_weights) * random.gamma(2, size=len(quarter_weights))
            for lon, lat in _sample_points(random, weights / weights.sum(), count):
                name = brand or f"{endings[0]} No. {len(rows)}"
                rows.append((str(len(rows)), name, brand, category, lon, lat, len(rows)))
        related += [(a, b) for a in chains for b in chains if a.split()[0] == b.split()[0]]
    columns = ["id", "name", "brand", "category", "lon", "lat", "order"]
    pois = pl.DataFrame(rows, schema=columns, orient="row")

    cells = [(x, y) for y in range(_GRID_SIZE) for x in range(_GRID_SIZE)]
    regions = _build_squares([f"Block {chr(ord('A') + x)}{y + 1}" for x, y in cells], cells, 1)
    half = _GRID_SIZE // 2
    corners = [
        (int(q.centre[0] // half * half), int(q.centre[1] // half * half)) for q in _QUARTERS
    ]
    areas = _build_squares([quarter.name for quarter in _QUARTERS], corners, half)
    points = build_points(pois)
    return assemble_city(
        NAME,
        pois=pois.with_columns(
            region=locate_points(points, regions),
            area=locate_points(points, areas),
            matched_by=pl.when(pl.col("brand").is_not_null()).then(pl.lit("generated")),
        ),
        brands=pois.select(id="brand", name="brand").drop_nulls().unique(),
        regions=regions.with_columns(district=find_districts(regions, areas)),
        areas=areas,
        related=pl.DataFrame(related, schema=["a", "b"], orient="row"),
        sources=[_SOURCE],
    )


def _sample_points(
    random: np.random.RandomState, probabilities: Float64Array, count: int
) -> Float64Array:
    quarters = [
        _QUARTERS[index] for index in random.choice(len(probabilities), count, p=probabilities)
    ]
    cells = np.array(
        [random.normal(quarter.centre, quarter.standard_deviation) for quarter in quarters]
    )
    return _to_degrees(cells.clip(0.01, _GRID_SIZE - 0.01))


def _to_degrees(cells: Float64Array) -> Float64Array:
    return np.asarray((_SOUTH_WEST + cells * _CELL_DEGREES).round(6))


def _build_squares(names: list[str], corners: list[tuple[int, int]], side: int) -> pl.DataFrame:
    south_west = np.array(corners, float)
    outlines = shapely.box(*_to_degrees(south_west).T, *_to_degrees(south_west + side).T)
    ids = [str(row) for row in range(len(names))]
    return pl.DataFrame({"id": ids, "name": names, "outline": to_wkt(outlines)})
