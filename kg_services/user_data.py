"""Adding the user's store lists to a city, and the summary of an added dataset."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from kg_build.readers.messages import format_lines, format_list
from kg_build.readers.points import PointTable, read_points
from kg_build.readers.tables import TableSource
from kg_build.user_data.store_lists import SWAPPED_NOTE
from kg_build.user_data.store_notes import describe_merge
from kg_build.user_data.store_tables import DEFAULT_MATCH_METRES, StoreTables, build_store_tables
from kg_core.errors import InputError
from kg_core.io.csv_writer import format_csv
from kg_core.tabular import TabularResult, list_field_names
from kg_services.dataset_identity import resolve_path
from kg_services.dataset_staging import StagedDataset, stage_dataset
from kg_services.export import open_output_file
from kg_services.store import Store


@dataclass(frozen=True)
class DatasetSummary(TabularResult):
    """What became of a file's rows. The lists of numbers are its lines. `name` identifies it.

    `replaced_rows` is the size of the dataset that it replaces, and `unlisted` the number of mapped
    stores of its brands that it lacks.
    """

    city: str
    name: str
    added: int
    matched: int
    outside: list[int]
    swapped: list[int]
    unreadable: list[int]
    notes: list[str]
    closed: list[int] = field(default_factory=list)
    repeated: list[int] = field(default_factory=list)
    unlisted: int = 0
    new_brands: list[str] = field(default_factory=list)
    replaced_rows: int | None = None
    dry_run: bool = False

    def list_columns(self) -> Sequence[str]:
        return list_field_names(type(self))

    def to_rows(self) -> list[dict[str, Any]]:
        return [vars(self)]


def add_stores(
    store: Store,
    city: str,
    file: TableSource,
    brand: str | None = None,
    category: str | None = None,
    encoding: str | None = None,
    *,
    name: str | None = None,
    complete: bool = False,
    dry_run: bool = False,
    matches: str | os.PathLike[str] | None = None,
    match_radius: float = DEFAULT_MATCH_METRES,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    crs: str | None = None,
) -> DatasetSummary:
    """Add a list of stores from a file or a dataframe. Those that are mapped are not doubled.

    It replaces the dataset with the same path, or the same `name`. With `complete`, mapped stores of
    its brands that it lacks count as closed. `matches` is a CSV file to write, with the outcome of
    each row. `dry_run` leaves the store unchanged. `columns` maps a role, such as "lat", to a header.
    """
    path = get_source_path(file)
    if path and matches and resolve_path(matches) == resolve_path(path):
        raise InputError(f"--matches would overwrite {path}. Give another path.")
    points = read_points(file, encoding=encoding, sheet=sheet, crs=crs, columns=columns)
    prepared = build_store_tables(points, brand, category, match_radius, complete)
    with (
        ExitStack() as output_files,  # Closed last, so that the file appears only after the commit.
        stage_dataset(store, city, "stores", prepared.tables, path, name, sheet, dry_run) as staged,
    ):
        summary = summarize_store_list(staged, points, prepared)
        if matches is not None:
            text = format_matches(list_matches(staged, points))
            output_files.enter_context(open_output_file(store, Path(matches))).write(text.encode())
    return summary


def summarize_store_list(
    staged: StagedDataset, points: PointTable, prepared: StoreTables
) -> DatasetSummary:
    """Return what becomes of each row. Raise `InputError` if no store lies in the city."""
    outcomes, merged = staged.outcomes, staged.merged.city
    swapped = outcomes.filter(note=SWAPPED_NOTE)["line"].to_list()
    if (outcomes.drop_nulls("line")["outcome"] == "outside").all():
        remedy = (
            f"Latitude and longitude look swapped on {format_lines(swapped)}."
            if swapped
            else "Check the city, and that coordinates are WGS 84 degrees."
        )
        raise InputError(
            f"No store in {points.source_name} lies in a region of {merged.id}. {remedy}"
        )
    notes = describe_merge(staged.public_city, merged, staged.name, points.rows, outcomes)
    if points.rejected:
        notes.append(f"No usable coordinates, and left out: {format_list(points.rejected)}.")
    public_brands = staged.public_city.brands["name"]
    listed_brands = outcomes.filter(pl.col("outcome").is_in(["new", "matched"]))["brand"]
    return DatasetSummary(
        city=merged.id,
        name=staged.name,
        added=len(staged.list_lines("new")),
        matched=len(staged.list_lines("matched")),
        outside=sorted({*staged.list_lines("outside")} - {*swapped}),
        swapped=swapped,
        unreadable=[row.line for row in points.rejected],
        notes=[*staged.notes, *prepared.notes, *notes],
        closed=staged.list_lines("closed"),
        repeated=staged.list_lines("repeated"),
        unlisted=outcomes["line"].null_count(),
        new_brands=sorted({*listed_brands.drop_nulls()} - {*public_brands}),
        replaced_rows=staged.replaced.row_count if staged.replaced else None,
        dry_run=staged.is_dry_run,
    )


def get_source_path(source: TableSource) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


def list_matches(staged: StagedDataset, points: PointTable) -> pl.DataFrame:
    """Return the dataset's `MATCH_ROWS` in order of line, with the outcome "unreadable" added."""
    rejected = pl.DataFrame(
        [(row.line, "unreadable", str(row)) for row in points.rejected],
        {"line": pl.Int64, "outcome": pl.String, "note": pl.String},
        orient="row",
    )
    return pl.concat([staged.outcomes, rejected], how="diagonal").sort(
        "line", nulls_last=True, maintain_order=True
    )


def format_matches(matches: pl.DataFrame) -> str:
    return format_csv(matches.columns, matches.iter_rows())
