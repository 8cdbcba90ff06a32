"""Offline lookup of a street address. Only an exact, single match is returned."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kg_core.errors import NotFoundError
from kg_core.names import split_words
from kg_core.spatial.projection import WGS84
from kg_core.taxonomy import read_ontology_file

ADDRESSES = pl.Schema(
    {
        **dict.fromkeys(("number", "street", "postcode", "city"), pl.String()),
        **dict.fromkeys(("lon", "lat"), pl.Float64()),
    }
)
MAX_ADDRESS_LENGTH = 300
MAX_SPREAD_METRES = 150
"""Points with one address are one location if all are this close to the most central one."""

_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th)")
_HOUSE_NUMBER = re.compile(r"\d+[a-z]?")
_POSSESSIVE = re.compile(r"(?<=\w)['\u2019](?=s\b)", re.IGNORECASE)
_JOINED_DIRECTION = re.compile(r"\b([nsew])(?=\d+(?:st|nd|rd|th)\b)", re.IGNORECASE)
_TRAILING_POSTCODE = re.compile(r"(?:\d{4,}(?: \d+)?|\b[a-z]+\d\w* \d\w+)$")
_UNIT_NUMBER = re.compile(r"#\s*(\d+)")
_PARENTHESES = re.compile(r"\([^()]*\)")
_MAX_NUMBER_WORDS = 3
_MAX_ABBREVIATION_LENGTH = 3
_MAX_UNIT_LENGTH = 4
_MIN_POSTCODE_LENGTH = 4
_MAX_LISTED_MATCHES = 4
_LOCALITY_DEGREES = 0.006
_MIN_CITY_COUNT = 20
"""A value of `city` on fewer addresses is usually a typing error, or a state."""
_MIN_LOCAL_CITY_SHARE = 0.1
"""A value of `city` on a smaller share of the neighbours that have one is a tagging error."""

Words = tuple[str, ...]


class Address(NamedTuple):
    number: str
    street: str
    postcode: str | None
    city: str | None
    lon: float
    lat: float

    def __str__(self) -> str:
        return ", ".join(filter(None, (f"{self.number} {self.street}", self.city, self.postcode)))


class _Locality(NamedTuple):
    """What follows the street. `city` is one that the extract has, and `names` may be any town."""

    text: str
    codes: list[str]
    city: str | None
    names: list[str]


class AddressIndex:
    """`addresses` has the schema `ADDRESSES`.

    `list_area_names(lon, lat)` returns other names of a point's locality, such as its district.
    """

    def __init__(
        self,
        addresses: pl.DataFrame,
        list_area_names: Callable[[float, float], Iterable[str]] = lambda _lon, _lat: (),
    ) -> None:
        self._list_area_names = list_area_names
        addresses = addresses.select(ADDRESSES.names()).sort("lat", maintain_order=True)
        self._addresses, self._latitudes = addresses, addresses["lat"].to_numpy()
        self._street_rows: dict[Words, list[int]] = {}
        groups = addresses.with_row_index().group_by("street", maintain_order=True).agg("index")
        for street, rows in groups.iter_rows():
            self._street_rows.setdefault(_normalize_words(street), []).extend(rows)
        cities = addresses["city"].drop_nulls().value_counts().sort("city")
        self._cities = [
            _join_words(city) for city, count in cities.rows() if count >= _MIN_CITY_COUNT
        ]
        self._street_numbers: dict[Words, dict[Words, list[Address]]] = {}

    def find_address(self, text: str) -> Address:
        """Return the only location of `text`, or raise `NotFoundError` with the cause."""
        interpretations = [
            (self._get_numbers(street).get(number, []), remainder)
            for number, street, remainder in _iter_interpretations(text[:MAX_ADDRESS_LENGTH])
            if street in self._street_rows
        ]
        if not interpretations:
            raise NotFoundError("no house number with a street of the extract was recognised")
        matches, remainder = next((pair for pair in interpretations if pair[0]), interpretations[0])
        if not matches:
            raise NotFoundError("the extract has the street, but not this house number")
        locality = self._parse_locality(remainder, _UNIT_NUMBER.findall(text))
        consistent = [match for match in matches if self._is_in_locality(match, locality)]
        if not consistent:
            raise NotFoundError(
                f"the extract has it only in another postcode or city than {locality.text.strip()!r}"
                f": {_format_matches(matches)}. If that is the one, give only its number and street"
            )
        for field in ("postcode", "city"):
            # A match without the field may be the one meant, so only another value excludes it.
            values = {getattr(match, field) for match in consistent}
            if named := {
                value for value in values if value and _join_words(value) in locality.text
            }:
                consistent = [
                    match for match in consistent if getattr(match, field) in {*named, None}
                ]
        central, farthest, metres = _measure_spread(consistent)
        if metres > MAX_SPREAD_METRES:
            raise NotFoundError(
                f"it is ambiguous, with matches {metres:,.0f} m apart: "
                + _format_matches([central, farthest])
            )
        return central

    def _parse_locality(self, remainder: list[list[str]], unit_numbers: list[str]) -> _Locality:
        unit_words = load_address_vocabulary()["unit_words"]
        all_words = [word for part in remainder for word in part]
        words = [
            word
            for previous, word in zip(("", *all_words), all_words, strict=False)
            if (previous not in unit_words and word not in unit_numbers)
            or len(word) > _MAX_UNIT_LENGTH
        ]
        text = _join_words(" ".join(words))
        codes = [word for word in words if word.isdigit() and len(word) >= _MIN_POSTCODE_LENGTH]
        # In "Brooklyn, New York", the second name is the state's.
        city = min((name for name in self._cities if name in text), key=text.index, default=None)
        without_postcodes = (
            _TRAILING_POSTCODE.sub("", " ".join(part)).split() for part in remainder
        )
        names = [
            _join_words(" ".join(part))
            for part in without_postcodes
            if all(word.isalpha() and word not in unit_words for word in part)
            and any(len(word) > _MAX_ABBREVIATION_LENGTH for word in part)
        ]
        return _Locality(text, codes, city, names)

    def _is_in_locality(self, match: Address, locality: _Locality) -> bool:
        """Many addresses lack a postcode or a city, so those of their neighbours also count."""
        if not (locality.codes or locality.city or locality.names):
            return True
        neighbours = self._select_neighbours(match)
        local_codes = set(neighbours["postcode"].str.extract(r"^(\d+)").drop_nulls().unique())
        # A spreadsheet drops the leading zero of a postcode such as 07030.
        codes = {form for code in locality.codes for form in (code, f"0{code}")}
        comparable = {code for code in codes if len(code) in map(len, local_codes)}
        if comparable and comparable.isdisjoint(local_codes):
            return False
        shares = neighbours["city"].drop_nulls().value_counts(normalize=True).rows()
        cities = [city for city, share in shares if share >= _MIN_LOCAL_CITY_SHARE]
        if not cities:
            return True
        local_names = {
            _join_words(name)
            for name in (*cities, match.city, *self._list_area_names(match.lon, match.lat))
            if name
        }
        if comparable and match.postcode in comparable:
            return True
        if locality.city:
            return any(locality.city in name for name in local_names)
        return (
            bool(comparable)
            or not locality.names
            or any(
                name in local or local in name for name in locality.names for local in local_names
            )
        )

    def _select_neighbours(self, match: Address) -> pl.DataFrame:
        start, end = self._latitudes.searchsorted(match.lat + np.array([-1, 1]) * _LOCALITY_DEGREES)
        east = (pl.col("lon") - match.lon) * np.cos(np.radians(match.lat))
        return self._addresses[start:end].filter(
            east**2 + (pl.col("lat") - match.lat) ** 2 < _LOCALITY_DEGREES**2
        )

    def _get_numbers(self, street: Words) -> dict[Words, list[Address]]:
        if street not in self._street_numbers:
            numbers: dict[Words, list[Address]] = {}
            for address in map(Address._make, self._addresses[self._street_rows[street]].rows()):
                for number in re.split("[;,]", address.number):
                    numbers.setdefault(tuple(split_words(number)), []).append(address)
            self._street_numbers[street] = numbers
        return self._street_numbers[street]


@cache
def load_address_vocabulary() -> dict[str, Any]:
    vocabulary = tomllib.loads(read_ontology_file("addresses.toml"))
    spellings = vocabulary["spellings"]
    vocabulary["canonical_words"] = {
        spelling: word for word in spellings for spelling in (word, *spellings[word])
    }
    return vocabulary


def _measure_spread(matches: list[Address]) -> tuple[Address, Address, float]:
    """Return the most central match, the one farthest from it, and their distance in metres."""
    lon_lat = np.array([(match.lon, match.lat) for match in matches])
    centre = (lon_lat.min(axis=0) + lon_lat.max(axis=0)) / 2
    central = int(np.square(lon_lat - centre).sum(axis=1).argmin())
    metres = WGS84.inv(*lon_lat.T, *np.broadcast_to(lon_lat[central], lon_lat.shape).T)[2]
    return matches[central], matches[metres.argmax()], float(metres.max())


def _join_words(text: str | None) -> str:
    """Return the words of `text` with a space on each side, so that `in` matches whole words."""
    return f" {' '.join(split_words(text or ''))} "


def _remove_decorations(text: str) -> str:
    """Remove parenthesised remarks, and the apostrophe of a possessive."""
    return _POSSESSIVE.sub("", _PARENTHESES.sub(" ", text))


def _normalize_words(text: str) -> Words:
    vocabulary = load_address_vocabulary()
    text = _remove_decorations(text)
    words = [word for word in split_words(text) if word not in vocabulary["ignored_words"]]
    return tuple(
        match[1]
        if (match := _ORDINAL.fullmatch(word))
        else vocabulary["canonical_words"].get(word, word)
        for word in words or split_words(text)
    )


def _iter_interpretations(text: str) -> Iterator[tuple[Words, Words, list[list[str]]]]:
    """Yield `(number, street, later parts)`, with the number before or after the street."""
    text = _JOINED_DIRECTION.sub(r"\1 ", _remove_decorations(text))
    parts = [words for part in re.split(r"[,\n#]", text) if (words := split_words(part))]
    number_words = load_address_vocabulary()["number_words"]
    for index, part in enumerate(parts):
        later_parts = parts[index + 1 :]
        splits: list[tuple[list[str], list[str], list[str], list[list[str]]]] = []
        for size in range(_MAX_NUMBER_WORDS, 0, -1):
            for end in range(len(part), size, -1):
                splits += [
                    (part[:size], part[size:end], part[end:], later_parts),
                    (part[end - size : end], part[: end - size], part[end:], later_parts),
                ]
        if later_parts:  # "Calle Mayor, 12" and "12, rue de la Paix"
            following, *others = later_parts
            splits += [(following, part, [], others), (part, following, [], others)]
        for number, street, suffix, others in splits:
            digits = (number_words.get(number[0], number[0]), *number[1:])
            is_number = len(digits) <= _MAX_NUMBER_WORDS and _HOUSE_NUMBER.fullmatch(digits[0])
            if is_number and not _is_street_continuation(suffix):
                yield digits, _normalize_words(" ".join(street)), [suffix, *others]


def _is_street_continuation(suffix: list[str]) -> bool:
    """Whether a word such as "South" or "Road" follows, so that another street may be meant."""
    return bool(suffix) and suffix[0] in load_address_vocabulary()["canonical_words"]


def _format_matches(matches: list[Address]) -> str:
    return "; ".join(
        f"{match} at {match.lat:.5f}, {match.lon:.5f}" for match in matches[:_MAX_LISTED_MATCHES]
    )
