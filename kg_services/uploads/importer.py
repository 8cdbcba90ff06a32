"""Reading an upload with the readers of `sitekg add`, for a dry run or for a commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from kg_build.readers.points import PointTable, read_points
from kg_build.user_data.merge import DatasetTables
from kg_build.user_data.region_sources import ReadOptions, read_region_data
from kg_build.user_data.region_tables import MeasureOptions, RegionTables
from kg_build.user_data.store_tables import DEFAULT_MATCH_METRES, build_store_tables
from kg_core.city import City
from kg_core.errors import InputError, NotFoundError
from kg_core.progress import track_step
from kg_services.dataset_staging import StagedDataset, stage_dataset
from kg_services.region_data import summarize_region_data
from kg_services.store import Store
from kg_services.uploads.files import Upload
from kg_services.uploads.options import DatasetOptions
from kg_services.uploads.preview import (
    TablePreview,
    list_sheets,
    preview_region_data,
    preview_store_list,
)
from kg_services.uploads.review import Review, build_region_review, build_store_review
from kg_services.user_data import (
    DatasetSummary,
    format_matches,
    list_matches,
    summarize_store_list,
)


@dataclass(frozen=True)
class DryRun:
    """It has a `review` or an `error`. `table` is None only if the file cannot be read."""

    table: TablePreview | None
    sheets: list[str]
    review: Review | None
    error: str | None


class UploadImporter:
    """One attempt to add an upload. Its messages name the user's files."""

    def __init__(
        self,
        store: Store,
        city: str,
        options: DatasetOptions,
        upload: Upload,
        geometry: Upload | None,
    ) -> None:
        self._store, self._city, self._options = store, city, options
        self._upload, self._geometry = upload, geometry
        self._path = upload.get_main_path()
        self._geometry_path = geometry.get_main_path() if geometry else None
        self._reading = ReadOptions(options.encoding, options.sheet, options.crs, options.columns)
        # What was read before an error still informs the preview.
        self._points: PointTable | None = None
        self._region_tables: RegionTables | None = None

    def run_dry(self) -> DryRun:
        review = table = error_text = None
        try:
            review = self._add_dataset(dry_run=True)
        except (InputError, NotFoundError) as error:
            error_text = self._replace_paths(str(error))
        try:
            with track_step("Listing the columns"):
                table = self._build_preview()
        except InputError as error:
            error_text = error_text or self._replace_paths(str(error))
        return DryRun(table, list_sheets(self._path), review, error_text)

    def commit_dataset(self) -> DatasetSummary:
        try:
            return self._add_dataset(dry_run=False).summary
        except InputError as error:
            raise InputError(self._replace_paths(str(error))) from None

    def _add_dataset(self, dry_run: bool) -> Review:
        add = self._add_store_list if self._options.kind == "stores" else self._add_region_data
        review = add(dry_run)
        notes = [self._replace_paths(note) for note in review.summary.notes]
        return replace(review, summary=replace(review.summary, notes=notes))

    def _add_store_list(self, dry_run: bool) -> Review:
        options = self._options
        radius = DEFAULT_MATCH_METRES if options.match_radius is None else options.match_radius
        with track_step("Reading the file"):
            points = self._points = read_points(self._path, **vars(self._reading))
            prepared = build_store_tables(
                points, options.brand, options.category, radius, options.complete
            )
        with self._stage_dataset(prepared.tables, dry_run) as staged:
            summary = summarize_store_list(staged, points, prepared)
            matches = list_matches(staged, points)
        if dry_run:
            self._upload.write_matches(format_matches(matches))
        return build_store_review(summary, matches, points.rows.select("line", "address"))

    def _add_region_data(self, dry_run: bool) -> Review:
        measures = self._options.measures
        if measures == {}:
            raise InputError("No column is a measure. Mark at least one as a count or a mean.")
        counts, means = (
            tuple(name for name in measures or () if measures and measures[name] == kind)
            for kind in ("count", "mean")
        )
        with track_step("Reading the file"):
            prepared = read_region_data(
                self._read_public_city(),
                self._path,
                self._geometry_path,
                self._reading,
                MeasureOptions(counts, means, self._options.decimal, only_named=bool(measures)),
            )
            self._region_tables = prepared
        snapshot = self._store.get_snapshot()
        previous_measures = snapshot.read_city(self._city).measures
        with self._stage_dataset(prepared.tables, dry_run) as staged:
            summary = summarize_region_data(
                staged, prepared, previous_measures, self._path, self._geometry_path
            )
        return build_region_review(summary, staged, [*prepared.tables["attributes"]["measure"]])

    @contextmanager
    def _stage_dataset(self, tables: DatasetTables, dry_run: bool) -> Iterator[StagedDataset]:
        options = self._options
        name = self._upload.name if options.name is None else options.name
        with (
            track_step("Matching it to the city"),
            # An upload has no path, so only its name identifies it.
            stage_dataset(
                self._store, self._city, options.kind, tables, None, name, options.sheet, dry_run
            ) as staged,
        ):
            if staged.replaced and not (dry_run or options.replace):
                raise InputError(
                    f"There is already a dataset named {staged.name!r}. Give another --name, or "
                    "confirm that this one replaces it."
                )
            yield staged

    def _build_preview(self) -> TablePreview:
        if self._options.kind == "stores":
            headers = self._points.headers if self._points else None
            return preview_store_list(self._path, self._reading, headers)
        return preview_region_data(
            self._read_public_city(),
            self._path,
            self._geometry_path,
            self._reading,
            self._options.decimal,
            self._region_tables,
        )

    def _read_public_city(self) -> City:
        snapshot = self._store.get_snapshot()
        return snapshot.read_build(self._city, snapshot.get_build(self._city).public_build)

    def _replace_paths(self, text: str) -> str:
        text = self._upload.replace_paths(text)
        return self._geometry.replace_paths(text) if self._geometry else text
