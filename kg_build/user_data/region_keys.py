"""Which column of a table identifies its regions, decided by the evidence of its values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import polars as pl

from kg_build.readers.headers import find_named_header, find_role_headers, normalize_header
from kg_build.readers.measures import MeasureTable, is_numeric_column
from kg_build.readers.messages import format_values
from kg_build.user_data.census_tracts import find_tract_columns, match_census_tracts
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.names import normalize_name

ROLES = ("region_id", "region")

MIN_NUMERIC_COVERAGE = 0.5
"""Numbers match by chance, so they must fit this share of the rows or of the regions."""

MAX_DISAGREEMENT = 0.1
"""The share of rows on which two key columns may name different regions."""

_NUMBER = re.compile(r"0*(\d+)(?:[.,](\d*?)0*)?")


@dataclass(frozen=True)
class RegionKey:
    """`region_ids` has the id of each row's region, or null."""

    headers: tuple[str, ...]
    meaning: Literal["region ids", "region names", "census tract codes"]
    region_ids: pl.Series

    def __str__(self) -> str:
        return f"{' + '.join(map(repr, self.headers))}, read as {self.meaning}"


def select_region_key(city: City, table: MeasureTable, columns: Mapping[str, str]) -> RegionKey:
    """Return the key that fits most rows. `columns` maps one of `ROLES` to a header."""
    if columns:
        keys = list(_iter_named_keys(city, table, columns))
    else:
        keys = [key for key in _iter_candidate_keys(city, table) if _has_evidence(city, table, key)]
        # A column of row numbers is no evidence against another key.
        keys = [key for key in keys if not _is_row_number(table, key)] or keys
        _reject_district_table(city, table, keys)
    if not any(key.region_ids.count() for key in keys):
        example = "{!r} or {!r}".format(*city.regions.select("id", "name").row(0))
        raise InputError(
            f"No column of {table.source_name} identifies the regions of {city.id}, such as "
            f"{example}. Its headers are {format_values(table.headers)}. Select one with --column "
            "region=HEADER for names or --column region_id=HEADER for ids. "
            f"`sitekg regions --city {city.id} --format csv` gives a sheet to fill in."
        )
    keys.sort(key=lambda key: -key.region_ids.count())
    # Of several readings of one column, only those that fit best compete.
    best_counts: dict[tuple[str, ...], int] = {}
    keys = [
        k
        for k in keys
        if best_counts.setdefault(k.headers, k.region_ids.count()) == k.region_ids.count()
    ]
    for first, second in combinations(keys, 2):
        _reject_disagreement(city, table, first, second)
    return keys[0]


def match_region_keys(city: City, keys: pl.Series, by_id: bool) -> pl.Series:
    """Return the id of the only region that has each key as its id or its name, or null."""
    spellings = {
        region_id: {normalize_key(region_id)}
        if by_id
        else {normalize_key(name), normalize_key(name.partition(" (")[0])}
        for region_id, name in city.regions.select("id", "name").iter_rows()
    }
    counts = Counter(spelling for group in spellings.values() for spelling in group)
    ids = {
        spelling: region_id
        for region_id, group in spellings.items()
        for spelling in group
        if counts[spelling] == 1
    }
    return pl.Series(
        [key if by_id and key in spellings else ids.get(normalize_key(key or "")) for key in keys],
        dtype=pl.String,
    )


def normalize_key(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).strip()
    # A spreadsheet drops zeros from either end of a number.
    number = _NUMBER.fullmatch(text)
    return f"{number[1]}.{number[2] or ''}" if number else normalize_name(text)


def _iter_named_keys(
    city: City, table: MeasureTable, columns: Mapping[str, str]
) -> Iterator[RegionKey]:
    for role, name in columns.items():
        if role not in ROLES:
            raise InputError(f"--column has no role {role!r}. The roles are {', '.join(ROLES)}.")
        if (header := find_named_header(table.headers, name)) is None:
            raise InputError(
                f"--column {role}={name}: {table.source_name} has no single header {name!r}. "
                f"Its headers are {format_values(table.headers)}."
            )
        tract_keys = _iter_tract_keys(city, table, [header]) if role == "region" else ()
        fitting_keys = [key for key in tract_keys if key.region_ids.count()]
        yield from fitting_keys or [_read_key(city, table, header, by_id=role == "region_id")]


def _iter_candidate_keys(city: City, table: MeasureTable) -> Iterator[RegionKey]:
    key_headers = find_role_headers(table.headers, "region")
    # Ids that only number the regions would fit any other numbering as well.
    has_internal_ids = city.regions["id"].equals(
        pl.int_range(city.regions.height, eager=True).cast(pl.String), check_names=False
    )
    tract_keys = list(_iter_tract_keys(city, table, table.headers))
    # The code 000700 is tract 7, and must not also be read as the name 700.
    code_headers = {
        key.headers[0]
        for key in tract_keys
        if len(key.headers) > 1 or table.rows[key.headers[0]].str.contains(r"^\d{5,6}$").any()
    }
    for header in table.headers:
        if header in code_headers:
            continue
        is_explicit = normalize_header(header) == normalize_header("region_id")
        if header in key_headers or not is_numeric_column(table, header):
            by_name = _read_key(city, table, header, by_id=False)
            if is_explicit or not has_internal_ids:
                by_id = _read_key(city, table, header, by_id=True)
                yield by_id
                if is_explicit and by_id.region_ids.count() >= by_name.region_ids.count():
                    continue
            yield by_name
    yield from tract_keys


def _read_key(city: City, table: MeasureTable, header: str, by_id: bool) -> RegionKey:
    region_ids = match_region_keys(city, table.rows[header], by_id)
    return RegionKey((header,), "region ids" if by_id else "region names", region_ids)


def _iter_tract_keys(
    city: City, table: MeasureTable, headers: Sequence[str]
) -> Iterator[RegionKey]:
    for key_headers, codes in find_tract_columns(table, headers):
        yield RegionKey(key_headers, "census tract codes", match_census_tracts(city, codes))


def _has_evidence(city: City, table: MeasureTable, key: RegionKey) -> bool:
    header, match_count = key.headers[0], key.region_ids.drop_nulls().n_unique()
    if normalize_header(header) == normalize_header("district") and len(table.headers) > 2:
        # `sitekg regions` prints it beside the key, and a region may share its district's name.
        return key.region_ids.count() == match_count > 0
    is_weak = key.meaning == "census tract codes" or is_numeric_column(table, header)
    if normalize_header(header) == normalize_header("region_id") or not is_weak:
        return match_count > 0
    distinct_count = table.rows.n_unique(list(key.headers))
    return match_count >= max(1, MIN_NUMERIC_COVERAGE * min(distinct_count, city.regions.height))


def _is_row_number(table: MeasureTable, key: RegionKey) -> bool:
    numbers = table.rows[key.headers[0]].cast(pl.Int64, strict=False)
    is_sequence = (
        numbers[0] in (0, 1) and (numbers.diff()[1:] == 1).all() and not numbers.has_nulls()
    )
    return is_sequence and normalize_header(key.headers[0]) in ("id", "code")


def _reject_district_table(city: City, table: MeasureTable, keys: Iterable[RegionKey]) -> None:
    """Refuse a table with one row for each district, whose numbers may pass for regions'."""
    if any(key.meaning != "region ids" for key in keys):
        return
    districts: dict[str, set[str]] = {}
    for region_id, district in city.regions.select("id", "district").drop_nulls().iter_rows():
        districts.setdefault(normalize_name(district), set()).add(region_id)
    districts = {normalize_name(name): set() for name in city.areas["name"]} | districts
    for header in table.headers:
        names = [normalize_name(cell or "") for cell in table.rows[header]]
        if is_numeric_column(table, header) or sum(name in districts for name in names) * 2 <= len(
            names
        ):
            continue
        for key in keys:
            pairs = zip(names, key.region_ids, strict=True)
            if sum(region_id in districts.get(name, ()) for name, region_id in pairs) * 2 > len(
                names
            ):
                break
        else:
            raise InputError(
                f"The column {header!r} of {table.source_name} names districts or business areas of "
                f"{city.id}, and not its regions. Give one row for each region: "
                f"`sitekg regions --city {city.id} --format csv` lists them with their districts."
            )


def _reject_disagreement(
    city: City, table: MeasureTable, first: RegionKey, second: RegionKey
) -> None:
    differs = first.region_ids != second.region_ids
    if differs.sum() <= MAX_DISAGREEMENT * differs.count():
        return
    row = differs.fill_null(False).arg_true()[0]
    names = dict(city.regions.select("id", "name").iter_rows())
    raise InputError(
        f"{table.source_name}, line {table.rows['line'][row]}: {first}, gives the region "
        f"{names[first.region_ids[row]]!r}, but {second}, gives {names[second.region_ids[row]]!r}. "
        "Select the key with --column region=HEADER for names or --column region_id=HEADER for ids."
    )
