"""The features of a brand's stores and of candidate sites: surroundings, region data and own columns."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely
from scipy.spatial import KDTree

from kg_build.readers.headers import find_named_header, normalize_header
from kg_build.readers.measures import MeasureTable, is_numeric_column
from kg_build.readers.messages import format_values
from kg_core.array_types import Float64Array, IntArray
from kg_core.spatial.spatial_join import locate_points_across_gaps
from kg_models.demand.sales_forecast import SiteFeatures
from kg_models.demand.surroundings import (
    BASELINE_RADIUS_KM,
    Feature,
    compute_poi_features,
    compute_spacing_features,
    count_points,
)
from kg_services.city_context import CityContext
from kg_services.demographics import Demographics
from kg_services.forecasting.store_sales import parse_numbers

MEASURE_RADII_KM = (0.4, 1.2)
SAME_SITE_KM = 0.025
MAX_ATTRIBUTE_COUNT = 20
MIN_LEVEL_SIZE = 3
"""A value of a text column becomes a feature when this many stores have it."""
MAX_LEVEL_COUNT = 12

_KM_PER_DEGREE = 111.2
_CIRCLE_VERTEX_COUNT = 12
_UNKNOWN_CATEGORY = "unspecified_shop"
_CONTACT_HEADER = re.compile(
    r"(zip|post(al)?)(code)?|(tele)?phone(number)?|fax|country|url|website"
)


@dataclass(frozen=True)
class AttributeFeatures:
    """Features with the stores' rows first, and the remarks about each candidate's own columns."""

    features: list[Feature]
    candidate_remarks: list[list[str]]
    notes: list[str]


def compute_location_features(
    context: CityContext, demographics: Demographics, brand_row: int, lon_lat: Float64Array
) -> list[Feature]:
    """Return the features of `(site_count, 2)` degrees. The brand's own sites are not POIs here."""
    city, site_km = context.city, context.geometry.to_km(lon_lat).astype(float)
    is_own = context.poi_brand_rows == brand_row
    category_rows, category_names = _find_top_categories(city.categories)
    brand_category = context.brand_categories[brand_row]
    has_category = city.categories["id"][brand_category] != _UNKNOWN_CATEGORY
    poi_categories = context.poi_category_rows[~is_own]
    features = compute_poi_features(
        site_km,
        context.poi_km[~is_own].astype(float),
        category_rows[poi_categories],
        category_names,
        (poi_categories == brand_category) & has_category,
    )
    regions = locate_points_across_gaps(
        np.asarray(shapely.points(lon_lat)), city.regions, context.geometry.outlines
    )
    is_outside = regions.is_null().to_numpy().astype(float)
    features.append(Feature("lying in or outside the mapped regions", "district", is_outside))
    return features + _compute_measure_features(demographics, lon_lat)


def build_site_features(
    context: CityContext,
    brand_row: int,
    store_poi_rows: IntArray,
    lon_lat: Float64Array,
    location_features: list[Feature],
    attribute_features: list[Feature],
) -> SiteFeatures:
    """Assemble the features of the sites at `lon_lat`, whose first rows are the listed stores."""
    site_km, store_count = context.geometry.to_km(lon_lat).astype(float), len(store_poi_rows)
    is_unlisted = context.poi_brand_rows == brand_row
    is_unlisted[store_poi_rows] = False
    own_km = np.vstack([site_km[:store_count], context.poi_km[is_unlisted]])
    is_own_store = KDTree(own_km).query(site_km)[0] <= SAME_SITE_KM
    features = [
        *location_features,
        *compute_spacing_features(site_km, own_km, is_own_store),
        *attribute_features,
    ]
    return SiteFeatures(
        np.column_stack([feature.values for feature in features]),
        site_km,
        [feature.driver for feature in features],
        [feature.group for feature in features],
        np.arange(len(features)) >= len(features) - len(attribute_features),
    )


def count_nearby_pois(context: CityContext, brand_row: int, site_km: Float64Array) -> Float64Array:
    tree = KDTree(context.poi_km[context.poi_brand_rows != brand_row])
    return count_points(tree, site_km, BASELINE_RADIUS_KM)


def compute_attribute_features(
    stores: MeasureTable, candidates: MeasureTable, decimal: str | None
) -> AttributeFeatures:
    """Encode the columns that both tables have: positive numbers as logarithms, and text by value."""
    features, used_headers, unshared_headers = [], list[str](), []
    remarks: list[list[str]] = [[] for _ in range(candidates.rows.height)]
    for header in stores.headers:
        if _CONTACT_HEADER.fullmatch(normalize_header(header)):
            continue
        candidate_header = find_named_header(candidates.headers, header)
        is_numeric = is_numeric_column(stores, header)
        if not candidate_header or not candidates.rows[candidate_header].count():
            unshared_headers += [header] if is_numeric else []
            continue
        if len(used_headers) == MAX_ATTRIBUTE_COUNT:
            break
        if is_numeric:
            store_values = parse_numbers(stores, header, decimal)
            columns, column_remarks = _encode_numbers(
                store_values, parse_numbers(candidates, candidate_header, decimal)
            )
        else:
            columns, column_remarks = _encode_text(
                stores.rows[header], candidates.rows[candidate_header]
            )
        if columns:
            used_headers.append(header)
            features += [Feature(header, f"column:{header}", column) for column in columns]
            for row_remarks, remark in zip(remarks, column_remarks, strict=True):
                row_remarks += [f"{header} {remark}"] if remark else []
    notes = []
    if used_headers:
        notes.append(
            f"The model uses your columns {format_values(used_headers, MAX_ATTRIBUTE_COUNT)}."
        )
    if unshared_headers:
        notes.append(f"Not used, since no candidate has them: {format_values(unshared_headers)}.")
    return AttributeFeatures(features, remarks, notes)


def _encode_numbers(
    store_values: Float64Array, candidate_values: Float64Array
) -> tuple[list[Float64Array], list[str]]:
    known = store_values[~np.isnan(store_values)]
    if len(np.unique(known)) < 2:
        return [], []
    values = np.concatenate([store_values, candidate_values])
    if known.min() > 0:
        values = np.log(np.where(values > 0, values, np.nan))
    elif known.min() == 0:
        values = np.log1p(np.where(values >= 0, values, np.nan))
    # A value in the wrong unit must not give a forecast of any size.
    low, high = np.nanmin(values[: len(store_values)]), np.nanmax(values[: len(store_values)])
    values = np.clip(values, low - (high - low) / 2, high + (high - low) / 2)
    is_outside = (candidate_values < known.min()) | (candidate_values > known.max())
    remarks = np.select(
        [np.isnan(values[len(store_values) :]), is_outside],
        ["is missing, so a typical value is assumed", "is outside the stores' range"],
        "",
    )
    return [values], list(remarks)


def _encode_text(
    store_cells: pl.Series, candidate_cells: pl.Series
) -> tuple[list[Float64Array], list[str]]:
    cells = pl.concat([store_cells, candidate_cells]).str.to_lowercase().rename("level")
    counts = cells[: len(store_cells)].drop_nulls().value_counts()
    frequent = counts.filter(pl.col("count") >= MIN_LEVEL_SIZE)
    levels = frequent.sort("count", "level", descending=True)["level"][:MAX_LEVEL_COUNT].to_list()
    if counts.height < 2 or not levels:
        return [], []
    is_known = cells.is_in(counts["level"].implode()).fill_null(False).to_numpy()
    columns = [np.where(is_known, cells.eq_missing(level).to_numpy(), np.nan) for level in levels]
    remark = "is missing or unlike any store's, so a typical value is assumed"
    return columns, ["" if known else remark for known in is_known[len(store_cells) :]]


def _find_top_categories(categories: pl.DataFrame) -> tuple[IntArray, list[str]]:
    """Return the index of each category's top-level category, and the names of those."""
    parents = dict(categories.select("id", "parent").iter_rows())
    top_level = categories.filter(pl.col("parent").is_null())
    indices = {category: index for index, category in enumerate(top_level["id"])}

    def find_top_index(category: str) -> int:
        return indices[category] if category in indices else find_top_index(parents[category])

    return np.array(list(map(find_top_index, categories["id"]))), top_level["name"].to_list()


def _compute_measure_features(demographics: Demographics, lon_lat: Float64Array) -> list[Feature]:
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_VERTEX_COUNT, endpoint=False)
    degrees_per_km = np.column_stack([1 / np.cos(np.radians(lon_lat[:, 1])), np.ones(len(lon_lat))])
    offsets = (
        np.column_stack([np.cos(angles), np.sin(angles)]) * degrees_per_km[:, None] / _KM_PER_DEGREE
    )
    features = []
    for radius in MEASURE_RADII_KM:
        circles = np.asarray(shapely.polygons(lon_lat[:, None] + radius * offsets))
        for name, values in demographics.compute_values(circles).items():
            if name in demographics.count_names:
                # The offset keeps an area with almost nobody from being an extreme value.
                offset = demographics.get_typical_value(name) / 10
                logarithms = np.log(np.maximum(values, 0) + offset)
                features.append(Feature(f"{name} nearby", "counts", logarithms))
            else:
                scaled = np.arcsinh(values / demographics.get_typical_value(name))
                features.append(Feature(f"{name} nearby", "means", scaled))
    return features
