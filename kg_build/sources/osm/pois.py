"""The POIs among an extract's elements, with their names, categories and geometries."""

from datetime import date

import numpy as np
import polars as pl
import shapely

from kg_build.build_report import BuildReport
from kg_build.readers.boundaries import extract_polygons
from kg_build.sources.base import SOURCE_POIS, describe_rows
from kg_build.sources.osm.extract import Extract
from kg_build.sources.osm.opl import has_tag, parse_tags
from kg_build.sources.osm.tag_rules import assign_categories, load_tag_rules, load_tag_settings
from kg_core.array_types import GeometryArray
from kg_core.spatial.projection import compute_interior_points

_ELEMENT_IRI_PREFIX = "https://www.openstreetmap.org/"
_LANGUAGE = r"(?::[a-z]{2,3}(?:[-_][A-Za-z]+)*)?"
_NAME_KEYS = rf"(?:(?:official|short|int|alt|loc)_)?name{_LANGUAGE}"
_BRAND_KEYS = rf"brand{_LANGUAGE}"
_SCALAR_KEYS = {
    "name": "name",
    "branch": "branch",
    "street": "addr:street",
    "level": "level",
    "ref": "ref",
}
_WIKIDATA_KEYS = {"wikidata": "brand:wikidata", "not_wikidata": "not:brand:wikidata"}
_SITE_KEYS = ("building", "landuse")
_OPENING_DATE_KEYS = ("opening_date", "start_date")
_CLOSED_NAME = (
    r"(?i)^vacant( (unit|shop|store))?$"
    r"|[(\[（](permanently closed|closed|vacant|閉店|已結業"
    r"|coming soon|opening soon|under construction|建設中|建设中)[)\]）]"
)


def list_element_keys() -> list[str]:
    """Return the keys to pass to `Extract.tagged`. `name` finds closed POIs, for the report."""
    return ["name", *load_tag_settings().kind_keys]


def extract_pois(
    extract: Extract, elements: pl.DataFrame, report: BuildReport, today: date
) -> tuple[pl.DataFrame, GeometryArray]:
    """Return the named POIs that are open on `today`, and their geometries.

    The table has the columns of `SOURCE_POIS`, and `level` and `ref`, which distinguish neighbours.
    """
    settings = load_tag_settings()
    closed_keys = rf"(?:{'|'.join(settings.lifecycle)}):(?:shop|amenity)"
    elements = elements.filter(has_tag("|".join([*settings.kind_keys, closed_keys]))).filter(
        has_tag(f"{_NAME_KEYS}|{_BRAND_KEYS}")
    )
    # Other relations, such as routes and sites, have no outline.
    has_shape = (pl.col("type") != "r") | has_tag("type", "multipolygon|boundary")
    pois = _parse_attributes(elements, today).with_columns(
        elements.select("id", "type", "number", "body", has_shape=has_shape)
    )
    pois = pois.filter(pl.col("name").is_not_null())
    report.add_issue("skipped", "closed or vacant place", describe_rows(pois.filter("is_closed")))
    pois = pois.filter(~pl.col("is_closed"), pl.col("category").is_not_null())
    report.add_issue(
        "skipped", "place that is not open yet", describe_rows(pois.filter("is_planned"))
    )
    pois = pois.filter(is_planned=False)
    report.add_issue(
        "skipped", "relation that is not an area", describe_rows(pois.filter(has_shape=False))
    )
    pois = pois.filter("has_shape")

    shapes, is_partial = extract.build_geometries(pois)
    is_invalid = shapely.get_dimensions(shapes) == 2
    is_invalid[is_invalid] = ~shapely.is_valid(shapes[is_invalid])
    repaired = extract_polygons(shapes[is_invalid])
    shapes[is_invalid] = np.where(
        shapely.is_missing(repaired), shapely.boundary(shapes[is_invalid]), repaired
    )
    points = compute_interior_points(shapes)
    is_located = ~shapely.is_missing(points)
    report.add_issue(
        "skipped",
        "place whose nodes or ways are not in the file",
        describe_rows(pois.filter(~is_located)),
    )
    for reason, mask in (
        ("place located from the part of it in the file", is_partial),
        ("invalid outline", is_invalid),
    ):
        report.add_issue("repaired", reason, describe_rows(pois.filter(mask & is_located)))
    lon, lat = shapely.get_coordinates(points).round(7).T
    pois = pois.filter(is_located).with_columns(
        lon=lon, lat=lat, origins=pl.concat_list(_ELEMENT_IRI_PREFIX + pl.col("id"))
    )
    return pois.select(*SOURCE_POIS, "level", "ref"), shapes[is_located]


def _parse_attributes(elements: pl.DataFrame, today: date) -> pl.DataFrame:
    """Return one row per element, with its names, category, `is_closed` and `is_planned`."""
    settings = load_tag_settings()
    rule_keys = sorted({*settings.kind_keys, *load_tag_rules()["key2"]} - {""})
    lifecycle = "|".join(settings.lifecycle)
    key_patterns = [
        *(_NAME_KEYS, _BRAND_KEYS, *rule_keys, *_SCALAR_KEYS.values(), *_WIKIDATA_KEYS.values()),
        *(rf"(?:{lifecycle})(?::shop|:amenity)?", "opening_hours", "end_date"),
        *(*_SITE_KEYS, *_OPENING_DATE_KEYS),
    ]
    key, value = pl.col("key"), pl.col("value")
    tags = parse_tags(elements, "|".join(key_patterns))
    values = (
        tags.with_columns(value.str.split(";"))
        .explode("value")
        .with_columns(value.str.strip_chars())
        .filter(value != "")
    )
    rule_values = values.filter(key.is_in(rule_keys)).with_columns(value.str.to_lowercase())
    is_closed_value = key.is_in(settings.kind_keys) & value.is_in(settings.closed_values)
    open_values = rule_values.filter(~is_closed_value)

    def aggregate_rows(rows: pl.LazyFrame, name: str, item: pl.Expr = value) -> pl.LazyFrame:
        return rows.group_by("row").agg(item.alias(name))

    def has_any_tag(predicate: pl.Expr) -> pl.Expr:
        return pl.col("row").is_in(tags.filter(predicate)["row"].implode())

    names = values.lazy().filter(key.str.contains(f"^{_NAME_KEYS}$"))
    name_order = (key != "name", key != "name:en", ~key.str.starts_with("name"))
    brand_names = values.lazy().filter(key.str.contains(f"^{_BRAND_KEYS}$"))
    kinds = open_values.lazy().filter(key.is_in(settings.kind_keys))
    columns = [
        assign_categories(open_values).lazy(),
        aggregate_rows(names.sort(name_order, maintain_order=True), "names"),
        aggregate_rows(brand_names.sort(key != "brand", maintain_order=True), "brand_names"),
        aggregate_rows(kinds.with_columns(value=key + "/" + value), "kinds"),
        *(
            aggregate_rows(
                values.lazy()
                .filter(key == tag_key)
                .filter(value.str.contains(r"^[Qq][1-9]\d{0,11}$"))
                .with_columns(value.str.to_uppercase()),
                name,
            )
            for name, tag_key in _WIKIDATA_KEYS.items()
        ),
        *(
            aggregate_rows(tags.lazy().filter(key == tag_key), name, value.first())
            for name, tag_key in _SCALAR_KEYS.items()
        ),
    ]
    rows = pl.LazyFrame({"row": pl.int_range(elements.height, dtype=pl.UInt32, eager=True)})
    for column in columns:
        rows = rows.join(column, on="row", how="left", maintain_order="left")

    is_date = value.str.contains(r"^\d{4}(?:-|$)")
    is_marked_closed = has_any_tag(
        (key.is_in(settings.lifecycle) & (value == "yes"))
        | ((key == "opening_hours") & value.is_in(["closed", "off"]))
        # The suffix makes a partial date, such as `2019-05`, sort after each of its days.
        | ((key == "end_date") & value.str.contains(r"^\d{4}") & (value + "~" < today.isoformat()))
        | ((key == "name") & value.str.contains(_CLOSED_NAME))
    )
    has_former_use = has_any_tag(
        key.str.contains(f"^(?:{lifecycle}):") | (is_closed_value & key.is_in(settings.place_keys))
    )
    return rows.with_columns(
        pl.col("names", "brand_names", "kinds", "not_wikidata").fill_null([]),
        pl.col("wikidata").list.first(),
        name=pl.coalesce("name", pl.col("names").list.first(), pl.col("brand_names").list.first()),
        is_closed=pl.when(pl.col("category").is_null())
        .then(has_former_use)
        .otherwise(
            is_marked_closed | (has_former_use & (pl.col("category") == "unspecified_shop"))
        ),
        is_planned=has_any_tag(
            (key.is_in(_SITE_KEYS) & value.is_in(["construction", "proposed"]))
            | (key.is_in(_OPENING_DATE_KEYS) & is_date & (value > today.isoformat()))
        ),
    ).collect()
