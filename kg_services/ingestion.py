"""Use cases that build or import a city and commit it to the store."""

import logging
import os
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from kg_build.batch import build_entry, read_manifest
from kg_build.build_report import BuildReport, BuildReportList
from kg_build.options import BuildOptions
from kg_build.pipeline import build_city
from kg_build.sources.opensiterec.reader import read_opensiterec_city
from kg_build.sources.sample import generate_sample_town
from kg_core import relations
from kg_core.city import City
from kg_core.errors import InputError, SitekgError
from kg_core.executor import run_jobs
from kg_core.io.paths import PathInput
from kg_core.licences import get_effective_licence
from kg_core.progress import track_step
from kg_services.store import Store

log = logging.getLogger("sitekg")


def store_city(
    store: Store, city: City, report: BuildReport, as_of: date | None = None
) -> BuildReport:
    """Complete `report` with the city's counts and sources, and commit both to the store."""
    report.city = city.id
    _count_entities(city, report)
    for relation, kind in (("similar", "regions"), ("competitive", "brands")):
        links = getattr(city, relation).group_by("a").len().sort("a")
        report.add_issue(
            "capped",
            f"{kind} at the limit of {relations.MAX_NEIGHBOURS} picks for `{relation}`",
            links.filter(pl.col("len") >= relations.MAX_NEIGHBOURS)["a"],
        )
    report.date = (as_of or date.today()).isoformat()
    report.credit = city.credit
    report.data_dates = dict(city.sources.select("name", "date").drop_nulls().iter_rows())
    licence = get_effective_licence(city.sources["licence"])
    report.licence = licence.url if licence else None
    build = store.put_city(city, asdict(report), as_of)
    if (newest := store.get_snapshot().get_build(city.id)).date > build.date:
        log.warning("Queries and rankings still use the newer build of %s.", newest.date)
    return report


def _count_entities(city: City, report: BuildReport) -> None:
    """Count the POIs in regions as the city's, and those outside every region as context."""
    city_pois = city.pois.drop_nulls("region")
    report.counts = city.count_entities()
    if context_count := city.pois.height - city_pois.height:
        report.counts["context_pois"] = context_count
    sites = city_pois.drop_nulls("brand").group_by("matched_by")
    methods = sites.agg(sites=pl.len(), brands=pl.col("brand").n_unique()).sort("matched_by")
    report.sites_by_method = dict(methods.select("matched_by", "sites").iter_rows())
    report.brands_by_method = dict(methods.select("matched_by", "brands").iter_rows())


def build_all(
    store: Store, manifest: PathInput, scheduler: str | None = None, **defaults: Any
) -> BuildReportList:
    """Build each city of a manifest, locally or on the Dask `scheduler`, and store each result.

    `defaults` are `build`'s options, for entries that do not set them. A city that fails does not
    stop the others, and is reported at the end.
    """
    entries = read_manifest(Path(manifest), defaults)
    reports, failures = {}, []
    with track_step("Building", len(entries)) as advance:
        for entry, result in run_jobs(build_entry, entries, scheduler):
            if isinstance(result, SitekgError):
                failures.append(f"{entry.city}: {result}")
            else:
                reports[entry] = store_city(store, *result, entry.options.as_of)
            advance(1)
    if failures:
        summary = f"{len(reports)} of {len(entries)} builds are stored. These failed:"
        raise InputError("\n".join([summary, *sorted(failures)]))
    return BuildReportList(reports[entry] for entry in entries)


def build(store: Store, city: str, osm: PathInput | None = None, **options: Any) -> BuildReport:
    """Build a city from an OSM extract, an Overture Places file (`overture=`) or both, and store it.

    `options` are those of `sitekg build`, with underscores for hyphens.
    """
    build_options, report = BuildOptions(osm=osm, **options), BuildReport()
    return store_city(store, build_city(city, build_options, report), report, build_options.as_of)


def import_opensiterec(
    store: Store,
    city: str,
    folder: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
) -> BuildReport:
    """Import chicago, nyc, singapore or tokyo from `folder`, or else by download."""
    report = BuildReport()
    return store_city(store, read_opensiterec_city(city, folder, report, encoding), report)


def import_sample(store: Store) -> BuildReport:
    """Generate the synthetic town `sampleton` and store it."""
    return store_city(store, generate_sample_town(), BuildReport())
