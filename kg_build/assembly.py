"""The last stage of every build and import: the tables, with their derived relations."""

from collections.abc import Sequence

import polars as pl

from kg_build.sources.provenance import Source
from kg_core import relations
from kg_core.city import City
from kg_core.names import normalize_city_id
from kg_core.progress import track_step
from kg_core.schemas import (
    AREAS,
    BRANDS,
    LINKS,
    MEASURES,
    POIS,
    REGIONS,
    SOURCES,
    build_category_table,
    build_table,
    make_symmetric,
)


def assemble_city(
    name: str,
    *,
    pois: pl.DataFrame,
    brands: pl.DataFrame,
    regions: pl.DataFrame,
    sources: Sequence[Source],
    areas: pl.DataFrame | None = None,
    related: pl.DataFrame | None = None,
    competitive: pl.DataFrame | None = None,
) -> City:
    """Return a city with all nine relations. `competitive` is kept only if a source supplies it."""
    with track_step("Deriving relations"):
        regions = build_table(REGIONS, regions)
        city = City(
            id=normalize_city_id(name),
            name=name.strip(),
            pois=build_table(POIS),
            brands=build_table(BRANDS, brands),
            regions=regions,
            areas=build_table(AREAS, areas),
            categories=build_category_table(),
            sources=build_table(
                SOURCES, pl.DataFrame([source._asdict() for source in sources], SOURCES)
            ),
            measures=build_table(MEASURES),
            near_by=relations.compute_near_by(regions),
            similar=build_table(LINKS),
            competitive=make_symmetric(build_table(LINKS, competitive)),
            related=make_symmetric(build_table(LINKS, related)),
        )
        return relations.replace_pois(city, build_table(POIS, pois))
