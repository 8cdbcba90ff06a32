"""The facts that a reason can state, and the features that each one stands for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from kg_models.features.feature_schema import (
    MEASURE_TOPIC,
    TOPICS,
    format_measure_feature,
    format_measure_topic,
)

FactKind = Literal[
    "count",
    "own_sites",
    "competitors",
    "related",
    "distance",
    "amount",
    "brand_presence",
    "category_match",
    "comparison",
    "measure",
]


@dataclass(frozen=True)
class Fact:
    """A statement of `feature`, which is `log(value + offset)` where the text has a number.

    Its contribution is that of `feature` and of the features whose names start with `prefixes`.
    A reader expects a higher value to raise the score if `direction` is 1, and to lower it if -1.
    Where the factor has the other sign, the text ends with `remark`.
    """

    feature: str
    kind: FactKind
    label: str = ""
    prefixes: tuple[str, ...] = ()
    offset: float = 1
    direction: int = 1
    remark: str = "fewer scores higher"

    @cached_property
    def topic(self) -> str:
        return self.feature.partition("/")[0]


_NEAR_OWN_SITES = "close to your sites scores higher"
_NEAR_COMPETITORS = "near competitors scores higher"
_LESS = "less scores higher"

# A feature belongs to the fact that names it, or else to the first with a matching prefix.
FACTS = (
    Fact("own/sites", "own_sites", "", ("own/any", "own/share"), 1, -1, _NEAR_OWN_SITES),
    Fact("own/nearby", "own_sites", direction=-1, remark=_NEAR_OWN_SITES),
    Fact(
        "own/near_edge",
        "comparison",
        "{} of your sites lie just outside its boundary {} around a typical region",
        ("own/at_edge",),
        direction=-1,
        remark=_NEAR_OWN_SITES,
    ),
    Fact(
        "own/to_site_2",
        "distance",
        "your third nearest site is {} away",
        ("own/to_site_1", "own/to_site_5", "own/density_2.5"),
        offset=0.05,
        remark=_NEAR_OWN_SITES,
    ),
    Fact(
        "own/to_site_0",
        "distance",
        "your nearest site is {} away",
        ("own/",),
        offset=0.05,
        remark=_NEAR_OWN_SITES,
    ),
    *(
        Fact(f"rivals/narrow_{scope}", "competitors", "", (), 0.3, -1, _NEAR_COMPETITORS)
        for scope in ("around", "here")
    ),
    *(
        Fact(f"kindred/{level}_{scope}", "related", offset=0.3)
        for scope in ("around", "here")
        for level in ("medium", "broad")
    ),
    *(
        Fact(f"companions/{name}", "category_match", label, remark=_LESS)
        for name, label in {
            "brand_total": "{} of what is often next door to your sites",
            "category_total": "{} of what is often next door to places of your kind",
            "brand_mean": "a {} share of what is often next door to your sites",
            "category_mean": "a {} share of what is often next door to places of your kind",
            "mix": "a {} share of the kinds of place found in your regions",
        }.items()
    ),
    *(
        Fact(name, "brand_presence", label, prefixes, remark=_LESS)
        for name, label, prefixes in (
            ("companions/partners", "your usual next-door brands", ("companions/neighbours",)),
            ("peers/all_round_around", "brands like yours", ()),
            ("peers/footprint", "brands that share regions with you", ()),
            ("peers/wide_footprint", "brands from your parts of the city", ()),
            ("peers/category", "brands of your category", ()),
            ("peers/setting", "brands from settings like yours", ()),
            ("peers/name", "brands with a name like yours", ()),
            ("peers/name_around", "brands with a name like yours", ()),
            ("peers/all_round", "brands like yours", ()),
        )
    ),
    *(
        Fact(f"activity/{name}", "count", label, (f"activity/{name}",), offset)
        for name, label, offset in (
            ("large_chain_sites", "site{s} of chains with 40 or more", 1),
            ("medium_chain_sites", "site{s} of chains with 8 to 39", 1),
            ("small_chain_sites", "site{s} of chains with 3 to 7", 1),
            ("one_off_sites", "site{s} of brands with only one or two", 1),
            ("known_brand_sites", "site{s} of widely known brands", 1),
            ("unbranded", "unbranded place{s}", 1),
            ("brands", "brand{s}", 0.5),
            ("categories", "kind{s} of place", 1),
        )
    ),
    Fact(
        "activity/clumping",
        "comparison",
        "{} places stand side by side {} in a typical region",
        prefixes=("activity/clumping", "activity/isolated", "activity/scatter"),
    ),
    Fact("activity/pois", "count", "place{s}", ("activity/",), offset=0.5),
    Fact(
        "surroundings/from_centre",
        "distance",
        "it is {} from the city's centre",
        ("surroundings/from_centre",),
        offset=0.5,
        direction=-1,
        remark="farther out scores higher",
    ),
    Fact(
        "surroundings/wide_density",
        "amount",
        "the wider area has {} places per km²",
        ("surroundings/wide_density",),
    ),
    Fact("surroundings/ring_pois", "count", "place{s}", ("surroundings/",)),
    Fact(
        "size/area",
        "amount",
        "its area in km² is {}",
        ("size/",),
        offset=0.002,
        remark="smaller scores higher",
    ),
)

BROAD_CATEGORY_PREFIX = "companions/broad/"

# The least difference from the reference at which a fact is stated, in the unit of its feature.
_MIN_DIFFERENCES = {"distance": 0.15, "amount": 0.1, "comparison": 0.1, "measure": 1e-6}
_MIN_COUNT_DIFFERENCE = 1e-5


class FactTable:
    """The facts of one list of features, with the arrays that select among them."""

    def __init__(
        self, feature_names: Sequence[str], measure_names: Sequence[str], labels: dict[str, str]
    ) -> None:
        """`measure_names` are all of the city's. `labels` maps a category's id to its name."""
        indices = {name: index for index, name in enumerate(feature_names)}
        self.facts = [
            *(
                Fact(name, "count", f"{labels[name.rpartition('/')[2]].lower()} place{{s}}")
                for name in feature_names
                if name.startswith(BROAD_CATEGORY_PREFIX)
            ),
            *FACTS,
        ]
        fact_topics = [fact.topic for fact in self.facts]
        for index, name in enumerate(measure_names):
            if (feature := format_measure_feature("rank", name)) in indices:
                self.facts.append(Fact(feature, "measure", name, remark=_LESS))
                fact_topics.append(format_measure_topic(index))
        self.topics = list(dict.fromkeys([*TOPICS, *fact_topics]))
        self.feature_indices = np.array([indices[fact.feature] for fact in self.facts])
        self.topic_indices = np.array([self.topics.index(topic) for topic in fact_topics])
        self.topic_mask = self.topic_indices == np.arange(len(self.topics))[:, None]
        """(topics, facts)"""
        self.general_facts = np.array([np.flatnonzero(mask)[-1] for mask in self.topic_mask])
        self.is_general = np.isin(np.arange(len(self.facts)), self.general_facts)
        self.directions = np.array([fact.direction for fact in self.facts], np.float32)
        self.is_two_sided = np.array(
            [fact.topic in ("own", "rivals", MEASURE_TOPIC) for fact in self.facts]
        )
        self.min_differences = np.array(
            [_MIN_DIFFERENCES.get(fact.kind, _MIN_COUNT_DIFFERENCE) for fact in self.facts]
        )
        self.feature_matrix = np.zeros((len(feature_names), len(self.facts)), np.float32)
        """(features, facts) indicator. A feature that is equal in all regions has no fact."""
        for index, name in enumerate(feature_names):
            if (fact_index := self._find_fact_index(name)) is not None:
                self.feature_matrix[index, fact_index] = 1

    def _find_fact_index(self, feature_name: str) -> int | None:
        topic, _, *key = feature_name.split("/", 2)
        if topic == MEASURE_TOPIC:
            feature_name = format_measure_feature("rank", key[0])
        matches = [index for index, fact in enumerate(self.facts) if fact.feature == feature_name]
        matches += [
            index for index, fact in enumerate(self.facts) if feature_name.startswith(fact.prefixes)
        ]
        return matches[0] if matches else None
