"""From a table of region data to the tables that are stored."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from kg_build.readers.headers import find_role_headers, normalize_header
from kg_build.readers.measures import MeasureTable, is_numeric_column, parse_measure_column
from kg_build.readers.messages import format_lines, format_values
from kg_build.user_data.measure_kinds import MeasureKind, infer_measure_kind, resolve_stated_kinds
from kg_build.user_data.region_data import MEASURE_KINDS, build_outline_rows
from kg_build.user_data.region_keys import RegionKey
from kg_core.city import City
from kg_core.errors import InputError

MAX_MEASURES = 30

# `sitekg regions` prints pois and sites. As inputs, they would hold the sites that a test hides.
_LABEL_HEADER = re.compile(
    r"pois|sites|mostlyoutside|(state|county)(fp|fips|code)?(\d\d)?|(object|f)id|index|vintage"
    r"|year|ano|annee|jahr|年|年度|年份"
)
# The identifiers and dimensions that GIS software and census boundary files add to each feature.
_GEOMETRY_HEADER = re.compile(
    r"(shape|st)(st)?(area|len|leng|length)|perimeter|(ogcf|g|cartodb)id|zip(code)?|postcode"
    r"|(aland|awater|intptlat|intptlon|geoid|name|tractce|blockce|blkgrpce|zcta5ce)(\d\d)?"
)


@dataclass(frozen=True)
class MeasureOptions:
    """`counts` and `means` are the columns that the user named. `decimal` is the decimal mark.

    With `only_named`, no other column is read.
    """

    counts: tuple[str, ...] = ()
    means: tuple[str, ...] = ()
    decimal: str | None = None
    only_named: bool = False


@dataclass(frozen=True)
class Measures:
    """`values` has one Float64 for each row of the source. An unclear kind is None."""

    values: dict[str, pl.Series]
    kinds: dict[str, MeasureKind | None]
    notes: list[str]

    def build_tables(self, lines: pl.Series, is_stored: pl.Series) -> dict[str, pl.DataFrame]:
        """Return the tables `rows` and `attributes`."""
        rows = pl.concat(
            pl.DataFrame({"line": lines, "measure": name, "value": values}).filter(is_stored)
            for name, values in self.values.items()
        )
        kinds = pl.DataFrame(list(self.kinds.items()), MEASURE_KINDS, orient="row")
        return {"rows": rows, "attributes": kinds}

    def describe_kinds(self) -> list[str]:
        descriptions = {
            "count": "Counts, summed by overlap: {}.",
            "mean": "Means, averaged by overlap: {}.",
            None: "Averaged in catchments, unless --count marks them as counts: {}.",
        }
        return [
            description.format(format_values(names, MAX_MEASURES))
            for kind, description in descriptions.items()
            if (names := [name for name in self.kinds if self.kinds[name] == kind])
        ]


@dataclass(frozen=True)
class RegionTables:
    """`tables` holds only the rows that have an outline; `unmatched_lines` are the others."""

    tables: dict[str, pl.DataFrame]
    unmatched_lines: list[int]
    notes: list[str]


def is_label_header(header: str) -> bool:
    """Whether a column of this name describes the row, and measures nothing."""
    is_key = any(find_role_headers([header], role) for role in ("region", "lat", "lon"))
    return is_key or bool(_LABEL_HEADER.fullmatch(normalize_header(header)))


def build_region_tables(
    city: City, table: MeasureTable, key: RegionKey, options: MeasureOptions
) -> RegionTables:
    """Return the tables of data that has one row for each region."""
    lines, is_matched = table.rows["line"], key.region_ids.is_not_null()
    if (is_repeat := is_matched & ~key.region_ids.is_first_distinct()).any():
        row = is_repeat.arg_true()[0]
        raise InputError(
            f"{table.source_name}, line {lines[row]}: a region must not repeat, but {key.headers[0]} "
            f"is {table.rows[key.headers[0]][row]!r} again. Give one row for each region, and one "
            "column for each year or group."
        )
    measures = parse_measures(table, key.headers, options, has_geometry=False)
    unmatched_lines = lines.filter(~is_matched).to_list()
    notes = [
        *table.notes,
        f"The key column is {key}. It fits {is_matched.sum():,} of the {city.regions.height:,} regions.",
        *measures.notes,
        *measures.describe_kinds(),
    ]
    if unmatched_lines:
        notes.append(f"No single region fits {format_lines(unmatched_lines)}.")
    outlines = build_outline_rows(city, lines, key.region_ids)
    tables = measures.build_tables(lines, is_matched) | {"outlines": outlines}
    return RegionTables(tables, unmatched_lines, notes)


def parse_measures(
    table: MeasureTable, key_headers: Collection[str], options: MeasureOptions, has_geometry: bool
) -> Measures:
    """Parse the columns that are measures. With `has_geometry`, each must have a known kind."""
    stated = resolve_stated_kinds(table.source_name, table.headers, options.counts, options.means)
    headers, omitted = [], dict[str, list[str]]()
    for header in table.headers:
        if header in stated:
            headers.append(header)
        elif header not in key_headers and not options.only_named:
            if cause := find_omission_cause(table, header, has_geometry):
                omitted.setdefault(cause, []).append(header)
            else:
                headers.append(header)
    if stated and len(headers) > MAX_MEASURES:
        omitted["not named"], headers = [h for h in headers if h not in stated], list(stated)
    if not 0 < len(headers) <= MAX_MEASURES:
        raise InputError(
            f"{table.source_name} has {len(headers)} columns of numbers. Give from 1 to "
            f"{MAX_MEASURES}, or select them with --count COLUMN and --mean COLUMN."
        )
    parsed = {header: parse_measure_column(table, header, options.decimal) for header in headers}
    kinds: dict[str, MeasureKind | None] = {}
    for header, column in parsed.items():
        label = "%" if table.rows[header].str.contains("%").any() else table.labels.get(header, "")
        kinds[header] = stated.get(header) or infer_measure_kind(header, column.values, label)
    if has_geometry and (unclear := [header for header in headers if not kinds[header]]):
        if not stated:
            raise create_kind_question(table.source_name, unclear)
        omitted["named by neither --count nor --mean"] = unclear
        headers = [header for header in headers if kinds[header]]
    described = (f"{h} ({table.labels[h]})" if h in table.labels else h for h in headers)
    notes = [
        f"Measures: {', '.join(described)}.",
        *(
            f"Columns left out as {cause}: {format_values(names)}."
            for cause, names in omitted.items()
        ),
        *(note for header in headers for note in parsed[header].notes),
    ]
    return Measures({h: parsed[h].values for h in headers}, {h: kinds[h] for h in headers}, notes)


def create_kind_question(source_name: str, headers: list[str]) -> InputError:
    subject = f"{'each of ' if len(headers) > 1 else ''}{format_values(headers, MAX_MEASURES)}"
    return InputError(
        f"Is {subject} in {source_name} a count, such as people, or a mean, such as a rate or a "
        "price? Give --count COLUMN to sum it by overlap, or --mean COLUMN to average it. "
        "Unclear columns that you do not name are then left out."
    )


def find_omission_cause(table: MeasureTable, header: str, has_geometry: bool) -> str | None:
    if not is_numeric_column(table, header):
        return "text or empty"
    if is_label_header(header):
        return "identifiers or dates"
    if has_geometry and _GEOMETRY_HEADER.fullmatch(normalize_header(header)):
        return "describing the geometry"
    if table.labels.get(header, "").startswith("Margin of Error"):
        return "margins of error"
    return None
