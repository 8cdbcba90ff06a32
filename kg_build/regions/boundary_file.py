"""Regions or business areas from a boundary file, with an id and a name for each."""

import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from kg_build.build_report import BuildReport
from kg_build.readers.boundaries import Boundaries, read_boundaries
from kg_build.readers.headers import find_named_header, load_vocabulary
from kg_build.readers.messages import format_list
from kg_build.readers.records import clean_text
from kg_core.errors import InputError
from kg_core.names import normalize_name
from kg_core.spatial.projection import to_wkt

FieldValues = list[str | None]
Fields = Mapping[str, FieldValues]

# The components of a US GEOID: the field name's pattern, and the digit count. Three are required.
_GEOID_COMPONENTS = (
    (r"state(fp|fips)?\d*", 2),
    (r"county(fp|fips)?\d*", 3),
    (r"tract(ce)?\d*", 6),
    (r"block(ce)?\d*", 4),
    (r"(blkgrp|blockgroup|bg)(ce)?\d*", 1),
)
# A tract number has up to two decimals. A value with more is a coordinate or a measure.
_MEASUREMENT = re.compile(r"-\d+\.\d+|\d+\.\d{4,}")

log = logging.getLogger("sitekg")


def read_outlines(
    path: Path,
    report: BuildReport,
    id_field: str | None = None,
    name_field: str | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
) -> pl.DataFrame:
    """Return `id`, `name` and `outline`. Features that share an id are merged."""
    boundaries = read_boundaries(path, report, crs, encoding, layer)
    fields, feature_count = boundaries.fields, len(boundaries.positions)
    names = _get_field(path, fields, name_field) if name_field else None
    if id_field:
        ids = _get_field(path, fields, id_field)
    else:
        ids = _infer_ids(boundaries, names or _infer_names(fields, feature_count))
    if None in ids:
        position = boundaries.positions[ids.index(None)] + 1
        raise InputError(f"{path}: feature {position} has no {id_field}. Choose another id field.")
    names = names or _infer_names(fields, len(set(ids))) or [None] * feature_count
    regions = (
        pl.DataFrame({"id": ids, "name": names}, schema={"id": pl.String, "name": pl.String})
        .with_row_index()
        .group_by("id", maintain_order=True)
        .agg("index", pl.col("name").min())
    )
    regions = regions.with_columns(clean_text(regions["name"]))
    multipart_ids = regions.filter(pl.col("index").list.len() > 1)["id"]
    report.add_issue("merged", f"features of {path.name} that share an id", multipart_ids)
    shapes = [
        shapely.union_all(boundaries.shapes[indices])
        if indices[1:]
        else boundaries.shapes[indices[0]]
        for indices in regions["index"].to_list()
    ]
    outlines = pl.Series(to_wkt(np.array(shapes, object)))
    return regions.select("id", name=pl.coalesce("name", "id"), outline=outlines)


def polygon_from_file(
    file: str | os.PathLike[str],
    *,
    crs: str | None = None,
    encoding: str | None = None,
    layer: str | None = None,
) -> str:
    """Return the union of a boundary file's polygons as WKT. `crs` applies if it declares none."""
    report = BuildReport()
    shapes = read_boundaries(Path(file), report, crs, encoding, layer).shapes
    for issue in report.notes:
        log.warning(
            "%s %s: %s", issue.action.capitalize(), issue.reason, format_list(issue.subjects)
        )
    return str(shapely.union_all(shapes).wkt)


def _get_field(path: Path, fields: Fields, name: str) -> FieldValues:
    if (header := find_named_header(list(fields), name)) is None:
        raise InputError(f"{path} has no field {name!r}. It has: {', '.join(fields) or 'none'}.")
    return fields[header]


def _list_candidate_fields(fields: Fields, role: str | None = None) -> list[FieldValues]:
    """Return the fields that match `role`'s patterns in order of precedence, or else all fields."""
    patterns = load_vocabulary()["boundary_fields"]
    ignored = re.compile("|".join(patterns["ignored"]))
    return [
        values
        for pattern in (patterns[role] if role else [""])
        for name, values in fields.items()
        if re.search(pattern, normalize_name(name))
        and not ignored.search(normalize_name(name))
        and any(values)
        and not any(value and _MEASUREMENT.fullmatch(value) for value in values)
    ]


def _infer_names(fields: Fields, region_count: int) -> FieldValues | None:
    """Return the first name field, or else text field, that distinguishes most regions."""
    text_fields = [
        values
        for values in _list_candidate_fields(fields)
        if all(value and re.search(r"[^\W\d]", value) for value in values)
    ]
    candidates = [*_list_candidate_fields(fields, "name"), *text_fields]
    return next((values for values in candidates if len(set(values)) * 2 > region_count), None)


def _infer_ids(boundaries: Boundaries, names: FieldValues | None) -> FieldValues:
    """Return the most specific identifier, which may repeat for the parts of one region."""
    fields = boundaries.fields
    name_count = len(set(names or ()))
    keys = [*_list_candidate_fields(fields, "key"), *_compose_geoids(fields)]
    key = max(
        (values for values in keys if None not in values),
        key=lambda values: len(set(values)),
        default=None,
    )
    # The key of a parent region, such as a county's in a file of wards, has fewer values than the names.
    if key and len(set(key)) >= max(min(2, len(key)), 0.9 * name_count):
        return key

    id_fields = [values for values in _list_candidate_fields(fields, "id") if None not in values]
    multipart_keys = [
        values
        for values in id_fields
        if names
        and len(set(zip(values, names, strict=True))) == len(set(values)) == name_count < len(names)
    ]
    if multipart_keys and all(map(_is_row_number, filter(_is_unique, id_fields))):
        return multipart_keys[0]
    for values in (*id_fields, names, *_list_candidate_fields(fields)):
        if values and _is_unique(values):
            return values
    # Numbering from the north-west makes the ids independent of the feature order.
    lon, lat = shapely.get_coordinates(shapely.centroid(boundaries.shapes)).T
    return [str(rank + 1) for rank in np.lexsort((lon, -lat)).argsort()]


def _compose_geoids(fields: Fields) -> list[FieldValues]:
    """Return state + county + tract (+ block or block group) as one field, if the file has them."""

    def find_component(pattern: str, width: int) -> list[str] | None:
        for name, values in fields.items():
            key = normalize_name(name)
            # "7" under TRACT may be tract 7 or code 000007. Under TRACTCE it is the code.
            minimum = width if width == 6 and "ce" not in key else 1
            digits = re.compile(f"[0-9]{{{minimum},{width}}}")
            if re.fullmatch(pattern, key) and all(digits.fullmatch(cell or "") for cell in values):
                return [str(cell).zfill(width) for cell in values]
        return None

    *required, block, block_group = (find_component(*item) for item in _GEOID_COMPONENTS)
    if not all(required):
        return []
    components = [component for component in (*required, block or block_group) if component]
    geoids: FieldValues = ["".join(parts) for parts in zip(*components, strict=True)]
    # A file of smaller areas may carry its tract as an attribute.
    return [geoids] if len(set(geoids)) * 2 > len(geoids) else []


def _is_unique(values: FieldValues) -> bool:
    return None not in values and len(set(values)) == len(values)


def _is_row_number(values: FieldValues) -> bool:
    return any(values == list(map(str, range(start, start + len(values)))) for start in (0, 1))
