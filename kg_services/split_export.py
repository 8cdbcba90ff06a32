"""A protocol's split for PyKEEN and RecBole."""

import json
from datetime import date
from typing import Any

import polars as pl

from kg_core.city import City
from kg_core.triples import CATEGORY_RELATION, RELATIONS, TARGET_RELATION, format_tsv
from kg_models.evaluation.metrics import TOP_K
from kg_models.evaluation.splits import PROTOCOLS, find_protocol
from kg_models.evaluation.triple_split import TripleSplit, build_triple_split
from kg_models.registry import get_ranker_class
from kg_services.privacy import select_shareable_build
from kg_services.store import Store

_RECBOLE_CONFIG = """\
# Paths are relative to the directory that holds this file.
data_path: .
benchmark_filename: [train, valid, test]
load_col:
  inter: [user_id, item_id]
  item: [item_id]
  kg: [head_id, relation_id, tail_id]
  link: [item_id, entity_id]
metrics: [Recall, NDCG]
topk: [{top_k}]
valid_metric: Recall@{top_k}
"""


def read_shareable_city(store: Store, city: str, as_of: date | None, include_private: bool) -> City:
    """Return the tables that a split is drawn from: without user data, unless `include_private`."""
    snapshot = store.get_snapshot()
    city = snapshot.find_city(city)
    return snapshot.read_build(
        city, select_shareable_build(city, snapshot.get_build(city, as_of), include_private)
    )


def build_split_files(city: City, protocol: str | None, seed: int) -> dict[str, str]:
    """Return the text of each file by relative path."""
    protocol = find_protocol(protocol or PROTOCOLS[0])
    split = build_triple_split(city, protocol, seed)
    parts = {name: getattr(split, name) for name in ("train", "valid", "test", "test_repeats")}
    metadata = {
        "city": city.id,
        "protocol": protocol,
        "seed": seed,
        "triples": {name: triples.height for name, triples in parts.items()},
        "credit": city.credit,
    }
    return {
        **{f"{name}.tsv": format_tsv(triples) for name, triples in parts.items()},
        "entities.tsv": format_tsv(split.entities.to_frame()),
        **_build_recbole_files(city.id, split),
        "split.json": json.dumps(metadata, indent=1),
    }


def load_pykeen_dataset(
    store: Store,
    city: str,
    protocol: str = PROTOCOLS[0],
    seed: int = 0,
    as_of: date | None = None,
    *,
    create_inverse_triples: bool = False,
    include_private: bool = False,
) -> Any:
    """Return the split that `export` writes, as a `pykeen.datasets.Dataset`.

    Every brand and region is an entity, so PyKEEN drops no held-out triple.
    """
    get_ranker_class("kge:distmult")  # Imports PyKEEN, or reports the missing extra.
    from pykeen.datasets.base import EagerDataset
    from pykeen.triples import TriplesFactory

    tables = read_shareable_city(store, city, as_of, include_private)
    split = build_triple_split(tables, find_protocol(protocol), seed)
    relations = (*RELATIONS, CATEGORY_RELATION)
    entity_ids = {label: index for index, label in enumerate(split.entities)}
    relation_ids = {label: index for index, label in enumerate(relations)}
    training, testing, validation = (
        TriplesFactory.from_labeled_triples(
            triples.to_numpy().astype(str),
            create_inverse_triples=create_inverse_triples and triples is split.train,
            entity_to_id=entity_ids,
            relation_to_id=relation_ids,
        )
        for triples in (split.train, split.test, split.valid)
    )
    return EagerDataset(training, testing, validation)


def _build_recbole_files(dataset_name: str, split: TripleSplit) -> dict[str, str]:
    """Return atomic files in which brands are users and regions are items."""
    is_target = pl.col("relation") == TARGET_RELATION
    regions = split.entities.filter(split.entities.str.starts_with("region:"))
    tables = {
        f"{name}.inter": getattr(split, name)
        .filter(is_target)
        .select(user_id="head", item_id="tail")
        for name in ("train", "valid", "test")
    } | {
        "kg": split.train.filter(~is_target).rename(lambda column: f"{column}_id"),
        "item": pl.DataFrame({"item_id": regions}),
        "link": pl.DataFrame({"item_id": regions, "entity_id": regions}),
    }
    return {
        f"recbole/{dataset_name}/{dataset_name}.{suffix}": format_tsv(
            table.rename(lambda column: f"{column}:token"), include_header=True
        )
        for suffix, table in tables.items()
    } | {"recbole/config.yaml": _RECBOLE_CONFIG.format(top_k=TOP_K)}
