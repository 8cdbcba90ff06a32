"""The interface between a data set of POIs and the stages of a build."""

from dataclasses import dataclass, field
from typing import Protocol

import polars as pl

from kg_build.build_report import BuildReport
from kg_build.sources.provenance import Source
from kg_core.names import split_words

_STRING, _STRINGS, _FLOAT = pl.String(), pl.List(pl.String()), pl.Float64()

SOURCE_POIS = pl.Schema(
    {
        "id": _STRING,  # Unique across sources, as in `way/2`.
        "name": _STRING,
        "names": _STRINGS,  # Every spelling and translation, preferred first.
        "category": _STRING,  # A narrow category of the taxonomy.
        "kinds": _STRINGS,  # OpenStreetMap tags, as in `amenity/cafe`. Never empty.
        "brand_names": _STRINGS,
        "wikidata": _STRING,  # The brand's item.
        "not_wikidata": _STRINGS,
        "branch": _STRING,
        "street": _STRING,
        "lon": _FLOAT,
        "lat": _FLOAT,
        "origins": _STRINGS,  # The IRI of each source record.
    }
)
# A street has one row per sample point, which represents `metres` of its length.
STREETS = pl.Schema(
    {"name": _STRING, "kind": _STRING, "lon": _FLOAT, "lat": _FLOAT, "metres": _FLOAT}
)
# Points where the streets named `a` and `b` cross, in both orders.
JUNCTIONS = pl.Schema({"a": _STRING, "b": _STRING, "lon": _FLOAT, "lat": _FLOAT})
NEIGHBOURHOODS = pl.Schema({"name": _STRING, "kind": _STRING, "lon": _FLOAT, "lat": _FLOAT})


@dataclass(frozen=True)
class Geography:
    """The named features that label regions and identify branch names."""

    streets: pl.DataFrame = field(default_factory=STREETS.to_frame)
    junctions: pl.DataFrame = field(default_factory=JUNCTIONS.to_frame)
    neighbourhoods: pl.DataFrame = field(default_factory=NEIGHBOURHOODS.to_frame)

    def local_words(self, pois: pl.DataFrame) -> frozenset[str]:
        """Return the words of all street and neighbourhood names."""
        names = pl.concat([self.streets["name"], self.neighbourhoods["name"], pois["street"]])
        return frozenset(split_words(" ".join(names.drop_nulls().unique())))


@dataclass(frozen=True)
class SourceData:
    """`pois` has the schema `SOURCE_POIS`, and one row per open POI.

    A source that may list one site under several names sets `site_metres`: its POIs of one brand
    and category within that distance are merged once their brands are resolved.
    """

    pois: pl.DataFrame
    geography: Geography
    sources: list[Source]
    site_metres: float = 0


class PoiSource(Protocol):
    def read_pois(self, report: BuildReport) -> SourceData:
        """Read the data set, and add each skipped, repaired or merged record to `report`."""
        ...


def describe_rows(table: pl.DataFrame) -> list[str]:
    """Return `id (name)` for each row, which is how a report lists its subjects."""
    return table.select(pl.format("{} ({})", "id", "name")).to_series().to_list()
