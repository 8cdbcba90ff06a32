"""The one training loop: sampling, the losses, early stopping and seeding."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from kg_core.array_types import FloatArray, IntArray
from kg_core.errors import ModelError
from kg_core.progress import track_step
from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.model import Model, NeuralConfig

_MIN_SHARED_NEGATIVES = 32
_MIN_CHAIN_SIZE = 4
_SMALL_BRAND_THRESHOLD = 3
_PAIRS_PER_PASS = 20_000


def iter_training_steps(
    model_class: type[Model], data: Interactions, config: NeuralConfig, seed: int
) -> Iterator[Model]:
    """Yield the initial model, then the same model after each optimiser step, indefinitely."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    model = model_class(data, config).to(config.device)
    optimizer = _build_optimizer(model, config)
    pairs = data.brand_regions.tocoo()
    sizes = data.brand_regions.sum(axis=1)[pairs.row]
    site_weights = sizes.clip(_MIN_CHAIN_SIZE) ** -config.balance
    brand_weights = np.where(sizes < _SMALL_BRAND_THRESHOLD, config.small_brands, 1)
    cumulative_weights = np.cumsum(brand_weights * (pairs.data * site_weights))
    sample_count = 1 if config.negatives >= _MIN_SHARED_NEGATIVES else config.batch
    while True:
        yield model
        if not pairs.nnz:
            continue
        if config.holdout:
            # A model that passes a message over the edge that it predicts learns only to copy it.
            held_out = rng.binomial(pairs.data.astype(np.int64), config.holdout)
            if not held_out.any():
                held_out[rng.integers(pairs.nnz)] = 1
            cumulative_weights = np.cumsum(brand_weights * held_out * site_weights)
            remaining = sparse.csr_array((pairs.data - held_out, pairs.coords), shape=pairs.shape)
            remaining.eliminate_zeros()
            model.set_training_graph(remaining)
        # Systematic sampling has lower variance than independent sampling.
        pair_indices = np.searchsorted(
            cumulative_weights,
            (np.arange(config.batch) + rng.random()) * (cumulative_weights[-1] / config.batch),
        )
        pair_indices = pair_indices.clip(max=pairs.nnz - 1)
        brands, regions = (
            pairs.row[pair_indices].astype(np.int64),
            pairs.col[pair_indices, None].astype(np.int64),
        )
        negatives = rng.integers(data.region_count, size=(sample_count, config.negatives))
        model.train()
        encoded, brand_tensor = model.encode(), model.to_tensor(brands)
        value = compute_loss(
            config.loss,
            model.score(encoded, brand_tensor, model.to_tensor(regions)),
            model.score(encoded, brand_tensor, model.to_tensor(negatives)),
            model.to_tensor(~data.has_sites(brands, negatives)),
        )
        value = value + model.compute_auxiliary_loss(encoded)
        check_loss(value, config)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
        model.apply_constraints()


def _build_optimizer(model: Model, config: NeuralConfig) -> torch.optim.Adam:
    factors = dict.fromkeys(model.list_layer_parameters(), config.layer_factor)
    groups = [
        {
            "params": parameter,
            "lr": config.learning_rate * factor,
            "weight_decay": config.l2 * factor,
        }
        for parameter in model.parameters()
        for factor in [factors.get(parameter, 1.0)]
    ]
    return torch.optim.Adam(groups, fused=True)


def check_loss(loss: Tensor, config: NeuralConfig) -> None:
    if not loss.abs() < 1e6:
        raise ModelError(f"its loss diverged. Lower `learning_rate` from {config.learning_rate}.")


def compute_loss(name: str, positive: Tensor, negative: Tensor, is_negative: Tensor) -> Tensor:
    """Logits are `(n, 1)` and `(n, k)`. `is_negative` is false where the brand has a site."""
    if name == "softmax":
        logits = torch.cat([positive, negative.masked_fill(~is_negative, -torch.inf)], dim=1)
        return -functional.log_softmax(logits, dim=1)[:, 0].mean()
    if name == "bpr":
        return (functional.softplus(negative - positive) * is_negative).mean()
    return (
        functional.softplus(-positive).mean() + (functional.softplus(negative) * is_negative).mean()
    )


def train_model(
    model_class: type[Model], data: Interactions, config: NeuralConfig, seed: int, steps: int
) -> Model:
    with track_step("Training", steps) as advance:
        for model in islice(iter_training_steps(model_class, data, config, seed), steps + 1):  # noqa: B007
            advance(1)
    return model


def find_best_step_count(
    model_class: type[Model],
    data: Interactions,
    config: NeuralConfig,
    seed: int,
    validation_metric: Callable[[Model], float],
) -> tuple[int, float]:
    """Return the step count that maximises `validation_metric`, and that maximum."""
    best = config.check_every, -np.inf
    with track_step("Selecting the step count", config.steps) as advance:
        checks = range(config.check_every, config.steps + 1, config.check_every)
        models = islice(
            iter_training_steps(model_class, data, config, seed),
            config.check_every,
            None,
            config.check_every,
        )
        for step_count, model in zip(checks, models, strict=False):
            advance(config.check_every)
            if (value := validation_metric(model)) > best[1]:
                best = step_count, value
            elif step_count - best[0] >= config.patience * config.check_every:
                break
    return best


def build_scorer(model: Model) -> Callable[[IntArray], FloatArray]:
    """Return a function from brand indices to `(brands, regions)` scores at the current weights."""
    model.eval()
    with torch.no_grad():
        encoded = model.encode()
    regions = model.to_tensor(np.arange(model.data.region_count)[None])
    batch_size = max(1, _PAIRS_PER_PASS * (1 if encoded is None else 3) // model.data.region_count)

    @torch.no_grad()
    def score(brands: IntArray) -> FloatArray:
        parts = [
            model.score(encoded, part, regions)
            for part in model.to_tensor(brands).split(batch_size)
        ]
        return torch.cat(parts).cpu().numpy()

    return score
