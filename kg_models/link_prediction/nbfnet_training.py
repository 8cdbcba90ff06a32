"""Training NBFNet: each step removes some sites of a few brands from the graph, and predicts them."""

from collections.abc import Iterator
from itertools import islice
from typing import Self

import numpy as np
import torch
from pykeen.triples import CoreTriplesFactory
from torch.nn import functional

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.market import Market
from kg_core.progress import track_step
from kg_models.base import Settings, parse_settings
from kg_models.baselines.neural.loop import check_loss
from kg_models.baselines.neural.model import NeuralConfig
from kg_models.baselines.neural.ranker import check_device
from kg_models.link_prediction.city_graph import (
    TARGET_ID,
    build_city_graph,
    build_target_triples,
    select_relations,
)
from kg_models.link_prediction.nbfnet import NBFNet
from kg_models.link_prediction.path_ranker import (
    PATH_RELATIONS,
    PathRanker,
    list_symmetric_relation_ids,
)

# Building the message graph costs as much as a step, so several steps share one.
_BATCHES_PER_GRAPH = 4
_MIN_CHAIN_SIZE = 4
_COLD_START_SHARE = 0.1
_MAX_COLD_START_SITES = 2


class TrainablePathRanker(PathRanker):
    uses_device = True

    @classmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        config = parse_settings(NeuralConfig, settings)
        check_device(config.device)
        graph = build_city_graph(city, select_relations(config.relations, PATH_RELATIONS))
        market = city.market
        sites = build_target_triples(market.brand, market.region, market.brand_count)
        triples = np.concatenate([sites[market.is_site], graph.support])
        with torch.random.fork_rng(devices=[]):
            model = NBFNet(
                triples_factory=CoreTriplesFactory(
                    torch.from_numpy(triples), len(graph.entities), len(graph.relations)
                ),
                embedding_dim=config.dimensions,
                num_layers=config.layers,
                hidden_dim=config.hidden,
                symmetric_relations=list_symmetric_relation_ids(graph.relations),
                random_seed=seed,
            ).to(config.device)
        if market.is_site.any():
            _train_model(model, city, sites, config, np.random.default_rng(seed))
        weights = {name: value.detach().cpu().numpy() for name, value in model.weights.items()}
        return cls(city, {**weights, "relations": np.array(graph.relations)})


def _train_model(
    model: NBFNet, city: City, sites: IntArray, config: NeuralConfig, rng: np.random.Generator
) -> None:
    """`sites` has a `hasSiteIn` triple for each entry of `city.market`."""
    market = city.market
    regions = torch.arange(market.region_count, device=config.device) + market.brand_count
    optimizer = torch.optim.Adam(
        model.parameters(), config.learning_rate, weight_decay=config.l2, fused=True
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, config.steps)
    model.train()
    with track_step("Training", config.steps) as advance:
        for brands, labels in islice(
            _iter_batches(model, market, sites, config, rng), config.steps
        ):
            queries = np.column_stack([brands, np.full(len(brands), TARGET_ID)])
            logits = model.score_t(torch.as_tensor(queries, device=config.device), tails=regions)
            loss = functional.cross_entropy(logits, torch.from_numpy(labels).to(logits))
            check_loss(loss, config)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            advance(1)


def _iter_batches(
    model: NBFNet, market: Market, sites: IntArray, config: NeuralConfig, rng: np.random.Generator
) -> Iterator[tuple[IntArray, FloatArray]]:
    """Yield brands, and the (brands, regions) shares of their sites that `model` has hidden."""
    sites_by_brand = market.group_sites_by_brand()
    is_chain = market.brand_sizes >= _MIN_CHAIN_SIZE
    weights = np.where(is_chain, 1, max(config.small_brands, 1e-9)) * (market.brand_sizes > 0)
    while True:
        batches = rng.choice(
            len(weights), (_BATCHES_PER_GRAPH, config.batch), p=weights / weights.sum()
        )
        held_out = {
            brand: _sample_holdout(sites_by_brand[brand], config, rng)
            for brand in np.unique(batches)
        }
        model.post_parameter_update()
        model.hide_triples(torch.from_numpy(sites[np.concatenate(list(held_out.values()))]))
        for brands in batches:
            counts = np.stack(
                [
                    np.bincount(market.region[held_out[brand]], minlength=market.region_count)
                    for brand in brands
                ]
            )
            yield brands, counts / counts.sum(axis=1, keepdims=True)


def _sample_holdout(sites: IntArray, config: NeuralConfig, rng: np.random.Generator) -> IntArray:
    """Return at least one of a brand's `sites`. Some samples leave it as a newcomer's few sites."""
    if rng.random() < _COLD_START_SHARE:
        count = len(sites) - int(rng.integers(_MAX_COLD_START_SITES + 1))
    else:
        count = int(rng.binomial(len(sites), config.holdout))
    return rng.permutation(sites)[: max(1, count)]
