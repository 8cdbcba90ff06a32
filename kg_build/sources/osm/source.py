"""An OpenStreetMap file as a `PoiSource`."""

from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path

import polars as pl

from kg_build.build_report import BuildReport
from kg_build.duplicates import merge_duplicates
from kg_build.sources.base import SOURCE_POIS, SourceData
from kg_build.sources.osm import geography, opl, side_tables
from kg_build.sources.osm.extract import Extract
from kg_build.sources.osm.pois import extract_pois, list_element_keys
from kg_build.sources.osm.streets import extract_streets
from kg_build.sources.osm.tag_rules import load_tag_settings
from kg_build.sources.provenance import OSM
from kg_core.errors import InputError

DUPLICATE_METRES = 12


class OsmSource:
    """`as_of` is the date of the data. By default, the file states it."""

    def __init__(self, path: Path, as_of: date | None = None) -> None:
        self._extract = Extract(path)
        self._as_of = as_of

    @cached_property
    def _elements(self) -> pl.DataFrame:
        keys = list(dict.fromkeys([*list_element_keys(), *geography.KEYS]))
        return self._extract.tagged(keys, side_tables.NODE_KEYS, side_tables.list_area_keys())

    def _read_outline_ways(self) -> pl.DataFrame:
        """Return the members of the relations of both POIs and side tables. `Extract` caches them."""
        is_poi = opl.has_tag("|".join(load_tag_settings().kind_keys)) & opl.has_tag(
            "type", "multipolygon|boundary"
        )
        relations = self._elements.filter(type="r").filter(
            is_poi | side_tables.build_relation_filter()
        )
        return self._extract.read_outline_ways(relations)

    def read_pois(self, report: BuildReport) -> SourceData:
        extract, elements = self._extract, self._elements
        report.add_issue("skipped", "deleted element", extract.metadata.deleted)
        self._read_outline_ways()  # One pass then serves the POIs and the side tables.
        pois, shapes = extract_pois(extract, elements, report, self._as_of or date.today())
        if pois.is_empty():
            raise InputError(
                f"{extract.path} holds no POIs: no open element with a name, a location and a tag "
                "such as shop or amenity. Check that the extract covers a town, and was not "
                f"filtered to roads.{report.describe_skipped()}"
            )
        return SourceData(
            merge_duplicates(pois, DUPLICATE_METRES, report, shapes).select(SOURCE_POIS.names()),
            geography.extract_geography(extract, elements),
            [OSM._replace(date=self._get_data_date())],
        )

    def read_admin_outlines(self, level: int, report: BuildReport) -> pl.DataFrame:
        """Return the `id`, `name` and `outline` of the boundaries with `admin_level=level`."""
        return geography.extract_admin_outlines(self._extract, self._elements, level, report)

    def read_streets(self) -> pl.DataFrame:
        """Return the table `STREETS`. `read_pois` must be called first."""
        ways = self._extract.read_tagged_ways(["highway"])
        return extract_streets(pl.concat([self._elements.filter(type="n"), ways]))

    def read_side_elements(self) -> side_tables.SideElements:
        """Return the input of `build_side_tables`. `read_pois` must be called first."""
        return side_tables.read_side_elements(
            self._extract, self._elements, self._read_outline_ways()
        )

    def _get_data_date(self) -> str | None:
        """Return `as_of`, else the date in the file's header, else that of its latest edit."""
        for value in (self._as_of, self._extract.metadata.date, self._elements["date"].max()):
            with suppress(ValueError):
                return date.fromisoformat(str(value)[:10]).isoformat()
        return None
