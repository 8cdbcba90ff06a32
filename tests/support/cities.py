"""Small cities for tests."""

import polars as pl
import shapely

from kg_build.assembly import assemble_city
from kg_build.sources.provenance import Source

CELL = 0.01
COFFEE = "coffee_and_tea_shop"
BOOKS = "book_shop"


def make_grid(count, width=10):
    """Square regions of about 1.1 km, with ids from 0."""
    corners = [(n % width * CELL, n // width * CELL) for n in range(count)]
    return pl.DataFrame(
        {
            "id": [str(n) for n in range(count)],
            "name": [f"Cell {n}" for n in range(count)],
            "outline": [shapely.box(x, y, x + CELL, y + CELL).wkt for x, y in corners],
        }
    )


def make_city(sites, regions=3, name="Testville", ids=None):
    """A city from (brand, region) or (brand, region, category) rows. A brand may be None."""
    rows = [
        {
            "id": ids[order] if ids else str(order),
            "name": brand or "Independent",
            "brand": brand,
            "category": category[0] if category else COFFEE,
            "lon": (region % 10 + 0.2 + order * 0.37 % 0.6) * CELL,
            "lat": (region // 10 + 0.2 + order * 0.23 % 0.6) * CELL,
            "region": str(region),
            "order": order,
        }
        for order, (brand, region, *category) in enumerate(sites)
    ]
    pois = pl.DataFrame(rows, schema_overrides={"brand": pl.String})
    return assemble_city(
        name,
        pois=pois,
        brands=pois.select(id="brand", name="brand").drop_nulls().unique(),
        regions=make_grid(regions),
        sources=[Source("test", "A test", "Made up")],
    )
