"""A city's triples as integer ids, the form in which link prediction takes a graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kg_core.array_types import IntArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.triples import TARGET_RELATION, build_labelled_triples, list_entity_labels

TARGET_ID = 0
"""The relation id of `hasSiteIn`."""


@dataclass(frozen=True, eq=False)
class CityGraph:
    """Entities are the city's brands, then its regions, then any others.

    `support` is the (n, 3) triples of every relation but the target, which is `market.brand_regions`.
    """

    entities: pl.Series
    relations: tuple[str, ...]
    support: IntArray


def build_city_graph(city: City, support_relations: Sequence[str]) -> CityGraph:
    relations = tuple(dict.fromkeys([TARGET_RELATION, *support_relations]))
    triples = build_labelled_triples(city, relations).filter(pl.col("relation") != TARGET_RELATION)
    ranked_entities = [list_entity_labels(city, "brand"), list_entity_labels(city, "region")]
    entities = pl.concat([*ranked_entities, triples["head"], triples["tail"]]).unique(
        maintain_order=True
    )
    support = triples.select(
        pl.col(column).cast(pl.Enum(labels)).to_physical().cast(pl.Int64)
        for column, labels in (("head", entities), ("relation", relations), ("tail", entities))
    )
    return CityGraph(entities, relations, support.to_numpy(order="c", writable=True))


def build_target_triples(brands: IntArray, regions: IntArray, brand_count: int) -> IntArray:
    """Return (n, 3) `hasSiteIn` triples for rows of the city's brands and regions."""
    return np.column_stack([brands, np.full(len(brands), TARGET_ID), regions + brand_count]).astype(
        np.int64
    )


def select_relations(names: Sequence[str] | None, supported: Sequence[str]) -> Sequence[str]:
    """Validate the setting `relations`. None selects all that the model supports."""
    for name in names or ():
        if name not in supported:
            raise InputError(
                f"The setting relations has {name!r}. This model takes: {', '.join(supported)}."
            )
    return supported if names is None else names
