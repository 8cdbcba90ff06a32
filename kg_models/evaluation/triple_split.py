"""A protocol's split as labelled triples, for tools that train outside sitekg."""

from dataclasses import dataclass

import polars as pl

from kg_core.city import City
from kg_core.triples import (
    CATEGORY_RELATION,
    RELATIONS,
    TARGET_RELATION,
    build_labelled_triples,
    list_entity_labels,
)
from kg_models.evaluation.splits import Split, split_for_test, split_for_validation


@dataclass(frozen=True, eq=False)
class TripleSplit:
    """Disjoint tables of `head`, `relation` and `tail`. Only `train` has relations but the target.

    `test_repeats` are the protocol's test pairs that `train` or `valid` already holds, since the
    brand has another site in that region. `entities` includes brands and regions with no triple.
    """

    train: pl.DataFrame
    valid: pl.DataFrame
    test: pl.DataFrame
    test_repeats: pl.DataFrame
    entities: pl.Series


def build_triple_split(city: City, protocol: str, seed: int) -> TripleSplit:
    """Split by POI, so that no `brandOf` and `locateAt` pair in `train` implies a held-out triple."""
    test_split = split_for_test(city, protocol, seed)
    validation_split = split_for_validation(city, protocol, seed)
    train = build_labelled_triples(validation_split.visible, (*RELATIONS, CATEGORY_RELATION))
    valid = _remove_triples(_label_answers(validation_split), train)
    test_answers = _label_answers(test_split)
    test = _remove_triples(test_answers, pl.concat([train, valid]))
    entities = pl.concat(
        [
            list_entity_labels(city, "brand"),
            list_entity_labels(city, "region"),
            train["head"],
            train["tail"],
        ]
    ).unique(maintain_order=True)
    return TripleSplit(train, valid, test, _remove_triples(test_answers, test), entities)


def _label_answers(split: Split) -> pl.DataFrame:
    brands, regions = split.answers.nonzero()
    return pl.DataFrame(
        {
            "head": list_entity_labels(split.visible, "brand").gather(brands),
            "relation": TARGET_RELATION,
            "tail": list_entity_labels(split.visible, "region").gather(regions),
        }
    )


def _remove_triples(triples: pl.DataFrame, excluded: pl.DataFrame) -> pl.DataFrame:
    return triples.join(excluded, on=triples.columns, how="anti", maintain_order="left")
