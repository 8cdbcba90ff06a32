"""A city in the formats that other tools read."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import BinaryIO

from kg_core.errors import InputError
from kg_core.io.atomic_write import open_atomic_write
from kg_core.io.csv_writer import format_csv
from kg_core.names import NameIndex
from kg_core.progress import track_step
from kg_services.privacy import select_shareable_build
from kg_services.store import Store
from kg_store.manifest import Build
from kg_store.rdf_export import write_nquads, write_turtle
from kg_store.snapshot import Snapshot

_DIRECTORY_FORMS = ("split", "embeddings")


def export(
    store: Store,
    city: str,
    form: str,
    out: str | os.PathLike[str],
    as_of: date | None = None,
    *,
    protocol: str | None = None,
    model: str | None = None,
    seed: int | None = None,
    include_private: bool = False,
) -> Path:
    """Write a city to the file `out` as turtle, nquads, interactions or triples.

    As split or embeddings, `out` is a directory. A split is that of `protocol` and `seed`, by
    default expansion and 0. Embeddings are those of `model`, by default kge:distmult.
    User data is left out unless `include_private`.
    """
    forms = [*_WRITERS, *_DIRECTORY_FORMS]
    form = forms[NameIndex("export form", forms).find_index(form)]
    for option, value, applicable_forms in (
        ("--protocol", protocol, ("split",)),
        ("--model", model, ("embeddings",)),
        ("--seed", seed, _DIRECTORY_FORMS),
    ):
        if value is not None and form not in applicable_forms:
            raise InputError(
                f"{option} applies to --as {' or '.join(applicable_forms)}, not to --as {form}."
            )
    snapshot = store.get_snapshot()
    city = snapshot.find_city(city)
    build = select_shareable_build(city, snapshot.get_build(city, as_of), include_private)
    snapshot.get_graph_path(build)  # Damage is reported whichever copy the format reads.
    path = Path(out)
    if form in _WRITERS:
        with track_step(f"Writing {path.name}"), open_output_file(store, path) as file:
            _WRITERS[form](snapshot, city, build, file)
        return path

    from kg_services.embedding_export import build_embedding_files
    from kg_services.split_export import build_split_files

    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give a directory as --out.")
    tables = snapshot.read_build(city, build)
    files = (
        build_split_files(tables, protocol, seed or 0)
        if form == "split"
        else build_embedding_files(store, snapshot, tables, build, model, seed)
    )
    for relative_path, text in files.items():
        with open_output_file(store, path / relative_path) as file:
            file.write(text.encode())
    return path


@contextmanager
def open_output_file(store: Store, path: Path) -> Iterator[BinaryIO]:
    """Yield a file outside the store, which replaces `path` once all of it is written."""
    if path.resolve().is_relative_to(store.path.resolve()):
        raise InputError(f"{path} is inside the store. Write to another directory.")
    try:
        with open_atomic_write(path) as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another --out.") from None


def _write_interactions(snapshot: Snapshot, city: str, build: Build, file: BinaryIO) -> None:
    tables = snapshot.read_build(city, build)
    counts = tables.pois.group_by("brand", "region").len("sites")
    regions = tables.regions.select(region="id", region_name="name").with_row_index()
    rows = (
        counts.join(tables.brands.select(brand="id", brand_name="name"), on="brand")
        .join(regions, on="region")
        .sort("brand_name", "index")
        .select("brand_name", "region", "region_name", "sites")
    )
    file.write(format_csv(["brand", "region_id", "region", "sites"], rows.iter_rows()).encode())


def _write_triples(snapshot: Snapshot, city: str, build: Build, file: BinaryIO) -> None:
    from kg_core.triples import build_labelled_triples, format_tsv

    triples = build_labelled_triples(snapshot.read_build(city, build))
    file.write(format_tsv(triples).encode())


_WRITERS: dict[str, Callable[[Snapshot, str, Build, BinaryIO], None]] = {
    "turtle": write_turtle,
    "nquads": write_nquads,
    "interactions": _write_interactions,
    "triples": _write_triples,
}
