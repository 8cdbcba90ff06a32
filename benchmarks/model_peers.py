"""Training time to one recall, beside implicit, Cornac, PyTorch Geometric and PyKEEN's pipeline.

    python -m benchmarks.model_peers STORE CITY [pykeen]

The peers must be installed. Everyone trains on the same validation split, with 100 dimensions
and both cores, and the clock runs only while training. The goal is 95% of the lower of
the two best recalls. A peer's time is its best over a small grid. With `pykeen`, the embeddings are compared.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any

import numpy as np
import torch
from scipy import sparse

import sitekg
from kg_core.array_types import FloatArray, IntArray
from kg_core.triples import TARGET_RELATION, build_entity_label, build_labelled_triples
from kg_models.base import parse_settings
from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.loop import build_scorer, iter_training_steps
from kg_models.baselines.neural.model import NeuralConfig
from kg_models.evaluation.metrics import measure
from kg_models.evaluation.splits import Split, split_for_tuning
from kg_models.registry import fit_ranker, get_default_settings, get_ranker_class

Score = Callable[[IntArray], FloatArray]
Curve = Iterator[tuple[float, Score]]
"""Seconds of training so far, and the model's scores then."""

EPOCHS = (5, 10, 20, 40, 80, 160, 320)
PYKEEN_SECONDS = 200
PYKEEN_LOOPS = {
    "sampled negatives (its default)": {},
    "1-N scoring": {"training_loop": "lcwa", "loss": "crossentropy"},
}


def time_incremental_training(
    states: Iterator[Any], interval: int, max_steps: int, score: Callable[[Any], Score]
) -> Curve:
    seconds = 0.0
    for _ in range(max_steps // interval):
        started = time.perf_counter()
        *_, state = islice(states, interval)
        seconds += time.perf_counter() - started
        yield seconds, score(state)


def time_full_training(train: Callable[[int], Score]) -> Curve:
    for epochs in EPOCHS:
        started = time.perf_counter()
        score = train(epochs)
        yield time.perf_counter() - started, score


def time_sitekg(name: str, data: Interactions) -> Curve:
    config = parse_settings(NeuralConfig, get_default_settings(name, data.city))
    return time_incremental_training(
        iter_training_steps(get_ranker_class(name).model_class, data, config, 0),
        2,
        200,
        build_scorer,
    )  # type: ignore[attr-defined]


def time_implicit_bpr(data: Interactions, rate: float, l2: float) -> Curve:
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    def train_model(epochs: int) -> Score:
        model = BayesianPersonalizedRanking(100, rate, l2, iterations=epochs, random_state=0)
        model.fit(sparse.csr_matrix(data.brand_regions), show_progress=False)
        return lambda brands: model.user_factors[brands] @ model.item_factors.T

    return time_full_training(train_model)


def time_cornac_bpr(data: Interactions, rate: float, l2: float) -> Curve:
    import cornac

    pairs = data.brand_regions.tocoo()
    ids = ({n: n for n in range(count)} for count in pairs.shape)
    dataset = cornac.data.Dataset(*pairs.shape, *ids, (pairs.row, pairs.col, np.ones(pairs.nnz)))

    def train_model(epochs: int) -> Score:
        model = cornac.models.BPR(k=100, max_iter=epochs, learning_rate=rate, lambda_reg=l2).fit(
            dataset
        )
        return lambda brands: model.u_factors[brands] @ model.i_factors.T + model.i_biases

    return time_full_training(train_model)


def time_geometric_lightgcn(data: Interactions, rate: float, l2: float) -> Curve:
    from torch_geometric.nn.models import LightGCN

    pairs = data.brand_regions.tocoo()
    positives = torch.tensor(
        np.repeat([pairs.row, pairs.col + data.brand_count], pairs.data.astype(int), 1)
    ).long()
    edges = torch.cat([positives, positives.flip(0)], dim=1)
    model = LightGCN(data.brand_count + data.region_count, 100, 3)
    optimizer = torch.optim.Adam(model.parameters(), rate)

    def iter_steps() -> Iterator[None]:
        while True:
            negatives = torch.randint(data.region_count, positives[0].shape) + data.brand_count
            labelled_edges = torch.cat([positives, torch.stack([positives[0], negatives])], dim=1)
            optimizer.zero_grad()
            model.recommendation_loss(
                *model(edges, labelled_edges).chunk(2), labelled_edges.unique(), lambda_reg=l2
            ).backward()
            optimizer.step()
            yield

    def score(_: None) -> Score:
        factors = model.get_embedding(edges).detach().numpy()
        return lambda brands: factors[brands] @ factors[data.brand_count :].T

    return time_incremental_training(iter_steps(), 2, 60, score)


PEERS = {
    "mf-bpr": {
        "implicit": (time_implicit_bpr, (0.02, 0.1), (0.01, 0.05, 0.15)),
        "Cornac": (time_cornac_bpr, (0.02, 0.1), (0.01, 0.05, 0.15)),
    },
    "lightgcn": {"PyTorch Geometric": (time_geometric_lightgcn, (0.01, 0.05, 0.2), (1e-4, 1e-2))},
}


def measure_curve(curve: Curve, split: Split) -> list[tuple[float, float]]:
    return [(seconds, float(measure(score, split).recall.mean())) for seconds, score in curve]


def compare_factor_models(split: Split) -> None:
    data = Interactions.from_city(split.visible)
    for name, peers in PEERS.items():
        next(time_sitekg(name, data))  # torch's first step loads code.
        sitekg_points = measure_curve(time_sitekg(name, data), split)
        for peer, (curve, *grid) in peers.items():
            peer_points = [
                p for point in product(*grid) for p in measure_curve(curve(data, *point), split)
            ]
            bests = [max(recall for _, recall in points) for points in (sitekg_points, peer_points)]
            goal = 0.95 * min(bests)
            times = [
                min(s for s, recall in points if recall >= goal)
                for points in (sitekg_points, peer_points)
            ]
            figures = "{:.3f} | {:.3f} s | {:.3f} s | {:.3f} | {:.3f}".format(goal, *times, *bests)
            print(f"| {name} | {peer} | {figures} |", flush=True)


class TrainingTimeoutError(Exception):
    """Ends PyKEEN's training from a callback."""


def measure_pykeen_curve(
    name: str, split: Split, options: dict[str, Any]
) -> list[tuple[float, float]]:
    """Seconds and recall after each epoch of PyKEEN's pipeline, until its time is up."""
    from pykeen.pipeline import pipeline
    from pykeen.training.callbacks import TrainingCallback
    from pykeen.triples import TriplesFactory

    city = split.visible
    triples = TriplesFactory.from_labeled_triples(
        build_labelled_triples(city).to_numpy().astype(str)
    )
    heads, tails = (
        torch.tensor(
            [
                triples.entity_to_id.get(label, 0)
                for label in table.select(build_entity_label(kind, "id")).to_series()
            ]
        )
        for kind, table in (("brand", city.brands), ("region", city.regions))
    )
    queries = torch.stack(
        [heads, torch.full_like(heads, triples.relation_to_id[TARGET_RELATION])], dim=1
    )
    points = [(0.0, 0.0)]

    class EvaluationCallback(TrainingCallback):
        started = time.perf_counter()

        def post_epoch(self, epoch: int, epoch_loss: float, **_: Any) -> None:
            seconds = points[-1][0] + time.perf_counter() - self.started
            scores = self.model.predict_t(queries, tails=tails).detach().numpy()
            points.append((seconds, float(measure(scores.__getitem__, split).recall.mean())))
            if seconds > PYKEEN_SECONDS:
                raise TrainingTimeoutError
            self.started = time.perf_counter()

    with suppress(TrainingTimeoutError):
        pipeline(
            training=triples,
            testing=triples,
            model=name,
            model_kwargs={"embedding_dim": 64},
            optimizer_kwargs={"lr": 0.01},
            training_kwargs={
                "num_epochs": 10_000,
                "batch_size": 512,
                "callbacks": EvaluationCallback(),
            },
            random_seed=0,
            use_tqdm=False,
            **options,
        )
    return points[1:]


def compare_embedding(name: str, split: Split) -> None:
    started = time.perf_counter()
    recall = measure(fit_ranker(f"kge:{name}", split.visible).score, split).recall.mean()
    print(f"| sitekg | {recall:.3f} | {time.perf_counter() - started:.1f} s |", flush=True)
    for title, options in PYKEEN_LOOPS.items():
        seconds, recall = max(
            measure_pykeen_curve(name, split, options), key=lambda point: point[1]
        )
        print(f"| PyKEEN, {title} | {recall:.3f} | {seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    split = split_for_tuning(
        sitekg.Store(sys.argv[1]).get_snapshot().read_city(sys.argv[2]), "paper"
    )
    if "pykeen" in sys.argv[3:]:
        get_ranker_class("kge:distmult")
        compare_embedding("distmult", split)
    else:
        compare_factor_models(split)
