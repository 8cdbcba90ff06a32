"""US census tracts, which tables identify by GEOID, or by state, county and a six-digit code."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from kg_build.readers.headers import normalize_header
from kg_build.readers.measures import MeasureTable
from kg_core.city import City

# A spreadsheet drops the leading zero of states 01 to 09.
_GEOID = r"^(?:14000(?:00)?US)?(\d{10,11})$"
_TRACT_HEADER = re.compile(r"(census)?tract(ce|code|fips|id)?(\d\d)?")
_STATE_HEADER = re.compile(r"state(fp|fips|code)?(\d\d)?")
_COUNTY_HEADER = re.compile(r"county(fp|fips|code)?(\d\d)?")
_TRACT_NAME = re.compile(r"(?:census tract )?(\d{1,4})(?:\.(\d\d))?(?: \(.*\))?", re.IGNORECASE)

# OpenSiteRec names Chicago's tracts by their numbers alone. All are in Cook County.
_OPENSITEREC_COUNTIES = {"chicago": "17031"}
_MIN_COUNTY_LEAD = 2


def find_tract_columns(
    table: MeasureTable, headers: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], pl.Series]]:
    """Yield the headers of each way to read tracts, with codes of 11 digits, or 6 without a county."""

    def find_header(pattern: re.Pattern[str]) -> str | None:
        return next((h for h in table.headers if pattern.fullmatch(normalize_header(h))), None)

    state, county = find_header(_STATE_HEADER), find_header(_COUNTY_HEADER)
    for header in headers:
        cells = table.rows[header]
        if (geoids := cells.str.extract(_GEOID)).count() * 2 > cells.count():
            yield (header,), geoids.str.zfill(11)
        elif _TRACT_HEADER.fullmatch(normalize_header(header)):
            has_county = (
                state and county and _is_numeric(table, state) and _is_numeric(table, county)
            )
            has_codes = cells.str.contains(r"^\d{5,6}$").any()
            # Short values are tract numbers such as 102.01, or codes that have lost their zeros.
            readings = (
                [] if has_codes else [pl.Series(map(_parse_tract_name, cells), dtype=pl.String)]
            )
            if has_codes or has_county:
                readings.append(cells.str.extract(r"^(\d{1,6})$").str.zfill(6))
            for codes in readings:
                if state and county and has_county:
                    prefixes = table.rows[state].str.zfill(2) + table.rows[county].str.zfill(3)
                    yield (header, state, county), prefixes + codes
                else:
                    yield (header,), codes


def match_census_tracts(city: City, codes: pl.Series) -> pl.Series:
    """Return the id of the only region with each code, or null."""
    region_codes = _compute_region_codes(city)
    has_county = (codes.str.len_chars() == 11).any()
    if not has_county:
        region_codes = {region_id: code[-6:] for region_id, code in region_codes.items()}
    elif all(len(code) == 6 for code in region_codes.values()):
        county = _infer_county(codes, set(region_codes.values()))
        region_codes = {region_id: county + code for region_id, code in region_codes.items()}
    counts = Counter(region_codes.values())
    ids = {code: region_id for region_id, code in region_codes.items() if counts[code] == 1}
    return pl.Series([ids.get(code) for code in codes], dtype=pl.String)


def _compute_region_codes(city: City) -> dict[str, str]:
    geoids = city.regions["id"].str.extract(_GEOID).str.zfill(11)
    if geoids.count():
        return {key: geoid for key, geoid in zip(city.regions["id"], geoids, strict=True) if geoid}
    if city.regions["id"].str.contains(r"^\d{6}$").all():
        return {key: key for key in city.regions["id"]}
    county = _OPENSITEREC_COUNTIES.get(city.id, "") if "opensiterec" in city.sources["id"] else ""
    return {
        region_id: county + code
        for region_id, name in city.regions.select("id", "name").iter_rows()
        if (code := _parse_tract_name(name))
    }


def _parse_tract_name(name: str | None) -> str | None:
    match = _TRACT_NAME.fullmatch(name or "")
    return match and f"{match[1]:0>4}{match[2] or '00'}"


def _infer_county(geoids: pl.Series, tract_codes: set[str]) -> str:
    """Return the county whose tracts clearly fit the regions best, or an empty string."""
    counts = Counter(
        geoid[:5] for geoid in geoids.drop_nulls().unique() if geoid[5:] in tract_codes
    )
    (county, best), (_, second) = [*counts.most_common(2), ("", 0), ("", 0)][:2]
    return county if best >= _MIN_COUNTY_LEAD * second else ""


def _is_numeric(table: MeasureTable, header: str) -> bool:
    return table.rows[header].str.contains(r"^\d{1,3}$").all()
