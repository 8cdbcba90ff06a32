"""The evaluation protocols. Only this module removes held-out sites from a city."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kg_core.array_types import BoolArray, IntArray
from kg_core.city import City
from kg_core.errors import InputError
from kg_core.market import Market
from kg_core.names import NameIndex
from kg_core.relations import replace_pois

PROTOCOLS = ("expansion", "paper", "long-tail", "cold-start")
MIN_BRAND_SIZE = 5
TEST_SHARE = 0.2
VALIDATION_SHARE = 0.1
LONG_TAIL_SHARE = 0.9

_RELEASED_SEED = 42


@dataclass(frozen=True, eq=False)
class Split:
    """A training city, `visible`, and the ground truth.

    `answers` is (brands, regions): held-out site counts, or 1 per held-out region where the
    protocol counts regions. `known` marks each brand's regions that are excluded from its
    ranking, and `ranked` the candidate regions.
    """

    visible: City
    answers: sparse.csr_array
    known: sparse.csr_array | None
    ranked: BoolArray

    @property
    def brands(self) -> IntArray:
        """The indices of the brands with at least one held-out site."""
        return np.flatnonzero(self.answers.sum(axis=1))


def find_protocol(name: str) -> str:
    return PROTOCOLS[NameIndex("protocol", PROTOCOLS).find_index(name)]


def group_protocols_by_holdout(protocols: Sequence[str]) -> list[list[str]]:
    """Group the protocols that hold out the same sites, and so can share one fit."""
    samplers = dict.fromkeys(_HOLDOUT_SAMPLERS[protocol] for protocol in protocols)
    return [
        [protocol for protocol in protocols if _HOLDOUT_SAMPLERS[protocol] is sampler]
        for sampler in samplers
    ]


def split_for_test(city: City, protocol: str, seed: int = 0) -> Split:
    """Training and validation sites are visible, and the test sites are the answers."""
    market = city.market
    test, _ = _sample_holdout(market, protocol, seed)
    return _build_split(city, market, protocol, is_held_out=test, answers=test)


def split_for_validation(city: City, protocol: str, seed: int = 0) -> Split:
    """Training sites are visible and the validation sites are the answers. Test sites are removed."""
    market = city.market
    test, validation = _sample_holdout(market, protocol, seed)
    return _build_split(city, market, protocol, is_held_out=test | validation, answers=validation)


def split_for_tuning(city: City, protocol: str, seed: int = 0) -> Split:
    """Return a validation split that excludes the released test rows, under any `protocol`."""
    if _HOLDOUT_SAMPLERS[protocol] is not _hold_out_sites:
        city = split_for_test(city, "paper").visible
    return split_for_validation(city, protocol, seed)


def drop_pois(city: City, rows: IntArray) -> City:
    """Return `city` without the POIs at `rows`, with its derived relations recomputed."""
    keep = np.ones(city.pois.height, bool)
    keep[rows] = False
    return replace_pois(city, city.pois.filter(keep))


def split_for_stopping(city: City, seed: int) -> Split | None:
    """Hold out an eighth of each chain's sites for early stopping. Return None if there is no chain.

    Under `paper`, a ranker is given 80% of the sites, so this leaves 70% to train and 10% to validate.
    """
    market, rng = city.market, np.random.default_rng(seed)
    is_held_out = np.zeros(len(market.rows), bool)
    for sites in market.group_sites_by_brand():
        if len(sites) >= MIN_BRAND_SIZE - 1:
            is_held_out[rng.permutation(sites)[: max(1, round(len(sites) / 8))]] = True
    return (
        _build_split(city, market, "paper", is_held_out, is_held_out) if is_held_out.any() else None
    )


def _sample_holdout(market: Market, protocol: str, seed: int) -> tuple[BoolArray, BoolArray]:
    """Return the masks of the test sites and of the validation sites."""
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, got {seed}.")
    return _HOLDOUT_SAMPLERS[protocol](market, np.random.default_rng(seed))


def _build_split(
    city: City, market: Market, protocol: str, is_held_out: BoolArray, answers: BoolArray
) -> Split:
    training_market = market.select_pois(~is_held_out)
    ranked = np.ones(market.region_count, bool)
    if protocol == "long-tail":
        regions_by_site_count = np.argsort(training_market.region_sites, kind="stable")
        ranked[regions_by_site_count[round(LONG_TAIL_SHARE * market.region_count) :]] = False
    relevance = market.select_pois(answers & ranked[market.region]).brand_regions
    known = None
    if _HOLDOUT_SAMPLERS[protocol] is not _hold_out_sites:
        known = training_market.brand_regions.sign()
        relevance = relevance.sign() - relevance.sign().multiply(known)
    if not relevance.sum():
        raise InputError(
            f"{city.id} is too small for the {protocol} protocol, which needs a brand with "
            f"sites in at least {MIN_BRAND_SIZE} regions."
        )
    return Split(drop_pois(city, market.rows[is_held_out]), relevance, known, ranked)


def _compute_split_offsets(count: int) -> tuple[int, int]:
    """Return the end offsets of the test and validation slices of `count` shuffled items."""
    test = math.ceil(TEST_SHARE * count)
    return test, test + max(1, round(VALIDATION_SHARE * count))


def _hold_out_sites(market: Market, rng: np.random.Generator) -> tuple[BoolArray, BoolArray]:
    test, validation = np.zeros((2, len(market.rows)), bool)
    for sites in market.group_sites_by_brand():
        if len(sites) >= MIN_BRAND_SIZE:
            # The permutation that scikit-learn's train_test_split draws in the released code.
            shuffled = sites[np.random.RandomState(_RELEASED_SEED).permutation(len(sites))]
            test_end, validation_end = _compute_split_offsets(len(sites))
            test[shuffled[:test_end]] = True
            validation[rng.permutation(shuffled[test_end:])[: validation_end - test_end]] = True
    return test, validation


def _hold_out_regions(market: Market, rng: np.random.Generator) -> tuple[BoolArray, BoolArray]:
    test, validation = np.zeros((2, len(market.rows)), bool)
    for sites in market.group_sites_by_brand():
        if (
            len(sites) >= MIN_BRAND_SIZE
            and len(regions := np.unique(market.region[sites])) >= MIN_BRAND_SIZE
        ):
            shuffled = rng.permutation(regions)
            test_end, validation_end = _compute_split_offsets(len(regions))
            test[sites] = np.isin(market.region[sites], shuffled[:test_end])
            validation[sites] = np.isin(market.region[sites], shuffled[test_end:validation_end])
    return test, validation


def _hold_out_brands(market: Market, rng: np.random.Generator) -> tuple[BoolArray, BoolArray]:
    """Held-out brands keep zero, one or two sites, in equal proportions."""
    test, validation = np.zeros((2, len(market.rows)), bool)
    eligible = np.flatnonzero(market.brand_regions.count_nonzero(axis=1) >= MIN_BRAND_SIZE)
    test_end, validation_end = _compute_split_offsets(len(eligible))
    sites = market.group_sites_by_brand()
    for index, brand in enumerate(rng.permutation(eligible)[:validation_end]):
        (test if index < test_end else validation)[rng.permutation(sites[brand])[index % 3 :]] = (
            True
        )
    return test, validation


_HOLDOUT_SAMPLERS: dict[
    str, Callable[[Market, np.random.Generator], tuple[BoolArray, BoolArray]]
] = {
    "paper": _hold_out_sites,
    "long-tail": _hold_out_sites,
    "expansion": _hold_out_regions,
    "cold-start": _hold_out_brands,
}
