"""Reading OpenSiteRec's published files as a city."""

import ast
import os
import re
import tomllib
from pathlib import Path

import polars as pl
import shapely

from kg_build.assembly import assemble_city
from kg_build.build_report import BuildReport
from kg_build.readers.boundaries import Boundaries, read_boundaries
from kg_build.readers.numbers import parse_plain_numbers
from kg_build.readers.tables import LINE, read_table, reject_rows
from kg_build.sources.opensiterec.files import (
    CITIES,
    COMMIT,
    DATA_DATE,
    REPOSITORY,
    locate_city_files,
)
from kg_build.sources.provenance import OSM, Source
from kg_core.city import City
from kg_core.errors import InputError, NotFoundError
from kg_core.progress import track_step
from kg_core.schemas import AREAS, LINKS, build_table, compute_group_modes
from kg_core.spatial.projection import to_wkt
from kg_core.spatial.spatial_join import build_points, find_districts
from kg_core.taxonomy import list_narrow_categories, read_ontology_file, to_category_id

_SITE_COLUMNS = {
    "id": ["ID"],
    "name": ["Name"],
    "brand": ["Brand"],
    "lat": ["Latitude"],
    "lon": ["Longitude"],
    "medium": ["cate_2"],
    "narrow": ["cate_3"],
    "wikidata": ["brand:wikidata"],
    "region": ["Region_ID"],
    "region_name": ["Region"],
    "area_name": ["BA"],
}
_OPTIONAL = ("name", "medium", "wikidata", "region_name", "area_name")
_UNKNOWN_CATEGORY = "other_place"
# Tokyo's list of brands still has Wikipedia's language prefix, which its sites lack.
_LANGUAGE_PREFIX = re.compile(r"^[a-z]{2}:")


def read_opensiterec_city(
    city: str,
    directory: str | os.PathLike[str] | None,
    report: BuildReport,
    encoding: str | None = None,
) -> City:
    name = next((title for title in CITIES if title.lower() == city.strip().lower()), None)
    if name is None:
        suggestions = [title.lower() for title in CITIES]
        raise NotFoundError(f"OpenSiteRec has no city named {city!r}.", suggestions)
    files = locate_city_files(name, None if directory is None else Path(directory))
    with track_step("Reading OpenSiteRec"):
        outlines = read_boundaries(files["Region.geojson"], report)
        sites = _read_sites(files["KG_plus.csv"], outlines, report, encoding)
        areas = build_table(AREAS)
        if "BA.geojson" in files:
            sites, areas = _join_areas(sites, read_boundaries(files["BA.geojson"], report), report)
        brands = _build_brand_table(sites)
        links = _read_links(files["brands.csv"], set(brands["id"]), report, encoding)
    return assemble_city(
        name,
        pois=sites,
        brands=brands,
        regions=_build_region_table(sites, outlines, areas),
        areas=areas,
        sources=[
            Source(
                "opensiterec",
                "OpenSiteRec",
                f"OpenSiteRec by its authors, from data {OSM.credit}",
                f"{REPOSITORY}/tree/{COMMIT}",
                OSM.licence,
                date=DATA_DATE,
                supplies=tuple(links),
            )
        ],
        **links,
    )


def _read_sites(
    path: Path, outlines: Boundaries, report: BuildReport, encoding: str | None
) -> pl.DataFrame:
    rows = read_table(path, _SITE_COLUMNS, _OPTIONAL, encoding)
    if rows.is_empty():
        raise InputError(f"{path} has no sites below its header.")
    rows = rows.with_columns(pl.col("id").str.strip_chars())
    reject_rows(path, rows, rows["id"].is_null(), "id", "ID must be given")
    reject_rows(path, rows, ~rows["id"].is_first_distinct(), "id", "ID must not repeat")
    lat, lon = (
        parse_plain_numbers(path, rows, "lat", "Latitude"),
        parse_plain_numbers(path, rows, "lon", "Longitude"),
    )
    swap_hint = "(are the two columns swapped?)"
    reject_rows(path, rows, lat.abs() > 90, "lat", f"Latitude must be within ±90 {swap_hint}")
    reject_rows(path, rows, lon.abs() > 180, "lon", "Longitude must be within ±180")
    region = parse_plain_numbers(path, rows, "region", "Region_ID")
    is_valid_region = region.is_in([float(index) for index in outlines.positions])
    rule = "Region_ID must be the zero-based index of an outline in the regions' GeoJSON"
    reject_rows(path, rows, ~is_valid_region, "region", rule)
    sites = rows.with_columns(
        lat=lat,
        lon=lon,
        region=region.cast(pl.Int64).cast(pl.String),
        name=pl.coalesce("name", "brand", "id"),
        order=pl.int_range(pl.len()),
        matched_by=pl.when(pl.col("brand").is_not_null()).then(pl.lit("published")),
        category=_map_categories(rows, report),
    )
    west, south, east, north = shapely.total_bounds(outlines.shapes)
    is_inside = lon.is_between(west - 0.1, east + 0.1) & lat.is_between(south - 0.1, north + 0.1)
    reject_rows(path, rows, ~is_inside, "lat", f"a site must lie in the city {swap_hint}")
    return sites


def _map_categories(rows: pl.DataFrame, report: BuildReport) -> pl.Series:
    renamed = tomllib.loads(read_ontology_file("opensiterec.toml"))
    valid_ids = {category.id for category in list_narrow_categories()}
    published = rows.select(pl.col("medium", "narrow").fill_null(""))
    category_ids = {}
    for pair in published.unique(maintain_order=True).iter_rows():
        medium, narrow = map(to_category_id, pair)
        category_ids[pair] = renamed.get(f"{medium}/{narrow}") or renamed.get(narrow, narrow)
        if category_ids[pair] not in valid_ids:
            report.add_issue(
                "repaired", "unknown category, kept as Other Place", [pair[1] or "(empty)"]
            )
            category_ids[pair] = _UNKNOWN_CATEGORY
    return pl.Series([category_ids[pair] for pair in published.iter_rows()])


def _build_brand_table(sites: pl.DataFrame) -> pl.DataFrame:
    items = sites.select("brand", pl.col("wikidata").str.to_uppercase().str.extract(r"^\s*(Q\d+)"))
    brands = sites.select(pl.col("brand").drop_nulls().unique())
    brands = brands.join(compute_group_modes(items, "brand", "wikidata"), on="brand", how="left")
    return brands.select("wikidata", id="brand", name="brand")


def _build_region_table(
    sites: pl.DataFrame, outlines: Boundaries, areas: pl.DataFrame
) -> pl.DataFrame:
    ids = [str(index) for index in outlines.positions]
    nulls = [None] * len(ids)
    regions = pl.DataFrame(
        {
            "id": ids,
            "name": outlines.fields.get("Region") or outlines.fields.get("name10") or nulls,
            "district": outlines.fields.get("District", nulls),
            "outline": to_wkt(outlines.shapes),
        },
        schema=dict.fromkeys(["id", "name", "district", "outline"], pl.String),
    )
    published = compute_group_modes(sites, "region", "region_name").select(
        id="region", name="region_name"
    )
    return regions.update(published, on="id").with_columns(
        name=pl.coalesce("name", "id"),
        district=pl.coalesce("district", find_districts(regions, areas)),
    )


def _join_areas(
    sites: pl.DataFrame, outlines: Boundaries, report: BuildReport
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Join each named area to the outline that contains most of its sites, in any file order."""
    outline, site = shapely.STRtree(build_points(sites)).query(outlines.shapes, "intersects")
    ids = pl.Series([str(index) for index in outlines.positions])
    nulls = [None] * len(ids)
    names = pl.Series(
        outlines.fields.get("BA") or outlines.fields.get("boro_cd") or nulls, dtype=pl.String
    )
    votes = pl.DataFrame(
        {
            "area_name": sites["area_name"][site],
            "area": ids[outline],
            "outline_name": names[outline],
        }
    )
    # Outlines can overlap, so a tie goes to the outline with the same name.
    matched = (
        votes.drop_nulls("area_name")
        .group_by("area_name", "area")
        .agg(pl.len(), has_same_name=(pl.col("outline_name") == pl.col("area_name")).any())
        .sort("len", "has_same_name", "area", descending=[True, True, False])
        .unique("area_name", keep="first", maintain_order=True)
    )
    sites = sites.join(matched.select("area_name", "area"), on="area_name", how="left")
    report.add_issue(
        "unplaced",
        "site in no business area",
        sites.filter(pl.col("area").is_null()).sort("order")["id"],
    )
    areas = pl.DataFrame({"id": ids, "name": names, "outline": to_wkt(outlines.shapes)})
    published = matched.unique("area", keep="first").select(id="area", name="area_name")
    return sites, areas.update(published, on="id").with_columns(name=pl.coalesce("name", "id"))


def _read_links(
    path: Path, brands: set[str], report: BuildReport, encoding: str | None
) -> dict[str, pl.DataFrame]:
    columns = {"brand": ["Brand"], "competitive": ["Competitive"], "related": ["Related"]}
    rows = read_table(path, columns, encoding=encoding).drop_nulls("brand")
    unknown_names: set[str] = set()

    def find_brand(name: str) -> str | None:
        for spelling in (name, _LANGUAGE_PREFIX.sub("", name), name.strip()):
            if spelling in brands:
                return spelling
        unknown_names.add(name)
        return None

    links = {}
    for relation in ("competitive", "related"):
        pairs = []
        for brand, cell, line in rows.select("brand", relation, LINE).iter_rows():
            brand_id = find_brand(brand)
            pairs += [
                (brand_id, find_brand(other))
                for other in _parse_name_list(cell, f"{path}, line {line}")
            ]
        links[relation] = pl.DataFrame(pairs, schema=LINKS, orient="row").drop_nulls()
    report.add_issue("skipped", "brand that is listed but has no site", sorted(unknown_names))
    return links


def _parse_name_list(cell: str | None, location: str) -> list[str]:
    try:
        names = ast.literal_eval((cell or "[]").strip())
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{location}: expected a list such as ['A', 'B'], got {str(cell)[:80]!r}.")
    return names
