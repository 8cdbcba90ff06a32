"""The build's brand stage: POIs in, POIs with brands out."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import polars as pl

from kg_build.brands.corrections import match_corrections, read_corrections
from kg_build.brands.enrichment import build_brand_table, compute_related_links, fetch_brand_items
from kg_build.brands.locations import locate_pois
from kg_build.brands.matcher import PoiRecord
from kg_build.brands.nsi_index import BrandIndex, locate_index_directory
from kg_build.brands.resolver import MATCHERS, Resolution, build_poi_records, resolve_brands
from kg_build.brands.sites import drop_single_site_groups, find_ancillary_pois, infer_categories
from kg_build.build_report import BuildReport
from kg_build.options import BuildOptions
from kg_build.sources.provenance import BRAND_INDEX, WIKIDATA, Source
from kg_core.names import NameIndex


def assign_brands(
    pois: pl.DataFrame, local_words: Collection[str], options: BuildOptions, report: BuildReport
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, list[Source]]:
    """Return `(pois, brands, related, sources)`, where `pois` gains `brand` and `matched_by`.

    `pois` has the columns of `PoiRecord` except its location, and `lon`, `lat` and `origins`.
    `local_words` are the words of the city's street and neighbourhood names. A service that
    is part of a site gets no brand, and a site's `category` can change to its brand's format.
    """
    matcher = MATCHERS[NameIndex("matcher", MATCHERS).find_index(options.matcher)]
    correction_rows = (
        read_corrections(Path(options.corrections), options.encoding) if options.corrections else []
    )
    locations = locate_pois(pois, options.country)
    index_directory = (
        Path(options.brand_index)
        if options.brand_index
        else locate_index_directory(options.offline)
    )
    index = BrandIndex(index_directory, locations)
    records = build_poi_records(pois, locations)
    corrections = match_corrections(correction_rows, records, pois["origins"], report)
    resolution = resolve_brands(records, index, local_words, corrections, matcher)
    items = fetch_brand_items(resolution, options.offline, report)
    categories = _consolidate_sites(resolution, records, index, report)
    brands = build_brand_table(resolution, records, index, items, options.language, report)

    sources = []
    if index_directory:
        sources.append(BRAND_INDEX._replace(name=f"{BRAND_INDEX.name} {index.version}"))
    else:
        reason = "data not on disk with --offline, so brands come from tags and shared names alone"
        report.add_issue("missing", reason, ["the name-suggestion-index"])
    if items:
        sources.append(WIKIDATA)
    matches = [resolution.matches.get(record.id) for record in records]
    pois = pois.with_columns(
        category=pl.Series(
            [categories.get(poi.id, poi.category) for poi in records], dtype=pl.String
        ),
        brand=pl.Series([match and match.brand for match in matches], dtype=pl.String),
        matched_by=pl.Series([match and match.method for match in matches], dtype=pl.String),
    )
    return pois, brands, compute_related_links(brands["id"], items), sources


def _consolidate_sites(
    resolution: Resolution, records: Sequence[PoiRecord], index: BrandIndex, report: BuildReport
) -> dict[str, str]:
    """Remove the matches that are not sites, and return the changed categories by POI id."""
    matches = resolution.matches
    pois = [poi for poi in records if poi.id in matches]
    ancillary_ids = find_ancillary_pois(pois, matches, index)
    resolution.matches = drop_single_site_groups(
        {poi_id: match for poi_id, match in matches.items() if poi_id not in ancillary_ids}
    )
    sites = [poi for poi in pois if poi.id in resolution.matches]
    categories = infer_categories(sites, resolution.matches, index)
    report.add_issue(
        "skipped",
        "brand tag that contradicts the POI's name and category",
        _describe_pois(resolution.ignored_tags),
    )
    report.add_issue(
        "merged",
        "service of a brand, kept as a POI but not counted as a site",
        _describe_pois(poi for poi in pois if poi.id in ancillary_ids),
    )
    report.add_issue(
        "repaired",
        "site given the category of its brand's format",
        _describe_pois(poi for poi in sites if poi.id in categories),
    )
    return categories


def _describe_pois(pois: Iterable[PoiRecord]) -> list[str]:
    return [f"{poi.id} ({poi.name})" for poi in pois]
