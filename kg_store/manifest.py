"""The content of one snapshot. Directories are relative to the store's root."""

from dataclasses import dataclass, field
from typing import Literal

DatasetKind = Literal["stores", "region-data"]


@dataclass(frozen=True)
class Build:
    """One graph of a city.

    `is_dated` is true when the user gave the date, which keeps the build beside later ones.
    `digest` is the SHA-256 of the N-Quads, and `checksums` has that of each file by name. If the
    graph holds user data, `applied` lists the datasets' directories and `base` is the build without them.
    """

    date: str
    is_dated: bool
    directory: str
    digest: str
    checksums: dict[str, str]
    counts: dict[str, int]
    credit: str
    applied: tuple[str, ...] = ()
    base: "Build | None" = None

    @property
    def public_build(self) -> "Build":
        return self.base or self


@dataclass(frozen=True)
class UserDataset:
    """A store list or a table of region data. `subjects` are its brands or its measures.

    `path` is the absolute path of its file, and is None for a dataframe or a format 1 dataset.
    `is_named` is true when the user chose its name. `checksums` is empty in format 1.
    """

    kind: DatasetKind
    directory: str
    checksums: dict[str, str]
    row_count: int
    subjects: list[str]
    path: str | None
    sheet: str | None
    is_named: bool


@dataclass(frozen=True)
class SavedModel:
    """A trained model. `graph` is the digest of the build that it was trained on."""

    directory: str
    graph: str


@dataclass(frozen=True)
class DerivedGraph:
    """Triples about a city that are outside its digest, and that no model trains on.

    `kind` selects their named graph. `source` identifies the builds that they were derived from.
    """

    kind: str
    directory: str
    checksums: dict[str, str]
    source: str


@dataclass
class CityEntry:
    """A city's builds, oldest first, its models by `get_model_key`, and its datasets by name."""

    name: str
    builds: list[Build] = field(default_factory=list)
    models: dict[str, SavedModel] = field(default_factory=dict)
    additions: dict[str, UserDataset] = field(default_factory=dict)
    derived: dict[str, DerivedGraph] = field(default_factory=dict)

    @property
    def newest(self) -> Build:
        return self.builds[-1]

    def group_derived_graphs(self) -> dict[str, list[DerivedGraph]]:
        """Return the derived graphs by kind."""
        groups: dict[str, list[DerivedGraph]] = {}
        for graph in self.derived.values():
            groups.setdefault(graph.kind, []).append(graph)
        return groups

    def set_builds(self, builds: list[Build]) -> None:
        """Replace the builds, and drop the models of earlier builds that are not among them."""
        self.builds = sorted(builds, key=lambda build: build.date)
        digests = {build.digest for build in builds}
        self.models = {
            key: model
            for key, model in self.models.items()
            if "@" not in key or model.graph in digests
        }

    def get_model_key(self, model: str, build: Build) -> str:
        """Return the model's name, followed by the date if `build` is not the newest."""
        return model if build == self.newest else f"{model}@{build.date}"


@dataclass
class Manifest:
    """`unindexed_cities` are those left out of the index because their files are damaged."""

    format: int
    index: str | None = None
    cities: dict[str, CityEntry] = field(default_factory=dict)
    unindexed_cities: list[str] = field(default_factory=list)

    def list_directories(self) -> set[str]:
        """Return every directory that the snapshot references."""
        directories = {self.index} if self.index else set()
        for entry in self.cities.values():
            for build in entry.builds:
                directories |= {build.directory, build.public_build.directory}
            directories |= {dataset.directory for dataset in entry.additions.values()}
            directories |= {model.directory for model in entry.models.values()}
            directories |= {graph.directory for graph in entry.derived.values()}
        return directories
