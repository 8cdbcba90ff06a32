"""The stages that build a city from its sources of POIs."""

import gc
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from kg_build.assembly import assemble_city
from kg_build.brands.stage import assign_brands
from kg_build.build_report import BuildReport
from kg_build.conflation import conflate_brand_sites, conflate_sources
from kg_build.options import BuildOptions
from kg_build.regions.boundary_file import read_outlines
from kg_build.regions.outlines import Outlines
from kg_build.regions.partition import partition_city
from kg_build.sources.base import Geography, PoiSource
from kg_build.sources.osm.side_tables import SideElements, build_side_tables
from kg_build.sources.osm.source import OsmSource
from kg_build.sources.overture.source import OvertureSource
from kg_build.sources.provenance import Source
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.io.paths import PathInput
from kg_core.names import normalize_city_id
from kg_core.progress import track_step


class _Inputs(NamedTuple):
    """`regions` and `areas` are None where the build uses a grid."""

    pois: pl.DataFrame
    geography: Geography
    regions: Outlines | None
    areas: Outlines | None
    sources: list[Source]
    site_metres: list[float]
    side_elements: SideElements | None


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """A build allocates millions of objects and no cycles, so collection only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_pause_garbage_collection()
def build_city(name: str, options: BuildOptions, report: BuildReport) -> City:
    normalize_city_id(name)  # Refuses an invalid name before any work is done.
    if not (options.osm or options.overture):
        raise InputError("A build needs a file of POIs. Give `osm`, `overture` or both.")
    with track_step("Reading POIs"):
        pois, geography, region_outlines, area_outlines, sources, site_metres, side_elements = (
            _read_inputs(options, report)
        )

    with track_step("Placing POIs in regions"):
        pois, regions, areas = partition_city(
            pois, region_outlines, area_outlines, geography, options.h3, report
        )

    # The side tables are built in native code, beside the stages that hold the interpreter lock.
    with ThreadPoolExecutor(1) as executor:
        side_tables = side_elements and executor.submit(
            build_side_tables, side_elements, pois.select("lon", "lat").to_numpy()
        )
        del side_elements

        with track_step("Resolving brands"):
            local_words = geography.local_words(pois)
            pois, brands, related, brand_sources = assign_brands(pois, local_words, options, report)
            pois = conflate_brand_sites(pois, site_metres, report)
            pois, brands, related = _drop_context_brands(pois, brands, related)

        city = assemble_city(
            name,
            pois=pois.with_columns(order=pl.int_range(pl.len())),
            brands=brands,
            regions=regions,
            areas=areas,
            related=related,
            sources=[*sources, *brand_sources],
        )
    tables: dict[str, Any] = side_tables.result() if side_tables else {}
    return replace(city, **tables)


def _read_inputs(options: BuildOptions, report: BuildReport) -> _Inputs:
    """Read every input file. An extract's node index, most of a build's memory, is freed on return."""
    osm = OsmSource(Path(options.osm), options.as_of) if options.osm else None
    overture = (
        OvertureSource(Path(options.overture), options.min_confidence) if options.overture else None
    )
    poi_sources: list[PoiSource] = [source for source in (osm, overture) if source]
    data_sets = [source.read_pois(report) for source in poi_sources]
    sources = [source for data in data_sets for source in data.sources]

    def read_boundaries(
        role: str,
        file: PathInput | None,
        admin_level: int | None,
        id_field: str | None,
        name_field: str | None,
        layer: str | None,
    ) -> Outlines | None:
        if file is not None:
            path = Path(file)
            sources.append(Source(role, path.name, f"outlines from {path.name}"))
            return Outlines.from_table(
                read_outlines(
                    path, report, id_field, name_field, options.crs, options.encoding, layer
                )
            )
        if osm and admin_level is not None:
            return Outlines.from_table(osm.read_admin_outlines(admin_level, report))
        return None

    regions = read_boundaries(
        "regions",
        options.regions,
        options.admin_level,
        options.region_id,
        options.region_name,
        options.layer,
    )
    areas = read_boundaries(
        "trade-areas",
        options.business_areas,
        options.area_level,
        options.area_id,
        options.area_name,
        options.area_layer,
    )
    pois = conflate_sources([data.pois for data in data_sets], report)
    site_metres = [data.site_metres for data in data_sets]
    side_elements = osm.read_side_elements() if osm else None
    geography = data_sets[0].geography
    return _Inputs(pois, geography, regions, areas, sources, site_metres, side_elements)


def _drop_context_brands(
    pois: pl.DataFrame, brands: pl.DataFrame, related: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Remove the brands that have no site in a region. Their POIs remain, unbranded."""
    city_brands = pois.drop_nulls("region")["brand"].drop_nulls().unique().implode()
    return (
        pois.with_columns(
            pl.when(pl.col("brand").is_in(city_brands)).then(pl.col("brand", "matched_by"))
        ),
        brands.filter(pl.col("id").is_in(city_brands)),
        related.filter(pl.all_horizontal(pl.col("a", "b").is_in(city_brands))),
    )
