"""A POI's country, and its membership of the brand index's location sets."""

import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from importlib.resources import files
from itertools import starmap
from typing import Any, NamedTuple

import polars as pl
import shapely
import tzfpy

from kg_core.errors import InputError
from kg_core.spatial.projection import WGS84
from kg_core.taxonomy import read_ontology_file

_DEFAULT_RADIUS_KM = 25
_WORLD = "001"


class Location(NamedTuple):
    """`country` is a lower-case ISO 3166 code, or empty at sea. `zone` is an IANA time zone."""

    country: str
    zone: str
    lon: float
    lat: float


def locate_pois(pois: pl.DataFrame, country: str | None = None) -> list[Location]:
    """Return the location of each row's `lon` and `lat`. `country` overrides the lookup."""
    points = pois.select("lon", "lat").rows()
    zones = list(starmap(tzfpy.get_tz, points))
    if country is not None:
        code, country_zones = _parse_country(country)
        return [
            Location(code, zone if zone in country_zones else country_zones[0], *point)
            for zone, point in zip(zones, points, strict=True)
        ]
    zone_countries, outlines = _load_zone_countries(), _load_shared_zone_outlines()
    land_zones = Counter(zone for zone in zones if zone in zone_countries)
    default_zone = min(land_zones, key=lambda zone: (-land_zones[zone], zone), default="")
    locations = []
    for point_zone, (lon, lat) in zip(zones, points, strict=True):
        zone = point_zone if point_zone in zone_countries else default_zone
        code = zone_countries.get(zone, "")
        if zone in outlines and shapely.contains_xy(outlines[zone][1], lon, lat):
            code = outlines[zone][0]
        locations.append(Location(code, zone, lon, lat))
    return locations


class LocationSets:
    """Tests locations against the index's `locationSet`s. `features` are its custom outlines."""

    def __init__(self, features: Iterable[Mapping[str, Any]]) -> None:
        self._features = {feature["id"].lower(): feature["geometry"] for feature in features}
        self._shapes: dict[str, Any] = {}

    def score_location(self, location_set: Mapping[str, Any], location: Location) -> int:
        """Return 0 if the set excludes `location`, and otherwise more for a more local set."""
        if any(self._score_code(code, location) > 1 for code in location_set.get("exclude", ())):
            return 0
        codes = location_set.get("include", [_WORLD])
        return max((self._score_code(code, location) for code in codes), default=0)

    def can_contain(self, location_set: Mapping[str, Any], samples: Collection[Location]) -> bool:
        """Return False only if the set has no point in the countries and zones of `samples`."""
        for code in location_set.get("include", [_WORLD]):
            if not isinstance(code, str) or code in self._features:
                return True
            for sample in samples:
                if _score_country_code(code, sample.country, sample.zone):
                    return True
        return False

    def _score_code(self, code: str | list[float], location: Location) -> int:
        if not isinstance(code, str):
            lon, lat, radius = [*code, _DEFAULT_RADIUS_KM][:3]
            return 4 * bool(WGS84.inv(lon, lat, location.lon, location.lat)[2] <= radius * 1000)
        code = code.lower()
        if code not in self._features:
            return _score_country_code(code, location.country, location.zone)
        if code not in self._shapes:
            self._shapes[code] = shapely.geometry.shape(self._features[code])
            shapely.prepare(self._shapes[code])
        return 4 * bool(shapely.intersects_xy(self._shapes[code], location.lon, location.lat))


@cache
def _score_country_code(code: str, country: str, zone: str) -> int:
    """Return 3 for the country, 2 for its continent, 1 for a neighbour or subdivision, else 0."""
    code, codes = code.lower(), _load_codes()
    if code in codes["zones"]:
        return 2 * zone.startswith(tuple(codes["zones"][code]))
    countries = codes["countries"].get(code, [code])
    if country in countries:
        return 3
    if any(neighbour in countries for neighbour in codes["neighbours"].get(country, ())):
        return 1
    # There is no outline for a subdivision such as gb-wls, so it may contain the location.
    return int(code.startswith(f"{country}-"))


def _parse_country(country: str) -> tuple[str, list[str]]:
    """Return the lower-case code and the time zones of a `--country` value."""
    code, codes = country.strip().lower(), _load_codes()
    if len(synonyms := codes["countries"].get(code, [])) == 1:
        code = synonyms[0]
    zones = [zone for zone, owner in _load_zone_countries().items() if owner == code]
    zones = zones or codes["borrowed_zones"].get(code, [])
    if not zones:
        raise InputError(
            f"--country must be a two-letter country code such as US or JP, got {country!r}."
        )
    return code, zones


@cache
def _load_shared_zone_outlines() -> dict[str, tuple[str, shapely.Geometry]]:
    """Return, for each zone that reaches into a second country, that country and its part."""
    return {
        zone: (country, shapely.from_wkt(outline))
        for zone, (country, outline) in _load_codes()["shared_zones"].items()
    }


@cache
def _load_codes() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(read_ontology_file("locations.toml"))


@cache
def _load_zone_countries() -> dict[str, str]:
    table = files("tzdata").joinpath("zoneinfo", "zone.tab").read_text(encoding="utf-8")
    rows = [line.split("\t") for line in table.splitlines() if not line.startswith("#")]
    return {row[2]: row[0].lower() for row in rows}
