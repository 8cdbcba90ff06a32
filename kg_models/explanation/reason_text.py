"""A region's reasons: for each topic, its factor and the fact that contributed most to it."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.market import get_region_measures
from kg_models.base import Reason
from kg_models.explanation.examples import ExampleFinder, ExampleIndex
from kg_models.explanation.facts import Fact, FactKind, FactTable
from kg_models.explanation.phrases import (
    format_amount,
    format_count,
    format_distance,
    inflect_label,
    join_phrases,
)
from kg_models.features.aggregates import NEARBY_KM
from kg_models.features.extractor import FeatureExtractor
from kg_models.features.site_distances import MAX_DISTANCE_KM
from kg_models.features.target_features import TargetFeatures

_FAVOURABLE_REASON_COUNT = 3
# A fact that needs its remark is stated only if it contributed this many times as much as another.
_REMARK_PENALTY = 3
_SAME_VOLUME_PHRASE = "with as many places"
_OUTSIDE_PHRASE = f"outside the region within {format_distance(NEARBY_KM)}"


class ReasonIndex:
    """The facts, names and measures that the reasons of every brand share."""

    def __init__(self, city: City, extractor: FeatureExtractor) -> None:
        self.examples = ExampleIndex(city, extractor)
        self.measures = {
            name: (values, float(np.nanmedian(values)))
            for name, values in get_region_measures(city).items()
        }
        labels = dict(city.categories.select("id", "name").iter_rows())
        self.fact_table = FactTable(extractor.names, list(self.measures), labels)


class ReasonFormatter:
    """Builds the reasons of one target. Distances are from a region's POI centroid."""

    def __init__(self, reason_index: ReasonIndex, target: TargetFeatures) -> None:
        self._index, self.target = reason_index, target
        self._examples = ExampleFinder(reason_index.examples, target)
        self._category = int(target.extractor.static.brand_category[target.brand])

    def build_reasons(
        self, regions: IntArray, differences: FloatArray, contributions: FloatArray, every: bool
    ) -> list[list[Reason]]:
        """`differences` from the reference and their `contributions` to the logit are (regions, features)."""
        table = self._index.fact_table
        fact_contributions = contributions @ table.feature_matrix
        log_factors = fact_contributions @ table.topic_mask.T
        differences = differences[:, table.feature_indices]
        reference = self.target.reference[table.feature_indices]
        values = reference + differences.astype(np.float64)
        sides = np.sign(differences) * (np.abs(differences) > table.min_differences)
        signs = np.sign(log_factors)[:, table.topic_indices]
        support = fact_contributions * signs
        # A topic's last fact is its most general, and stands for those that it cannot state.
        support[:, table.general_facts] += (
            support * (sides == 0) * ~table.is_general
        ) @ table.topic_mask.T
        is_driver = (sides != 0) & (support > 0)
        needs_remark = is_driver & (sides * table.directions * signs < 0)
        priority = np.where(needs_remark & ~table.is_two_sided, support / _REMARK_PENALTY, support)
        priority = np.where(is_driver, priority, np.arange(-len(table.facts), 0))
        best_facts = np.where(table.topic_mask, priority[:, None], -np.inf).argmax(axis=2)
        # From here, arrays have one entry for each reason that is returned.
        rows, topics = _select_topics(log_factors, every)
        facts = best_facts[rows, topics]
        columns = (
            *(rows, regions[rows], topics, facts, np.exp(log_factors[rows, topics])),
            *(values[rows, facts], reference[facts], sides[rows, facts].astype(int)),
            *(is_driver[rows, facts], needs_remark[rows, facts]),
        )
        reasons: list[list[Reason]] = [[] for _ in range(len(regions))]
        for row, region, topic, index, factor, value, typical, side, has_driver, has_remark in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            fact, factor = table.facts[index], float(f"{factor:.4g}")
            if not every and (factor == 1 or not has_driver):
                continue
            if fact.topic == "own" and not self._has_sites:
                text = "you have no sites in the city yet"
            else:
                text = _FORMATTERS[fact.kind](self, fact, region, value, typical, side)
            if has_remark and factor != 1:
                text += f" (other things equal, {fact.remark})"
            elif not has_driver and factor != 1:
                text = f"small differences add up, and none stands out: {text}"
            reasons[row].append(Reason(table.topics[topic], factor, text))
        return reasons

    def _format_quantity(
        self, fact: Fact, region: int, feature: float, reference: float, side: int
    ) -> str:
        value, typical = (
            max(0, math.exp(feature) - fact.offset),
            max(0, math.exp(reference) - fact.offset),
        )
        if fact.kind == "distance":
            text, typical_text = _format_limited_distance(value), _format_limited_distance(typical)
        else:
            text, typical_text = format_amount(value, 3), format_amount(typical, 3)
        return f"{fact.label.format(text)}, against {typical_text} for a typical region"

    def _format_count(
        self, fact: Fact, region: int, feature: float, reference: float, side: int
    ) -> str:
        count = round(math.exp(feature) - fact.offset)
        typical = round(math.exp(reference) - fact.offset)
        is_outside = fact.feature.endswith(("_around", "/nearby", "/ring_pois"))
        number, examples = f"{count:,}" if count else "no", ""
        match fact.kind:
            case "own_sites":
                subject = f"{number if count else 'none'} of your sites"
            case "competitors":
                subject = self._format_competitor_count(count)
                if count and (names := self._examples.list_competitors(region, is_outside)):
                    examples = f" ({', '.join(names)})"
            case "related":
                subject = self._format_related_count(count, "/broad" in fact.feature)
            case _:
                subject = f"{number} {fact.label.format(s='' if count == 1 else 's')}"
        scope, typical_scope = (
            (_OUTSIDE_PHRASE, "around") if is_outside else ("in the region", "in")
        )
        typical_text = f"{typical:,}" if typical else "none"
        return (
            f"{subject} {scope}{examples}, against {typical_text} {typical_scope} a typical region"
        )

    def _format_comparison(
        self, fact: Fact, region: int, feature: float, reference: float, side: int
    ) -> str:
        amount = ("about as many", "more", "fewer")[side]
        return fact.label.format(amount, _get_conjunction(side))

    def _format_competitor_count(self, count: int) -> str:
        if self.target.competitors:
            return f"{format_count(count, 'site')} of your named competitors"
        label = self._index.examples.category_names[self._category]
        return format_count(count, label, other=not self.target.is_new)

    def _format_related_count(self, count: int, is_broad: bool) -> str:
        labels, parents = self._index.examples.category_names, self._index.examples.category_parent
        medium = parents[self._category]
        label = f"{labels[parents[medium]]} place" if is_broad else labels[medium]
        return f"{format_count(count, label)} besides {inflect_label(labels[self._category])[1]}"

    def _format_brand_presence(
        self, fact: Fact, region: int, feature: float, reference: float, side: int
    ) -> str:
        degree = ("about as present", "more present", "less present")[side]
        weights_name = fact.feature.removesuffix("_around")
        is_around = weights_name != fact.feature
        volume = "in as dense an area" if is_around else _SAME_VOLUME_PHRASE
        scope, typical_scope = (" in and around it", "around") if is_around else ("", "in")
        text = (
            f"{fact.label} are {degree}{scope} {_get_conjunction(side)} "
            f"{typical_scope} a typical region {volume}"
        )
        if side > 0 and (
            names := self._examples.list_present_brands(weights_name, region, is_around)
        ):
            return f"{text}: {join_phrases(names)}"
        if side < 0 and (names := self._examples.list_absent_brands(weights_name, region)):
            return f"{text}: it lacks {join_phrases(names)}"
        return text

    def _format_category_match(
        self, fact: Fact, region: int, feature: float, reference: float, side: int
    ) -> str:
        degrees = (
            ("similar", "larger", "smaller")
            if fact.label.startswith("a ")
            else ("about as much", "more", "less")
        )
        text = f"{fact.label.format(degrees[side])} {_get_conjunction(side)} in a typical region"
        text += f" {_SAME_VOLUME_PHRASE}"
        counts = self._examples.list_category_counts(fact.feature, region, is_present=side > 0)
        return f"{text}: {join_phrases(counts)}" if side and counts else text

    def _format_measure(
        self, fact: Fact, region: int, feature: float, reference: float, side: int
    ) -> str:
        name = fact.label
        values, median = self._index.measures[name]
        value = float(values[region])
        if math.isnan(value):
            return f"it has no figure for {name}"
        digits = 4
        while value != median and format_amount(value, digits) == format_amount(median, digits):
            digits += 1
        return (
            f"{name} is {format_amount(value, digits)}, "
            f"against a median of {format_amount(median, digits)}"
        )

    @cached_property
    def _has_sites(self) -> bool:
        sites = self.target.extractor.aggregates.get_site_km(self.target.brand)
        return not self.target.is_new and len(sites) > 0


# Each takes the fact, the region, the feature's value there and in the reference, and `side`: the
# sign of their difference, or 0 if the two are about equal.
_FORMATTERS: dict[FactKind, Callable[[ReasonFormatter, Fact, int, float, float, int], str]] = {
    "count": ReasonFormatter._format_count,
    "own_sites": ReasonFormatter._format_count,
    "competitors": ReasonFormatter._format_count,
    "related": ReasonFormatter._format_count,
    "distance": ReasonFormatter._format_quantity,
    "amount": ReasonFormatter._format_quantity,
    "brand_presence": ReasonFormatter._format_brand_presence,
    "category_match": ReasonFormatter._format_category_match,
    "comparison": ReasonFormatter._format_comparison,
    "measure": ReasonFormatter._format_measure,
}


def _select_topics(log_factors: FloatArray, every: bool) -> tuple[IntArray, IntArray]:
    """Return row and topic indices, by descending factor: all, or three above 1 and one below."""
    order = np.argsort(-log_factors, axis=1, kind="stable")
    sorted_logs, positions = (
        np.take_along_axis(log_factors, order, axis=1),
        np.arange(order.shape[1]),
    )
    is_favourable = (sorted_logs > 0) & (positions < _FAVOURABLE_REASON_COUNT)
    is_selected = is_favourable | ((sorted_logs < 0) & (positions == positions[-1])) | every
    return np.nonzero(is_selected)[0], order[is_selected]


def _get_conjunction(side: int) -> str:
    return "than" if side else "as"


def _format_limited_distance(km: float) -> str:
    return f"over {MAX_DISTANCE_KM} km" if km > MAX_DISTANCE_KM - 0.01 else format_distance(km)
