"""Training the point model on vacated sites, so that no candidate is part of its own features."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.spatial import KDTree

from kg_core.array_types import FloatArray
from kg_core.city import City
from kg_models.features.point_features import PointFeatures, TargetSites
from kg_models.premises.network import MAX_STANDARD_SCORE, PointNetwork
from kg_models.premises.protocol import NEAR_METRES, PremisesSplit, vacate_sites
from kg_models.premises.site_statistics import CityStatistics

FOLD_COUNT = 5
POSITIVE_COUNT = 3
NEAR_COUNT = 4
"""Other brands' points within `NEAR_METRES` of each positive."""
RANDOM_COUNT = 47
"""Other brands' points anywhere in the city."""
DISPLACED_COUNT = 2
"""Arbitrary locations, from which the model learns that an empty area is no site."""

_NEGATIVES_START = POSITIVE_COUNT * (1 + NEAR_COUNT)
_MAX_LISTS_PER_BRAND = 4
_SMALL_BRAND_SHARE = 0.1
_DISPLACEMENT_METRES = 600

_HIDDEN_WIDTHS = (128, 48)
_BATCH_SIZE = 48
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.7
_DROPOUT = 0.15

TrainingLists = tuple[FloatArray, FloatArray]
"""(lists, points, features) tables, and (lists, points) flags that are 0 for padding.

A list holds one brand's positives, then their near negatives, then the other negatives.
"""


def sample_lists(city: City, round_count: int, rng: np.random.Generator) -> TrainingLists:
    """In each round, vacate each of the five folds of the city's sites in turn."""
    lists: list[TrainingLists] = []
    for _ in range(round_count):
        folds = rng.integers(FOLD_COUNT, size=len(city.market.rows))
        for fold in range(FOLD_COUNT):
            lists += _iter_lists(vacate_sites(city, city.market.is_site & (folds == fold), 1), rng)
    tables, flags = zip(*lists, strict=True)
    return np.stack(tables), np.stack(flags)


def _iter_lists(split: PremisesSplit, rng: np.random.Generator) -> Iterator[TrainingLists]:
    statistics = CityStatistics(split.visible)
    xy = split.visible.geometry.to_km(split.lon_lat) * 1000
    displaced_xy = xy + rng.normal(0, _DISPLACEMENT_METRES, xy.shape)
    surroundings = statistics.index.find_surroundings(np.vstack([xy, displaced_xy]))
    near_points = KDTree(xy).query_ball_point(xy, NEAR_METRES)
    for target in split.targets:
        is_own = split.brands == target.brand
        size = statistics.index.brand_sizes[target.brand] + is_own.sum()
        if size < 3 and rng.random() > _SMALL_BRAND_SHARE:
            continue
        features = PointFeatures(statistics, TargetSites.from_target(statistics, target))
        own_points = rng.permutation(np.flatnonzero(is_own))[
            : _MAX_LISTS_PER_BRAND * POSITIVE_COUNT
        ]
        for start in range(0, len(own_points), POSITIVE_COUNT):
            positives = np.full(POSITIVE_COUNT, -1)
            near = np.full((POSITIVE_COUNT, NEAR_COUNT), -1)
            for row, point in enumerate(own_points[start : start + POSITIVE_COUNT]):
                others = rng.permutation(near_points[point])
                others = others[~is_own[others]][:NEAR_COUNT]
                positives[row], near[row, : len(others)] = point, others
            points = np.r_[
                positives,
                near.ravel(),
                rng.choice(np.flatnonzero(~is_own), RANDOM_COUNT),
                len(xy) + rng.integers(len(xy), size=DISPLACED_COUNT),
            ]
            table = features.compute_table(surroundings.select_points(points))
            yield table.astype(np.float16), (points >= 0).astype(np.float16)


def train_network(
    pool: Sequence[TrainingLists], seed: int = 0, epoch_count: int = 3
) -> PointNetwork:
    """Minimise a softmax loss over the city's points, plus a pairwise loss over near points."""
    tables, flags = (torch.from_numpy(np.concatenate(arrays)) for arrays in zip(*pool, strict=True))
    sample = tables[:, _NEGATIVES_START].float()
    # Rounded first, since the weights are saved in half precision.
    mean, scale = sample.mean(0).half().float(), (1 / (sample.std(0) + 0.1)).half().float()
    torch.manual_seed(seed)
    first, second = torch.nn.Linear(len(mean), _HIDDEN_WIDTHS[0]), torch.nn.Linear(*_HIDDEN_WIDTHS)
    output = torch.nn.Linear(_HIDDEN_WIDTHS[1], 1, bias=False)
    network = torch.nn.Sequential(first, torch.nn.ReLU(True), second, torch.nn.ReLU(True), output)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    batch_count = -(-len(tables) // _BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, total_steps=epoch_count * batch_count, pct_start=0.1
    )
    for _ in range(epoch_count):
        for rows in torch.randperm(len(tables)).split(_BATCH_SIZE):
            inputs = tables.index_select(0, rows).float().sub_(mean)
            # One mask for a whole list, so that dropout adds no noise between its points.
            inputs *= scale * torch.nn.functional.dropout(
                torch.ones(len(rows), 1, len(mean)), _DROPOUT
            )
            logits = network(inputs.clamp_(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE))[..., 0]
            optimizer.zero_grad()
            _compute_loss(logits, flags[rows].float()).backward()
            optimizer.step()
            schedule.step()
    arrays = mean, scale, first.weight.T, first.bias, second.weight.T, second.bias, output.weight[0]
    return PointNetwork(*(array.detach().numpy().copy() for array in arrays))


def _compute_loss(logits: torch.Tensor, flags: torch.Tensor) -> torch.Tensor:
    positives, near = logits[:, :POSITIVE_COUNT], slice(POSITIVE_COUNT, _NEGATIVES_START)
    softplus = torch.nn.functional.softplus
    city_losses = softplus(logits[:, _NEGATIVES_START:].logsumexp(1, keepdim=True) - positives)
    near_losses = softplus(logits[:, near] - positives.repeat_interleave(NEAR_COUNT, 1))
    total = (city_losses * flags[:, :POSITIVE_COUNT]).sum()
    return (total + (near_losses * flags[:, near]).sum() / NEAR_COUNT) / len(logits)
