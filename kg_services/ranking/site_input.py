"""Candidate sites from tuples, addresses, a file, a dataframe or a query parameter."""

import math
import os
import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from kg_core.errors import InputError, SitekgError

if TYPE_CHECKING:
    from kg_core.addresses import AddressIndex
    from kg_services.city_context import CityContext

MAX_SITES = 20_000
_AREA_MARGIN_DEGREES = 0.005

Site = tuple[str, float, float]
"""Name, longitude and latitude."""


@runtime_checkable
class DataFrame(Protocol):
    """A Polars or pandas dataframe."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, column: Any, /) -> Any: ...

    def __len__(self) -> int: ...


SiteSource = Sequence[Site | str] | DataFrame | str | os.PathLike[str]
"""A file, a dataframe, or a sequence of sites and street addresses."""


def load_sites(
    context: "CityContext", source: SiteSource
) -> tuple[list[Site], list[dict[str, str | None]]]:
    """Return the valid sites of `source`, and the other columns of each."""
    sites = read_city_sites(context, source)
    return validate_sites(sites), [dict(getattr(site, "columns", {})) for site in sites]


def read_city_sites(
    context: "CityContext", source: SiteSource, **reader_options: Any
) -> Sequence[Site]:
    """Return the sites of `source`, with addresses located in the city. They are not validated.

    `reader_options` are those of `read_sites`.
    """
    if isinstance(source, str | os.PathLike | DataFrame):
        from kg_build.readers.sites import read_sites

        addresses = reader_options.pop("addresses", None) or partial(get_address_index, context)
        return read_sites(source, **reader_options, addresses=addresses)
    return [locate_address(context, site) if isinstance(site, str) else site for site in source]


def get_address_index(context: "CityContext") -> "AddressIndex":
    """Return the index of the build's addresses, or raise `InputError` if it has none."""
    from kg_core.addresses import AddressIndex

    def build_index() -> AddressIndex:
        if (addresses := context.city.read_side_table("addresses")) is None:
            raise InputError(
                f"The build of {context.city.id} has no addresses. Give a latitude and a longitude, "
                "or build it from an OpenStreetMap extract, or run `score --addresses EXTRACT`."
            )
        return AddressIndex(addresses, partial(_list_area_names, context))

    return context.get_or_compute(AddressIndex, build_index)


def _list_area_names(context: "CityContext", lon: float, lat: float) -> list[str]:
    """Return the names of the city, and of the business areas at or near the point."""
    import shapely

    is_near = shapely.dwithin(context.geometry.areas, shapely.Point(lon, lat), _AREA_MARGIN_DEGREES)
    return [context.city.id, *context.city.areas["name"].filter(is_near)]


def locate_address(context: "CityContext", text: str) -> Site:
    """Return the site at the address `text`, named as the build spells it, or raise `InputError`."""
    try:
        match = get_address_index(context).find_address(text)
    except SitekgError as error:
        raise InputError(
            f"Cannot locate {text[:160]!r}: {str(error).removesuffix('.')}. "
            "A point must be a full street address, or like `41.88, -87.63`."
        ) from None
    return str(match), match.lon, match.lat


def validate_sites(sites: Sequence[Site]) -> list[Site]:
    """Return 1 to `MAX_SITES` sites with finite coordinates, or raise `InputError`."""
    if not 0 < len(sites) <= MAX_SITES:
        raise InputError(f"`sites` must have between 1 and {MAX_SITES:,} rows, got {len(sites):,}.")
    return [_validate_site(index, row) for index, row in enumerate(sites)]


def parse_site(text: str) -> Site:
    """Parse `latitude, longitude` and an optional name, the order that web maps copy."""
    lat, lon, name = (part.strip() for part in f"{text},,".split(",", 2))
    try:
        return name.strip(" ,") or f"{lat}, {lon}", float(lon), float(lat)
    except ValueError:
        raise InputError(f"`site` must be like `41.88, -87.63, Name`, got {text[:80]!r}.") from None


def is_address(text: str) -> bool:
    """Whether `text` has a digit, and a word where `parse_site` expects the coordinates."""
    return bool(re.search(r"\d", text) and re.search(r"[^\W\d_]{2}", ",".join(text.split(",")[:2])))


def _validate_site(index: int, row: Sequence[Any]) -> Site:
    try:
        name, lon, lat = row
        if math.isfinite(float(lon)) and math.isfinite(float(lat)):
            return f"{lat}, {lon}" if name is None else str(name), float(lon), float(lat)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(
        f"`sites[{index}]` must have a name, a finite longitude and a finite latitude, "
        f"got {row!r:.120}."
    )
