"""A model's brand, region and relation vectors."""

import json
import logging
from collections.abc import Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from kg_core.city import City
from kg_core.errors import InputError
from kg_core.triples import format_tsv, list_entity_labels
from kg_models.base import Arrays, Settings
from kg_models.baselines.stored import get_entity_vectors
from kg_models.checkpoint import Checkpoint
from kg_models.registry import find_model, fit_ranker, get_ranker_class
from kg_services.store import Store
from kg_store.manifest import Build
from kg_store.snapshot import Snapshot

DEFAULT_EMBEDDING_MODEL = "kge:distmult"

log = logging.getLogger("sitekg")


def build_embedding_files(
    store: Store,
    snapshot: Snapshot,
    city: City,
    build: Build,
    model: str | None,
    seed: int | None,
) -> dict[str, str]:
    """Return the text of each file by name. `city` holds the tables of `build`.

    Saved weights are used only if they were trained on `build`, since those of another build may
    encode user data. Otherwise the model is fitted with its saved settings, and is not saved.
    """
    name = find_model(model or DEFAULT_EMBEDDING_MODEL)
    entry = snapshot.manifest.cities[city.id]
    saved = next(
        (
            saved_model
            for key, saved_model in entry.models.items()
            if key.partition("@")[0] == name and saved_model.graph == build.digest
        ),
        entry.models.get(name),
    )
    arrays: Arrays = {}
    settings: Settings = {}
    if saved:
        checkpoint = Checkpoint(store.path / saved.directory, city.id, name)
        settings, seed = checkpoint.settings, checkpoint.seed if seed is None else seed
        if saved.graph == build.digest and seed == checkpoint.seed:
            arrays = checkpoint.read_arrays()
    seed = seed or 0
    vectors = get_entity_vectors(arrays)
    if vectors is None and getattr(get_ranker_class(name), "has_vectors", False):
        log.info("Training %s, since the store has no vectors of it for this graph.", name)
        arrays = fit_ranker(name, city, seed, settings).arrays()
        vectors = get_entity_vectors(arrays)
    if vectors is None:
        raise InputError(
            f"The model {name} has no vector for each brand and region. "
            f"Give --model {DEFAULT_EMBEDDING_MODEL}, another embedding, or lightgcn."
        )
    brand_vectors, region_vectors = vectors
    metadata = {
        "city": city.id,
        "model": name,
        "seed": seed,
        "columns": brand_vectors.shape[1],
        "credit": city.credit,
    }
    return {
        "brands.tsv": _format_vectors(list_entity_labels(city, "brand"), brand_vectors),
        "regions.tsv": _format_vectors(list_entity_labels(city, "region"), region_vectors),
        # It is written even when empty, to replace the file of an earlier export.
        "relations.tsv": _format_vectors(
            arrays["relation_labels"].tolist(), arrays["relation_vectors"]
        )
        if "relation_vectors" in arrays
        else "",
        "embeddings.json": json.dumps(metadata, indent=1),
    }


def _format_vectors(labels: Sequence[str] | pl.Series, vectors: NDArray[Any]) -> str:
    table = pl.from_numpy(vectors, orient="row")
    return format_tsv(table.insert_column(0, pl.Series("label", labels)))
